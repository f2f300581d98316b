"""The levels of a sampled batch, and the tuples that lead from each to the next."""

import copy
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from relcore._ops import Rows, Term, ops
from relcore.relations.listed import Copier, Relation
from relcore.structure import Structure

Use = tuple[int, str]  # the level that an aggregation gives, and its relation
NOTHING = ""  # the name of a relation without tuples
FOR_MODEL = "pass the model to NeighborLoader as model="


class Step(NamedTuple):
    """What leads to one level. Every cell of level `end`, where its layer ends, receives in each of
    its relations. So do the senders of that relation's readers, if the layer has further steps."""

    hop: int  # which fan-out it takes
    end: int
    readers: Mapping[str, frozenset[Use]]


Plan = Sequence[Step]  # from the input to the seeds


class Block(Relation):
    """The tuples that were drawn for one level's cells. Sums over them, times `scale`, estimate
    the whole's."""

    scale: Tensor | None = None
    _folded_scale: Tensor | None = None

    @staticmethod
    def drawn(
        rows: Sequence[Rows], arity: int, senders: int, weight: Tensor | None, scale: Tensor | None
    ) -> "Block":
        block = Block.__new__(Block)
        block._rows, block._weight, block.scale, block._cache = rows, weight, scale, {}
        block.arity, block.shape = arity, (rows[0].offsets.shape[0] - 1, senders)
        return block

    def back(self, position: int) -> Rows:
        if not position:
            return super().back(position)
        rows = self.rows(position)
        return self.cached(("back", position), lambda: rows.transpose(self.count_of(1)))

    def term(self, position: int, dtype: torch.dtype) -> Term:
        term = self._plain_term(position, dtype) if position else super().term(position, dtype)
        if self._folded_scale is None:
            return term
        return term.scaled(self._folded_scale.to(dtype))

    def _plain_term(self, position: int, dtype: torch.dtype) -> Term:
        rows, weight = self.rows(position), self._weight
        if not torch.is_grad_enabled():  # the transpose only serves the gradient
            return Term(rows, rows, False, weight, weight)
        if weight is not None:
            order = self.cached(
                ("order", position), lambda: ops.group(rows.columns, self.count_of(1))[1]
            )
            return Term(rows, self.back(position), False, weight, weight.index_select(0, order))
        return Term(rows, self.back(position))

    def for_linear_sums(self) -> "Block":
        """With the scale inside its terms, where it costs no pass of its own."""
        return self._with(scale=None, _folded_scale=self.scale)

    def rescaled(self, sums: Tensor) -> Tensor:
        if self.scale is None:
            return sums
        return sums * self.scale.to(sums.dtype).view(-1, *[1] * (sums.ndim - 1))

    def copied(self, copier: Copier) -> "Block":
        numbers = (t if t is None else copier.slots(t) for t in (self._weight, self.scale))
        return Block.drawn([*map(copier.rows, self._rows)], self.arity, self.count_of(1), *numbers)


class Levels:
    """Cells are in the order in which they were drawn, so each level is the start of the one below.

    Args:
        sizes: each level's cells, from the input to the seeds.
        blocks: for each step, its relations' tuples.
        entities: each cell's entity in the batch, unless the two orders are the same.
        first: the input's level. A model with fewer layers than there are steps starts higher.
    """

    def __init__(
        self,
        plan: Plan,
        sizes: Sequence[int],
        blocks: Sequence[Mapping[str, Block]],
        entities: Tensor | None,
        dim: Tensor | None,
        num_entities: int,
        device: torch.device,
        first: int = 0,
    ) -> None:
        self.plan, self.sizes, self.blocks, self.first = plan, sizes, blocks, first
        self.entities, self.dim, self.num_entities = entities, dim, num_entities
        self.device, self._structures = device, dict[int, Structure]()

    def copied(self, copier: Copier, device: torch.device) -> "Levels":
        blocks = [{name: b.copied(copier) for name, b in each.items()} for each in self.blocks]
        entities, dim = (t if t is None else copier.slots(t) for t in (self.entities, self.dim))
        given = self.plan, self.sizes, blocks, entities, dim, self.num_entities
        return Levels(*given, device, self.first)

    def starting_at(self, first: int) -> "Levels":
        other = copy.copy(self)
        other.first = first
        return other

    def size(self, level: int) -> int:
        return self.sizes[level]

    def above(self, level: int) -> int:
        if level >= len(self.plan):
            raise ValueError(
                f"this needs more than the {len(self.plan) - self.first} hops that the batch was "
                f"sampled for; give num_neighbors a fan-out for each layer, and {FOR_MODEL} if a "
                "layer aggregates twice in a row"
            )
        return level + 1

    def rows_of(self, x: Tensor, level: int) -> Tensor:
        """From a tensor with a row for each of the batch's entities."""
        size = self.size(level)
        if self.entities is not None:
            return x.index_select(0, self.entities[:size])
        return x if size == x.shape[0] else x[:size]

    def structure(self, level: int) -> Structure:
        """A level's cells with their dimensions, which is all that a piece of a layer reads."""
        size = self.size(level)
        if size not in self._structures:
            ptr = torch.arange(2, device=self.device) * size
            dim = None if self.dim is None else self.dim[:size]
            self._structures[size] = Structure.blank(ptr, size, ptr, size, stored_dim=dim)
        return self._structures[size]

    def block(self, use: Use, arity: int, read: frozenset[Use]) -> Block:
        """`read` holds the aggregations that the senders' rows come from."""
        level, name = use
        if name == NOTHING:
            return self.empty_block(level, arity)
        is_served = name in self.blocks[level - 1] and all(
            other == NOTHING
            or (step := self.plan[at - 1]).end < level
            or use in step.readers[other]
            for at, other in read
        )
        if not is_served:
            raise ValueError(f"this batch was not sampled for this use of {name!r}; {FOR_MODEL}")
        return self.blocks[level - 1][name]

    def empty_block(self, level: int, arity: int) -> Block:
        offsets = torch.zeros(self.size(level) + 1, dtype=torch.long, device=self.device)
        rows = [Rows(offsets, offsets.new_zeros(0, dtype=torch.int32))] * max(arity - 1, 1)
        return Block.drawn(rows, arity, self.size(level - 1), None, None)
