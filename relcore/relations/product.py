"""The factored form of a relation, whose sums cost no more than its two factors'."""

import torch
from torch import Tensor

from relcore._ops import Rows, Summand, Term, linear_sum, offsets_of, ops, require_memory
from relcore.relations.listed import Relation, Visitor

_LISTED_UP_TO = 6  # pairs for each incidence, below which a list of them is quicker to sum over


class Product(Relation):
    """The matrix product of two binary relations, with no list of its tuples.

    σ hears τ once for each δ such that σ hears δ in `left` and δ hears τ in `right`, with the
    product of their two weights.

    Args:
        right: by default the transpose of `left`.
        without_self: leaves out τ = σ, and makes the tuples (σ, τ, δ): two entities and one that
            they share, as in lower and upper adjacency. It takes one unweighted, square factor.

    Example:
        >>> step = relcore.lift(nx.path_graph(3), "none").relation("upper")
        >>> relcore.aggregate(relcore.Product(step, step), torch.ones(3))  # walks of two steps
        tensor([2., 2., 2.])
    """

    _incidence: tuple[Rows, Rows]  # without self: the rows of the two factors
    _pairs: Rows | None = None
    _size: int | None = None  # without self: the number of tuples, once the host knows it
    _has_chosen = False  # whether to list the pairs

    def __init__(
        self, left: Relation, right: Relation | None = None, without_self: bool = False
    ) -> None:
        for factor in (left, left if right is None else right):
            if not isinstance(factor, Relation) or factor.arity != 2:
                raise TypeError(f"each factor must be a binary Relation, got {factor!r}")
            if factor.shape is None:
                raise ValueError("each factor needs a size, as in from_edge_index(..., size=)")
        if without_self and (
            right is not None
            or left.is_weighted
            or left.count_of(0) != left.count_of(1)
            or len(left.matrix(1)[1]) < len(left)
        ):
            raise ValueError("without_self takes one square factor with no weights and no repeats")
        is_symmetric, left = right is None, _listed(left)
        right = left.transpose() if right is None else _listed(right)
        if left.count_of(1) != right.count_of(0) or left.device != right.device:
            raise ValueError(
                f"left has {left.count_of(1)} senders on {left.device}, and right must have those "
                f"receivers, got {right.count_of(0)} on {right.device}"
            )
        self._start(left, right, without_self, is_symmetric)

    def _start(self, left: Relation, right: Relation, without_self: bool, symmetric: bool) -> None:
        self._factors: tuple[Relation, Relation] | None = (left, right)
        self.without_self = without_self
        if without_self:
            self._incidence = left.rows(1), right.rows(1)
        self.arity, self.shape = 2 + without_self, (left.count_of(0), right.count_of(1))
        self.is_symmetric, self.is_given = symmetric, left.is_given or right.is_given
        self._cache = {}

    @staticmethod
    def adjacency(groups: Rows, members: Rows) -> "Product":
        """All (σ, τ, δ) with σ ≠ τ in members[δ]. `groups` is the transpose of `members`."""
        product, size = Product.__new__(Product), groups.offsets.shape[0] - 1
        product.arity, product.shape, product._cache = 3, (size, size), {}
        product.without_self = product.is_symmetric = True
        product._factors, product._incidence = None, (groups, members)
        return product

    @property
    def left(self) -> Relation:
        return self._factor(0)

    @property
    def right(self) -> Relation:
        return self._factor(1)

    def _factor(self, side: int) -> Relation:
        if self._factors is not None:
            return self._factors[side]
        rows = self._incidence
        return self.cached(
            ("factor", side), lambda: Relation.of_rows([rows[side]], [rows[1 - side]])
        )

    @property
    def index(self) -> Tensor:
        return self._list()

    @property
    def stored_index(self) -> Tensor:
        return self.cached("index", self._list)

    @property
    def learns(self) -> bool:
        return not self.without_self and (self.left.learns or self.right.learns)

    @property
    def is_square(self) -> bool:
        return self.without_self or (self.left.is_square and self.right.is_square)

    @property
    def weight(self) -> Tensor | None:
        return self._steps(0, len(self.left))[2] if self.is_weighted else None

    @property
    def is_weighted(self) -> bool:
        return not self.without_self and (self.left.is_weighted or self.right.is_weighted)

    @property
    def device(self) -> torch.device:
        return self.left.device

    def __len__(self) -> int:
        if self._pairs is not None:
            return self._pairs.columns.shape[0]
        if self.without_self:
            if self._size is None:
                members = self._incidence[1]
                self._size = int(members.sizes().square_().sum()) - members.columns.shape[0]
            return self._size
        heard = self.right.rows(1).sizes()
        return int(torch.sum(heard * (heard if self.is_symmetric else self.left.back(1).sizes())))

    def transpose(self) -> Relation:
        if self.without_self:
            return super().transpose()
        return self if self.is_symmetric else Product(self.right.transpose(), self.left.transpose())

    def on_entities(self, size: int) -> Relation:
        if self.shape == (size, size) and (self.without_self or self.left.shape == self.shape):
            return self
        listed = Relation(
            self.stored_index, self.weight
        )  # a batch could not tell whose δ are whose
        listed.shape = self.shape
        return listed.on_entities(size)

    def check_within(self, what: str, batch: Tensor) -> None:
        for factor in (self.left, self.right):
            factor.check_within(what, batch)

    def _tuples_of_slots(self) -> Tensor:
        """How many tuples each of left's entries stands for, in the order of its rows."""
        sizes = self.right.rows(1).sizes() - int(self.without_self)
        return sizes.index_select(0, self.left.rows(1).columns)

    def _steps(self, first: int, last: int) -> tuple[Tensor, Tensor, Tensor | None]:
        """The receivers, senders and weights of the tuples of these entries of left."""
        left, right = self.left.rows(1), self.right.rows(1)
        middle = left.columns[first:last]
        starts = right.offsets.index_select(0, middle)
        counts = right.offsets.index_select(0, middle + 1) - starts
        total = int(counts.sum())
        require_memory(56.0 * total, f"Listing {total} tuples", "Leave this relation factored")
        entry = torch.repeat_interleave(counts, output_size=total)
        onward = torch.arange(total, device=self.device) + (starts - offsets_of(counts)[:-1])[entry]
        entry += first
        weight = None
        for factor, slots in ((self.left, entry), (self.right, onward)):
            if factor.weight is not None:
                own = factor.weight[factor.grouping(0).columns[slots]]
                weight = own if weight is None else weight * own
        return self.left.rows(0).columns[entry].long(), right.columns[onward].long(), weight

    def _list(self) -> Tensor:
        if self.without_self:
            return ops.list_tuples(*self._incidence[0], *self._incidence[1])
        return torch.stack(self._steps(0, len(self.left))[:2])

    def counted_index(self) -> Tensor:
        if not self.without_self or torch.compiler.is_compiling():
            return self.stored_index
        groups, members = self._incidence
        return self.cached("index", lambda: ops.list_tuples(*groups, *members, len(self)))

    def chunk(self, start: int, stop: int) -> tuple[Tensor, Tensor | None]:
        """Lists only the entries of left that these tuples come from."""
        starts = self.cached("tuple_starts", lambda: offsets_of(self._tuples_of_slots()))
        ends = torch.searchsorted(starts, starts.new_tensor([start, stop - 1]), right=True)
        first, last = int(ends[0]) - 1, int(ends[1])
        wanted = slice(start - int(starts[first]), stop - int(starts[first]))
        if self.without_self:
            offsets, columns = self.left.rows(1)
            own = offsets.clamp(first, last) - first, columns[first:last]
            return ops.list_tuples(*own, *self.right.rows(1))[:, wanted], None
        receivers, senders, weight = self._steps(first, last)
        return torch.stack([receivers, senders])[:, wanted], None if weight is None else weight[
            wanted
        ]

    def pairs(self) -> Rows | None:
        """Each receiver's τ, where so few entities meet that listing them pays."""
        if not self._has_chosen and self.without_self and not torch.compiler.is_compiling():
            if len(self) <= _LISTED_UP_TO * self._incidence[0].columns.shape[0]:
                self._pairs = self.cached(
                    "pairs", lambda: Rows(*ops.list_pairs(*self._incidence[0], *self._incidence[1]))
                )
            self._has_chosen = True
        return self._pairs

    def plain_rows(self) -> tuple[Rows, Rows | None] | None:
        return self._incidence if self.without_self else None

    def received(self) -> Tensor:
        if self._pairs is not None:
            return self._pairs.offsets
        return self.cached(
            "received", lambda: offsets_of(self._tuples_of_slots())[self.left.rows(1).offsets]
        )

    def appearances(self, position: int) -> Tensor | None:
        if not self.without_self:
            return None
        factor = self.left if position == 1 else self.right
        return factor.counts(torch.float32)

    def strength(self, dtype: torch.dtype, absolute: bool = False) -> Tensor:
        if not self.is_weighted:
            return self.counts(dtype)
        term = self.left.term(1, dtype)
        if absolute and term.weight is not None and term.back_weight is not None:
            term = term._replace(weight=term.weight.abs(), back_weight=term.back_weight.abs())
        return linear_sum([Summand(term, self.right.strength(dtype, absolute)[:, None])])[:, 0]

    def term(self, position: int, dtype: torch.dtype) -> Term:
        if position == 0:
            identity = Rows.identity(self.count_of(0), self.device)
            return Term(identity, identity, row_scale=self.strength(dtype))
        if self.without_self:
            return self.cached(("term", position, dtype), lambda: self._pattern(position, dtype))
        outer = self.left.term(1, dtype)
        return outer._replace(
            inner=outer.transpose() if self.is_symmetric else self.right.term(1, dtype)
        )

    def _pattern(self, position: int, dtype: torch.dtype) -> Term:
        groups, members = self._incidence
        if position == 2:
            return Term(groups, members, column_scale=(members.sizes() - 1).clamp_(min=0).to(dtype))
        pairs = self.pairs()
        return Term(groups, members, True) if pairs is None else Term(pairs, pairs)

    def explicit_term(self, position: int) -> Term:
        if self.without_self and position == 1 and self._pairs is None:
            return Term(*self._incidence, True)  # one walk gains nothing from a list of pairs
        return (self if self.without_self else _listed(self)).term(position, torch.float64)

    def _blanks(self) -> tuple[Tensor, Tensor]:
        """A row of no bytes for each tuple, and each receiver's first. Cut with a batch, the rows
        tell its number of tuples with no wait for the device."""
        return torch.empty(len(self), 0, device=self.device), offsets_of(self.counts())

    def mapped(self, visitor: Visitor) -> Relation:
        if self.without_self:
            other = Product.adjacency(*map(visitor.rows, self._incidence))
            pairs = self.pairs()
            # A batch keeps its data set's choice, and never counts.
            other._pairs, other._has_chosen = pairs and visitor.rows(pairs), True
            if pairs is None and not visitor.keeps_graphs and self._incidence[0].columns.is_cuda:
                other._size = visitor.slots(*self.cached("blanks", self._blanks)).shape[0]
            return other
        other = Product.__new__(Product)
        other._start(
            self.left.mapped(visitor), self.right.mapped(visitor), False, self.is_symmetric
        )
        return other


def _listed(relation: Relation) -> Relation:
    if not isinstance(relation, Product):
        return relation
    listed = Relation.of_tuples(relation.stored_index, relation.weight, 0)
    listed.shape, listed.is_given = relation.shape, relation.is_given
    return listed
