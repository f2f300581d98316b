"""Laplacian eigenvectors: natively for small components, and through SciPy for large ones."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from relcore._ops import Rows, ops, require_memory

_MOST_DENSE = 640  # vertices of a component
_MOST_PRODUCTS = 20_000  # with the matrix, in one search
_TOLERANCE, _NO_SKEW = 1e-10, 1e-6
_Operator = Callable[[np.ndarray], np.ndarray]


def laplacian(graph: Rows, ptr: Tensor, x: Tensor | None, *, k: int = 8) -> Tensor:
    """`x` only tells apart vertices that a symmetry of the graph exchanges."""
    if x is not None:
        x = (x.detach().flatten(1) if x.ndim > 1 else x.detach()[:, None]).float()
    vectors, values, is_left = ops.laplacian_vectors(*graph, ptr, x, k, _MOST_DENSE)
    if not is_left.any():
        return vectors
    arrays = [part.cpu().numpy() for part in (vectors, values, is_left, ptr, *graph)]
    _add_large_components(*arrays)
    return torch.from_numpy(arrays[0]).to(vectors.device)


def _add_large_components(
    vectors: Any, values: Any, is_left: Any, ptr: Any, offsets: Any, columns: Any
) -> None:
    """Their vectors compete with the others of their graph for its columns."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    left, k = is_left.nonzero()[0], vectors.shape[1]
    adjacency = csr_array((np.ones(len(columns)), columns, offsets), (len(is_left),) * 2)
    component = connected_components(adjacency[left][:, left], directed=False)[1]
    ends = np.bincount(component).cumsum()[:-1]
    for members in np.split(left[component.argsort(stable=True)], ends):
        graph = ptr.searchsorted(members[0], "right") - 1
        own = vectors[ptr[graph] : ptr[graph + 1]]
        least, found = _eigenpairs(adjacency[members][:, members], min(k, len(members) - 1))
        both = np.pad(own, ((0, 0), (0, len(least))))
        both[members - ptr[graph], k:] = _signed(found)
        candidates = np.concatenate([values[graph], least])
        kept = candidates.argsort(stable=True)[:k]
        own[:], values[graph] = both[:, kept], candidates[kept]


def _signed(vectors: np.ndarray) -> np.ndarray:
    cubes = vectors**3
    skew, probe = cubes.sum(0), np.random.default_rng(0).random(len(vectors)) - 0.5
    is_skewed = np.abs(skew) > _NO_SKEW * np.abs(cubes).sum(0)
    return vectors * np.copysign(1, np.where(is_skewed, skew, probe @ vectors))


def _eigenpairs(adjacency: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The k least above zero, of a connected graph."""
    from scipy.linalg import eigh

    n, root = adjacency.shape[0], np.sqrt(adjacency.sum(axis=1))
    is_dense = 8 * k > n
    require_memory(
        24.0 * n * n if is_dense else 80.0 * n * (k + 8),
        f"{k} eigenvectors on {n} vertices",
        "Lower k",
    )
    normalised = (adjacency / root[:, None] / root).tocsr()
    if is_dense:
        return eigh(np.eye(n) - normalised.toarray(), subset_by_index=(1, k))
    operator = _inverse(adjacency, root) if _is_thin(adjacency) else _shifted(normalised)
    vectors = _top_vectors(operator, root / np.linalg.norm(root), k)
    return 1 - (vectors * (normalised @ vectors)).sum(0), vectors


def _is_thin(adjacency: Any) -> bool:
    """Whether it is like a tree or a map. Iteration is slow on those, and factorising is cheap."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    core = adjacency
    for _ in range(32):  # leaves cost a factorisation nothing, but widen a band
        inner = (np.diff(core.indptr) > 1).nonzero()[0]
        if len(inner) < 2:
            return True
        if len(inner) == core.shape[0]:
            break
        core = core[inner][:, inner]
    place = reverse_cuthill_mckee(core, symmetric_mode=True).argsort()
    earliest = np.minimum.reduceat(place[core.indices], core.indptr[:-1])
    n = adjacency.shape[0]
    return bool(np.maximum(place - earliest, 0).sum() < 3 * n**1.5)


def _shifted(normalised: Any) -> _Operator:
    return lambda x: normalised @ x + 2 * x


def _inverse(adjacency: Any, root: np.ndarray) -> _Operator:
    """Of the normalised Laplacian, but for a multiple of its first eigenvector."""
    from scipy.sparse.csgraph import laplacian as plain_laplacian
    from scipy.sparse.linalg import splu

    n = len(root)
    require_memory(
        100.0 * adjacency.nnz * np.log2(n), f"Factorising {n} vertices' Laplacian", "Use rwse"
    )
    free = np.arange(n) != root.argmax()
    grounded = splu(
        plain_laplacian(adjacency).tocsr()[free][:, free].tocsc(),
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        options={"SymmetricMode": True},
    )

    def solve(x: np.ndarray) -> np.ndarray:
        out = np.zeros(n)
        out[free] = grounded.solve((root * x)[free])
        return root * out

    return solve


def _top_vectors(operator: _Operator, first: np.ndarray, k: int) -> np.ndarray:
    """Of a positive operator, among those orthogonal to `first`.

    One search may miss copies of a repeated eigenvalue, so others look for what it has left.
    """
    from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh

    n, rng = len(first), np.random.default_rng(0)

    def search(known: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        def beside(x: np.ndarray) -> np.ndarray:
            return x - (known @ x) @ known

        matrix = LinearOperator((n, n), lambda x: beside(operator(beside(x))), dtype=float)
        start, basis = beside(rng.standard_normal(n)), 2 * count + 24
        limits = {"maxiter": max(_MOST_PRODUCTS // (basis - count), 100), "tol": _TOLERANCE}
        try:
            return eigsh(matrix, count, which="LA", v0=start, ncv=basis, **limits)
        except ArpackNoConvergence:
            raise ArithmeticError(
                f"the Laplacian's least eigenvalues on a component of {n} vertices lie too close "
                "together to resolve; use rwse"
            ) from None

    values, vectors = search(first[None], k)
    for _ in range(k):
        value, vector = search(np.vstack([first, vectors.T]), 1)
        if value[0] <= values[weakest := values.argmin()] * (1 + _TOLERANCE):
            break
        values[weakest], vectors[:, weakest] = value[0], vector[:, 0]
    return vectors
