"""The listed form of a relation: its tuples as the user gave them, or as compressed rows."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import torch
from torch import Tensor

from relcore._ops import Rows, Term, ops, size_scale, sum_terms
from relcore.errors import as_indices, as_tensor, check_integer, check_range, check_within_graphs
from relcore.relations.caching import Caching


class Visitor(Protocol):
    """Turns the arrays of a relation into those of its copy, or of some of its graphs."""

    keeps_graphs: bool

    def rows(self, rows: Rows) -> Rows: ...

    def slots(self, values: Tensor, offsets: Tensor | None) -> Tensor: ...


def _checked_weight(weight: Any, index: Tensor) -> Tensor:
    weight = as_tensor("weight", weight).to(index.device)
    if weight.shape != index.shape[1:]:
        raise ValueError(f"weight must have shape [{index.shape[1]}], got {list(weight.shape)}")
    if weight.is_complex():
        raise TypeError(f"weight must be real, got {weight.dtype}")
    if not bool(weight.isfinite().all()):
        raise ValueError("weight must be finite")
    return weight if weight.is_floating_point() else weight.to(torch.get_default_dtype())


class Relation(Caching):
    """Tuples of entities of one arity, each with a weight.

    Args:
        index: `[arity, tuples]` integers. **Row 0 receives**, which is the reverse of PyG's
            `edge_index`; `Relation.from_edge_index` takes PyG's direction.
        weight: one finite number of any sign for each tuple; without it, all are 1.

    Example:
        >>> r = relcore.Relation([[0, 0], [1, 2]], weight=[1.0, -1.0])
        >>> relcore.aggregate(r, torch.tensor([0.0, 5.0, 3.0]))
        tensor([2., 0., 0.])
    """

    shape: tuple[int, int] | None = None  # receivers and senders, once they are known
    is_symmetric = False  # known to hold (τ, σ, ...) with each (σ, τ, ...)
    is_given = False  # by the user, who may have joined two graphs
    is_sampled = False  # a part of a larger one, in a batch of neighbourhoods
    has_fixed_weights = False  # the package's own signs, which nobody changes
    origin: tuple[Tensor, str] | None = None  # the faces that it was derived from, and its name
    _index: Tensor
    _weight: Tensor | None = None
    _rows: Sequence[Rows] = ()  # in place of _index: each receiver's senders, for each position
    _backs: Sequence[Rows] = ()  # their transposes, if they are at hand

    def __init__(self, index: Any, weight: Any = None) -> None:
        index = as_indices("index", index)
        if index.ndim != 2 or index.shape[0] == 0:
            raise ValueError(f"index must have shape [arity, tuples], got {list(index.shape)}")
        low, high = map(int, torch.aminmax(index)) if index.numel() else (0, -1)
        if low < 0:
            raise IndexError(f"index must not be negative, got {low}")
        self._weight = None if weight is None else _checked_weight(weight, index)
        self._index, self._needed, self._cache = index.clone(), high + 1, {}
        self.arity, self.is_given = index.shape[0], True

    @staticmethod
    def from_edge_index(edge_index: Any, weight: Any = None, size: Any = None) -> "Relation":
        """A binary relation in PyG's direction, where row 0 sends and row 1 receives.

        Args:
            size: the numbers of senders and of receivers. Without it, both are the rows of `x`.
        """
        index = as_indices("edge_index", edge_index).as_subclass(Tensor)
        if index.ndim != 2 or index.shape[0] != 2:
            raise ValueError(f"edge_index must have shape [2, edges], got {list(index.shape)}")
        relation = Relation(index.flip(0), weight)
        if size is not None:
            if not isinstance(size, Sequence) or len(size) != 2:
                raise TypeError(f"size must be (senders, receivers), got {size!r}")
            senders, receivers = (check_integer("size", each) for each in size)
            check_range("edge_index's senders", index[0], senders)
            check_range("edge_index's receivers", index[1], receivers)
            relation.shape = receivers, senders
        return relation

    @property
    def index(self) -> Tensor:
        """A copy, so that no edit can set it apart from what the kernels read."""
        return self._list() if self._rows else self._index.clone()

    @property
    def weight(self) -> Tensor | None:
        """`[tuples]`, or None if all are 1."""
        return self._weight

    @property
    def device(self) -> torch.device:
        return (self._rows[0].offsets if self._rows else self._index).device

    def __len__(self) -> int:
        return self._rows[0].columns.shape[0] if self._rows else self._index.shape[1]

    def __repr__(self) -> str:
        parts = [f"arity={self.arity}", f"tuples={len(self)}"]
        if self.shape is not None and self.shape[0] != self.shape[1]:
            parts += [f"receivers={self.shape[0]}", f"senders={self.shape[1]}"]
        return f"{type(self).__name__}({', '.join(parts + ['weighted'] * self.is_weighted)})"

    def to(self, device: torch.device | str) -> "Relation":
        return self.mapped(Copier(lambda tensor: tensor.to(device)))

    def transpose(self) -> "Relation":
        """A binary relation with senders and receivers exchanged."""
        if self.arity != 2:
            raise ValueError(f"only a binary relation has a transpose, got arity {self.arity}")
        if self._rows and self._weight is None:
            return Relation.of_rows([self.back(1)], self._rows)
        if self._rows and self.has_fixed_weights:  # the two share one sort
            term = self.term(1, torch.float32).transpose()
            other = Relation.of_rows([term.rows], self._rows)
            other._weight, other.has_fixed_weights = term.weight, True
            other._cache["term", 1] = term
            return other
        other = self._with(_index=self.stored_index.flip(0), _rows=(), _backs=(), _cache={})
        other.shape = self.shape and (self.shape[1], self.shape[0])
        return other

    # The rest is for the package's own code.

    @staticmethod
    def of_tuples(index: Tensor, weight: Tensor | None, size: int) -> "Relation":
        """From tuples that are known to be in range."""
        relation = Relation.__new__(Relation)
        relation._index, relation._weight, relation._cache = index, weight, {}
        relation.arity, relation.shape = index.shape[0], (size, size)
        return relation

    @staticmethod
    def of_rows(rows: Sequence[Rows], backs: Sequence[Rows] = ()) -> "Relation":
        """From the senders at each position after the first, which share their offsets."""
        relation = Relation.__new__(Relation)
        relation._rows, relation._backs, relation._cache = rows, backs, {}
        relation.arity, senders = 1 + len(rows), (backs or rows)[0]
        relation.shape = rows[0].offsets.shape[0] - 1, senders.offsets.shape[0] - 1
        return relation

    def _with(self, **changes: Any) -> Any:
        other = Relation.__new__(type(self))
        for name, value in {**self.__dict__, "origin": None, **changes}.items():
            setattr(other, name, value)
        return other

    def _list(self) -> Tensor:
        return self._rows[0].entries() if self.arity == 2 else self.tuples().long()

    @property
    def stored_index(self) -> Tensor:
        return self.cached("index", self._list) if self._rows else self._index

    def counted_index(self) -> Tensor:
        """The stored index, listed on the word of `len`, so that a device is not waited for."""
        return self.stored_index

    @property
    def learns(self) -> bool:
        return self._weight is not None and self._weight.requires_grad

    @property
    def is_square(self) -> bool:
        """Whether every sum in it has as many rows as columns."""
        return self.count_of(0) == self.count_of(1)

    @property
    def is_weighted(self) -> bool:
        return self._weight is not None

    def count_of(self, position: int) -> int:
        """How many entities may stand at this position."""
        assert self.shape is not None
        return self.shape[min(position, 1)]

    def sized(self, size: int) -> "Relation":
        """This relation, on `size` entities if it has no shape of its own."""
        if self.shape is not None:
            return self
        if self._needed > size:
            raise IndexError(
                f"index names entity {self._needed - 1}, but there are only {size} entities "
                "(rows of x)"
            )
        return self.cached(("sized", size), lambda: self._with(shape=(size, size), _cache={}))

    def on_entities(self, size: int) -> "Relation":
        """This relation as a structure of `size` entities holds it."""
        if self.shape == (size, size):
            return self
        if self.shape is None:
            return self.sized(size)
        if self.shape[0] != self.shape[1]:
            raise ValueError(
                f"a structure's relations join its own {size} entities, and this one has "
                f"{self.shape[1]} senders and {self.shape[0]} receivers; number both as entities"
            )
        return Relation(self.stored_index, self.weight).sized(size)

    def check_within(self, what: str, batch: Tensor) -> None:
        check_within_graphs(what, self.stored_index, batch)

    def tuples(self) -> Tensor:
        """The index in int32."""

        def compute() -> Tensor:
            if not self._rows or self.arity == 2:
                return self.stored_index.int().contiguous()
            receivers = self._rows[0].row_of_slots().int()
            return torch.stack([receivers, *(rows.columns for rows in self._rows)][: self.arity])

        return self.cached("tuples", compute)

    def chunk(self, start: int, stop: int) -> tuple[Tensor, Tensor | None]:
        """Some consecutive tuples, in the order of their receivers, and their weights."""
        chosen = self.grouping(0).columns[start:stop]
        return self.stored_index[:, chosen], None if self._weight is None else self._weight[chosen]

    def weights_at(self, slots: Tensor) -> Tensor | None:
        """Of the tuples at these places in `rows`."""
        if self._weight is None:
            return None
        return self._weight[slots if self._rows else self.grouping(0).columns[slots]]

    def grouping(self, position: int) -> Rows:
        """The numbers of the tuples, grouped by their entity at this position."""
        return self.cached(
            ("grouping", position),
            lambda: Rows(*ops.group(self.tuples()[position], self.count_of(position))),
        )

    def _regrouped(self, by: int, of: int) -> Rows:
        offsets, order = self.grouping(by)
        return self.cached(
            ("rows", by, of), lambda: Rows(offsets, self.tuples()[of].index_select(0, order))
        )

    def rows(self, position: int) -> Rows:
        """For each receiver, the entities at this position."""
        return self._rows[position - 1] if self._rows and position else self._regrouped(0, position)

    def back(self, position: int) -> Rows:
        """For each entity at this position, the receivers."""
        if self._backs and position:
            return self._backs[position - 1]
        return self._regrouped(position, 0)

    def plain_rows(self) -> tuple[Rows, Rows | None] | None:
        """Each receiver's senders, or its groups and their members, if that is all there is."""
        return (self.rows(1), None) if self.arity == 2 and self._weight is None else None

    def counts(self, dtype: torch.dtype = torch.int64) -> Tensor:
        """How many tuples each entity receives."""
        if dtype.is_floating_point:
            return self.cached(
                ("counts", dtype), lambda: size_scale([self.received()], "size", dtype)
            )
        return self.cached("counts", lambda: self.received().diff()).to(dtype)

    def received(self) -> Tensor:
        """The offsets that the tuples would have in order of receiver."""
        return (self._rows[0] if self._rows else self.grouping(0)).offsets

    def appearances(self, position: int) -> Tensor | None:
        """0 for the entities that never stand at position 1 or 2, where that is quick to tell."""
        return (
            size_scale([self._backs[position - 1].offsets], "size", torch.float32)
            if self._backs
            else None
        )

    def strength(self, dtype: torch.dtype, absolute: bool = False) -> Tensor:
        """The total of the weights that each entity receives, or of their magnitudes."""
        if self._weight is None:
            return self.counts(dtype)
        offsets, order = self.grouping(0)
        weight = self._weight.to(dtype)[order]
        return torch.segment_reduce(
            weight.abs() if absolute else weight, "sum", offsets=offsets, unsafe=True
        )

    def term(self, position: int, dtype: torch.dtype) -> Term:
        """The matrix that sums weight · x[entity at this position] into each receiver."""
        weight = self._weight
        if weight is not None and self.has_fixed_weights:
            return self.cached(("term", position), lambda: self.weighted(position, weight))
        if weight is not None:
            return self.weighted(position, weight)
        if position and self._backs:
            return Term(self._rows[position - 1], self._backs[position - 1])
        return self.cached(("term", position, dtype), lambda: self._pattern(position, dtype))

    def inverse_counts(self, dtype: torch.dtype) -> Tensor:
        return self.cached(("inverse", dtype), lambda: size_scale([self.received()], "mean", dtype))

    def mean_term(self, position: int, dtype: torch.dtype) -> Term:
        return self.term(position, dtype).scaled(self.inverse_counts(dtype))

    def _pattern(self, position: int, dtype: torch.dtype) -> Term:
        if position:
            return Term(self.rows(position), self.back(position))
        identity = Rows.identity(self.count_of(0), self.device)
        return Term(identity, identity, row_scale=self.counts(dtype))

    def weighted(self, position: int, weight: Tensor) -> Term:
        """The term with one weight for each tuple. They are gathered anew, as they may change."""
        back = weight.index_select(0, self.grouping(position).columns)
        if self._rows and position and self.has_fixed_weights:  # in order of receiver already
            return Term(self.rows(position), self._regrouped(position, 0), False, weight, back)
        forward = weight.index_select(0, self.grouping(0).columns)
        return Term(
            self._regrouped(0, position), self._regrouped(position, 0), False, forward, back
        )

    def explicit_term(self, position: int) -> Term:
        """The term in a form whose entries `sum_terms` can walk."""
        return self.term(position, torch.float64)

    def matrix(self, position: int) -> tuple[Rows, Tensor]:
        """The term as sorted rows and float64 values, with repeated entries added up."""
        with torch.no_grad():
            return sum_terms([self.explicit_term(position)], loops=True)

    def mapped(self, visitor: Visitor) -> "Relation":
        weight = self._weight
        if self._rows:
            offsets, rows = self._rows[0].offsets, [*map(visitor.rows, self._rows)]
            is_own_back = self._backs is self._rows
            other = Relation.of_rows(
                rows, rows if is_own_back else [*map(visitor.rows, self._backs)]
            )
            other._weight = None if weight is None else visitor.slots(weight, offsets)
        elif visitor.keeps_graphs:
            weight = None if weight is None else visitor.slots(weight, None)
            return self._with(_index=visitor.slots(self._index, None), _weight=weight, _cache={})
        else:
            offsets, order = self.grouping(0)
            positions = range(1, self.arity) or [0]
            other = Relation.of_rows([visitor.rows(self.rows(j)) for j in positions])
            other._weight = None if weight is None else weight[visitor.slots(order, offsets)]
        other.arity, other.is_symmetric = self.arity, self.is_symmetric
        other.has_fixed_weights = self.has_fixed_weights
        if visitor.keeps_graphs:
            other.shape = self.shape
        return other


class Copier:
    """Turns each tensor once, so that what shared a tensor goes on sharing it."""

    keeps_graphs = True

    def __init__(self, turn: Callable[[Tensor], Tensor]) -> None:
        self._turn = turn
        self._copies: dict[int, Tensor] = {}

    def slots(self, values: Tensor, *_: Any) -> Tensor:
        if id(values) not in self._copies:
            self._copies[id(values)] = self._turn(values)
        return self._copies[id(values)]

    def rows(self, rows: Rows, *_: Any) -> Rows:
        return Rows(self.slots(rows.offsets), self.slots(rows.columns))


def of_graph(adjacency: Rows) -> Relation:
    """The relation of a simple undirected graph."""
    rows = [adjacency]
    relation = Relation.of_rows(rows, rows)
    relation.is_symmetric = True
    return relation


def symmetric_relation(pairs: Tensor, size: int) -> Relation:
    """Both directions of each pair, once, without loops."""
    ptr = torch.tensor([0, size], device=pairs.device)
    return of_graph(Rows(*ops.simple_graph(pairs, ptr, None, size)))
