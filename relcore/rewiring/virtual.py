"""The virtual entity: one more for each graph, after the others, joined to all its vertices."""

from typing import Any

import torch
from torch import Tensor

from relcore._ops import Rows, offsets_of
from relcore.lifting.features import nothing
from relcore.lifting.finding import VIRTUAL
from relcore.relations.listed import of_graph
from relcore.structure import Structure
from relcore.structure.table import CELL


class _MakingRoom:
    """Visits a structure's arrays, and leaves an empty row after each graph's entities."""

    keeps_graphs = False

    def __init__(self, s: Structure) -> None:
        self.ptr = s.ptr + torch.arange(len(s) + 1, device=s.device)
        self.size, self._max_dim = s.num_entities + len(s), s.max_dim
        self.moved = torch.arange(s.num_entities, device=s.device) + s.batch
        self._short = self.moved.int()
        graph = torch.repeat_interleave(self.ptr.diff(), output_size=self.size)
        before = torch.constant_pad_nd(graph, (0, 1), len(s))
        self._old_rows = torch.arange(self.size + 1, device=s.device) - before
        self._done: dict[int, tuple[Tensor, Tensor]] = {}  # what was shared stays shared

    def _once(self, tensor: Tensor, source: Tensor, index: Tensor) -> Tensor:
        if id(tensor) not in self._done:
            self._done[id(tensor)] = tensor, source.index_select(0, index)
        return self._done[id(tensor)][1]

    def rows(self, rows: Rows) -> Rows:
        offsets, columns = rows
        return Rows(
            self._once(offsets, offsets, self._old_rows), self._once(columns, self._short, columns)
        )

    def slots(self, values: Tensor, offsets: Tensor | None) -> Tensor:
        return values

    def field(self, name: str, value: Any, rows: str, values: str | None) -> Any:
        if rows != CELL:
            return self.ptr if values == CELL else value
        if isinstance(value, Rows):
            is_of_entities = values == CELL
            offsets = self._once(value.offsets, value.offsets, self._old_rows)
            return self.rows(value) if is_of_entities else Rows(offsets, value.columns)
        fill = self._max_dim + 1 if name == "stored_dim" else nothing(name, value)
        out = value.new_full((self.size, *value.shape[1:]), fill)
        return out.index_copy(0, self.moved, value)


def with_virtual_entity(s: Structure) -> Structure:
    """It has no vertices, faces or features, and a dimension above all cells."""
    if VIRTUAL in s.relations:
        raise ValueError(f"the structure has the relation {VIRTUAL!r} already")
    if s.cell_rows is None:
        dim = torch.zeros(s.num_entities, dtype=torch.int8, device=s.device)
        s = s.shallow_copy(cell_rows=Rows.identity(s.num_entities, s.device), stored_dim=dim)
    room = _MakingRoom(s)
    out = s.mapped(room, num_entities=room.size, space_bounds=dict(s.space_bounds))
    members = out.vertex_entities() if s.has_vertex_entities else room.moved
    counts, virtual = (s.vertex_ptr if s.has_vertex_entities else s.ptr).diff(), out.ptr[1:] - 1
    sizes = out.ptr.new_zeros(room.size).index_fill_(0, members, 1).index_copy_(0, virtual, counts)
    # A graph's slots are one for each member, and then as many for its virtual entity.
    offsets, graph = offsets_of(sizes), out.batch[members]
    columns, slots = offsets.new_empty(2 * len(members), dtype=torch.int32), offsets[members]
    columns[slots], columns[slots + counts[graph]] = virtual[graph].int(), members.int()
    out.relations[VIRTUAL] = of_graph(Rows(offsets, columns))
    return out
