"""Structures as plain PyG objects, and back.

Each entity is a node. The names follow PyG's rules for batching, so no subclass is needed.
"""

import json
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from relcore.graphs import is_pyg_data
from relcore.structure.flat import GRAPH, VERTEX, Flat, flatten, unflatten
from relcore.structure.structure import Structure

_DESCRIPTION = "relcore"
_IGNORED_CLASS = -100  # cross_entropy's ignore_index
_converted = WeakIdKeyDictionary()


def _on_entities(s: Structure, key: str, values: Tensor) -> Tensor:
    """Vertex data padded to all entities, so that masks and targets fit a PyG layer's output."""
    if not s.has_vertex_entities:
        return values
    is_class = key == "y" and values.dtype.is_signed and not values.is_floating_point()
    padded = values.new_full((s.num_entities, *values.shape[1:]), _IGNORED_CLASS if is_class else 0)
    padded[: s.num_vertices] = values
    return padded


def _to_data(s: Structure) -> Any:
    from torch_geometric.data import Data

    description, tensors = flatten(s)
    fields: dict[str, Any] = {k: v for k, v in tensors.items() if not k.startswith((VERTEX, GRAPH))}
    fields |= {key: _on_entities(s, key, values) for key, values in s.vertex_data.items()}
    fields |= s.graph_data
    relations = [s.relation(name) for name in s.relations]
    indices = [relation.index for relation in relations]
    fields = {
        f"{name}_index": i for name, i in zip(s.relations, indices) if i.shape[0] != 2
    } | fields
    pairs = [
        i if i.shape[0] == 2 else i[:2] if i.shape[0] > 2 else i.expand(2, -1) for i in indices
    ]
    sizes = [index.shape[1] for index in indices]
    # PyG sends from row 0 to row 1.
    fields["edge_index"] = torch.cat(pairs or [s.ptr.new_zeros(2, 0)], dim=1).flip(0)
    fields["edge_type"] = torch.from_numpy(np.arange(len(sizes)).repeat(sizes)).to(s.device)
    if any(relation.weight is not None for relation in relations):
        fields["edge_weight"] = torch.cat(
            [
                torch.ones(n, device=s.device) if r.weight is None else r.weight
                for r, n in zip(relations, sizes)
            ]
        )
    description |= {"vertex_data": list(s.vertex_data), "graph_data": list(s.graph_data)}
    data = Data()
    data._store._mapping.update(
        fields, num_nodes=s.num_entities, **{_DESCRIPTION: json.dumps(description)}
    )
    return data


def to_pyg(s: Structure) -> Any:
    from torch_geometric.data import Batch

    if not len(s):
        raise ValueError("PyG has no batch of zero graphs")
    return _to_data(s) if len(s) == 1 else Batch.from_data_list([_to_data(graph) for graph in s])


def is_lifted(value: Any) -> bool:
    return is_pyg_data(value) and _DESCRIPTION in getattr(value, "_store", ())


def from_pyg(data: Any) -> Structure:
    """The structure in a `Data` or `Batch` that `to_pyg` or a relcore transform made."""
    if not is_lifted(data):
        raise TypeError(
            "expected a Structure, or PyG data from relcore.transforms.Lift, got "
            f"{type(data).__name__}"
        )
    store = dict(data._store._mapping)
    known, s = _converted.get(data, ({}, None))
    if known.keys() == store.keys() and all(known[key] is store[key] for key in store):
        return s
    texts = store[_DESCRIPTION]
    descriptions = [
        json.loads(text) for text in ([texts] if isinstance(texts, str) else dict.fromkeys(texts))
    ]
    description = max(descriptions, key=lambda each: each["max_dim"])
    s = unflatten(Flat(description, {k: v for k, v in store.items() if isinstance(v, Tensor)}))
    # A graph of one vertex cannot tell the two levels apart, so the others decide.
    per_vertex = dict.fromkeys(key for each in descriptions for key in each["vertex_data"])
    for key in per_vertex:
        s.vertex_data[key] = (
            store[key][s.vertex_entities()] if s.has_vertex_entities else store[key]
        )
    s.graph_data = {key: store[key] for key in description["graph_data"] if key not in per_vertex}
    _converted[data] = store, s
    return s


def as_structure(value: Any) -> Structure:
    return value if isinstance(value, Structure) else from_pyg(value)
