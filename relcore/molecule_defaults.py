"""The settings that a run on molecules starts from. This module does not import torch."""

from typing import Any

DEFAULTS: dict[str, Any] = {
    "lift": "ring",
    "max_size": 6,
    "model": "cin",
    "norm": "layer",
    "residual": True,
    "dropout": 0.0,
    "edge_features": True,
    "scale_targets": True,
    "epochs": 100,
}
