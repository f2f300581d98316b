"""Rows of Bᵗ and extended Forman curvature beside SciPy."""

from argparse import Namespace
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array

import relcore
from benchmarks.harness import (
    Table,
    best_time,
    duration,
    in_fresh_process,
    megabytes,
    peak_memory,
    ratio,
)
from benchmarks.inputs import dataset, generated


def as_scipy(matrix: torch.Tensor) -> csr_array:
    return csr_array(
        (
            matrix.values().numpy(),
            matrix.col_indices().int().numpy(),
            matrix.crow_indices().int().numpy(),
        ),
        matrix.shape,
    )


def scipy_rows(b: csr_array, rows: np.ndarray, t: int) -> csr_array:
    power = b[rows]
    for _ in range(t - 1):
        power = power @ b
    return power


def scipy_forman(b: csr_array) -> np.ndarray:
    squared, (receiver, sender) = b @ b, b.nonzero()
    on_edges = (3 * squared + 2 * (squared @ b)).multiply(b.astype(bool)).tocsr()
    on_edges.sort_indices()
    return 4 - b.sum(0)[sender] - b.sum(1)[receiver] + on_edges.data


def _influence(name: str) -> Any:
    graphs = generated(name, 100_000) if name == "mesh" else dataset(name)
    return relcore.influence(relcore.lift(graphs, "clique", features=None))


def _forman_memory(name: str, is_ours: bool) -> float:
    found = _influence(name)
    b = as_scipy(found.augmented)
    return peak_memory(found.curvature if is_ours else lambda: scipy_forman(b))


def main(options: Namespace) -> None:
    table = Table(
        "Influence on clique lifts",
        "data",
        "entries of B",
        "work",
        "relcore",
        "SciPy",
        "ratio",
        "added memory, both",
    )
    for name in options.data or ["Cora", "PROTEINS", "mesh"]:
        found = _influence(name)
        b = as_scipy(found.augmented)
        rows = np.random.default_rng(0).choice(b.shape[0], 2000, replace=False)
        for t in (2, 4):
            assert abs(as_scipy(found.power(t, rows)) - scipy_rows(b, rows, t)).max() == 0
            ours, peer = (
                best_time(lambda: found.power(t, rows)),
                best_time(lambda: scipy_rows(b, rows, t)),
            )
            table.row(
                name,
                f"{b.nnz:,}",
                f"2,000 rows of B^{t}",
                duration(ours),
                duration(peer),
                ratio(peer, ours, 2),
                "",
            )
        np.testing.assert_allclose(found.curvature().values, scipy_forman(b))
        ours, peer = best_time(found.curvature), best_time(lambda: scipy_forman(b))
        memory = ", ".join(
            megabytes(in_fresh_process(_forman_memory, name, side)) for side in (True, False)
        )
        table.row(
            name,
            "",
            "extended Forman",
            duration(ours),
            duration(peer),
            ratio(peer, ours, 5),
            memory,
        )
