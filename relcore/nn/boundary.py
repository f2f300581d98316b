"""The layer on signed boundary matrices."""

from collections.abc import Callable

import torch
from torch import Tensor

from relcore._ops import Summand, linear_sums
from relcore._ops.dense import Source
from relcore.nn.dense import Dense
from relcore.nn.groups import Groups
from relcore.nn.layer import Layer
from relcore.structure import Structure


class BoundaryConv(Layer):
    """H'_k = σ(B_kᵀ H_{k-1} W↓ + H_k W + B_{k+1} H_{k+1} W↑).

    With an odd σ, flipping a cell's orientation flips its output and changes nothing else.
    `dense.weight` holds W, W↓ and W↑ side by side.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        num_dims: int = 1,
        activation: Callable[[Tensor], Tensor] = torch.tanh,
    ) -> None:
        super().__init__(in_channels, out_channels, num_dims)
        self.activation = activation
        self.dense = Dense(3 * in_channels, out_channels, bias=False, num_dims=num_dims)

    def compute(self, x: Tensor, s: Structure, groups: Groups | None) -> Tensor:
        boundary = s.complex().signed_boundary()
        below, above = linear_sums([[Summand(boundary, x)], [Summand(boundary.transpose(), x)]])
        return self.activation(self.dense([Source(x), Source(below), Source(above)], groups).raw)
