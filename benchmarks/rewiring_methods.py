"""Influence beside FoSR, and the methods without a budget beside PyG's and the dense forms."""

import sys
from argparse import Namespace
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data, InMemoryDataset
from torch_geometric.transforms import GDC, VirtualNode
from torch_geometric.utils import to_undirected

import relcore
from benchmarks.baselines.dense_fosr import dense_fosr
from benchmarks.baselines.dense_rewiring import dense_digl, dense_laser
from benchmarks.harness import Table, best_time, duration, ratio
from benchmarks.inputs import as_data_list, dataset
from relcore.data.named import data_root
from relcore.graphs import read_edge_lists
from relcore.transforms import Rewire


class Stored(InMemoryDataset):
    def __init__(self, graphs: list[Data]) -> None:
        super().__init__()
        self.data, self.slices = self.collate(graphs)


def first_graphs(name: str, count: int) -> list[Data]:
    """With features, and with each edge in both directions, as PyG's transforms want them."""
    source = data_root(None) / "social" / "reddit-binary.s6" if name == "REDDIT-BINARY" else name
    given = read_edge_lists(dataset(source))
    graphs = as_data_list(given.select(torch.arange(count)) if given.num_graphs > count else given)
    return [
        Data(
            x=torch.ones(data.num_nodes, 8),
            edge_index=to_undirected(data.edge_index, num_nodes=data.num_nodes),
        )
        for data in graphs
    ]


def numba_fosr(data: Data) -> Data:
    rows, columns = data.edge_index.numpy()
    pairs = torch.from_numpy(dense_fosr(rows, columns, np.ones(len(rows)), data.num_nodes, 40))
    index = torch.cat([data.edge_index, pairs, pairs.flip(0)], dim=1)
    types = (torch.arange(index.shape[1]) >= len(rows)).long()
    return Data(x=data.x, edge_index=index, edge_type=types)


def _gdc(exact: bool) -> GDC:
    """Its pushes cannot keep the k largest, so they keep as many on average."""
    kept = (
        {"method": "topk", "k": 64, "dim": 0}
        if exact
        else {"method": "threshold", "avg_degree": 64}
    )
    return GDC(1, "sym", None, {"method": "ppr", "alpha": 0.15, "eps": 1e-4}, kept, exact)


def peers() -> list[tuple[str, str, Callable[[Data], Any], float]]:
    return [
        ("virtual", "PyG's VirtualNode", VirtualNode(), 1),
        ("digl", "PyG's GDC", _gdc(exact=True), 5),
        ("digl", "GDC by pushes", _gdc(exact=False), 5),
        ("digl", "dense", dense_digl, 5),
        ("laser", "dense", dense_laser, 5),
        ("fosr", "n × n form", numba_fosr, 2),
    ]


def _kept_share(data: Data) -> str:
    """Of the weight of the exact k largest, how much lies on the entries that relcore keeps."""
    (index, weight), n = dense_digl(data, data.num_nodes), data.num_nodes
    exact = torch.zeros(n, n).index_put_(tuple(index.flip(0)), weight)
    ours = relcore.rewire(data, "digl").relations["rewired"]
    share = exact[tuple(ours.index)].sum() / exact.topk(min(64, n)).values.sum()
    error = (exact[tuple(ours.index)] - ours.weight).abs().max()
    return f"{share:.2%} of the weight, off by up to {error:.0e}"


def _influence() -> None:
    table = Table("Influence beside FoSR", "data", "lift", "fosr", "influence", "auto", "its pairs")
    for name, count, kind in (
        ("REDDIT-BINARY", 100, "clique"),
        ("NCI1", 1000, "ring"),
        ("PROTEINS", 1000, "clique"),
        ("Cora", 1, "none"),
    ):
        s = relcore.lift(first_graphs(name, count), kind, features=None)
        calls = ("fosr", 40), ("influence", 40), ("influence", "auto")
        times = [duration(best_time(lambda: relcore.rewire(s, *call))) for call in calls]
        pairs = len(relcore.rewire(s, *calls[2]).relations["rewired"]) / 2 / len(s)
        table.row(name, kind, *times, f"{pairs:.1f}")


def main(options: Namespace) -> None:
    _influence()
    columns = "data", "method", "peer", "its time", "rewire", "rewire_graphs", "transform"
    table = Table("Plain graphs: the ratio to a peer that takes one graph at a time", *columns)
    sets = {"MUTAG": 188, "PROTEINS": 300, "REDDIT-BINARY": 20, "Cora": 1}
    for name, count in sets.items():
        if options.data and name not in options.data:
            continue
        graphs = first_graphs(name, count)
        stored = Stored(graphs)
        for method, peer, work, target in peers():
            work(Data(x=torch.ones(2, 1), edge_index=torch.tensor([[0, 1], [1, 0]])))  # compiles
            theirs, transform = best_time(lambda: [work(data) for data in graphs]), Rewire(method)
            table.row(
                name,
                method,
                peer,
                duration(theirs),
                ratio(theirs, best_time(lambda: relcore.rewire(stored, method), 0.2), target),
                ratio(
                    theirs, best_time(lambda: relcore.rewire_graphs(stored, method), 0.2), target
                ),
                ratio(theirs, best_time(lambda: [transform(data) for data in graphs], 0.2), 1),
            )
        print(f"DIGL keeps {_kept_share(graphs[0])} on the first graph of {name}.", file=sys.stderr)
