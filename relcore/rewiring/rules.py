"""DIGL and LASER, which give each vertex of the input graph new senders by a rule."""

from numbers import Real
from typing import Any

import torch
from torch import Tensor

from relcore._ops import Rows, offsets_of, ops
from relcore.errors import check_integer
from relcore.lifting.finding import AT_DISTANCE, REWIRED
from relcore.lifting.input_graph import input_graph
from relcore.relations import Relation, collapse
from relcore.relations.listed import of_graph
from relcore.structure import Structure


def _number(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, got {value!r}")
    return float(value)


def diffused(graph: Rows, ptr: Tensor, k: Any, alpha: Any, eps: Any) -> tuple[Rows, Tensor]:
    options = check_integer("k", k, 1), _number("alpha", alpha), _number("eps", eps)
    offsets, columns, weight = ops.rewire_digl(*graph, ptr, *options)
    return Rows(offsets, columns), weight


def at_distances(graph: Rows, ptr: Tensor, radius: Any, rho: Any) -> list[Rows]:
    parts = ops.rewire_laser(*graph, ptr, check_integer("radius", radius, 2), _number("rho", rho))
    return list(map(Rows, parts[::2], parts[1::2]))


def _graph(s: Structure) -> tuple[Rows, Tensor]:
    """k-sets have no vertices among their entities, and are read through their collapsed graph."""
    if s.has_vertex_entities:
        return input_graph(s), s.vertex_ptr
    return collapse(s).adjacency, s.ptr


def _on_entities(s: Structure, rows: Rows) -> Rows:
    if len(rows.offsets) == s.num_entities + 1:
        return rows
    entity = s.vertex_entities()
    sizes = entity.new_zeros(s.num_entities).index_copy_(0, entity, rows.sizes())
    return Rows(offsets_of(sizes), entity.int().index_select(0, rows.columns))


def _with_new(s: Structure, relations: dict[str, Relation]) -> Structure:
    for name in relations.keys() & s.relations:
        raise ValueError(
            f"the structure has the relation {name!r} already; use this method first, and once"
        )
    return s.shallow_copy(relations=s.relations | relations)


def digl(s: Structure, *, k: int = 64, alpha: float = 0.15, eps: float = 1e-4) -> Structure:
    rows, weight = diffused(*_graph(s), k, alpha, eps)
    relation = Relation.of_rows([_on_entities(s, rows)])
    relation._weight = weight.to(torch.get_default_dtype())
    return _with_new(s, {REWIRED: relation})


def laser(s: Structure, *, radius: int = 3, rho: float = 0.5) -> Structure:
    found = enumerate(at_distances(*_graph(s), radius, rho), 2)
    return _with_new(s, {f"{AT_DISTANCE}{r}": of_graph(_on_entities(s, rows)) for r, rows in found})
