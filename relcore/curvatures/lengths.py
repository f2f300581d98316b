"""Ollivier curvature on graphs whose edges have lengths."""

import numpy as np
import torch
from torch import Tensor

from relcore.curvatures.transport import Distances, transport_cost


def ollivier_with_lengths(edge_index: Tensor, lengths: Tensor, ptr: Tensor, alpha: float) -> Tensor:
    """1 - W₁(μ_u, μ_v) / dist(u, v), for edges that are sorted by u."""
    from scipy.sparse import csr_array

    values = np.empty(len(lengths))
    bounds = torch.searchsorted(edge_index[0].contiguous(), ptr).tolist()
    for first, size, start, stop in zip(ptr.tolist(), ptr.diff().tolist(), bounds, bounds[1:]):
        ends = edge_index[:, start:stop].numpy() - first
        half = csr_array((lengths[start:stop].numpy(), tuple(ends)), shape=(size, size))
        graph = (half + half.T).tocsr()
        distances = Distances(graph)
        for edge, pair in enumerate(ends.T.tolist(), start):
            supports = [
                np.append(graph.indices[graph.indptr[v] : graph.indptr[v + 1]], v) for v in pair
            ]
            supply, demand = (
                np.append(np.full(len(s) - 1, (1 - alpha) / (len(s) - 1)), alpha) for s in supports
            )
            cost = distances.between(*supports)
            values[edge] = 1 - transport_cost(supply, demand, cost) / cost[-1, -1]
    return torch.from_numpy(values)
