"""GIN and R-GIN (Appendix F.5)."""

from typing import Any

import torch
from torch import Tensor, nn

from relcore.engine.trimming import own_rows
from relcore.nn.convolutions import heard, neighbour_sum
from relcore.nn.dense import MLP, Linear
from relcore.nn.layer import Layer, reset_parts
from relcore.nn.norms import NormChoice
from relcore.structure import Structure


class Branch(nn.Module):
    """MLP((1 + ε) h_σ + messages). It also holds the map that makes the messages, if any does."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        num_dims: int = 1,
        norm: NormChoice = "batch",
        message: Linear | None = None,
    ) -> None:
        super().__init__()
        self.epsilon = nn.Parameter(torch.zeros(1))
        self.message: Any = message
        self.mlp = MLP(in_channels, out_channels, num_dims, norm)

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.epsilon)
        reset_parts(self)

    def forward(self, x: Tensor, messages: Tensor, s: Structure) -> Tensor:
        return self.mlp(own_rows(x) * (1 + self.epsilon) + messages, s)


class GINConv(Layer):
    """h'_σ = MLP((1 + ε) h_σ + Σ_r Σ_{τ ∈ N_r(σ)} W h_τ).

    Example:
        >>> s = relcore.lift(nx.wheel_graph(6), "clique")  # 21 entities
        >>> relcore.nn.GINConv(1, 8)(s.x, s).shape
        torch.Size([21, 8])
    """

    def __init__(
        self, in_channels: int, out_channels: int, *, num_dims: int = 1, norm: NormChoice = "batch"
    ) -> None:
        super().__init__(in_channels, out_channels)
        message = Linear(in_channels, in_channels, num_dims, bias=False)
        self.branches: Any = nn.ModuleList(
            [Branch(in_channels, out_channels, num_dims, norm, message)]
        )

    def forward(self, x: Tensor, s: Structure) -> Tensor:
        (branch,) = self.branches
        return branch(x, branch.message(neighbour_sum(x, s), s), s)


class RGINConv(Layer):
    """h'_σ = W_root h_σ + Σ_r MLP_r((1 + ε_r) h_σ + Σ_{τ ∈ N_r(σ)} h_τ).

    Example:
        >>> s = relcore.lift(nx.wheel_graph(6), "clique")  # 21 entities
        >>> relcore.nn.RGINConv(1, 8, s)(s.x, s).shape
        torch.Size([21, 8])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        relations: Any,
        *,
        num_dims: int = 1,
        norm: NormChoice = "batch",
    ) -> None:
        super().__init__(in_channels, out_channels)
        self.listen_to(relations)
        self.root = Linear(in_channels, out_channels, num_dims, bias=False)
        self.branches = nn.ModuleList(
            Branch(in_channels, out_channels, num_dims, norm) for _ in self.relations
        )

    def forward(self, x: Tensor, s: Structure) -> Tensor:
        out = self.root(own_rows(x), s)
        for name, branch in zip(self.relations, self.branches):
            out = out + branch(x, heard(s.relation(name), x), s)
        return out
