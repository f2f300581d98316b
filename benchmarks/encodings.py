"""Encodings beside PyG's transforms, on 1,000 graphs of each data set; and of one large graph.

Peptides are read from molecules/peptides-func.csv.gz in RELCORE_DATA.
"""

import csv
import gzip
import random
from argparse import Namespace
from typing import Any

import torch
from torch_geometric.data import Data
from torch_geometric.transforms import AddLaplacianEigenvectorPE, AddRandomWalkPE
from torch_geometric.utils import get_laplacian, to_dense_adj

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
from benchmarks.inputs import FAMILIES, as_data_list, dataset, generated
from relcore.data.named import data_root
from relcore.transforms import Encode

SETS = ["ZINC", "peptides", "PROTEINS"]
LARGE = ["Cora", "mesh", "tree", "heavy tail"]
# Walks on a heavy tail take time in vertices × edges, so that graph is smaller.
EDGES = {"mesh": 300_000, "tree": 100_000, "heavy tail": 80_000}
K = 8


def graphs_of(name: str) -> list[Data]:
    if name == "peptides":
        with gzip.open(data_root(None) / "molecules" / "peptides-func.csv.gz", "rt") as file:
            texts = [row["smiles"] for row in csv.DictReader(file)]
        graphs = as_data_list(relcore.from_smiles(random.Random(0).sample(texts, 1000)))
    else:
        graphs = as_data_list(dataset(name))
    # PyG's Laplacian transform fails on a graph with no more than k vertices.
    return [Data(x=g.x, edge_index=g.edge_index) for g in graphs if g.num_nodes > K][:1000]


def check_eigenvalues(graph: Data, ours: torch.Tensor, theirs: torch.Tensor) -> None:
    """Signs and bases differ. PyG skips one zero eigenvalue, however many components there are."""
    n = graph.num_nodes
    index, weight = get_laplacian(graph.edge_index, normalization="sym", num_nodes=n)
    matrix = to_dense_adj(index, edge_attr=weight, max_num_nodes=n)[0]
    found, expected = ((v * (matrix @ v)).sum(0) for v in (ours, theirs.float()))
    if not graph.has_isolated_nodes() and expected[0] > 1e-5:
        # Its iteration can also miss a copy of a repeated eigenvalue, and then gives a larger one.
        assert (found <= expected + 1e-4).all()
        torch.testing.assert_close(found[0], expected[0], atol=1e-4, rtol=0)


def compare(table: Table, name: str) -> None:
    graphs = graphs_of(name)
    s = relcore.lift(graphs, "none")
    for kind, peer, target in (
        ("rwse", AddRandomWalkPE(20, "theirs"), 30),
        ("laplacian", AddLaplacianEigenvectorPE(K, "theirs", is_undirected=True), 3),
    ):
        transform, made = Encode(kind), []
        theirs = best_time(lambda: made.append([*map(peer, graphs)]))
        rows = getattr(relcore.encode(s, kind), kind).split(s.vertex_ptr.diff().tolist())
        for graph, ours in zip(made[0], rows):
            assert torch.equal(transform(graph)[kind], ours)
            if kind == "rwse":
                torch.testing.assert_close(ours, graph.theirs)
            else:
                check_eigenvalues(graph, ours, graph.theirs)
        whole = best_time(lambda: relcore.encode(s, kind), 2)
        each = best_time(lambda: [*map(transform, graphs)], 1)
        times = duration(theirs), duration(whole), ratio(theirs, whole, target)
        table.row(name, kind, *times, duration(each), ratio(theirs, each, 1))


def of_large_graph(name: str, kind: str) -> tuple[Any, ...]:
    graph = generated(name, EDGES.get(name, 400_000)) if name in FAMILIES else dataset(name)
    s, times = relcore.lift(graph, "none"), []
    memory = peak_memory(lambda: times.append(best_time(lambda: relcore.encode(s, kind))))
    return f"{s.num_vertices:,}", kind, duration(times[0]), megabytes(memory)


def main(options: Namespace) -> None:
    names = options.data or SETS + LARGE
    large = [name for name in names if name in LARGE + FAMILIES]
    columns = "data", "kind", "PyG", "encode", "ratio", "transform", "ratio"
    table = Table("Encodings of 1,000 graphs", *columns)
    for name in names:
        if name not in large:
            compare(table, name)
    table = Table("Encodings of one graph", "graph", "vertices", "kind", "time", "memory")
    for name in large:
        for kind in ("rwse", "laplacian"):
            table.row(name, *in_fresh_process(of_large_graph, name, kind))
