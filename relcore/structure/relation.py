"""Relations given as lists of tuples."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from relcore._ops import Rows, Term, ops
from relcore.errors import as_indices, as_tensor
from relcore.structure.caching import Caching


class Packed(NamedTuple):
    """Rows of entities, with further arrays that hold one entity for each of their slots."""

    offsets: Tensor
    slots: tuple[Tensor, ...]
    tuple_numbers: Tensor | None = None  # where each slot's weight is


class Relation(Caching):
    """Tuples of entities of one arity, with an optional shift operator.

    Args:
        index: `[arity, tuples]` integers. Row 0 receives.
        weight: one finite, non-negative number for each tuple; without it, all are 1.
    """

    is_symmetric = False  # known to hold (τ, σ, ...) with each (σ, τ, ...)
    _size: int | None = None  # the number of entities, once a structure holds the relation

    def __init__(self, index: Any, weight: Any = None) -> None:
        index = as_indices("index", index)
        if index.ndim != 2 or index.shape[0] == 0:
            raise ValueError(f"index must have shape [arity, tuples], got {list(index.shape)}")
        low, high = map(int, torch.aminmax(index)) if index.numel() else (0, -1)
        if low < 0:
            raise IndexError(f"index must not be negative, got {low}")
        if weight is not None:
            weight = as_tensor("weight", weight).to(index.device)
            if weight.shape != index.shape[1:]:
                raise ValueError(
                    f"weight must have shape [{index.shape[1]}], got {list(weight.shape)}"
                )
            weight = weight if weight.is_floating_point() else weight.to(torch.get_default_dtype())
            if not bool((weight.isfinite() & (weight >= 0)).all()):
                raise ValueError("weight must be finite and not negative")
        self._index, self._weight, self._needed, self._cache = index, weight, high + 1, {}

    @staticmethod
    def trusted(index: Tensor, weight: Tensor | None, size: int) -> "Relation":
        """From tuples that are known to be in range."""
        relation = Relation.__new__(Relation)
        relation._index, relation._weight, relation._size, relation._cache = index, weight, size, {}
        return relation

    @property
    def index(self) -> Tensor:
        return self._index

    @property
    def weight(self) -> Tensor | None:
        return self._weight

    @property
    def arity(self) -> int:
        return self._index.shape[0]

    @property
    def device(self) -> torch.device:
        return self._index.device

    def __len__(self) -> int:
        return self._index.shape[1]

    def __repr__(self) -> str:
        weighted = "" if self.weight is None else ", weighted"
        return f"Relation(arity={self.arity}, tuples={len(self)}{weighted})"

    def to(self, device: torch.device | str) -> "Relation":
        return self.moved(lambda tensor: tensor.to(device))

    # The rest is how the package's kernels see a relation.

    @property
    def size(self) -> int:
        assert self._size is not None
        return self._size

    def sized(self, size: int) -> "Relation":
        """This relation on `size` entities."""
        if self._size is not None:
            if self._size != size:
                raise ValueError(f"x must have a row for each of {self._size} entities, got {size}")
            return self
        if self._needed > size:
            raise IndexError(
                f"index names entity {self._needed - 1}, but there are only {size} entities "
                "(rows of x)"
            )
        return self.cached(
            ("sized", size), lambda: Relation.trusted(self._index, self._weight, size)
        )

    def resized(self, size: int) -> "Relation":
        """Like sized(), but also for a relation taken from a structure of another size."""
        return (
            self.sized(size)
            if self._size in (None, size)
            else Relation(self.index, self.weight).sized(size)
        )

    def tuples(self) -> Tensor:
        return self.cached("tuples", lambda: self.index.int().contiguous())

    def grouping(self, position: int) -> Rows:
        """The numbers of the tuples, grouped by their entity at this position."""
        return self.cached(
            ("grouping", position), lambda: Rows(*ops.group(self.tuples()[position], self.size))
        )

    def counts(self, dtype: torch.dtype = torch.int64) -> Tensor:
        """How many tuples each entity receives."""
        if dtype != torch.int64:
            return self.cached(("counts", dtype), lambda: self.counts().to(dtype))
        return self.cached("counts", self._count)

    def _count(self) -> Tensor:
        return self.grouping(0).sizes()

    def appearances(self, position: int) -> Tensor | None:
        """0 for the entities that never stand at position 1 or 2, where that is quick to tell."""
        return None

    def strength(self, dtype: torch.dtype) -> Tensor:
        """The total weight that each entity receives."""
        if self.weight is None:
            return self.counts(dtype)
        offsets, order = self.grouping(0)
        return torch.segment_reduce(
            self.weight.to(dtype)[order], "sum", offsets=offsets, unsafe=True
        )

    def term(self, position: int, dtype: torch.dtype) -> Term:
        """The matrix that sums weight · x[entity at this position] into each receiver."""
        term = self.cached(("term", position, dtype), lambda: self._pattern(position, dtype))
        return term if self.weight is None else self.weighted(term, position, self.weight)

    def weighted(self, term: Term, position: int, weight: Tensor) -> Term:
        """`term` with one weight for each tuple. They are gathered anew, since they may change."""
        forward, back = (weight.index_select(0, self.grouping(j).columns) for j in (0, position))
        return Term(term.rows, term.back, False, forward, back)

    def _pattern(self, position: int, dtype: torch.dtype) -> Term:
        def rows(by: int, of: int) -> Rows:
            offsets, order = self.grouping(by)
            return Rows(offsets, self.tuples()[of].index_select(0, order))

        return Term(rows(0, position), rows(position, 0))

    def packed(self) -> list[Packed]:
        """The arrays that a batch takes its share of."""
        offsets, order = self.grouping(0)
        slots = self.cached("sorted", lambda: tuple(self.index[:, order.long()]))
        return [Packed(offsets, slots, None if self.weight is None else order)]

    def from_packed(self, packed: list[Packed]) -> "Relation":
        """A relation like this one, from slices of its arrays."""
        offsets, slots, numbers = packed[0]
        weight = None if self.weight is None else self.weight[numbers]
        return Relation.trusted(torch.stack(slots), weight, offsets.shape[0] - 1)

    def moved(self, move: Callable[[Tensor], Tensor]) -> "Relation":
        other = copy.copy(self)
        other._index = move(self._index)
        other._weight = None if self._weight is None else move(self._weight)
        return other
