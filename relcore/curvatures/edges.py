"""Curvature of the edges of simple undirected graphs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from relcore._ops import Rows, ops
from relcore.curvatures.lengths import ollivier_with_lengths
from relcore.errors import as_tensor, check_choice
from relcore.graphs import read_graphs
from relcore.lifting import find_structure
from relcore.relations import collapse


class Curvature(NamedTuple):
    edge_index: Tensor
    values: Tensor


# To add a curvature, write its op and list it here. Given a mask of vertices, `among`, it may skip
# the edges that leave them.
CURVATURES: dict[str, Callable[..., tuple[Tensor, Tensor]]] = {
    "forman": lambda graph, alpha, among=None: ops.forman_curvature(*graph, 2),
    "af3": lambda graph, alpha, among=None: ops.forman_curvature(*graph, 3),
    "af4": lambda graph, alpha, among=None: ops.forman_curvature(*graph, 4),
    "balanced": lambda graph, alpha, among=None: ops.balanced_curvature(*graph, among),
    "ollivier": lambda graph, alpha, among=None: ops.ollivier_curvature(*graph, alpha, among),
}


def adjacency_of(graphs: Any, num_nodes: Any = None) -> tuple[Rows, Tensor]:
    """The simple graph of graphs, or the collapsed graph of a structure, and its ptr."""
    s = find_structure(graphs)
    if s is not None:
        return collapse(s).adjacency, s.ptr
    simple = read_graphs(graphs, num_nodes, with_data=False)
    return simple.adjacency, simple.given.ptr


def check_kind(kind: str, alpha: float) -> None:
    check_choice("kind", kind, CURVATURES)
    if not 0 <= alpha <= 1:
        raise ValueError(f"alpha must lie in [0, 1], got {alpha}")
    if alpha and kind != "ollivier":
        raise ValueError(f"alpha belongs to Ollivier curvature, not to {kind!r}")


def curvature(
    graphs: Any,
    kind: str = "balanced",
    alpha: float = 0.0,
    *,
    lengths: Any = None,
    num_nodes: Any = None,
) -> Curvature:
    """The curvature of each edge u < v, in lexicographic order, as float64.

    Curvature is high where an edge's ends share neighbours, and negative on a bottleneck. For
    degrees d, t triangles and q 4-cycles on the edge, "forman" is 4 − dᵤ − dᵥ, "af3" adds 3t to
    that, and "af4" adds 3t + 2q. "ollivier" is 1 less the cost of moving u's neighbours onto v's.

    Args:
        graphs: graphs in any form, or a structure, which is read through its collapsed graph.
        kind: "forman", "af3", "af4", "balanced" or "ollivier".
        alpha: the mass that Ollivier's measures keep on the vertex itself.
        lengths: for Ollivier, a length for each edge of the input, or the name of the edge
            attribute that holds them. Without it, distances count hops.

    Returns:
        `edge_index`, `[2, edges]`, and `values`, `[edges]`.

    Example:
        >>> edge_index, values = relcore.curvature(nx.barbell_graph(5, 0), "af3")
        >>> edge_index[:, values.argmin()].tolist(), values.min().item()
        ([4, 5], -6.0)
    """
    check_kind(kind, alpha)
    if lengths is None:
        return Curvature(*CURVATURES[kind](adjacency_of(graphs, num_nodes)[0], float(alpha)))
    if kind != "ollivier" or find_structure(graphs) is not None:
        raise ValueError("lengths belong to the Ollivier curvature of plain graphs")
    is_name = isinstance(lengths, str)
    simple = read_graphs(graphs, num_nodes, with_data=is_name)
    count = simple.given.edge_index.shape[1]
    if is_name and count and lengths not in simple.given.edge_data:
        raise ValueError(
            f"lengths names the edge attribute {lengths!r}, which the graphs do not have"
        )
    given = (
        simple.given.edge_data.get(lengths, torch.zeros(0))
        if is_name
        else as_tensor("lengths", lengths)
    )
    if given.numel() != count:
        raise ValueError(
            f"lengths must hold one number for each of {count} input edges, got {given.numel()}"
        )
    on_edges = (
        given.detach().reshape(-1).double().to(simple.given.ptr.device)[simple.edge_sources()]
    )
    if not bool((on_edges.isfinite() & (on_edges > 0)).all()):
        raise ValueError("lengths must be positive and finite")
    edge_index = CURVATURES["forman"](simple.adjacency, 0)[0]
    values = ollivier_with_lengths(edge_index.cpu(), on_edges.cpu(), simple.given.ptr.cpu(), alpha)
    return Curvature(edge_index, values.to(edge_index.device))
