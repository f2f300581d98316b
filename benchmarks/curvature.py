"""Curvature beside NetworKit's counts and faster-or-curvature. The peers get their graphs ready
made, and so does relcore's op; its function also reads the edge list."""

from argparse import Namespace
from collections.abc import Callable

import networkit
import numpy as np
import orcut
import torch

import relcore
from benchmarks.harness import Table, best_time, duration, ratio
from benchmarks.inputs import dataset, simple_edges
from relcore.curvatures import CURVATURES
from relcore.graphs import read_graphs


def networkit_counts(
    edges: np.ndarray, size: int, kind: str
) -> tuple[Callable[[], list], Callable[[], np.ndarray]]:
    """A call that counts, and one that gives the curvatures in the order of `edges`."""
    networkit.setNumberOfThreads(torch.get_num_threads())
    graph = networkit.Graph(size)
    graph.addEdges(tuple(np.ascontiguousarray(row, dtype=np.uint64) for row in edges))
    graph.indexEdges()
    scores = networkit.sparsification
    counters = [scores.TriangleEdgeScore] + [scores.ChibaNishizekiQuadrangleEdgeScore] * (
        kind == "af4"
    )

    def count() -> list:
        return [counter(graph).run() for counter in counters]

    def values() -> np.ndarray:
        ids = [graph.edgeId(u, v) for u, v in edges.T.tolist()]
        cycles = sum(weight * np.array(done.scores())[ids] for weight, done in zip((3, 2), count()))
        return 4 - np.bincount(edges.ravel(), minlength=size)[edges].sum(0) + cycles

    return count, values


def orcut_curvature(edges: np.ndarray, size: int) -> Callable[[], np.ndarray]:
    graph = orcut.Graph.from_edges(edges.T, size)
    return lambda: orcut.curvature(graph, 0.5, n_jobs=torch.get_num_threads())


def main(options: Namespace) -> None:
    table = Table(
        "Curvature",
        "data",
        "edges",
        "kind",
        "function",
        "op",
        "peer",
        "its time",
        "ratio to the op",
        "to the function",
    )
    for name in options.data or ["Cora", "PROTEINS", "Facebook", "Enron"]:
        graphs, (edges, size) = dataset(name), simple_edges(dataset(name))
        adjacency = read_graphs(graphs).adjacency

        def row(
            kind: str,
            alpha: float,
            peer_name: str = "",
            peer: float | None = None,
            target: float | None = None,
        ) -> None:
            function = best_time(lambda: relcore.curvature(graphs, kind, alpha))
            op = best_time(lambda: CURVATURES[kind](adjacency, alpha))
            table.row(
                name,
                f"{edges.shape[1]:,}",
                kind,
                duration(function),
                duration(op),
                peer_name,
                duration(peer),
                ratio(peer, op, target),
                ratio(peer, function),
            )

        for kind in ("af3", "af4"):
            count, values = networkit_counts(edges, size, kind)
            np.testing.assert_array_equal(relcore.curvature(graphs, kind).values, values())
            row(kind, 0.0, "NetworKit", best_time(count), 3)
        solve, found = orcut_curvature(edges, size), []
        peer = best_time(lambda: found.append(solve()))
        np.testing.assert_allclose(
            relcore.curvature(graphs, "ollivier", 0.5).values, found[0], atol=1e-9
        )
        row("ollivier", 0.5, "orcut", peer, 2)
        row("balanced", 0.0)
