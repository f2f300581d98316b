"""Colour refinement on any structure: the cellular Weisfeiler-Lehman test."""

from collections.abc import Sequence
from itertools import count
from typing import Any, NamedTuple

import torch
from torch import Tensor

from relcore.errors import as_tensor, check_integer
from relcore.lifting.lift import structure_of
from relcore.structure import Relation, SharedCellRelation


class Colours(NamedTuple):
    """Equal colours mean that refinement could not tell two entities, or two graphs, apart."""

    entities: Tensor
    graphs: Tensor


def _scramble(z: Tensor) -> Tensor:
    """SplitMix64's finaliser, in wrapping int64 arithmetic."""
    z = z + 0x1E3779B97F4A7C15
    for shift, factor in ((30, -0x40A7B892E31B1A47), (27, -0x6B2FB644ECCEEE15), (31, 1)):
        z = (z ^ ((z >> shift) & ((1 << 64 - shift) - 1))) * factor
    return z


def _hash(columns: Sequence[Tensor]) -> Tensor:
    hashed = _scramble(columns[0])
    for column in columns[1:]:
        hashed = _scramble(hashed ^ column)
    return hashed


def _heard(relation: Relation, colours: Tensor) -> Tensor:
    """A hash of the multiset of coloured tuples that each entity receives."""
    out = torch.zeros_like(colours)
    if isinstance(relation, SharedCellRelation):
        member, shared = relation.rows.entries()
        own = _hash([colours[member], colours[shared]])
        return out.index_add_(0, member, out.index_add(0, shared, own)[shared] - own)
    index = relation.index
    weight = (
        [] if relation.weight is None else [relation.weight.detach().double().view(torch.int64)]
    )
    return out.index_add_(
        0, index[0], _hash([*colours[index[min(1, relation.arity - 1) :]], *weight])
    )


def colour_refinement(
    s: Any, rounds: int | None = None, relations: Sequence[str] | None = None, colours: Any = None
) -> Colours:
    """Refines all graphs together, so that their colours can be compared.

    Multisets are compared by 64-bit hashes, so two different ones meet with a chance of 2⁻⁶⁴.

    Args:
        rounds: how many rounds; by default, until no colour splits.
        relations: the relations to refine over; by default all.
        colours: a value or a row for each entity to start from, beside its dimension.
    """
    s = structure_of(s)
    chosen = [s.relation(name) for name in (s.relations if relations is None else relations)]
    current = s.dim
    if colours is not None:
        given = as_tensor("colours", colours)
        if given.shape[:1] != (s.num_entities,):
            raise ValueError(
                f"colours must have {s.num_entities} rows, got shape {list(given.shape)}"
            )
        current = (
            _hash([current, given.unique(dim=0, return_inverse=True)[1]]) if len(given) else current
        )
    known, current = current.unique(return_inverse=True)
    for _ in count() if rounds is None else range(check_integer("rounds", rounds)):
        before = len(known)
        hashed = _hash([current, *(_heard(relation, _scramble(current)) for relation in chosen)])
        known, current = hashed.unique(return_inverse=True)
        if len(known) == before:
            break
    totals = current.new_zeros(len(s)).index_add_(0, s.batch, _scramble(current))
    return Colours(current, totals.unique(return_inverse=True)[1])
