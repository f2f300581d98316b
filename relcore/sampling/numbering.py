"""Numbers cells in the order in which they first appear."""

import torch
from torch import Tensor

from relcore._ops import ops, require_memory

_AT_ONCE = 1 << 17  # so that the table follows the different cells, not their repeats


class Numbering:
    """A cell is a row of `width` int32 numbers."""

    def __init__(self, width: int, expected: int = 0) -> None:
        self._width, self.count = width, 0
        self._make_room(min(expected, _AT_ONCE))

    @property
    def cells(self) -> Tensor:
        return self._known[: self.count]

    def numbers(self, cells: Tensor) -> Tensor:
        """Those that are new get the next numbers."""
        if cells.shape[0] > _AT_ONCE:
            return torch.cat([self.numbers(part) for part in cells.split(_AT_ONCE)])
        self.reserve(cells.shape[0])
        numbers, count = ops.number_cells(self._table, self._known, self.count, cells)
        self.count = int(count)
        return numbers

    def reserve(self, more: int) -> None:
        more = min(more, max(_AT_ONCE, self.count))
        if self.count + more > self._room:
            cells = self.cells
            self._make_room(self.count + more)
            ops.number_cells(self._table, self._known, 0, cells)

    def _make_room(self, count: int) -> None:
        slots = 1 << (count * 3 // 2 + 16).bit_length()
        what, advice = f"Numbering {count} cells", "Use smaller fan-outs or fewer seeds"
        require_memory(slots * (8.0 + 3 * self._width), what, advice)
        self._table, self._room = torch.zeros(slots, dtype=torch.long), slots * 2 // 3
        self._known = torch.empty(self._room, self._width, dtype=torch.int32)
