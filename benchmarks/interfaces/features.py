"""Each public feature, with its interfaces and its fastest peer."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import torch
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader
from torch_geometric.utils import from_networkx, from_scipy_sparse_matrix

import relcore
from benchmarks import aggregation, training
from benchmarks.baselines import python_lift
from benchmarks.curvature import networkit_counts, orcut_curvature
from benchmarks.influence import as_scipy, scipy_forman, scipy_rows
from benchmarks.inputs import simple_edges
from benchmarks.lifting import gudhi_cliques
from benchmarks.rewiring import dense_fosr_of
from relcore.curvatures import CURVATURES
from relcore.data import load_dataset
from relcore.graphs import read_graphs
from relcore.relations import collapse
from relcore.report import diagnose, write_report
from relcore.transforms import Lift, Prune, Rewire

ops = torch.ops.relcore
Work = Callable[[], Any]


class Feature(NamedTuple):
    name: str
    interfaces: dict[str, Work]
    peer: str = ""
    peer_work: Work | None = None
    target: float = 2


class Case:
    """Some graphs, in each form that a side wants ready made."""

    def __init__(self, graphs: list[Data], folder: Path) -> None:
        self.graphs, self.folder = graphs, folder
        self.data = graphs[0] if len(graphs) == 1 else Batch.from_data_list(graphs)
        self.edges, self.size = simple_edges(self.data)
        self.adjacency, given = read_graphs(self.data)
        self.ptr, self.s = given.ptr, relcore.lift(self.data, "clique")
        self.network = nx.Graph(self.edges.T.tolist())
        self.is_large = self.size > 1000 * len(graphs)
        self.edge_list = folder / "edges.txt"
        np.savetxt(self.edge_list, self.edges.T, "%d")

    def each(self, transform: Callable[[Data], Any]) -> Work:
        return lambda: [transform(graph) for graph in self.graphs]


def lifting(c: Case) -> Iterator[Feature]:
    cliques = {
        "op": lambda: ops.lift_triangles(*c.adjacency, c.ptr, 2),
        "Python": lambda: relcore.lift(c.data, "clique", features=None),
    }
    yield Feature("clique lift", cliques, "GUDHI", lambda: gudhi_cliques(c.edges, c.size), 3)
    rings = {
        "op": lambda: ops.lift_rings(*c.adjacency, c.ptr, 5),
        "Python": lambda: relcore.lift(c.data, "ring", max_size=5, features=None),
    }
    search = None if c.is_large else lambda: list(nx.chordless_cycles(c.network, 5))
    yield Feature("ring lift", rings, "networkx", search, 300 if len(c.graphs) > 1 else 5)
    whole = {"Python": lambda: relcore.lift(c.data), "transform": c.each(Lift("clique"))}
    plain = c.each(lambda graph: python_lift.lift(graph, "clique"))
    yield Feature("lift with features", whole, "pure Python", plain)
    if not c.is_large:
        yield Feature("2-sets lift", {"Python": lambda: relcore.lift(c.data, "ksets")})
    yield Feature(
        "colour refinement",
        {"Python": lambda: relcore.colour_refinement(c.data, 3)},
        "networkx",
        lambda: nx.weisfeiler_lehman_graph_hash(c.network, iterations=4),  # its first finds degrees
    )


def curvature(c: Case) -> Iterator[Feature]:
    for kind, alpha in (("af3", 0.0), ("af4", 0.0), ("ollivier", 0.5), ("balanced", 0.0)):
        own = {
            "op": lambda: CURVATURES[kind](c.adjacency, alpha),
            "Python": lambda: relcore.curvature(c.data, kind, alpha),
        }
        if kind.startswith("af"):
            yield Feature(kind, own, "NetworKit", networkit_counts(c.edges, c.size, kind)[0], 3)
        elif kind == "ollivier":
            yield Feature(kind, own, "orcut", orcut_curvature(c.edges, c.size))
        else:
            yield Feature(kind, own)
    if not c.is_large:
        yield Feature("spectral gap", {"Python": lambda: relcore.spectral_gap(c.s)})
        yield Feature("weighted curvature", {"Python": lambda: relcore.weighted_curvature(c.data)})


def rewiring(c: Case) -> Iterator[Feature]:
    graph, weight = collapse(c.s)
    fosr = {
        "op": lambda: ops.rewire_fosr(*graph, weight, c.s.ptr, 40, 0),
        "Python": lambda: relcore.rewire(c.s, "fosr"),
    }
    if not c.is_large:
        lifted, transform = [each.to_pyg() for each in c.s], Rewire("fosr")
        fosr["transform"] = lambda: [transform(each) for each in lifted]
    yield Feature("fosr", fosr, "n × n form", None if c.is_large else dense_fosr_of(c.s), 3)
    raw: dict[str, Work] = {
        "sdrf": lambda: ops.rewire_sdrf(*c.adjacency, c.ptr, 10, 0, 200.0),
        "afr4": lambda: ops.rewire_afr(*c.adjacency, c.ptr, 10, 0, 4),
        "borf": lambda: ops.rewire_borf(*c.adjacency, c.ptr, 10),
    }
    for method in (*raw, *(() if c.is_large else ("gtr", "influence"))):
        own = {"op": raw[method], "transform": c.each(Rewire(method, 10))} if method in raw else {}
        yield Feature(method, own | {"Python": lambda: relcore.rewire(c.data, method, 10)})
    yield Feature(
        "prune", {"Python": lambda: relcore.prune(c.data, 10), "transform": c.each(Prune(10))}
    )


def influence(c: Case) -> Iterator[Feature]:
    found, n = relcore.influence(c.s), c.s.num_entities
    rows, (pattern, values) = torch.arange(0, n, 1 + n // 2000), found.sparse_augmented
    yield Feature("influence matrix", {"Python": lambda: relcore.influence(c.s).augmented})
    if len(values) < 3e6:  # beyond that, SciPy's B³ takes gigabytes on heavy tails
        b = as_scipy(found.augmented)
        power = {
            "op": lambda: ops.power_rows(*pattern, values, rows, 3),
            "Python": lambda: found.power(3, rows),
        }
        yield Feature("rows of B³", power, "SciPy", lambda: scipy_rows(b, rows.numpy(), 3))
        forman = {"op": lambda: ops.extended_forman(*pattern, values), "Python": found.curvature}
        yield Feature("extended Forman", forman, "SciPy", lambda: scipy_forman(b), 5)
    if not c.is_large:
        yield Feature("diagnosis", {"Python": lambda: diagnose(c.s).to_dict()})
    if len(c.graphs) == 1 and not c.is_large:
        diagnosis = diagnose(c.s)
        yield Feature("report", {"Python": lambda: write_report(diagnosis, c.folder / "r.html")})


def learning(c: Case) -> Iterator[Feature]:
    ours, theirs = aggregation.sides(c.s.relations["lower"], c.s.num_entities)
    yield Feature("aggregation", {"Python": ours}, "torch CSR", theirs, 1)
    if c.is_large:
        return
    s = c.s[[0, 0]] if len(c.s) == 1 else c.s
    epoch, model = training.our_epoch(s, "rgcn")
    yield Feature("R-GCN epoch", {"Python": epoch}, "PyG", training.pyg_epoch(s, "rgcn", model), 4)
    listed = [graph.to_pyg() for graph in s]
    yield Feature(
        "batching",
        {"Python": lambda: list(relcore.Loader(s, 64, shuffle=True))},
        "PyG",
        lambda: list(DataLoader(listed, 64, shuffle=True)),
    )


def conversion(c: Case) -> Iterator[Feature]:
    def read(graphs: Any) -> dict[str, Work]:
        return {"Python": lambda: relcore.lift(graphs, "none")}

    matrix = relcore.lift(c.data, "none").to_scipy()
    yield Feature("from networkx", read(c.network), "PyG", lambda: from_networkx(c.network))
    yield Feature("from SciPy", read(matrix), "PyG", lambda: from_scipy_sparse_matrix(matrix))
    if len(c.graphs) > 1:
        yield Feature("from a list", read(c.graphs), "PyG", lambda: Batch.from_data_list(c.graphs))
    from_file = {"Python": lambda: relcore.lift(load_dataset(c.edge_list).graphs, "none")}
    # networkx also keeps labels as text; NumPy reads only whole numbers, and keeps them.
    yield Feature("from an edge list", from_file, "networkx", lambda: nx.read_edgelist(c.edge_list))
    yield Feature("from an edge list", from_file, "NumPy", lambda: np.loadtxt(c.edge_list, int))


def storage(c: Case) -> Iterator[Feature]:
    listed = {"x": c.s.x, **{name: relation.index for name, relation in c.s.relations.items()}}
    ours, theirs = c.folder / "s.relcore", c.folder / "s.pt"

    def durably() -> None:
        with theirs.open("wb") as file:
            torch.save(listed, file)
            file.flush()
            os.fsync(file.fileno())

    save = {"Python": lambda: c.s.save(ours)}
    yield Feature("save", save, "torch.save", lambda: torch.save(listed, theirs))
    yield Feature("save", save, "torch.save with fsync", durably)
    load = {"Python": lambda: relcore.load(ours)}
    yield Feature("load", load, "torch.load", lambda: torch.load(theirs))


TOPICS = [lifting, curvature, rewiring, influence, learning, conversion, storage]
