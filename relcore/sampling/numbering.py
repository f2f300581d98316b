"""Numbers cells in the order in which they first appear."""

import torch
from torch import Tensor

from relcore._ops import admit, ops

_AT_ONCE = 1 << 17  # so that the table follows the different cells, not their repeats


class Numbering:
    """A cell is a row of `width` int32 numbers."""

    def __init__(self, width: int) -> None:
        self._known = torch.empty(0, width, dtype=torch.int32)
        self._table, self.count = torch.zeros(1, dtype=torch.long), 0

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
        if self.count + more <= self._known.shape[0]:
            return
        slots, cells = 1 << ((self.count + more) * 3 // 2 + 16).bit_length(), self.cells
        what = f"Numbering {self.count + more} cells"
        admit(slots * (8.0 + 3 * cells.shape[1]), what, "Use smaller fan-outs or fewer seeds")
        self._table = torch.zeros(slots, dtype=torch.long)
        self._known = cells.new_empty(slots * 2 // 3, cells.shape[1])
        ops.number_cells(self._table, self._known, 0, cells)
