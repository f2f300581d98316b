"""The spectral gap, a global measure of bottlenecks."""

from typing import Any

from torch import Tensor

from relcore._ops import ops
from relcore.lifting import structure_of
from relcore.structure import collapse


def spectral_gap(graphs: Any, *, num_nodes: Any = None) -> Tensor:
    """For each graph, the second smallest eigenvalue of its normalised Laplacian.

    A structure is read through its collapsed graph, with counts. A disconnected graph gets 0.
    """
    s = structure_of(graphs, num_nodes)
    adjacency, weight = collapse(s)
    return ops.spectral_gap(*adjacency, weight, s.ptr)
