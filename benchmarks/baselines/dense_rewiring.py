"""DIGL and LASER on dense matrices in torch, for one PyG graph. Each gives its new edges."""

import torch
from torch import Tensor
from torch_geometric.data import Data


def _with_loops(data: Data, dtype: torch.dtype) -> Tensor:
    matrix, (row, column) = torch.eye(data.num_nodes, dtype=dtype), data.edge_index
    matrix[row, column] = matrix[column, row] = 1
    return matrix


def dense_digl(data: Data, k: int = 64, alpha: float = 0.15) -> tuple[Tensor, Tensor]:
    looped, n = _with_loops(data, torch.float32), data.num_nodes
    scale = looped.sum(1).rsqrt()
    inverse = torch.linalg.inv(torch.eye(n) - (1 - alpha) * scale[:, None] * looped * scale)
    weight, senders = inverse.topk(min(k, n), dim=1, sorted=False)
    receivers = torch.arange(n).repeat_interleave(min(k, n))
    return torch.stack([senders.reshape(-1), receivers]), alpha * weight.reshape(-1)


def dense_laser(data: Data, radius: int = 3, rho: float = 0.5) -> list[Tensor]:
    looped = _with_loops(data, torch.float64)
    square = looped @ looped
    walks, power, found = square.matrix_power(4), looped, []
    for r in range(2, radius + 1):
        is_nearer, power = power > 0, square if r == 2 else power @ looped
        orbit = (power > 0) & ~is_nearer
        sizes = orbit.sum(1)
        wanted = (rho * sizes).round().clamp(min=1).minimum(sizes)
        order = walks.masked_fill(~orbit, torch.inf).argsort(dim=1, stable=True)
        chosen = torch.zeros_like(orbit).scatter_(
            1, order, torch.arange(len(order)) < wanted[:, None]
        )
        found.append((chosen | chosen.T).nonzero().T)
    return found
