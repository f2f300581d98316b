"""The spectral gap, a global measure of bottlenecks."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from relcore._ops import ops
from relcore.lifting import structure_of
from relcore.relations import collapse
from relcore.structure import Structure

_QUICK_STEPS = 600
_MOST_FACTOR_FLOPS, _MOST_FACTOR_ENTRIES = 2e10, 5e7


def spectral_gap(graphs: Any, *, num_nodes: Any = None) -> Tensor:
    """For each graph, the second smallest eigenvalue of its normalised Laplacian, to 0.1%.

    The Laplacian is I − D^−½ A D^−½. A small gap means that the graph has a narrow cut.

    A structure is read through its collapsed graph, with counts. A disconnected graph gets 0.

    Returns:
        `[graphs]`, in float64.

    Example:
        >>> round(relcore.spectral_gap(nx.complete_graph(5)).item(), 2)
        1.25
    """
    s = structure_of(graphs, num_nodes)
    adjacency, weight = collapse(s)
    gaps = ops.spectral_gap(*adjacency, weight, s.ptr, _QUICK_STEPS)
    for graph in gaps.isnan().nonzero().view(-1).tolist():
        gaps[graph] = _small_gap(s[graph].to("cpu"))
    return gaps


def _small_gap(s: Structure) -> float:
    """Iteration takes about a step for each hop across the graph. Where that is slow the graph is
    mostly thin too, and its Laplacian is cheap to factorise."""
    if _is_thin(matrix := s.to_scipy()):
        return _by_inverse_iteration(matrix)
    adjacency, weight = collapse(s)
    gap = ops.spectral_gap(*adjacency, weight, s.ptr, None)
    if torch.isnan(gap):
        raise ArithmeticError("the spectral gap did not converge; it is too close to 0 to resolve")
    return float(gap)


def _is_thin(matrix: Any) -> bool:
    """Whether a banded order of the vertices bounds the work of a factorisation."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    place = np.argsort(reverse_cuthill_mckee(matrix, symmetric_mode=True))
    earliest = np.minimum.reduceat(place[matrix.indices], matrix.indptr[:-1])
    widths = np.maximum(place - earliest, 0).astype(float)
    return bool(widths @ widths < _MOST_FACTOR_FLOPS and widths.sum() < _MOST_FACTOR_ENTRIES)


def _by_inverse_iteration(matrix: Any) -> float:
    """The gap is 1 over the top eigenvalue of the normalised Laplacian's pseudo-inverse."""
    from scipy.sparse.csgraph import laplacian
    from scipy.sparse.linalg import LinearOperator, eigsh, splu

    root = np.sqrt(matrix.sum(axis=1))
    first = root / np.linalg.norm(root)
    grounded = splu(
        laplacian(matrix).tocsc()[1:, 1:],
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        options={"SymmetricMode": True},
    )

    def solve(x: np.ndarray) -> np.ndarray:
        x = root * (x - first * (first @ x))
        y = root * np.append(0, grounded.solve(x[1:]))
        return y - first * (first @ y)

    start = np.random.default_rng(0).standard_normal(len(root))
    inverse = LinearOperator(matrix.shape, solve, dtype=float)
    return float(1 / eigsh(inverse, 1, v0=start, tol=1e-8, return_eigenvectors=False)[0])
