"""The settings that a run on molecules starts from. This module does not import torch."""

from typing import Any

DEFAULTS: dict[str, Any] = {
    "lift": "ring",
    "max_size": 6,
    # R-GCN takes means. A cage's cells have several times the usual number of neighbours, and a
    # layer that sums over them multiplies their states by as much, again in every layer.
    "model": "rgcn",
    "layers": 3,
    "feed_forward": True,  # with `residual` too, lone atoms and ions land further out of range
    "dropout": 0.0,
    "edge_features": True,
    "scale_targets": True,
    "epochs": 60,
    "batch_size": 32,
    "lr": 2e-3,
    "optimizer": "adamw",
    "clip": 1.0,
    "schedule": "cosine",
}
# A layer that sums is held in range by a norm of each cell, which batch norm in evaluation is not.
_SUMMING = ("gin", "rgin", "sin", "cin", "cin++", "published-cin", "published-cin++")
_FOR_SUMS = {"norm": "layer", "residual": True, "feed_forward": False}


def defaults_for(model: Any) -> dict[str, Any]:
    return DEFAULTS | (_FOR_SUMS if model in _SUMMING else {})
