"""Layers with one linear map after the sums: SGC, GCN and R-GCN (Appendix F.5)."""

from typing import Any

import torch
from torch import Tensor, nn

from relcore._ops import Rows, Summand, Term, linear_sum, linear_sums
from relcore._ops.dense import Source
from relcore.aggregation import mean_term, sum_type
from relcore.nn.dense import Dense
from relcore.nn.groups import Groups
from relcore.nn.layer import Layer, checked_input, mapped_by_each, relation_names
from relcore.structure import Structure


def neighbour_terms(s: Structure, dtype: torch.dtype) -> list[Term]:
    """Every relation's sum over its senders."""
    relations = [s.relation(name) for name in s.relations]
    return [relation.term(1, dtype) for relation in relations if relation.arity > 1]


class SGCConv(nn.Module):
    """h'_σ = Σ_r Σ_{τ ∈ N_r(σ)} h_τ."""

    def forward(self, x: Tensor, s: Any) -> Tensor:
        terms = neighbour_terms(checked_input(x, s), sum_type(x))
        return linear_sum([Summand(term, x) for term in terms]) if terms else x * 0


def _normalised_terms(s: Structure, dtype: torch.dtype) -> list[Term]:
    relations = [r for r in map(s.relation, s.relations) if r.arity > 1]

    def compute() -> list[Term]:
        ones = torch.ones(s.num_entities, dtype=dtype, device=s.device)
        scale = sum((relation.strength(dtype, True) for relation in relations), ones).rsqrt()
        identity = Rows.identity(s.num_entities, s.device)
        return [
            term.scaled(scale, scale)
            for term in [Term(identity, identity), *neighbour_terms(s, dtype)]
        ]

    if torch.compiler.is_compiling() or any(relation.is_weighted for relation in relations):
        return compute()
    return s.cached(("gcn", dtype, *relations), compute)


class GCNConv(Layer):  # not mergeable: it also hears its senders' degrees
    """h'_σ = relu(W Σ_τ h_τ / √(d_σ d_τ) + b), over σ itself and its senders in all relations.

    A degree d adds up the magnitudes of the weights.
    """

    def __init__(
        self, in_channels: int, out_channels: int, *, num_dims: int = 1, bias: bool = True
    ) -> None:
        super().__init__(in_channels, out_channels, num_dims)
        self.dense = Dense(in_channels, out_channels, "relu", bias, num_dims)

    def compute(self, x: Tensor, s: Structure, groups: Groups | None) -> Tensor:
        if self.maps_first:
            (x,) = mapped_by_each(x, s, [self.dense.weight])
        summed = linear_sum([Summand(term, x) for term in _normalised_terms(s, sum_type(x))])
        return self.dense([Source(summed, is_added=self.maps_first)], groups).raw


class RGCNConv(Layer, mergeable=True):
    """h'_σ = relu(W_root h_σ + Σ_r W_r mean_{τ ∈ N_r(σ)} h_τ + b).

    `dense.weight` holds W_root and then each W_r, side by side.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        relations: Any,
        *,
        num_dims: int = 1,
        bias: bool = True,
    ) -> None:
        super().__init__(in_channels, out_channels, num_dims)
        self.relations = relation_names(relations)
        self.dense = Dense(
            in_channels * (1 + len(self.relations)), out_channels, "relu", bias, num_dims
        )
        # Each block starts as a layer of its own would, so that signals survive many layers.
        nn.init.uniform_(
            self.dense.weight, -(bound := (6 / (in_channels + out_channels)) ** 0.5), bound
        )

    def compute(self, x: Tensor, s: Structure, groups: Groups | None) -> Tensor:
        dtype = sum_type(x)
        relations = [s.relation(name) for name in self.relations]
        terms = [mean_term(relation, min(1, relation.arity - 1), dtype) for relation in relations]
        if self.maps_first and terms:
            own, *mapped = mapped_by_each(x, s, self.dense.weight.split(self.in_channels, dim=1))
            heard = linear_sum([Summand(term, each) for term, each in zip(terms, mapped)])
            return self.dense([Source(own, is_added=True), Source(heard, is_added=True)]).raw
        means = linear_sums([[Summand(term, x)] for term in terms])
        heard_by = [
            Source(mean, reach=relation.counts(dtype)) for mean, relation in zip(means, relations)
        ]
        return self.dense([Source(x), *heard_by], groups).raw
