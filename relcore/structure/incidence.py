"""Relations that stay in compressed rows, and list their tuples only on request."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from relcore._ops import Rows, Term, ops
from relcore.structure.relation import Packed, Relation

COMPLEX_RELATIONS = ("boundary", "coboundary", "lower", "upper")


class Incidence(NamedTuple):
    """Each cell's faces, and each cell's cofaces."""

    faces: Rows
    cofaces: Rows

    def relation(self, name: str) -> "RowRelation":
        rows, back = self if name in ("boundary", "lower") else (self.cofaces, self.faces)
        return (RowRelation if name in ("boundary", "coboundary") else SharedCellRelation)(
            rows, back
        )


def pack_rows(rows: Rows) -> Packed:
    return Packed(rows.offsets, (rows.columns,))


def unpack_rows(packed: Packed) -> Rows:
    return Rows(packed.offsets, packed.slots[0])


class RowRelation(Relation):
    """An unweighted binary relation, as each receiver's senders and each sender's receivers."""

    _weight = None

    def __init__(self, rows: Rows, back: Rows | None = None) -> None:
        """Without `back`, the relation is symmetric."""
        self.rows, self.back, self.is_symmetric = rows, back or rows, back is None
        self._cache = {}

    @property
    def index(self) -> Tensor:
        return self.cached("index", self.rows.entries)

    @property
    def arity(self) -> int:
        return 2

    @property
    def device(self) -> torch.device:
        return self.rows.offsets.device

    @property
    def _size(self) -> int:  # type: ignore[override]
        return self.rows.offsets.shape[0] - 1

    def __len__(self) -> int:
        return self.rows.columns.shape[0]

    def _count(self) -> Tensor:
        return self.rows.sizes()

    def _pattern(self, position: int, dtype: torch.dtype) -> Term:
        if position == 0:
            identity = Rows.identity(self.size, self.device)
            return Term(identity, identity, row_scale=self.counts(dtype))
        return Term(self.rows, self.back)

    def packed(self) -> list[Packed]:
        return [
            pack_rows(rows)
            for rows in ([self.rows] if self.is_symmetric else [self.rows, self.back])
        ]

    def from_packed(self, packed: list[Packed]) -> Relation:
        return type(self)(*map(unpack_rows, packed))

    def moved(self, move: Callable[[Tensor], Tensor]) -> Relation:
        return self.from_packed(
            [Packed(move(p.offsets), (move(p.slots[0]),)) for p in self.packed()]
        )


class SharedCellRelation(RowRelation):
    """All (σ, τ, δ) with σ ≠ τ both in back[δ]: lower or upper adjacency, factored.

    `rows` gives the cells δ in which each σ meets others. Where few meet in a cell, a plain list of
    the pairs (σ, τ) is quicker to sum over, and `pairs` holds it.
    """

    _LISTED_UP_TO = 6  # tuples for each incidence

    def __init__(self, rows: Rows, back: Rows, pairs: Rows | None = None) -> None:
        super().__init__(rows, back)
        self.is_symmetric, self._pairs, self._has_chosen = True, pairs, pairs is not None

    @property
    def index(self) -> Tensor:
        return self.cached("index", lambda: ops.list_tuples(*self.rows, *self.back))

    @property
    def arity(self) -> int:
        return 3

    def __len__(self) -> int:
        if self._pairs is not None:
            return self._pairs.columns.shape[0]
        sizes = self.back.sizes()
        return int(torch.sum(sizes * sizes)) - self.back.columns.shape[0]

    def pairs(self) -> Rows | None:
        if not torch.compiler.is_compiling() and not self._has_chosen:
            if len(self) <= self._LISTED_UP_TO * self.rows.columns.shape[0]:
                self._pairs = self.cached(
                    "pairs", lambda: Rows(*ops.list_pairs(*self.rows, *self.back))
                )
            self._has_chosen = True
        return self._pairs

    def _count(self) -> Tensor:
        if self._pairs is not None:
            return self._pairs.sizes()
        others = (self.back.sizes() - 1).index_select(0, self.rows.columns)
        return torch.nn.functional.pad(others.cumsum(0), (1, 0))[self.rows.offsets].diff()

    def appearances(self, position: int) -> Tensor:
        rows = self.rows if position == 1 else self.back
        return self.cached(("appearances", position), lambda: rows.sizes().float())

    def _pattern(self, position: int, dtype: torch.dtype) -> Term:
        if position == 0:
            return super()._pattern(0, dtype)
        if position == 2:
            return Term(
                self.rows, self.back, column_scale=(self.back.sizes() - 1).clamp_(min=0).to(dtype)
            )
        pairs = self.pairs()
        return Term(self.rows, self.back, True) if pairs is None else Term(pairs, pairs)

    def packed(self) -> list[Packed]:
        return [
            pack_rows(rows) for rows in (self.rows, self.back, self.pairs()) if rows is not None
        ]

    def from_packed(self, packed: list[Packed]) -> Relation:
        relation = SharedCellRelation(*map(unpack_rows, packed))
        relation._has_chosen = True  # a batch keeps its data set's choice, and never counts
        return relation


def symmetric_relation(pairs: Tensor, size: int) -> RowRelation:
    """Both directions of each pair, once, without loops."""
    ptr = torch.tensor([0, size], device=pairs.device)
    return RowRelation(Rows(*ops.simple_graph(pairs, ptr, None, size)))
