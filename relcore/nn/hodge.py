"""Layers on the signed boundary matrices Bₖ.

With an odd activation, flipping a cell's orientation flips its output and changes nothing else.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from relcore.errors import check_integer
from relcore.functional import aggregate
from relcore.nn.dense import Linear
from relcore.nn.layer import Layer
from relcore.structure import Structure


class BoundaryConv(Layer):
    """H'ₖ = σ(Hₖ W + Bₖᵀ Hₖ₋₁ W↓ + Bₖ₊₁ Hₖ₊₁ W↑). `dense.weight` holds the three side by side.

    Example:
        >>> s = relcore.lift(nx.wheel_graph(6), "clique")  # 21 entities
        >>> relcore.nn.BoundaryConv(1, 8)(s.x, s).shape
        torch.Size([21, 8])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        num_dims: int = 1,
        activation: Callable[[Tensor], Tensor] = torch.tanh,
    ) -> None:
        super().__init__(in_channels, out_channels)
        self.activation = activation
        self.dense = Linear(3 * in_channels, out_channels, num_dims, bias=False)

    def forward(self, x: Tensor, s: Structure) -> Tensor:
        below = aggregate(s.relation("signed_boundary"), x)
        above = aggregate(s.relation("signed_coboundary"), x)
        return self.activation(self.dense([x, below, above], s))


class SCNNConv(Layer):
    """The simplicial convolution of Yang et al. (2022, 2023), on all dimensions at once.

    For each z of Hₖ, Bₖᵀ Hₖ₋₁ and Bₖ₊₁ Hₖ₊₁, it adds z W₀ + Σₜ L↓ᵗ z Wₜ + Σₜ L↑ᵗ z W′ₜ for t up to
    `order`, and then applies σ. Since Bₖ Bₖ₊₁ = 0, the terms that are not zero are H and two chains
    of Bᵀ and B in turn. `dense.weight` holds H's block, those of the chain that starts with Bᵀ, and
    then those of the other.

    Example:
        >>> s = relcore.lift(nx.wheel_graph(6), "clique")  # 21 entities
        >>> relcore.nn.SCNNConv(1, 8, order=2)(s.x, s).shape
        torch.Size([21, 8])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        order: int = 1,
        num_dims: int = 1,
        activation: Callable[[Tensor], Tensor] = torch.tanh,
    ) -> None:
        super().__init__(in_channels, out_channels)
        self.length, self.activation = 2 * check_integer("order", order) + 1, activation
        self.dense = Linear((1 + 2 * self.length) * in_channels, out_channels, num_dims, bias=False)

    def forward(self, x: Tensor, s: Structure) -> Tensor:
        steps, terms = [s.relation("signed_boundary"), s.relation("signed_coboundary")], [x]
        for first in (0, 1):
            z = x
            for t in range(self.length):
                terms.append(z := aggregate(steps[(first + t) % 2], z))
        return self.activation(self.dense(terms, s))
