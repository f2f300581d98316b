"""The collapsed graph of a structure (Definition 4.1)."""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from relcore._ops import Rows, Term, sum_terms
from relcore.relations.listed import Relation


class Related(Protocol):
    """Entities with named relations, as a structure has them."""

    num_entities: int
    relations: dict[str, Relation]
    ptr: Tensor

    def relation(self, name: str) -> Relation: ...


class Collapsed(NamedTuple):
    """(A + Aᵀ) / 2 without its diagonal, where A[σ, τ] counts the tuples in which σ hears τ."""

    adjacency: Rows
    weight: Tensor


def _counting_term(relation: Relation, position: int) -> Term:
    if relation.plain_rows() is not None:
        return relation.explicit_term(position)
    if position == 1:
        return Term(relation.rows(1), relation.back(1))
    index = relation.stored_index  # a tuple that names an entity twice counts once
    return relation.weighted(position, (index[1:position] != index[position]).all(0).double())


def collapse(s: Related) -> Collapsed:
    half = torch.full((s.num_entities,), 0.5, dtype=torch.float64, device=s.ptr.device)
    terms = []
    for relation in map(s.relation, s.relations):
        for position in range(1, relation.arity):
            term = _counting_term(relation, position)
            if position == 1 and relation.is_symmetric:
                terms.append(term)
            else:
                terms += [term.scaled(half), term.transpose().scaled(half)]
    identity = Rows.identity(s.num_entities, s.ptr.device)
    return Collapsed(*sum_terms(terms or [Term(identity, identity)], loops=False))
