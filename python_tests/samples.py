"""Inputs and small helpers that the tests share."""

import inspect
import random
from collections import Counter

import networkx as nx
import torch
from torch_geometric.data import Data, InMemoryDataset

import relcore
from relcore.data.text import open_file


class Packed(InMemoryDataset):
    def __init__(self, graphs, transform=None):
        super().__init__(None, transform)
        self.data, self.slices = self.collate(graphs)


def random_graph(seed, largest=14):
    rng = random.Random(seed)
    return nx.gnp_random_graph(rng.randint(1, largest), rng.choice([0.1, 0.25, 0.4, 0.7]), seed)


def connected_graph(seed, size=12, extra=8):
    graph = nx.random_labeled_tree(size, seed=seed)
    graph.add_edges_from(nx.gnm_random_graph(size, extra, seed).edges)
    return graph


def shuffled(graph, seed):
    """The graph renumbered, and each old vertex's new number."""
    numbers = random.Random(seed).sample(range(len(graph)), len(graph))
    out = nx.empty_graph(len(graph))
    out.add_edges_from((numbers[u], numbers[v]) for u, v in graph.edges)
    return out, numbers


def as_data(graph, device="cpu", channels=3, **attributes):
    edges = torch.tensor(list(graph.edges), dtype=torch.long).view(-1, 2).T
    x = {"x": torch.randn(len(graph), channels)} if channels else {"num_nodes": len(graph)}
    return Data(edge_index=edges, **x, **attributes).to(device)


def mixed_graphs(device="cpu", channels=3):
    graphs = [
        nx.wheel_graph(6),
        nx.path_graph(3),
        nx.empty_graph(1),
        nx.cycle_graph(5),
        nx.complete_graph(5),
    ]
    return [as_data(g, device, channels, y=torch.tensor([i % 2])) for i, g in enumerate(graphs)]


def random_structure(size=9, arities=(1, 2, 3, 4), weighted=True, device="cpu", tuples=14):
    relations = {
        f"r{arity}": relcore.Relation(
            torch.randint(size, (arity, tuples)).to(device),
            torch.rand(tuples, dtype=torch.float64) if weighted else None,
        )
        for arity in arities
    }
    return relcore.Structure(size, relations)


def pairs(s):
    """The rewired pairs u < v."""
    return sorted((u, v) for u, v in s.relations["rewired"].index.T.tolist() if u < v)


def named_tuples(s):
    cells = [frozenset(cell) for cell in s.cells()]
    return {
        name: Counter(tuple(cells[e] for e in row) for row in relation.index.T.tolist())
        for name, relation in s.relations.items()
    }


def contents(s):
    """Everything that a user can read from a structure, in comparable form."""
    data = {
        "dim": s.dim,
        "batch": s.batch,
        **s.cell_data,
        **s.vertex_data,
        **s.graph_data,
    }
    relations = {
        name: sorted(
            zip(r.index.T.tolist(), [1.0] * len(r) if r.weight is None else r.weight.tolist())
        )
        for name, r in s.relations.items()
    }
    return (
        len(s),
        s.cells(),
        relations,
        {k: list(v) if isinstance(v, list) else v.tolist() for k, v in data.items()},
    )


def write(tmp_path, text, name="edges.csv", encoding="utf-8"):
    with open_file(tmp_path / name, "wb") as file:
        file.write(text.encode(encoding))
    return tmp_path / name


def build_layer(name, in_channels, out_channels, s, num_dims=1):
    build, offered = (
        relcore.nn.MODELS[name],
        {"relations": s, "num_dims": num_dims, "depth": 1, "norm": "batch"},
    )
    takes = inspect.signature(build).parameters
    return build(in_channels, out_channels, **{k: v for k, v in offered.items() if k in takes})
