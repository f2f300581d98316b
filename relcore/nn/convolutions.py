"""Layers with one linear map after the sums: SGC, GCN and R-GCN (Appendix F.5)."""

from typing import Any

import torch
from torch import Tensor

from relcore._ops import size_scale
from relcore.functional import aggregate
from relcore.nn.dense import Linear
from relcore.nn.layer import Layer, no_tuples
from relcore.relations import Relation
from relcore.structure import Structure


def heard(relation: Relation, x: Tensor, reduce: str = "sum") -> Tensor:
    """Over the senders. A relation of arity 1 has none, and an entity hears itself."""
    return aggregate(relation, x if relation.arity > 1 else (x,), reduce)


def _with_senders(s: Structure) -> list[Relation]:
    return [r for r in map(s.relation, s.relations) if r.arity > 1] or [no_tuples(s)]


def neighbour_sum(x: Tensor, s: Structure) -> Tensor:
    """Over the senders in all relations."""
    first, *others = [aggregate(relation, x) for relation in _with_senders(s)]
    return sum(others, first)


def _inverse_root_degrees(s: Structure, dtype: torch.dtype) -> Tensor:
    relations, wide = _with_senders(s), torch.promote_types(dtype, torch.float32)
    is_weighted = any(relation.is_weighted for relation in relations)

    def compute() -> Tensor:
        if not is_weighted:
            return size_scale([each.received() for each in relations], "symmetric", dtype)[:, None]
        degrees = torch.stack([relation.strength(wide, absolute=True) for relation in relations])
        return (degrees.sum(0) + 1).rsqrt()[:, None].to(dtype)

    if torch.compiler.is_compiling() or is_weighted:
        return compute()  # weights may change
    return s.cached(("gcn", dtype, *relations), compute)


class SGCConv(Layer):
    """h'_σ = Σ_r Σ_{τ ∈ N_r(σ)} h_τ.

    Example:
        >>> s = relcore.lift(nx.wheel_graph(6), "clique")  # 21 entities
        >>> relcore.nn.SGCConv()(s.x, s).shape
        torch.Size([21, 1])
    """

    def forward(self, x: Tensor, s: Structure) -> Tensor:
        return neighbour_sum(x, s)


class GCNConv(Layer):
    """h'_σ = relu(W Σ_τ h_τ / √(d_σ d_τ) + b), over σ itself and its senders in all relations.

    A degree d adds up the magnitudes of the weights.

    Example:
        >>> s = relcore.lift(nx.wheel_graph(6), "clique")  # 21 entities
        >>> relcore.nn.GCNConv(1, 8)(s.x, s).shape
        torch.Size([21, 8])
    """

    def __init__(
        self, in_channels: int, out_channels: int, *, num_dims: int = 1, bias: bool = True
    ) -> None:
        super().__init__(in_channels, out_channels)
        self.dense = Linear(in_channels, out_channels, num_dims, bias, fan_in=in_channels)

    def forward(self, x: Tensor, s: Structure) -> Tensor:
        scale = _inverse_root_degrees(s, self.dense.weight.dtype)
        x = x * scale
        return self.dense((x + neighbour_sum(x, s)) * scale, s).relu()


class RGCNConv(Layer):
    """h'_σ = relu(W_root h_σ + Σ_r W_r mean_{τ ∈ N_r(σ)} h_τ + b).

    `dense.weight` holds W_root and then each W_r, side by side.

    Example:
        >>> s = relcore.lift(nx.wheel_graph(6), "clique")  # 21 entities
        >>> relcore.nn.RGCNConv(1, 8, ["boundary", "upper"])(s.x, s).shape
        torch.Size([21, 8])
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
        super().__init__(in_channels, out_channels)
        self.listen_to(relations)
        # Each block starts as a layer of its own would, so that signals survive many layers.
        width = in_channels * (1 + len(self.relations))
        self.dense = Linear(width, out_channels, num_dims, bias, fan_in=in_channels)

    def forward(self, x: Tensor, s: Structure) -> Tensor:
        means = [heard(s.relation(name), x, "mean") for name in self.relations]
        return self.dense([x, *means], s).relu()
