"""A relation of a sampled batch."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from relcore.engine.trimming.levels import FOR_MODEL, Block, Levels, Use
from relcore.engine.trimming.trimmed import Trimmed, trimmed
from relcore.relations import Relation
from relcore.relations.listed import Visitor


class _Received(Relation):
    """Knows only the weight that each cell receives, which is all that a bias needs."""

    def __init__(self, totals: Tensor) -> None:
        self.shape, self._totals = (totals.shape[0], totals.shape[0]), totals

    def strength(self, dtype: torch.dtype, absolute: bool = False) -> Tensor:
        return self._totals.to(dtype)

    def plain_rows(self) -> None:
        return None


class SampledRelation(Relation):
    """`aggregate` and `attention` take the tuples that were drawn for their input's level.

    `index` lists each cell's tuples from the hop that first reached it, and `weight` rescales their
    sums. Counts and strengths are those of the whole, so that degrees are right.

    Args:
        of_whole: for "count", "strength" or "magnitude", that of each entity in the whole.
    """

    is_sampled = True

    def __init__(
        self, name: str, arity: int, levels: Levels, of_whole: Callable[[str], Tensor]
    ) -> None:
        self.name, self.arity, self._levels, self._of_whole = name, arity, levels, of_whole
        self.shape, self._cache = (levels.num_entities, levels.num_entities), {}

    def reduced(
        self,
        reduce: Callable[[Relation, list[Any]], Tensor],
        parts: Sequence[Any],
        positions: Sequence[int],
        is_sum: bool,
        is_linear: bool = False,
    ) -> Any:
        """`reduce(block, plain parts)`. Each part stands at one of the positions, or is None."""
        levels = self._levels
        given = [None if part is None else trimmed(part, levels) for part in parts]
        values = [(j, value) for j, value in zip(positions, given) if value is not None]
        if not values:
            raise ValueError("x must hold at least one tensor")
        sent = [value for j, value in values if j] or [value for _, value in values]
        own = [value for j, value in values if not j]
        level = levels.above(max(value.level for value in sent))
        level = max(level, *(value.level for _, value in values))
        heard = frozenset[Use]().union(*(value.read for j, value in values if j))
        block = levels.block((level, self.name), self.arity, heard)
        block = block.for_linear_sums() if is_sum and is_linear else block
        rows = [
            None if value is None else value.at(level - (j > 0))
            for j, value in zip(positions, given)
        ]
        learns = block.learns or any(value.rows.requires_grad for _, value in values)
        with torch.set_grad_enabled(learns and torch.is_grad_enabled()):
            out = reduce(block, rows)
        read = frozenset([(level, self.name)]).union(*(value.read for value in own))
        return Trimmed(block.rescaled(out) if is_sum else out, levels, level, read)

    def received_at(self, level: int) -> Relation:
        """For a bias that is added once for each of this level's tuples."""
        levels = self._levels
        block = levels.blocks[level - 1].get(self.name) if 0 < level <= len(levels.blocks) else None
        if block is None:
            return _Received(levels.rows_of(self.strength(torch.float64), level))
        return _Received(block.rescaled(block.strength(torch.float64)))

    def counts(self, dtype: torch.dtype = torch.int64) -> Tensor:
        return self.cached("count", lambda: self._of_whole("count")).to(dtype)

    def strength(self, dtype: torch.dtype, absolute: bool = False) -> Tensor:
        kind = "magnitude" if absolute else "strength"
        return self.cached(kind, lambda: self._of_whole(kind)).to(dtype)

    @property
    def is_weighted(self) -> bool:
        return True

    @property
    def device(self) -> torch.device:
        return self._levels.device

    @property
    def _blocks(self) -> list[Block]:
        return [each[self.name] for each in reversed(self._levels.blocks) if self.name in each]

    @cached_property
    def _listed(self) -> tuple[Tensor, Tensor]:
        levels, indices, weights = self._levels, [], []
        if levels.blocks and not self._blocks:
            raise ValueError(f"this batch was not sampled for {self.name!r}; {FOR_MODEL}")
        is_new = torch.ones(levels.size(0), dtype=torch.bool, device=self.device)
        for block in self._blocks or [levels.empty_block(0, self.arity)]:
            index = block.index
            weight = is_new.new_ones(len(block), dtype=torch.get_default_dtype())
            weight = weight if block.weight is None else block.weight
            weight = weight if block.scale is None else weight * block.scale[index[0]].to(weight)
            kept = is_new[index[0]]
            is_new[index[0]] = False
            indices.append(index[:, kept])
            weights.append(weight[kept])
        index = torch.cat(indices, dim=1)
        return index if levels.entities is None else levels.entities[index], torch.cat(weights)

    _index = property(lambda self: self._listed[0])
    _weight = property(lambda self: self._listed[1])

    def __len__(self) -> int:
        return super().__len__() if self._blocks else 0

    def _plain(self) -> Relation:
        return Relation.of_tuples(*self._listed, self._levels.num_entities)

    def transpose(self) -> Relation:
        raise ValueError("a sample is drawn for its receivers, so it has no transpose")

    def mapped(self, visitor: Visitor) -> Relation:
        return self._plain().mapped(visitor)
