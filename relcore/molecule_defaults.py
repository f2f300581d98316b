"""The settings that a run on molecules starts from. This module does not import torch."""

from collections.abc import Mapping
from typing import Any

DEFAULTS: dict[str, Any] = {
    "lift": "ring",
    "max_size": 6,
    # R-GCN takes means. A cage's cells have several times the usual number of neighbours, and a
    # layer that sums over them multiplies their states by as much, again in every layer.
    "model": "rgcn",
    "layers": 3,
    "head_width": 256,
    "dropout": 0.3,
    "edge_features": True,
    "scale_targets": True,
    "epochs": 60,
    "batch_size": 32,
    "optimizer": "muon",
    "lr": 4e-3,
    "weight_decay": 0.1,
    "clip": 1.0,
    "schedule": "cosine",
}
# A layer that sums is held in range by a norm of each cell, which batch norm in evaluation is not.
_SUMMING = ("gin", "rgin", "sin", "cin", "cin++", "published-cin", "published-cin++")
_FOR_SUMS = {"norm": "layer", "residual": True}


def defaults_for(given: Mapping[str, Any]) -> dict[str, Any]:
    of_model = _FOR_SUMS if given.get("model") in _SUMMING else {}
    return DEFAULTS | of_model | ({"head_width": 0} if given.get("linear_head") else {})
