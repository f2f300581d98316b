"""The Hodge, attention and hypergraph models in plain PyTorch Geometric.

Each layer is a function of the relcore layer that holds its weights, and calls none of its code.
"""

import copy
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn import global_mean_pool
from torch_geometric.utils import degree, scatter, softmax

import relcore
from benchmarks.baselines.pyg_models import heard
from relcore.nn.model import ON_ORIENTED_CELLS


def to_data(s: relcore.Structure, name: str) -> Data:
    """One graph, with only the tuples that this model reads."""
    if name == "attention":
        return Data(x=s.x, y=s.y, **{f"{k}_index": r.index[:2] for k, r in s.relations.items()})
    data = Data(x=s.x, y=s.y, is_vertex=s.dim[:, None] == 0)
    data.vertex_index, data.cell_index = (s.relation(key).index for key in ("vertices", "cells"))
    if name in ON_ORIENTED_CELLS:
        faces = s.relation("signed_boundary")
        data.face_index, data.sign = faces.index, faces.weight[:, None]
        del data.vertex_index
    return data


def _linear(own: Any, x: Tensor) -> Tensor:
    return F.linear(x, own.weight, own.bias)


def _mlp(own: Any, x: Tensor) -> Tensor:
    for stage in (own.first, own.second):
        x = _linear(stage, x).relu()
        x = x if stage.norm is None else stage.norm(x)
    return x


def _signed(x: Tensor, data: Any, receiver: int) -> Tensor:
    index = data.face_index
    return scatter(x.index_select(0, index[1 - receiver]) * data.sign, index[receiver], 0, len(x))


def _attended(scores: Tensor, value: Tensor, index: Tensor) -> Tensor:
    shares = softmax(F.leaky_relu(scores, 0.2), index[0], num_nodes=len(value))
    return scatter(shares[:, :, None] * value.index_select(0, index[1]), index[0], 0, len(value))


def _hodge(own: Any, x: Tensor, data: Any) -> Tensor:
    terms = [x]
    for first in (0, 1):
        z = x
        for t in range(getattr(own, "length", 1)):
            terms.append(z := _signed(z, data, (first + t) % 2))
    return _linear(own.dense, torch.cat(terms, dim=1)).tanh()


def _attention(own: Any, x: Tensor, data: Any) -> Tensor:
    out = _linear(own.root, x)
    for name, *maps in zip(own.relations, own.queries, own.keys, own.values):
        (query, key, value), index = (_linear(each, x) for each in maps), data[f"{name}_index"]
        scores = query.index_select(0, index[0]) + key.index_select(0, index[1])
        out = out + _attended(scores, value.unflatten(1, (own.heads, -1)), index).flatten(1)
    return out.relu()


def _hgnn(own: Any, x: Tensor, data: Any) -> Tensor:
    edges = heard(_linear(own.dense, x) * data.scale, data.vertex_index, "mean")
    return (heard(edges, data.cell_index) * data.scale + edges).relu()


def _unigcnii(own: Any, x: Tensor, data: Any) -> Tensor:
    edges = heard(x, data.vertex_index, "mean") * data.edge_scale
    z = torch.lerp(heard(edges, data.cell_index) * data.scale + edges, data.initial, own.alpha)
    return torch.lerp(z, _linear(own.dense, z), own.beta).relu()


def _set_attention(own: Any, x: Tensor, index: Tensor) -> Tensor:
    key, value = (_linear(each, x).unflatten(1, own.query.shape) for each in (own.key, own.value))
    pooled = _attended((key * own.query).sum(2).index_select(0, index[1]), value, index)
    y = own.first_norm((own.query + pooled).flatten(1))
    return own.second_norm(y + _mlp(own.mlp, y))


def _allset(own: Any, x: Tensor, data: Any) -> Tensor:
    edges = _set_attention(own.to_edges, x, data.vertex_index)
    vertices = _set_attention(own.to_vertices, edges, data.cell_index)
    return torch.where(data.is_vertex, vertices, edges)


def _edhnn(own: Any, x: Tensor, data: Any) -> Tensor:
    edges, (vertex, cell) = heard(_mlp(own.f, x), data.vertex_index), data.cell_index
    inner = _linear(own.own, x).index_select(0, vertex)
    inner = (inner + _linear(own.edge, edges).index_select(0, cell)).relu()
    messages = scatter(_linear(own.g, inner), vertex, 0, len(x)) + edges
    return _mlp(own.h, torch.lerp(messages, data.initial, own.alpha))


LAYERS: dict[str, Callable[[Any, Tensor, Any], Tensor]] = {
    "boundary": _hodge,
    "scnn": _hodge,
    "attention": _attention,
    "hgnn": _hgnn,
    "unigcnii": _unigcnii,
    "allset": _allset,
    "edhnn": _edhnn,
}


class PygOther(nn.Module):
    def __init__(self, like: relcore.nn.Model) -> None:
        super().__init__()
        self.name = like.name
        self.encoder, self.convs, self.head = map(
            copy.deepcopy, (like.encoder.vertices, like.convs, like.head.layers)
        )

    def forward(self, data: Any) -> Tensor:
        x, is_odd = data.x, self.name in ON_ORIENTED_CELLS
        if self.encoder is not None:
            x = data.initial = _linear(self.encoder, x)
        if is_odd:
            x = (x + heard(x, data.cell_index, "mean")) * data.is_vertex
        if self.name in ("hgnn", "unigcnii"):
            degrees = degree(data.cell_index[0], len(x), x.dtype)[:, None]
            data.scale = degrees.clamp(min=1).rsqrt()
        if self.name == "unigcnii":
            data.edge_scale = heard(degrees, data.vertex_index, "mean").clamp(min=1).rsqrt()
        for conv in self.convs:
            x = LAYERS[self.name](conv, x, data)
        x = torch.where(data.is_vertex, x, x.abs()) if is_odd else x
        return self.head(global_mean_pool(x, data.batch, data.num_graphs))
