"""The collapsed graph of a structure (Definition 4.1)."""

from typing import NamedTuple

import torch
from torch import Tensor

from relcore._ops import Rows, Term, sum_terms
from relcore.structure.incidence import RowRelation
from relcore.structure.relation import Relation
from relcore.structure.structure import Structure


class Collapsed(NamedTuple):
    """(A + Aᵀ) / 2 without its diagonal, where A[σ, τ] counts the tuples in which σ hears τ."""

    adjacency: Rows
    weight: Tensor


def _counting_term(relation: Relation, position: int) -> Term:
    term = relation.term(position, torch.float64)
    if isinstance(relation, RowRelation):
        return term
    if position == 1:
        return Term(term.rows, term.back)
    index = relation.index  # a tuple that names an entity twice counts once
    return relation.weighted(term, position, (index[1:position] != index[position]).all(0).double())


def collapse(s: Structure) -> Collapsed:
    half = torch.full((s.num_entities,), 0.5, dtype=torch.float64, device=s.device)
    terms = []
    for name in s.relations:
        relation = s.relation(name)
        for position in range(1, relation.arity):
            term = _counting_term(relation, position)
            if position == 1 and relation.is_symmetric:
                terms.append(term)
            else:
                terms += [term.scaled(half), term.transpose().scaled(half)]
    identity = Rows.identity(s.num_entities, s.device)
    return Collapsed(*sum_terms(terms or [Term(identity, identity)], loops=False))
