"""Betweenness-weighted curvature (Equations 16 and 17)."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from relcore.curvature.edges import CURVATURES, adjacency_of, check_kind


class WeightedCurvature(NamedTuple):
    """For each graph: Σ betweenness × curvature over all edges, and over the negative ones."""

    total: Tensor
    negative: Tensor


def edge_betweenness(edge_index: Tensor, ptr: Tensor) -> Tensor:
    """The share of its graph's shortest paths that runs over each edge. Edges are sorted by u."""
    import rustworkx

    edges, ptr = edge_index.cpu(), ptr.cpu()
    bounds = torch.searchsorted(edges[0].contiguous(), ptr).tolist()
    shares: list[float] = []
    for first, size, start, stop in zip(ptr.tolist(), ptr.diff().tolist(), bounds, bounds[1:]):
        graph = rustworkx.PyGraph()
        graph.add_nodes_from(range(size))
        graph.add_edges_from_no_data(list(zip(*(edges[:, start:stop] - first).tolist())))
        found = rustworkx.edge_betweenness_centrality(
            graph, normalized=True, parallel_threshold=500
        )
        shares += [found[edge] for edge in range(stop - start)]
    return torch.tensor(shares, dtype=torch.float64, device=edge_index.device)


def weighted_curvature(
    graphs: Any, kind: str = "ollivier", alpha: float = 0.0, *, num_nodes: Any = None
) -> WeightedCurvature:
    """Curvature summed over each graph's edges, weighted by their normalised betweenness."""
    check_kind(kind, alpha)
    adjacency, ptr = adjacency_of(graphs, num_nodes)
    edge_index, values = CURVATURES[kind](adjacency, float(alpha))
    weighted = edge_betweenness(edge_index, ptr) * values
    graph = torch.searchsorted(ptr, edge_index[0].contiguous(), right=True) - 1
    zeros = values.new_zeros(len(ptr) - 1)
    return WeightedCurvature(
        zeros.index_add(0, graph, weighted), zeros.index_add(0, graph, weighted.clamp(max=0))
    )
