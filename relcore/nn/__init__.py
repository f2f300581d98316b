"""Layers, each called as `layer(x, s)`; the pieces that they are made of; and one model."""

from relcore.engine import unfused
from relcore.nn.attending import AttentionConv
from relcore.nn.cellular import CINConv, CINPPConv, SINConv
from relcore.nn.convolutions import GCNConv, RGCNConv, SGCConv
from relcore.nn.dense import MLP, Dense, Linear
from relcore.nn.gin import GINConv, RGINConv
from relcore.nn.hodge import BoundaryConv, SCNNConv
from relcore.nn.hypergraph import AllSetConv, EDHNNConv, HGNNConv, UniGCNIIConv
from relcore.nn.layer import Layer
from relcore.nn.model import MODELS, Model, load
from relcore.nn.neighbourhood import NeighbourhoodConv
from relcore.nn.outputs import Outputs
from relcore.nn.published import PublishedCINConv, PublishedCINPPConv
from relcore.nn.readout import readout
from relcore.nn.relational import RelationalConv

__all__ = [
    "MLP",
    "MODELS",
    "AllSetConv",
    "AttentionConv",
    "BoundaryConv",
    "CINConv",
    "CINPPConv",
    "Dense",
    "EDHNNConv",
    "GCNConv",
    "GINConv",
    "HGNNConv",
    "Layer",
    "Linear",
    "Model",
    "NeighbourhoodConv",
    "Outputs",
    "PublishedCINConv",
    "PublishedCINPPConv",
    "RGCNConv",
    "RGINConv",
    "RelationalConv",
    "SCNNConv",
    "SGCConv",
    "SINConv",
    "UniGCNIIConv",
    "load",
    "readout",
    "unfused",
]
