"""The sparse formats that the kernels read."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from relcore._ops.calls import ops


class Rows(NamedTuple):
    """Compressed sparse rows: int64 offsets and int32 columns."""

    offsets: Tensor
    columns: Tensor

    @staticmethod
    def identity(size: int, device: torch.device) -> "Rows":
        offsets = torch.arange(size + 1, device=device)
        return Rows(offsets, torch.arange(size, dtype=torch.int32, device=device))

    def sizes(self) -> Tensor:
        return self.offsets.diff()

    def row_of_slots(self) -> Tensor:
        return torch.repeat_interleave(self.sizes(), output_size=self.columns.shape[0])

    def entries(self) -> Tensor:
        """The row and the column of each slot, as `[2, slots]` int64."""
        return ops.list_entries(*self)

    def transpose(self, num_columns: int) -> "Rows":
        return Rows(*ops.transpose(self.offsets, self.columns, num_columns))


def size_scale(offsets: Sequence[Tensor], kind: str, dtype: torch.dtype) -> Tensor:
    """Of a row's size n in all offsets: "size" n, "mean" 1 / n, or "symmetric" 1 / √(n + 1)."""
    listed = [*offsets[:7], torch.stack([*offsets[7:]]).sum(0)] if len(offsets) > 8 else offsets
    code = ("size", "mean", "symmetric").index(kind)
    return ops.size_scale(listed, code, dtype == torch.float64).to(dtype)


def offsets_of(sizes: Tensor) -> Tensor:
    return torch.constant_pad_nd(sizes.cumsum(0), (1, 0))


class Term(NamedTuple):
    """The matrix diag(row_scale) · A · diag(column_scale), times `inner` if there is one.

    A is `rows` with its weights, and `back` is its transpose. In a factored term, A is instead
    rows · back without its diagonal, which is symmetric.
    """

    rows: Rows
    back: Rows
    is_factored: bool = False
    weight: Tensor | None = None
    back_weight: Tensor | None = None
    row_scale: Tensor | None = None
    column_scale: Tensor | None = None
    inner: Any = None  # a Term with no inner one of its own

    def transpose(self) -> "Term":
        rows, back, is_factored, weight, back_weight, row_scale, column_scale, inner = self
        if not is_factored:
            rows, back = back, rows
        own = Term(rows, back, is_factored, back_weight, weight, column_scale, row_scale)
        return own if inner is None else Term(*inner.transpose()[:-1], inner=own)  # type: ignore[misc]

    def scaled(self, by_row: Tensor | None, by_column: Tensor | None = None) -> "Term":
        inner = self.inner
        return Term(
            self.rows,
            self.back,
            self.is_factored,
            self.weight,
            self.back_weight,
            _product(self.row_scale, by_row),
            _product(self.column_scale, by_column if inner is None else None),
            None if inner is None else inner.scaled(None, by_column),
        )


def _product(a: Tensor | None, b: Tensor | None) -> Tensor | None:
    return b if a is None else a if b is None else a * b


def term_lists(terms: Sequence[Term]) -> list[Any]:
    """The seven arguments through which ops take a list of terms."""
    lists: list[Any] = [[], [], [], [], [], [], []]
    for rows, back, is_factored, weight, _, row_scale, column_scale, _ in terms:
        lists[0].append(rows.offsets)
        lists[1].append(rows.columns)
        lists[2].append(back.offsets if is_factored else None)
        lists[3].append(back.columns if is_factored else None)
        lists[4].append(weight)
        lists[5].append(row_scale)
        lists[6].append(column_scale)
    return lists


def sum_terms(terms: Sequence[Term], loops: bool) -> tuple[Rows, Tensor]:
    """The terms' sum as sorted rows with float64 values and no gradient. None may have an inner."""
    offsets, columns, values = ops.sparse_sum(*term_lists(terms), loops)
    return Rows(offsets, columns), values
