"""Reads networkx graphs, SciPy matrices and plain edge arrays."""

from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from relcore.errors import as_tensor, check_integer
from relcore.graphs.edge_lists import EdgeLists
from relcore.graphs.masks import find_masks, mask_name, needs_converting
from relcore.graphs.pyg import checked_edge_index


def _column(name: str, values: list[Any], of: str) -> Tensor:
    if any(value is None for value in values):
        advice = "; mark a missing class by -100, and a missing number by NaN" * (name == "y")
        raise ValueError(f"every {of} must have the attribute {name!r}, or none may{advice}")
    if isinstance(values[0], Tensor):
        return torch.stack(values)
    column = as_tensor(name, np.array(values))
    # Python's floats are doubles, but features are meant for float32 layers.
    return (
        column.float() if column.is_floating_point() and name in ("x", "y", "edge_attr") else column
    )


def _with_positions(attributes: dict[str, Any], number: dict[Any, int]) -> dict[str, Any]:
    """A graph's attributes, with lists such as `train_idx` turned from labels into positions."""

    def positions(key: str, labels: Any) -> list[int]:
        try:
            return [
                number[label]
                for label in (labels.tolist() if hasattr(labels, "tolist") else labels)
            ]
        except (KeyError, TypeError):
            raise ValueError(f"the graph attribute {key!r} must list nodes of the graph") from None

    return {
        key: positions(key, value) if needs_converting(key) and "split" not in key else value
        for key, value in attributes.items()
    }


def from_networkx(graph: Any, edge_key: str | None) -> EdgeLists:
    """Reads the nodes' `x`, `y` and masks, the graph's `y` and masks, and one edge attribute."""
    labels = list(graph)
    adjacency = dict(graph.adjacency())
    rows = [adjacency[label] for label in labels]
    sizes = np.fromiter(map(len, rows), np.int64, len(rows))
    number = dict(zip(labels, range(len(labels))))
    index = np.empty((2, int(sizes.sum())), np.int64)
    index[0] = np.repeat(np.arange(len(rows)), sizes)
    index[1] = np.fromiter(
        map(number.__getitem__, chain.from_iterable(rows)), np.int64, index.shape[1]
    )
    out = EdgeLists.single(torch.from_numpy(index), len(labels))
    out.labels = [labels]
    if edge_key is None:
        return out
    nodes = [attributes for _, attributes in graph.nodes(data=True)]
    present = set(chain.from_iterable(nodes))
    for key in sorted(key for key in present if key in ("x", "y") or mask_name(key)):
        out.vertex_data[key] = _column(key, [node.get(key) for node in nodes], "node")
    if "split" in present:
        out.vertex_data = (
            find_masks({"split": [n.get("split") for n in nodes]}, 0) | out.vertex_data
        )
    for key, mask in find_masks(_with_positions(graph.graph, number), len(labels)).items():
        is_per_vertex = mask.ndim and len(mask) == len(labels) > 1
        (out.vertex_data if is_per_vertex else out.graph_data)[key] = torch.atleast_1d(mask)
    if "y" in graph.graph:
        out.vertex_data.pop("y", None)
        out.graph_data["y"] = _column("y", [graph.graph["y"]], "graph")
    edges = chain.from_iterable(row.values() for row in rows)
    if graph.is_multigraph():
        edges = chain(next(iter(parallel.values())) for parallel in edges)
    first: dict[str, Any] = next(edges, {})
    if edge_key in first:
        values = [edge.get(edge_key) for edge in chain([first], edges)]
        out.edge_data[edge_key] = _column(edge_key, values, "edge")
    return out


def from_scipy(matrix: Any) -> EdgeLists:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"an adjacency matrix must be square, got shape {matrix.shape}")
    entries = matrix.tocoo()
    index, values = np.stack([entries.row, entries.col], dtype=np.int64), entries.data
    if not values.all():
        index, values = index[:, values != 0], values[values != 0]
    out = EdgeLists.single(torch.from_numpy(index), matrix.shape[0])
    out.edge_data["weight"] = as_tensor("the matrix", values)
    return out


def from_edge_index(edge_index: Any, num_nodes: Any) -> EdgeLists:
    index = checked_edge_index(edge_index)
    if num_nodes is None:
        num_nodes = max(int(index.max()) + 1, 0) if index.numel() else 0
    return EdgeLists.single(index, check_integer("num_nodes", num_nodes))
