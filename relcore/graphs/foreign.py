"""Reads networkx graphs, SciPy matrices and plain edge arrays."""

from contextlib import suppress
from itertools import chain
from operator import methodcaller
from typing import Any

import numpy as np
import torch
from torch import Tensor

from relcore.errors import as_tensor, check_integer
from relcore.graphs.edge_lists import EDGE, GRAPH, VERTEX, EdgeLists, is_essential, keep_loose
from relcore.graphs.masks import find_masks, needs_converting
from relcore.graphs.pyg import checked_edge_index


def _column(name: str, values: list[Any], of: str) -> Tensor:
    if type(None) in set(map(type, values)):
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


def _add_column(out: EdgeLists, level: str, key: Any, values: list[Any]) -> None:
    """Numbers of one shape become a tensor. Anything else stays a list, in the graph's data."""
    name = str(key)
    if is_essential(name):
        return out.put(level, name, _column(name, values, "node" if level == VERTEX else level))
    if isinstance(values[0], int | float | list | tuple | np.generic | np.ndarray | Tensor):
        with suppress(TypeError, ValueError, RuntimeError):
            return out.put(level, name, _column(name, values, level))
    keep_loose(out, name, [values[0] if level == GRAPH else values], level)


def _edge_records(rows: list[Any]) -> Any:
    return chain.from_iterable(map(methodcaller("values"), rows))


def from_networkx(graph: Any, with_data: bool) -> EdgeLists:
    """An undirected edge is listed in both directions, as PyG's `from_networkx` lists it."""
    labels = list(graph)
    adjacency = dict(graph.adjacency())
    rows = [adjacency[label] for label in labels]
    sizes = np.fromiter(map(len, rows), np.int64, len(rows))
    number = dict(zip(labels, range(len(labels))))
    ends: Any = chain.from_iterable(rows)
    index = np.empty((2, int(sizes.sum())), np.int64)
    index[0] = np.repeat(np.arange(len(rows)), sizes)
    is_numbered = labels == list(range(len(labels)))
    index[1] = np.fromiter(
        ends if is_numbered else map(number.__getitem__, ends), np.int64, index.shape[1]
    )
    has_records = with_data and any(_edge_records(rows))
    edges = list(_edge_records(rows)) if has_records else []
    if with_data and graph.is_multigraph():
        index = index.repeat(list(map(len, edges)), axis=1)
        edges = [edge for parallel in edges for edge in parallel.values()]
    out = EdgeLists.single(torch.from_numpy(index), len(labels))
    out.labels = [labels]
    if not with_data:
        return out
    nodes = [record for _, record in graph.nodes.data()]
    masks = find_masks(_with_positions(graph.graph, number), len(labels)) if graph.graph else {}
    for key, value in graph.graph.items():
        if key not in masks:
            _add_column(out, GRAPH, key, [value])
    for level, records in ((VERTEX, nodes), (EDGE, edges)):
        for key in dict.fromkeys(chain.from_iterable(records)) if any(records) else ():
            values = [record.get(key) for record in records]
            _add_column(out, level, key, values)
            if level == VERTEX and key == "split":
                out.vertex_data = find_masks({key: values}, 0) | out.vertex_data
    for key, mask in masks.items():
        is_per_vertex = mask.ndim and len(mask) == len(labels) > 1
        out.put(VERTEX if is_per_vertex else GRAPH, key, torch.atleast_1d(mask))
    return out


def from_scipy(matrix: Any) -> EdgeLists:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"an adjacency matrix must be square, got shape {matrix.shape}")
    if matrix.format == "csr":  # the usual one, which tocoo would check all over again
        rows, columns, values = (
            np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr)),
            matrix.indices,
            matrix.data,
        )
    else:
        entries = matrix.tocoo()
        rows, columns, values = entries.row, entries.col, entries.data
    index = np.stack([rows, columns[: len(rows)]], dtype=np.int64)
    values = values[: len(rows)]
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
