"""GIN and R-GIN (Appendix F.5). Each MLP is (linear, relu, batch norm) twice."""

from typing import Any

from torch import Tensor, nn

from relcore._ops.dense import Source
from relcore.aggregation import sum_type
from relcore.nn.branch import Branch, Heard, run_branches
from relcore.nn.convolutions import neighbour_terms
from relcore.nn.dense import Dense, value_of
from relcore.nn.groups import Groups
from relcore.nn.layer import Layer, mapped_by_each, relation_names
from relcore.structure import Structure


class GINConv(Layer, mergeable=True):
    """h'_σ = MLP((1 + ε) h_σ + Σ_r Σ_{τ ∈ N_r(σ)} W h_τ)."""

    def __init__(self, in_channels: int, out_channels: int, *, num_dims: int = 1) -> None:
        super().__init__(in_channels, out_channels, num_dims)
        self.branches = nn.ModuleList(
            [Branch(in_channels, out_channels, num_dims, message_parts=1)]
        )

    def compute(self, x: Tensor, s: Structure, groups: Groups | None) -> Tensor:
        terms = neighbour_terms(s, sum_type(x))
        heard = Heard([terms] if terms else [])
        return value_of(
            run_branches(self.branches, x, s, [heard], groups, self.maps_first)[0], groups
        )


class RGINConv(Layer, mergeable=True):
    """h'_σ = W_root h_σ + Σ_r MLP_r((1 + ε_r) h_σ + Σ_{τ ∈ N_r(σ)} h_τ)."""

    def __init__(
        self, in_channels: int, out_channels: int, relations: Any, *, num_dims: int = 1
    ) -> None:
        super().__init__(in_channels, out_channels, num_dims)
        self.relations = relation_names(relations)
        self.root = Dense(in_channels, out_channels, bias=False, num_dims=num_dims)
        self.branches = nn.ModuleList(
            Branch(in_channels, out_channels, num_dims) for _ in self.relations
        )

    def compute(self, x: Tensor, s: Structure, groups: Groups | None) -> Tensor:
        relations = [s.relation(name) for name in self.relations]
        heard = [Heard([[r.term(min(1, r.arity - 1), sum_type(x))]]) for r in relations]
        outputs = run_branches(self.branches, x, s, heard, groups, self.maps_first)
        own = (
            Source(mapped_by_each(x, s, [self.root.weight])[0]).added()
            if self.maps_first
            else Source(x)
        )
        return self.root([own, *[output.added() for output in outputs]], groups).raw
