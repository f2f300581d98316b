"""Rewiring by influence: the pairs that it aims at, and the matrix that it works on."""

from typing import Any

import torch
from torch import Tensor

from relcore._ops import Rows, ops
from relcore.errors import as_indices, as_tensor, check_integer, check_range
from relcore.graphs.edge_lists import GRAPH, VERTEX
from relcore.influences import influence
from relcore.lifting.input_graph import joined_vertices, simple_graph_of
from relcore.relations import COMPLEX_RELATIONS
from relcore.structure import Structure
from relcore.structure.table import CELL

ENDS = ("senders", "receivers")
_IS_VERTEX, _ROLES = 1, {"senders": 2, "receivers": 4}


def vertex_mask(s: Structure, option: str, value: Any) -> Tensor:
    """From "root", "labelled", the name of a mask, a mask, or vertex numbers."""
    if not s.has_vertex_entities:
        raise ValueError(f"{option} needs vertices among the entities, and these k-sets have none")
    mask = torch.zeros(s.num_vertices, dtype=torch.bool, device=s.device)
    if not isinstance(value, str):
        values = as_tensor(option, value).to(s.device)
        if values.dtype != torch.bool:
            check_range(option, chosen := as_indices(option, values).reshape(-1), s.num_vertices)
            return mask.index_fill_(0, chosen, True)
        s.check_rows(option, values, VERTEX)
    elif value == "root" and "root" in s.graph_data:
        root = as_indices("root", s.graph_data["root"]).view(-1)
        if len(root) != len(s) or bool(((root < 0) | (root >= s.vertex_ptr.diff())).any()):
            raise IndexError("root must be the number of one vertex within each graph")
        return mask.index_fill_(0, s.vertex_ptr[:-1] + root, True)
    else:
        values = _vertex_tensor(s, option, value)
        if value == "labelled":
            values = ~values.isnan() if values.is_floating_point() else values >= 0
        elif values.dtype != torch.bool:
            raise TypeError(f"{option} must name a boolean mask, and {value} is {values.dtype}")
    return values.flatten(1).any(1) if values.ndim > 1 else values


def _vertex_tensor(s: Structure, option: str, given: str) -> Tensor:
    name = "y" if given == "labelled" else given
    for table in (VERTEX, CELL, GRAPH):  # with as many rows, they cannot be told apart
        values = s.data_tables[table].get(name)
        if isinstance(values, Tensor) and len(values) == s.num_vertices:
            return values
    lacking = {"root": "a root", "labelled": "a target y for each vertex"}.get(given)
    raise ValueError(
        f"{option}={given!r} needs graphs that have {lacking or 'such a mask of their vertices'}; "
        'it takes "root", "labelled", the name of a mask, a mask or vertex numbers'
    )


def with_named_aims(s: Structure, options: dict[str, Any]) -> tuple[Structure, dict[str, Any]]:
    """Puts aims that are tensors or lists among the vertex data, where they follow a slice."""
    for end in ENDS:
        if not isinstance(value := options.get(end), str | None):
            s, options = s.shallow_copy(), options | {end: f"aimed {end}"}
            s.vertex_data[options[end]] = vertex_mask(s, end, value)
    return s, options


def _roles(s: Structure, aims: dict[str, Any]) -> Tensor:
    """For each vertex, or for each entity of k-sets."""
    size = s.num_vertices if s.has_vertex_entities else s.num_entities
    everywhere = _IS_VERTEX + sum(_ROLES[end] for end in ENDS if aims[end] is None)
    roles = torch.full((size,), everywhere, dtype=torch.int8, device=s.device)
    for end in ENDS:
        if aims[end] is not None:
            roles.add_(vertex_mask(s, end, aims[end]), alpha=_ROLES[end])
    return roles


def _graph_of_vertices(s: Structure) -> Rows | None:
    """Where no walk through other entities is shorter than one from vertex to vertex. That holds
    if all vertices of a cell are neighbours, and spares the dense relations of hubs' cells."""
    if s.face_rows is None:
        return simple_graph_of(s) if s.cell_rows is None else None
    first = s.recipe[0] if s.recipe else {}
    is_simplicial = first.get("kind") == "clique" or first.get("step") == "from_simplices"
    names = {s.derived_name(relation) for relation in s.relations.values()}
    if (is_simplicial or s.max_dim == 1) and "upper" in names and names <= {*COMPLEX_RELATIONS}:
        return Rows(*ops.simple_graph(joined_vertices(s), s.vertex_ptr, None, s.num_vertices))
    return None


def by_influence(
    s: Structure,
    graph: None,
    budget: int | None,
    seed: int,
    *,
    depth: int = 4,
    receivers: Any = None,
    senders: Any = None,
) -> Tensor:
    depth = check_integer("depth", depth, 1)
    roles = _roles(s, {"senders": senders, "receivers": receivers})
    if (rows := _graph_of_vertices(s)) is not None:
        pairs = ops.rewire_influence(*rows, None, s.vertex_ptr, roles, budget, seed, depth)
        return pairs if s.cell_rows is None else s.vertex_entities()[pairs]
    if len(roles) < s.num_entities:
        roles = roles.new_zeros(s.num_entities).index_copy_(0, s.vertex_entities(), roles)
    rows, values = influence(s, normalize=True).sparse_matrix
    return ops.rewire_influence(*rows, values, s.ptr, roles, budget, seed, depth)
