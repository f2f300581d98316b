"""One round of colour refinement, and the structure of its colours."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from relcore._ops import Rows, Term, ops
from relcore.structure.incidence import RowRelation, SharedCellRelation
from relcore.structure.relation import Relation
from relcore.structure.structure import Structure


class Colouring(NamedTuple):
    """Colours are numbered in order of appearance. Both tensors are int32."""

    of_entity: Tensor
    firsts: Tensor  # the first entity of each colour


class Multisets(NamedTuple):
    """For each row, the colours at its columns; with `members`, a factored relation's pairs."""

    colours: Tensor
    rows: Rows
    members: Rows | None = None


def _relation_lists(factors: Sequence[tuple[Rows, Rows | None]]) -> list[list[Any]]:
    flat = [(*rows, *(members or (None, None))) for rows, members in factors]
    return [[each[i] for each in flat] for i in range(4)]


def colouring_by(keys: Sequence[Tensor], multisets: Sequence[Multisets] = ()) -> Colouring:
    """Rows share a colour if they agree bit for bit in every key, and in every multiset."""
    heard, lists = [each.colours for each in multisets], _relation_lists([m[1:] for m in multisets])
    return Colouring(*ops.refine_colours(keys, heard, *lists))


def _members(relation: RowRelation) -> Rows | None:
    return relation.back if isinstance(relation, SharedCellRelation) else None


def _heard(relation: Relation, colours: Tensor) -> Multisets:
    if isinstance(relation, RowRelation):
        return Multisets(colours, relation.rows, _members(relation))
    senders = colours[relation.index[min(1, relation.arity - 1) :]].T
    weight = [] if relation.weight is None else [relation.weight]
    return Multisets(colouring_by([senders, *weight]).of_entity, relation.grouping(0))


def refined(colouring: Colouring, relations: Sequence[Relation]) -> Colouring:
    """Splits each colour by the coloured tuples that its entities receive."""
    colours = colouring.of_entity
    return colouring_by([colours], [_heard(relation, colours) for relation in relations])


class _ColourRelation(Relation):
    """What the first entity of each colour receives, with colours in place of entities."""

    _weight = None

    def __init__(self, parts: Iterator[Tensor], arity: int) -> None:
        """Takes its share of what `colour_tuples` returned."""
        offsets, counts = next(parts), next(parts)
        self._terms = [
            Term(Rows(offsets, next(parts)), Rows(next(parts), next(parts)))
            for _ in range(1, arity)
        ]
        self._size, self._cache = counts.shape[0], {("counts", counts.dtype): counts}

    @property
    def _index(self) -> Tensor:
        return self.tuples().long()

    @property
    def arity(self) -> int:
        return 1 + len(self._terms)

    def tuples(self) -> Tensor:
        rows = [term.rows for term in self._terms]
        return self.cached(
            "tuples",
            lambda: torch.stack([rows[0].row_of_slots().int(), *(each.columns for each in rows)]),
        )

    def term(self, position: int, dtype: torch.dtype) -> Term:
        return self._terms[position - 1] if position else super().term(position, dtype)

    def appearances(self, position: int) -> Tensor:
        return self._terms[position - 1].back.sizes().float()


def quotient(
    s: Structure, colouring: Colouring, relations: dict[str, RowRelation], most_tuples: int
) -> Structure | None:
    """A structure with one entity for each colour, whose `copies` count the colour's entities.

    Its tuples are listed, so it is None if they would be too many.
    """
    factors = [(relation.rows, _members(relation)) for relation in relations.values()]
    listed = ops.colour_tuples(*colouring, *_relation_lists(factors), most_tuples)
    if relations and not listed:
        return None
    size, parts = colouring.firsts.shape[0], iter(listed)
    ptr = torch.arange(0, size + 1, size)
    merged = Structure.blank(ptr, size, ptr, size)
    merged.relations = {name: _ColourRelation(parts, r.arity) for name, r in relations.items()}
    merged.copies = colouring.of_entity.bincount(minlength=size).float()
    if s.small_dim is not None:
        merged.small_dim, merged.max_dim = s.small_dim.index_select(0, colouring.firsts), s.max_dim
    return merged
