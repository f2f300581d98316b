"""Simplicial and cell attention (Giusti et al. 2022; Goh et al. 2022)."""

import math
from typing import Any

from torch import Tensor, nn

from relcore.engine.trimming import own_rows
from relcore.errors import check_choice, check_integer
from relcore.functional import attention
from relcore.nn.dense import Linear
from relcore.nn.layer import Layer
from relcore.structure import Structure


def checked_heads(heads: int | None, channels: int) -> int:
    """By default 4, or as many as divide the width."""
    heads = math.gcd(4, channels) if heads is None else check_integer("heads", heads, 1)
    if channels % heads:
        raise ValueError(f"heads must divide the {channels} channels, got {heads}")
    return heads


class AttentionConv(Layer):
    """h'_σ = relu(W h_σ + b + Σ_r ‖_heads Σ_τ softmax_τ(score(Q_r h_σ, K_r h_τ)) V_r h_τ).

    Args:
        kind: the score, "additive" or "dot", as in `relcore.attention`.

    Example:
        >>> s = relcore.lift(nx.wheel_graph(6), "clique")  # 21 entities
        >>> relcore.nn.AttentionConv(1, 8, ["lower", "upper"], heads=2)(s.x, s).shape
        torch.Size([21, 8])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        relations: Any,
        *,
        heads: int | None = None,
        kind: str = "additive",
        num_dims: int = 1,
    ) -> None:
        super().__init__(in_channels, out_channels)
        check_choice("kind", kind, ("additive", "dot"))
        self.listen_to(relations)
        self.kind = kind
        self.heads = checked_heads(heads, out_channels)
        scored = out_channels if kind == "dot" else self.heads
        self.root = Linear(in_channels, out_channels, num_dims, fan_in=in_channels)
        self.queries, self.keys, self.values = (
            nn.ModuleList(
                Linear(in_channels, width, num_dims, False, fan_in=in_channels)
                for _ in self.relations
            )
            for width in (scored, scored, out_channels)
        )

    def forward(self, x: Tensor, s: Structure) -> Tensor:
        own = own_rows(x)
        out = self.root(own, s)
        for name, *maps in zip(self.relations, self.queries, self.keys, self.values):
            query, key, value = (
                each(rows, s).unflatten(1, (self.heads, -1))
                for each, rows in zip(maps, (own, x, x))
            )
            if self.kind == "additive":
                query, key = query.squeeze(2), key.squeeze(2)
            out = out + attention(s.relation(name), query, key, value, self.kind).flatten(1)
        return out.relu()
