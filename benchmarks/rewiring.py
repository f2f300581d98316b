"""FoSR beside its n × n form, and greedy rewiring beside one pass of its curvature."""

import time
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

import relcore
from benchmarks.baselines.dense_fosr import dense_fosr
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

CURVATURE_OF = {"afr4": "af4", "sdrf": "balanced"}


def dense_fosr_of(s: relcore.Structure, budget: int = 40) -> Callable[[], np.ndarray]:
    """The baseline gets the collapsed graphs ready made, and the same number of threads."""
    matrices = [graph.to_scipy().tocoo() for graph in s]
    jobs = [
        (m.row.astype(np.int64), m.col.astype(np.int64), m.data, m.shape[0], budget)
        for m in matrices
    ]
    dense_fosr(*jobs[0][:4], 1)
    threads = torch.get_num_threads()

    def run() -> np.ndarray:
        added, queue = [None] * len(jobs), iter(range(len(jobs)))

        def work(_: int) -> None:
            for g in queue:
                added[g] = dense_fosr(*jobs[g])

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(work, range(threads)))
        return np.concatenate(
            [pairs + first for pairs, first in zip(added, s.ptr.tolist())], axis=1
        )

    return run


def _timed_with_memory(source: str, kind: str, method: str) -> tuple[float, float]:
    graphs = generated(source, 1_000_000) if source == "heavy tail" else dataset(source)
    s, seconds = relcore.lift(graphs, kind, features=None), []

    def work() -> None:
        start = time.perf_counter()
        relcore.prune(s) if method == "prune" else relcore.rewire(s, method)
        seconds.append(time.perf_counter() - start)

    memory = peak_memory(work)
    return seconds[0], memory


def main(options: Namespace) -> None:
    table = Table(
        "FoSR, 40 edges for each clique-lifted graph",
        "data",
        "relcore",
        "n × n form",
        "ratio",
        "mean gap, relcore",
        "mean gap, n × n",
    )
    for name, target in (("NCI1", 3), ("PROTEINS", None), ("IMDB-BINARY", 50)):
        if options.data and name not in options.data:
            continue
        s = relcore.lift(dataset(name), "clique", features=None)
        baseline, added = dense_fosr_of(s), []
        peer, ours = (
            best_time(lambda: added.append(baseline())),
            best_time(lambda: relcore.rewire(s, "fosr"), 1.0),
        )
        rewired = [
            relcore.rewire(s, "fosr"),
            s.with_relations({**s.relations, "rewired": relcore.Relation(added[0])}),
        ]
        table.row(
            name,
            duration(ours),
            duration(peer),
            ratio(peer, ours, target),
            *(f"{relcore.spectral_gap(r).mean():.4f}" for r in rewired),
        )
    if options.data:
        return

    table = Table(
        "40 edges for each lifted graph (target: 4 passes, 2 GB)",
        "data",
        "lift",
        "method",
        "time",
        "one curvature pass",
        "passes",
        "added memory",
    )
    for name, kind in (("IMDB-BINARY", "clique"), ("IMDB-BINARY", "ring"), ("PROTEINS", "ring")):
        s = relcore.lift(dataset(name), kind, features=None)
        for method, curvature in CURVATURE_OF.items():
            one_pass = best_time(lambda: relcore.curvature(s, curvature))
            seconds, memory = in_fresh_process(_timed_with_memory, name, kind, method)
            table.row(
                name,
                kind,
                method,
                duration(seconds),
                duration(one_pass),
                f"{seconds / one_pass:.1f}",
                megabytes(memory),
            )

    table = Table(
        "40 edges on one heavy-tailed graph of a million edges", "method", "time", "added memory"
    )
    for method in ("fosr", "sdrf", "afr3", "afr4", "borf", "influence", "prune"):
        seconds, memory = in_fresh_process(_timed_with_memory, "heavy tail", "none", method)
        table.row(method, duration(seconds), megabytes(memory))
