"""A split, in any of its usual forms, as train_mask, val_mask and test_mask.

A split that went unnoticed would be replaced by a random one, which trains on its test examples.
"""

import re
from collections.abc import Iterable, Mapping
from functools import cache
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
_NO_PART = ("", "none", "unused", "unlabeled", "unlabelled")
_WORD = f"({'|'.join(PARTS)})"
_MASK = re.compile(f"{_WORD}_masks?|(?:mask|is)_{_WORD}")
_LIST = re.compile(f"{_WORD}_(?:idx|index|indices|ids|nids?|nodes)|idx_{_WORD}")
_WHOLE = ("split", "split_idx")


def _part(pattern: re.Pattern[str], key: Any) -> str | None:
    found = pattern.fullmatch(str(key))
    return PARTS[found[1] or found[2]] if found else None


@cache
def mask_name(key: str) -> str | None:
    """The usual name of a mask such as `valid_mask` or `is_test`."""
    return _part(_MASK, key)


@cache
def needs_converting(key: str) -> bool:
    return key in _WHOLE or _part(_LIST, key) is not None


def masks_of_words(name: str, words: Iterable[Any]) -> dict[str, Tensor]:
    """From "train", "val" or "test" for each example."""
    said = ["" if word is None else str(word).lower() for word in words]
    if strange := sorted(set(said) - PARTS.keys() - set(_NO_PART)):
        raise ValueError(f"{name!r} must say train, val or test, or nothing, not {strange[0]!r}")
    return {mask: torch.tensor([PARTS.get(w) == mask for w in said]) for mask in MASKS}


def _mask_of_list(key: str, value: Any, size: int) -> Tensor:
    chosen = as_tensor(key, value)
    if chosen.dtype == torch.bool and chosen.shape == (size,):
        return chosen
    if chosen.ndim != 1 or (len(chosen) and chosen.is_floating_point()):
        raise ValueError(f"{key} must be a list of numbers, got shape {list(chosen.shape)}")
    check_range(key, chosen, size)
    mask = torch.zeros(size, dtype=torch.bool, device=chosen.device)
    return mask.index_fill(0, chosen.long(), True)


def _converted(key: str, value: Any, size: int) -> dict[str, Tensor]:
    if mask := _part(_LIST, key):
        return {mask: _mask_of_list(key, value, size)}
    if isinstance(value, Mapping):  # as OGB gives it
        return {
            PARTS[k]: _mask_of_list(f"{key}[{k!r}]", value[k], size) for k in PARTS if k in value
        }
    words = [value] if isinstance(value, str) else value
    is_text = hasattr(words, "__len__") and not isinstance(words, Tensor)
    # Other things go by the name "split" too.
    if is_text and any(str(word).lower() in PARTS for word in words):
        return masks_of_words(key, words)
    return {}


def find_masks(attributes: Mapping[str, Any], size: int) -> dict[str, Tensor]:
    """The masks among the attributes, and those that lists of `size` examples or words imply."""
    masks = {key: as_tensor(key, value) for key, value in attributes.items() if mask_name(key)}
    given = set(map(mask_name, masks))
    for key in filter(needs_converting, attributes):
        masks |= {k: v for k, v in _converted(key, attributes[key], size).items() if k not in given}
    return masks


def check_rows(masks: Mapping[str, Tensor], size: int, what: str, *others: int) -> None:
    for key, mask in masks.items():
        if mask.ndim and len(mask) not in (size, *others):
            raise ValueError(
                f"{key} must have a row for each of {size} {what}, got shape {list(mask.shape)}; "
                "several splits go in columns, and a list of numbers in train_idx or test_idx"
            )


@cache
def _split_keys(*keys: str) -> list[str]:
    return [key for key in keys if key != "split" and (mask_name(key) or needs_converting(key))]


def masks_of_dataset(dataset: Any, size: int, what: str) -> dict[str, Tensor]:
    """A split that a data set holds beside its graphs, as OGB's do."""
    attributes = {k: v for k in _split_keys(*vars(dataset)) if (v := vars(dataset)[k]) is not None}
    if hasattr(type(dataset), "get_idx_split"):
        attributes["split_idx"] = dataset.get_idx_split()
    masks = find_masks(attributes, size) if attributes else {}
    check_rows(masks, size, what)
    return masks
