"""Turns a file's columns of text into the targets and the split of its graphs or vertices."""

import torch
from torch import Tensor

from relcore.data.formats.found import Attributes
from relcore.data.values import encode_targets, is_missing
from relcore.graphs import EdgeLists
from relcore.graphs.masks import PARTS, mask_name

_TRUTH = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}


def masks_in(attributes: Attributes) -> dict[str, Tensor]:
    """From columns such as `train_mask`, or from one that says train, val or test."""
    masks = {}
    for name, cells in attributes.items():
        words = ["" if cell is None or is_missing(cell) else cell.lower() for cell in cells]
        used = set(words) - {""}
        if (mask := mask_name(name.lower())) and used <= _TRUTH.keys():
            masks[mask] = torch.tensor([_TRUTH.get(word, False) for word in words])
        elif len(parts := {PARTS[word] for word in used & PARTS.keys()}) > 1 and (
            used <= PARTS.keys() or name.lower() == "split"
        ):
            masks |= {part: torch.tensor([PARTS.get(w) == part for w in words]) for part in parts}
    return masks


def set_targets(graphs: EdgeLists, attributes: Attributes, name: str, on_vertices: bool) -> None:
    graphs.vertex_data.pop("y", None)
    graphs.graph_data.pop("y", None)
    table = graphs.vertex_data if on_vertices else graphs.graph_data
    table["y"], graphs.class_names = encode_targets(attributes[name])
    table |= masks_in({key: cells for key, cells in attributes.items() if key != name})
