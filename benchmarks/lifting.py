"""The paper's Table 14, beside a pure-Python lift, GUDHI and networkx in the same run."""

import time
from argparse import Namespace
from collections import Counter

import gudhi
import networkx as nx
import numpy as np
import torch

import relcore
from benchmarks.baselines import python_lift
from benchmarks.harness import Table, best_time, duration, ratio
from benchmarks.inputs import as_data_list, dataset, simple_edges

KINDS = ["none", "clique", "ring"]
# Seconds, as the paper prints them. They include downloading, on other hardware.
TABLE_14 = {
    "ENZYMES": (2.12, 6.89, 11.81),
    "IMDB-BINARY": (3.51, 45.04, 101.98),
    "MUTAG": (1.60, 1.22, 1.48),
    "NCI1": (4.70, 20.26, 26.62),
    "PROTEINS": (2.99, 16.07, 30.73),
    "ZINC": (63.47, 94.70, 106.37),
    "texas": (6.02, 2.64, 0.65),
    "wisconsin": (6.09, 2.78, 0.74),
    "cornell": (5.05, 2.76, 0.62),
    "Cora": (5.77, 8.29, 45.71),
    "CiteSeer": (7.05, 7.65, None),
}
_MOST_PYTHON_TUPLES = 30_000_000  # a Python tuple takes about 100 bytes


def gudhi_cliques(edges: np.ndarray, size: int) -> int:
    tree = gudhi.SimplexTree()
    tree.insert_batch(np.arange(size)[None], np.zeros(size))
    tree.insert_batch(edges, np.zeros(edges.shape[1]))
    tree.expansion(2)
    return tree.num_simplices()


def _python_seconds(graphs: list, kind: str, s: relcore.Structure) -> float | None:
    expected = Counter({name: len(relation) for name, relation in s.relations.items()})
    if expected.total() > _MOST_PYTHON_TUPLES:
        return None
    found: Counter = Counter()

    def work() -> None:
        found.clear()
        for data in graphs:
            found.update(
                {name: index.shape[1] for name, index in python_lift.lift(data, kind)[1].items()}
            )

    seconds = best_time(work, 0.2)
    assert found == expected
    return seconds


def main(options: Namespace) -> None:
    names = options.data or list(TABLE_14)
    table = Table(
        "To a trainable structure, features included",
        "data",
        "lift",
        "relcore",
        "pure Python",
        "ratio",
        "the paper",
    )
    for name in names:
        graphs, listed = dataset(name), as_data_list(dataset(name))
        for kind, paper in zip(KINDS, TABLE_14.get(name, [None] * 3)):
            ours = best_time(lambda: relcore.lift(graphs, kind), 0.2)
            python = _python_seconds(listed, kind, relcore.lift(graphs, kind, features=None))
            target = 100 if len(listed) > 1 else None
            table.row(
                name,
                kind,
                duration(ours),
                duration(python) or "too large",
                ratio(python, ours, target),
                f"{paper} s" if paper else "n/a",
            )

    table = Table(
        "Lifts without features, against tools that only list cells",
        "data",
        "clique lift",
        "GUDHI",
        "ratio",
        "ring lift",
        "networkx",
        "ratio",
    )
    for name in names:
        graphs, (edges, size) = dataset(name), simple_edges(dataset(name))
        assert (
            gudhi_cliques(edges, size) == relcore.lift(graphs, "clique", features=None).num_entities
        )
        cliques, rings = (
            best_time(lambda: relcore.lift(graphs, kind, features=None), 0.2) for kind in KINDS[1:]
        )
        peer = best_time(lambda: gudhi_cliques(edges, size), 0.2)
        networks = [
            nx.Graph([(u, v) for u, v in data.edge_index.T.tolist() if u != v])
            for data in as_data_list(graphs)
        ]
        start = time.perf_counter()
        count = sum(1 for network in networks for _ in nx.chordless_cycles(network, 7))
        search = time.perf_counter() - start
        assert count == int((relcore.lift(graphs, "ring", features=None).dim == 2).sum())
        table.row(
            name,
            duration(cliques),
            duration(peer),
            ratio(peer, cliques, 3),
            duration(rings),
            duration(search),
            ratio(search, rings, 300),
        )

    table = Table(
        "Listing tuples (target: at most 1.5× a fill)",
        "data",
        "relation",
        "tuples",
        "listing",
        "allocate and fill",
        "listing / fill",
    )
    for name, kind in (("IMDB-BINARY", "clique"), ("PROTEINS", "ring"), ("NCI1", "ring")):
        s = relcore.lift(dataset(name), kind, features=None)
        for key in ("lower", "upper"):
            (groups, members), count = s.relations[key].plain_rows(), len(s.relations[key])
            ours = best_time(lambda: torch.ops.relcore.list_tuples(*groups, *members))
            fill = best_time(lambda: torch.full((3, count), 1))
            table.row(
                name,
                key,
                f"{count:,}",
                duration(ours),
                duration(fill),
                f"{ours / fill:.2f}" + " (missed)" * (ours > 1.5 * fill),
            )
