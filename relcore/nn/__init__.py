"""Layers, each called as `layer(x, s)`, and one model built from any of them."""

from relcore.nn.boundary import BoundaryConv
from relcore.nn.cellular import CINConv, CINPPConv, SINConv
from relcore.nn.convolutions import GCNConv, RGCNConv, SGCConv
from relcore.nn.dense import unfused
from relcore.nn.gin import GINConv, RGINConv
from relcore.nn.model import MODELS, Model
from relcore.nn.published import PublishedCINConv, PublishedCINPPConv
from relcore.nn.readout import readout
from relcore.nn.relational import RelationalConv

__all__ = [
    "MODELS",
    "BoundaryConv",
    "CINConv",
    "CINPPConv",
    "GCNConv",
    "GINConv",
    "Model",
    "PublishedCINConv",
    "PublishedCINPPConv",
    "RGCNConv",
    "RGINConv",
    "RelationalConv",
    "SGCConv",
    "SINConv",
    "readout",
    "unfused",
]
