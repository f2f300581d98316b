"""Cuts batches out of a packed structure, and moves structures between devices."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from relcore._ops import Rows, ops
from relcore.errors import as_indices, as_tensor
from relcore.structure.incidence import Incidence, pack_rows, unpack_rows
from relcore.structure.relation import Packed
from relcore.structure.structure import Structure

# The first rows of the extents table. Each set of compressed rows adds one for its slots.
_GRAPHS, _ENTITIES, _VERTICES, _DATA = 0, 1, 2, -1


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


class _Cut:
    """The arrays of one call to slice_graphs. An array that is added twice is sliced once."""

    def __init__(self, s: Structure) -> None:
        self.arrays: list[Tensor] = []
        self.spans: list[int] = []
        self.targets: list[int] = []
        self.offsets: list[Tensor] = []  # of each space after the first three
        self._places: dict[tuple[int, int], int] = {}
        self._spaces: dict[int, int] = {}
        self._s = s

    def add(self, array: Tensor, span: int, target: int = _DATA) -> int:
        key = id(array), span
        if key not in self._places:
            self._places[key] = len(self.arrays)
            self.arrays.append(array)
            self.spans.append(span)
            self.targets.append(target)
        return self._places[key]

    def add_packed(
        self, packed: Packed, target: int = _ENTITIES
    ) -> Callable[[list[Tensor]], Packed]:
        if id(packed.offsets) not in self._spaces:
            self._spaces[id(packed.offsets)] = 3 + len(self.offsets)
            self.offsets.append(packed.offsets)
        space = self._spaces[id(packed.offsets)]
        offsets = self.add(packed.offsets, _ENTITIES, space)
        slots = [self.add(array, space, target) for array in packed.slots]
        numbers = None if packed.tuple_numbers is None else self.add(packed.tuple_numbers, space)
        return lambda cut: Packed(
            cut[offsets], tuple(cut[i] for i in slots), None if numbers is None else cut[numbers]
        )

    def take(self, selection: Tensor) -> list[Tensor]:
        s = self._s
        # The entry holds the offsets themselves, so that their ids cannot be reused.
        extents, _ = s.cached(("extents", *self._spaces), lambda: (self._extents(), self.offsets))
        tracked = {
            i: a for i, a in enumerate(self.arrays) if a.requires_grad and torch.is_grad_enabled()
        }
        arrays = [
            torch.arange(len(a), device=a.device) if i in tracked else a
            for i, a in enumerate(self.arrays)
        ]
        cut = ops.slice_graphs(arrays, self.spans, self.targets, extents, selection)
        for i, array in tracked.items():
            cut[i] = array[cut[i]]
        return cut

    def _extents(self) -> Tensor:
        s = self._s
        graphs = torch.arange(len(s) + 1, device=s.device)
        return torch.stack(
            [graphs, s.ptr, s.vertex_ptr, *(offsets[s.ptr] for offsets in self.offsets)]
        ).cpu()


def _rebuilt(s: Structure, out: Structure, row_data: Callable[[Tensor, int], Tensor]) -> Structure:
    """Gives `out` the settings of `s`, and its data as `row_data` turns it."""
    out.max_dim, out.pooling, out.has_vertex_entities = s.max_dim, s.pooling, s.has_vertex_entities
    out.is_oriented, out.class_names = s.is_oriented, s.class_names
    for name in ("x", "edge_attr", "small_dim"):
        if getattr(s, name) is not None:
            setattr(out, name, row_data(getattr(s, name), _ENTITIES))
    out.vertex_data = {key: row_data(value, _VERTICES) for key, value in s.vertex_data.items()}
    out.graph_data = {key: row_data(value, _GRAPHS) for key, value in s.graph_data.items()}
    return out


def take_graphs(s: Structure, selection: Tensor) -> Structure:
    plan = _Cut(s)
    ptr = plan.add(s.ptr, _GRAPHS, _ENTITIES)
    vertex_ptr = plan.add(s.vertex_ptr, _GRAPHS, _VERTICES)
    relations = {name: s.relation(name) for name in s.relations}
    parts = {name: [plan.add_packed(p) for p in r.packed()] for name, r in relations.items()}
    incidence = [plan.add_packed(pack_rows(rows)) for rows in s.incidence or ()]
    cells = None if s.cell_rows is None else plan.add_packed(pack_rows(s.cell_rows), _VERTICES)
    for span, table in (
        (_ENTITIES, (s.x, s.edge_attr, s.small_dim)),
        (_VERTICES, s.vertex_data.values()),
        (_GRAPHS, s.graph_data.values()),
    ):
        for value in table:
            if value is not None:
                plan.add(value, span)

    cut = plan.take(selection)
    totals = cut[-1][:, -1].tolist()
    out = Structure.blank(cut[ptr], totals[_ENTITIES], cut[vertex_ptr], totals[_VERTICES])
    out.relations = {
        name: r.from_packed([part(cut) for part in parts[name]]) for name, r in relations.items()
    }
    if incidence:
        out.incidence = Incidence(*(unpack_rows(part(cut)) for part in incidence))
    if cells is not None:
        out.cell_rows = unpack_rows(cells(cut))
    if s.labels is not None:
        out.labels = [s.labels[g] for g in selection.tolist()]
    return _rebuilt(s, out, lambda value, span: cut[plan.add(value, span)])


def move(s: Structure, device: torch.device) -> Structure:
    copies: dict[int, Tensor] = {}  # relations share arrays, and must go on sharing them

    def moved(tensor: Tensor, _: int = 0) -> Tensor:
        if id(tensor) not in copies:
            copies[id(tensor)] = tensor.to(device)
        return copies[id(tensor)]

    out = Structure.blank(moved(s.ptr), s.num_entities, moved(s.vertex_ptr), s.num_vertices)
    out.relations = {name: s.relation(name).moved(moved) for name in s.relations}
    if s.incidence is not None:
        out.incidence = Incidence(*(Rows(*map(moved, rows)) for rows in s.incidence))
    if s.cell_rows is not None:
        out.cell_rows = Rows(*map(moved, s.cell_rows))
    out.labels = s.labels
    return _rebuilt(s, out, moved)
