"""A graph's split, under any of its usual names, as train_mask, val_mask and test_mask.

A split that went unnoticed would be replaced by a random one, which trains on its test examples.
"""

from typing import Any

import torch
from torch import Tensor

from relcore.errors import as_tensor, check_range

MASKS = ("train_mask", "val_mask", "test_mask")
PARTS = {
    **dict.fromkeys(("train", "training"), MASKS[0]),
    **dict.fromkeys(("val", "valid", "validation", "dev"), MASKS[1]),
    **dict.fromkeys(("test", "testing"), MASKS[2]),
}
LISTS = {
    form.format(word): mask
    for word, mask in PARTS.items()
    for form in ("{}_idx", "{}_index", "{}_indices", "idx_{}")
}
SPELLINGS = {f"{word}_mask": mask for word, mask in PARTS.items()}
_NAMES = SPELLINGS.keys() | LISTS.keys()


def mask_name(key: str) -> str | None:
    return SPELLINGS.get(key)


def add_masks(store: dict[str, Any], num_vertices: int) -> None:
    """For one graph's attributes: masks become tensors, and lists of vertices get a mask too."""
    for key in sorted(_NAMES.intersection(store)):
        store[key] = value = as_tensor(key, store[key])
        if key in LISTS and not any(SPELLINGS.get(other) == LISTS[key] for other in store):
            store[LISTS[key]] = _mask_of(key, value, num_vertices)
        elif key in SPELLINGS and value.ndim and len(value) not in (1, num_vertices):
            raise ValueError(
                f"{key} must have a row for each of {num_vertices} vertices, got {len(value)}; "
                f"a list of vertices belongs in {key.replace('_mask', '_idx')}"
            )


def _mask_of(key: str, vertices: Tensor, size: int) -> Tensor:
    if vertices.dtype == torch.bool and vertices.shape == (size,):
        return vertices
    if vertices.ndim != 1 or vertices.is_floating_point():
        raise ValueError(f"{key} must be a list of vertices, got shape {list(vertices.shape)}")
    check_range(key, vertices, size)
    return torch.zeros(size, dtype=torch.bool, device=vertices.device).index_fill(
        0, vertices.long(), True
    )
