"""Cuts a batch out of all of a table's arrays in one native call."""

from collections.abc import Iterator
from operator import is_
from typing import Any

import torch
from torch import Tensor

from relcore._ops import Rows, ops
from relcore.errors import as_indices, as_tensor
from relcore.graphs.edge_lists import EDGE, GRAPH, OTHER, VERTEX, is_index
from relcore.structure.table import CELL, FIELDS, Table

_DATA = -1  # the target of an array whose values number nothing


def selection_of(which: Any, count: int) -> Tensor:
    if isinstance(which, slice):
        return torch.tensor(range(count)[which], dtype=torch.long)
    chosen = as_tensor("the graph index", which).cpu()
    if chosen.dtype == torch.bool and chosen.ndim == 1:
        if len(chosen) != count:
            raise IndexError(
                f"a mask must have an entry for each of {count} graphs, got {len(chosen)}"
            )
        return chosen.nonzero().view(-1)
    if chosen.ndim > 1:
        raise IndexError(f"the graph index must have one dimension, got shape {list(chosen.shape)}")
    chosen = as_indices("the graph index", chosen).view(-1)
    return torch.where((chosen < 0) & (chosen >= -count), chosen + count, chosen)


def _contents(s: Table) -> list[Any]:
    found = [*map(s.__dict__.get, FIELDS), *s.relations.values()]
    for table in s.data_tables.values():
        found += [*table.values(), table]
    return found


class _Plan:
    """The arguments of slice_graphs, noted in one visit. An array met twice is cut once."""

    keeps_graphs = False

    def __init__(self, s: Table) -> None:
        self.contents = _contents(s)
        self.arrays: list[Tensor] = []
        self.spans: list[int] = []
        self.targets: list[int] = []
        self.visits: list[int] = []
        self.spaces: dict[str | int, int] = {}  # each set of compressed rows has one for its slots
        self._places: dict[tuple[int, int], int] = {}
        self._bounds: list[Tensor] = []
        self._s = s
        for name, relation in s.relations.items():
            if relation.is_given and len(s) > 1:
                s.relation(name).check_within(f"relation {name!r}", s.batch)
        self._space(CELL), self._space(VERTEX)
        s.mapped(self)
        self.extents = torch.stack([bounds.cpu() for bounds in self._bounds])
        self.kept = {k: row for k, row in self.spaces.items() if str(k).startswith((EDGE, OTHER))}
        del self._s, self._bounds

    def _space(self, space: str | Tensor) -> int:
        key = space if isinstance(space, str) else id(space)
        if key not in self.spaces:
            self.spaces[key] = len(self._bounds)
            self._bounds.append(
                self._s.bounds(space) if isinstance(space, str) else space[self._s.ptr]
            )
        return self.spaces[key]

    def _add(self, array: Tensor, rows: str | Tensor, values: str | Tensor | None) -> Tensor:
        span = self._space(rows)
        self.visits.append(self._places.setdefault((id(array), span), len(self.arrays)))
        if self.visits[-1] == len(self.arrays):
            self.arrays.append(array)
            self.spans.append(span)
            self.targets.append(_DATA if values is None else self._space(values))
        return array

    def rows(self, rows: Rows, values: str | None = CELL) -> Rows:
        self._add(rows.offsets, CELL, rows.offsets), self._add(rows.columns, rows.offsets, values)
        return rows

    def slots(self, values: Tensor, offsets: Any) -> Tensor:
        return self._add(values, offsets, None)

    def field(self, name: str, value: Any, rows: str, values: str | None) -> Any:
        if isinstance(value, Rows):
            return self.rows(value, values)
        if values is None:
            self._s.check_rows(name, value, rows)
        if not isinstance(value, Tensor) and rows != GRAPH:
            raise TypeError(f"{name} must be a tensor; only graph_data holds lists")
        if name == "edge_ends" or (rows.startswith(OTHER) and is_index(name, value)):
            # An index lies transposed, and the op would copy all of it for each batch.
            value = (value.int() if name == "edge_ends" else value).contiguous()
        return self._add(value, rows, values) if isinstance(value, Tensor) else value


class _Cut:
    """Hands out the cut arrays, in the order in which the plan met them."""

    keeps_graphs = False

    def __init__(self, arrays: Iterator[Tensor], selection: Tensor) -> None:
        self._next, self._selection = arrays.__next__, selection

    def rows(self, rows: Rows) -> Rows:
        return Rows(self._next(), self._next())

    def slots(self, values: Tensor, offsets: Any) -> Tensor:
        return self._next()

    def field(self, name: str, value: Any, rows: str, values: str | None) -> Any:
        if isinstance(value, Tensor):
            return self._next()
        if isinstance(value, Rows):
            return self.rows(value)
        return [value[g] for g in self._selection.tolist()]


def take_graphs[T: Table](s: T, selection: Tensor) -> T:
    plan, contents = s.cached("slicing", lambda: _Plan(s)), _contents(s)
    if len(contents) != len(plan.contents) or not all(map(is_, contents, plan.contents)):
        del s._cache["slicing"]
        plan = s.cached("slicing", lambda: _Plan(s))
    arrays, tracked = plan.arrays, []
    if torch.is_grad_enabled() and (
        tracked := [i for i, a in enumerate(arrays) if a.requires_grad]
    ):
        arrays = [torch.arange(len(a), device=a.device) if a.requires_grad else a for a in arrays]
    cut = ops.slice_graphs(arrays, plan.spans, plan.targets, plan.extents, selection)
    for i in tracked:
        cut[i] = plan.arrays[i][cut[i]]
    totals = cut[-1].select(1, -1).tolist()
    return s.mapped(
        _Cut(map(cut.__getitem__, plan.visits), selection),
        num_entities=totals[0],
        num_vertices=totals[1],
        space_bounds={space: cut[-1].select(0, row) for space, row in plan.kept.items()},
    )
