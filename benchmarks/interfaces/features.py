"""Every feature through every interface, on generated graphs, with the widest gaps first."""

import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import torch
from torch_geometric.data import Batch
from torch_geometric.utils import from_networkx

import relcore
from benchmarks import aggregation, training
from benchmarks.baselines import python_lift
from benchmarks.curvature import networkit_counts, orcut_curvature
from benchmarks.harness import Table, best_time, duration, megabytes, peak_memory, ratio
from benchmarks.influence import as_scipy, scipy_forman, scipy_rows
from benchmarks.inputs import FAMILIES, generated, simple_edges
from benchmarks.lifting import gudhi_cliques
from benchmarks.rewiring import dense_fosr_of
from relcore.curvature import CURVATURES
from relcore.graphs import read_graphs
from relcore.report import diagnose

SIZES = {"one small": (1, 40), "many small": (256, 40), "one large": (1, 100_000)}  # graphs, edges
_BUDGET = 0.03
ops = torch.ops.relcore
Work = Callable[[], Any]


class Feature(NamedTuple):
    name: str
    interfaces: dict[str, Work]
    peer: str = ""
    peer_work: Work | None = None
    target: float = 2


def _features(graphs: list, folder: Path) -> Iterator[Feature]:
    data = graphs[0] if len(graphs) == 1 else Batch.from_data_list(graphs)
    (edges, size), (adjacency, given) = simple_edges(data), read_graphs(data)
    s, network = relcore.lift(data, "clique"), nx.Graph(edges.T.tolist())
    is_large = size > 1000 * len(graphs)

    def each(transform: Callable) -> Work:
        return lambda: [transform(graph) for graph in graphs]

    Lift, Rewire = relcore.transforms.Lift, relcore.transforms.Rewire
    cliques = {
        "op": lambda: ops.lift_triangles(*adjacency, given.ptr, 2),
        "Python": lambda: relcore.lift(data, "clique", features=None),
    }
    yield Feature("clique lift", cliques, "GUDHI", lambda: gudhi_cliques(edges, size), 3)
    rings = {
        "op": lambda: ops.lift_rings(*adjacency, given.ptr, 5),
        "Python": lambda: relcore.lift(data, "ring", max_size=5, features=None),
    }
    search = None if is_large else lambda: list(nx.chordless_cycles(network, 5))
    yield Feature("ring lift", rings, "networkx", search, 300 if len(graphs) > 1 else 5)
    yield Feature(
        "clique lift with listed tuples",
        {"transform": each(Lift("clique"))},
        "pure Python",
        lambda: [python_lift.lift(g, "clique") for g in graphs],
    )
    for kind, alpha in (("af3", 0.0), ("af4", 0.0), ("ollivier", 0.5), ("balanced", 0.0)):
        own = {
            "op": lambda: CURVATURES[kind](adjacency, alpha),
            "Python": lambda: relcore.curvature(data, kind, alpha),
        }
        if kind.startswith("af"):
            yield Feature(kind, own, "NetworKit", networkit_counts(edges, size, kind)[0], 3)
        else:
            yield Feature(kind, own, *(("orcut", orcut_curvature(edges, size)) if alpha else ()))
    lifted = [graph.to_pyg() for graph in s[:16]]
    yield Feature(
        "fosr",
        {"Python": lambda: relcore.rewire(s, "fosr")},
        "n × n form",
        None if is_large else dense_fosr_of(s),
        3,
    )
    if not is_large:
        yield Feature(
            "fosr, up to 16 graphs",
            {"transform": lambda: [Rewire("fosr")(graph) for graph in lifted]},
        )
    for method in ("sdrf", "afr4", "borf", *(() if is_large else ("gtr", "influence"))):
        yield Feature(method, {"Python": lambda: relcore.rewire(data, method, 10)})
    yield Feature("prune", {"Python": lambda: relcore.prune(data, 10)})

    found, rows = relcore.influence(s), np.arange(0, s.num_entities, 1 + s.num_entities // 2000)
    b = as_scipy(found.augmented)
    yield Feature("influence matrix", {"Python": lambda: relcore.influence(s).augmented})
    if b.nnz < 3e6:  # beyond that, SciPy's B³ takes gigabytes on heavy tails
        yield Feature(
            "rows of B³",
            {"Python": lambda: found.power(3, rows)},
            "SciPy",
            lambda: scipy_rows(b, rows, 3),
        )
        yield Feature(
            "extended Forman", {"Python": found.curvature}, "SciPy", lambda: scipy_forman(b), 5
        )
    yield Feature(
        "aggregation",
        *_pair(aggregation.sides(s.relations["lower"], s.num_entities), "torch CSR"),
        1,
    )
    if not is_large:
        epoch, model = training.our_epoch(s[[0, 0]] if len(s) == 1 else s, "rgcn")
        yield Feature(
            "R-GCN epoch",
            {"Python": epoch},
            "PyG",
            training.pyg_epoch(s[[0, 0]] if len(s) == 1 else s, "rgcn", model),
            4,
        )
        yield Feature("diagnosis", {"Python": lambda: diagnose(s).to_dict()})

    yield Feature(
        "from networkx",
        {"Python": lambda: relcore.lift(network, "none")},
        "PyG",
        lambda: from_networkx(network),
    )
    listed = {"x": s.x, **{name: relation.index for name, relation in s.relations.items()}}
    yield Feature(
        "save",
        {"Python": lambda: s.save(folder / "s")},
        "torch.save, listed",
        lambda: torch.save(listed, folder / "t"),
    )
    yield Feature(
        "load",
        {"Python": lambda: relcore.load(folder / "s")},
        "torch.load, listed",
        lambda: torch.load(folder / "t"),
    )


def _pair(sides: list[Work], peer: str) -> tuple[dict[str, Work], str, Work]:
    return {"Python": sides[0]}, peer, sides[1]


def _commands(folder: Path) -> None:
    def seconds(*command: object) -> float:
        return best_time(
            lambda: subprocess.run(list(map(str, command)), check=True, capture_output=True), 2.5, 5
        )

    table = Table("Fixed costs, and the command on an edge list of 100,000 edges", "what", "time")
    timer = (
        "import time; t = time.perf_counter; a = t(); import torch; b = t(); import relcore; "
        "print(b - a, t() - b)"
    )
    of_torch, added = map(
        min,
        zip(
            *(
                map(float, subprocess.check_output([sys.executable, "-c", timer]).split())
                for _ in range(3)
            )
        ),
    )
    table.row(
        "`import relcore` after `import torch`", f"{duration(added)}, {added / of_torch:.0%} more"
    )
    table.row("`relcore --help`", duration(seconds("relcore", "--help")))
    np.savetxt(folder / "edges.txt", simple_edges(generated("geometric", 100_000))[0].T, "%d")
    for command, *options in (
        ["lift", "-o", folder / "s"],
        ["rewire"],
        ["diagnose"],
        ["diagnose", "--report", folder / "r.html"],
    ):
        table.row(
            f"`relcore {' '.join([command, *options[:1]])}`",
            duration(seconds("relcore", command, folder / "edges.txt", *options)),
        )
    table.row("`relcore run`, the demonstration", duration(seconds("relcore", "run")))


def main(options: Namespace) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        for family in options.data or FAMILIES:
            for size, (count, edges) in SIZES.items():
                graphs = [generated(family, edges, seed, 8) for seed in range(count)]
                for threads in dict.fromkeys((1, options.threads)):
                    torch.set_num_threads(threads)
                    for feature in _features(graphs, Path(name)):
                        peer = feature.peer_work and best_time(feature.peer_work, _BUDGET)
                        for interface, work in feature.interfaces.items():
                            memory, ours = peak_memory(work), best_time(work, _BUDGET)
                            cells = [
                                feature.name,
                                interface,
                                family,
                                size,
                                threads,
                                duration(ours),
                                megabytes(memory),
                                feature.peer if peer else "",
                                ratio(peer, ours, feature.target),
                            ]
                            rows.append((peer / ours / feature.target if peer else np.inf, cells))
        table = Table(
            "All features",
            "feature",
            "interface",
            "family",
            "input",
            "threads",
            "time",
            "added memory",
            "peer",
            "ratio",
        )
        for _, cells in sorted(rows, key=lambda row: row[0]):
            table.row(*cells)
        _commands(Path(name))
