"""Turns a file's columns of text into the targets and the split of its graphs or vertices."""

import torch
from torch import Tensor

from relcore.data.found import Attributes
from relcore.data.values import encode_targets, is_missing
from relcore.graphs import EdgeLists
from relcore.graphs.masks import PARTS, mask_name, masks_of_words

_TRUTH = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}


def masks_in(attributes: Attributes) -> dict[str, Tensor]:
    """From columns such as `train_mask`, or from those that say train, val or test."""
    found: dict[str, list[Tensor]] = {}
    for name, cells in attributes.items():
        words = ["" if cell is None or is_missing(cell) else cell.lower() for cell in cells]
        used, masks = set(words) - {""}, {}
        if (mask := mask_name(name.lower()) or PARTS.get(name.lower())) and used <= _TRUTH.keys():
            masks = {mask: torch.tensor([_TRUTH.get(word, False) for word in words])}
        elif name.lower() == "split" or len(used & PARTS.keys()) > max(len(used) / 2, 1):
            masks = masks_of_words(name, words)
        for key, value in masks.items():
            found.setdefault(key, []).append(value)
    return {key: torch.stack(each, dim=1).squeeze(1) for key, each in found.items()}


def set_targets(graphs: EdgeLists, attributes: Attributes, name: str, on_vertices: bool) -> None:
    graphs.vertex_data.pop("y", None)
    graphs.graph_data.pop("y", None)
    table = graphs.vertex_data if on_vertices else graphs.graph_data
    table["y"], graphs.class_names = encode_targets(attributes[name])
    table |= masks_in({key: cells for key, cells in attributes.items() if key != name})
