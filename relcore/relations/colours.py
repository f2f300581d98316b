"""One round of colour refinement, and the relations among its colours."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from torch import Tensor

from relcore._ops import Rows, ops
from relcore.relations.listed import Relation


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


def _heard(relation: Relation, colours: Tensor) -> Multisets:
    if (plain := relation.plain_rows()) is not None:
        return Multisets(colours, *plain)
    senders = colours[relation.stored_index[min(1, relation.arity - 1) :]].T
    weight = [] if (given := relation.weight) is None else [given]
    return Multisets(colouring_by([senders, *weight]).of_entity, relation.grouping(0))


def refined(colouring: Colouring, relations: Sequence[Relation]) -> Colouring:
    """Splits each colour by the coloured tuples that its entities receive."""
    colours = colouring.of_entity
    return colouring_by([colours], [_heard(relation, colours) for relation in relations])


def among_colours(
    colouring: Colouring, relations: Sequence[Relation], most_tuples: int
) -> list[Relation] | None:
    """What the first entity of each colour receives, with colours in place of entities.

    The relations must have plain rows. These are listed, so it is None if that takes too many.
    """
    factors: list[Any] = [relation.plain_rows() for relation in relations]
    listed = ops.colour_tuples(*colouring, *_relation_lists(factors), most_tuples)
    if relations and not listed:
        return None
    parts, found = iter(listed), []
    for relation in relations:
        offsets, counts, rows, backs = next(parts), next(parts), [], []
        for _ in range(1, relation.arity):
            rows.append(Rows(offsets, next(parts)))
            backs.append(Rows(next(parts), next(parts)))
        found.append(Relation.of_rows(rows, backs))
        found[-1].cached(("counts", counts.dtype), lambda known=counts: known)  # type: ignore[misc]
    return found
