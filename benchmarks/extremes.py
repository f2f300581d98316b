"""How the cost grows around hubs and along thin graphs, and how soon endless lifts are refused."""

import contextlib
from argparse import Namespace

import networkx as nx

import relcore
from benchmarks.harness import Table, best_time, duration, ratio

_SHAPES = {
    "star": nx.star_graph,
    "wheel": nx.wheel_graph,
    "path": nx.path_graph,
    "two hubs": lambda n: nx.complete_bipartite_graph(2, n),
}
_WORK = {
    "BORF": lambda s: relcore.rewire(s, "borf", 10),
    "prune": lambda s: relcore.prune(s, 10),
    "Ollivier": lambda s: relcore.curvature(s, "ollivier"),
    "spectral gap": relcore.spectral_gap,
}


def _refuse(graph: nx.Graph) -> None:
    with contextlib.suppress(relcore.SizeLimitError):
        relcore.lift(graph, "ring", max_size=1000)
        raise AssertionError("the lift was not refused")


def main(options: Namespace) -> None:
    table = Table("At 10,000 vertices, and how much more than at 1,000", "graph", *_WORK)
    for name, make in _SHAPES.items():
        pair = [relcore.lift(make(size), "none") for size in (1_000, 10_000)]
        times = [[best_time(lambda: work(s)) for s in pair] for work in _WORK.values()]
        table.row(name, *(f"{duration(large)}, {ratio(large, small)}" for small, large in times))

    table = Table("Refusing rings of up to 1,000 vertices", "graph", "time")
    for name, graph in {
        "30 × 30 grid": nx.grid_2d_graph(30, 30),
        "3-regular, 2,000 vertices": nx.random_regular_graph(3, 2000, 0),
    }.items():
        table.row(name, duration(best_time(lambda: _refuse(graph))))
