"""Betweenness-weighted curvature (Equations 16 and 17)."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from relcore._ops import ops
from relcore.curvatures.edges import CURVATURES, adjacency_of, check_kind


class WeightedCurvature(NamedTuple):
    """For each graph: Σ betweenness × curvature over all edges, and over the negative ones."""

    total: Tensor
    negative: Tensor


def weighted_curvature(
    graphs: Any, kind: str = "ollivier", alpha: float = 0.0, *, num_nodes: Any = None
) -> WeightedCurvature:
    """Curvature summed over each graph's edges, weighted by their normalised betweenness.

    Returns:
        `total` and `negative`, each `[graphs]`: Σ betweenness · curvature over all edges, and over
        those of negative curvature.

    Example:
        >>> relcore.weighted_curvature(nx.path_graph(3), "forman").total.tolist()
        [1.3333333333333333]
    """
    check_kind(kind, alpha)
    adjacency, ptr = adjacency_of(graphs, num_nodes)
    edge_index, values = CURVATURES[kind](adjacency, float(alpha))
    weighted = ops.edge_betweenness(*adjacency, ptr) * values
    graph = torch.searchsorted(ptr, edge_index[0].contiguous(), right=True) - 1
    zeros = values.new_zeros(len(ptr) - 1)
    return WeightedCurvature(
        zeros.index_add(0, graph, weighted), zeros.index_add(0, graph, weighted.clamp(max=0))
    )
