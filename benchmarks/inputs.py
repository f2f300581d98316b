"""The data that the benchmarks run on: public data sets, and generated families."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

import relcore
from relcore.data import load_dataset
from relcore.data.named import data_root
from relcore.graphs import read_edge_lists
from relcore.graphs.pyg import as_data

SNAP = {"Facebook": "facebook_combined", "Enron": "email-Enron", "AstroPh": "ca-AstroPh"}
FAMILIES = ["mesh", "geometric", "heavy tail", "near-cliques", "tree"]


@cache
def dataset(name: str) -> Any:
    return load_dataset(
        data_root(None) / "snap" / f"{SNAP[name]}.txt.gz" if name in SNAP else name
    ).graphs


def simple_edges(graphs: Any) -> tuple[np.ndarray, int]:
    """Each edge once as `[2, edges]`, over the packed graphs, and the number of vertices."""
    return relcore.curvature(graphs, "forman").edge_index.numpy(), read_edge_lists(
        graphs
    ).num_vertices


def as_data_list(graphs: Any) -> list[Data]:
    return list(as_data(read_edge_lists(graphs)))


def _edges(family: str, edges: int, rng: np.random.Generator) -> tuple[np.ndarray, int]:
    if family == "mesh":  # a triangulated grid
        side = max(2, round((edges / 3) ** 0.5) + 1)
        grid = np.arange(side * side).reshape(side, side)
        sides = [(grid[:, :-1], grid[:, 1:]), (grid[:-1], grid[1:]), (grid[:-1, :-1], grid[1:, 1:])]
        return np.concatenate([[a.ravel(), b.ravel()] for a, b in sides], axis=1), side * side
    if family == "geometric":
        from scipy.spatial import KDTree

        size = edges // 4 + 2
        return KDTree(rng.random((size, 2))).query_pairs(
            (8 / np.pi / size) ** 0.5, output_type="ndarray"
        ).T, size
    if family == "heavy tail":  # degrees fall as a power law of exponent 3
        size = edges // 4 + 2
        return rng.permutation(size)[(size * rng.random((2, edges)) ** 2).astype(np.int64)], size
    if family == "near-cliques":  # groups of 8 with 90% of their pairs, in a chain
        groups = edges // 26 + 1
        pairs = (np.stack(np.triu_indices(8, 1))[:, None] + 8 * np.arange(groups)[:, None]).reshape(
            2, -1
        )
        chain = 8 * np.arange(1, groups) + np.array([[-1], [0]])
        return np.concatenate(
            [pairs[:, rng.random(pairs.shape[1]) < 0.9], chain], axis=1
        ), 8 * groups
    children = np.arange(1, edges + 1)
    return np.stack([(children * rng.random(edges)).astype(np.int64), children]), edges + 1


def generated(family: str, edges: int, seed: int = 0, channels: int = 0) -> Data:
    """One graph of about this many edges, in PyG's usual sorted, two-way form."""
    index, size = _edges(family, edges, np.random.default_rng(seed))
    index = torch.from_numpy(index[:, index[0] != index[1]]).long()
    x = (
        torch.randn(size, channels, generator=torch.Generator().manual_seed(seed))
        if channels
        else None
    )
    return Data(
        x=x,
        edge_index=to_undirected(index, num_nodes=size),
        num_nodes=size,
        y=torch.tensor([seed % 2]),
    )
