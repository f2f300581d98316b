"""What the reader of any format returns."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from relcore.graphs import EdgeLists

Attributes = dict[str, list[str | None]]


class Found(NamedTuple):
    graphs: EdgeLists
    format: str
    columns: tuple[str, ...] = ()  # of a table, those that hold the ends
    attributes: Attributes = {}  # noqa: RUF012  (text for each vertex; never changed)


def labelled(labels: Sequence[Hashable], index: Any) -> EdgeLists:
    graph = EdgeLists.single(torch.as_tensor(index, dtype=torch.long), len(labels))
    graph.labels = [labels]
    return graph


def from_pairs(vertices: Iterable[Hashable], ends: Iterable[Hashable]) -> EdgeLists:
    """`ends` holds each edge's two labels in turn. Vertices met only there come last."""
    number = {label: i for i, label in enumerate(dict.fromkeys(vertices))}
    index = np.fromiter((number.setdefault(end, len(number)) for end in ends), np.int64)
    return labelled(list(number), index.reshape(-1, 2).T)


def bipartite(left: Sequence[Any], right: Sequence[Any], rows: Any, columns: Any) -> EdgeLists:
    """Each side numbers its vertices for itself, so their labels say which side they are on."""
    labels = [*(f"left {label}" for label in left), *(f"right {label}" for label in right)]
    return labelled(labels, np.stack([rows, columns + len(left)]))


def by_name(records: Sequence[dict[str, Any]]) -> Attributes:
    names = dict.fromkeys(name for record in records for name in record)
    return {
        name: [str(record[name]).strip() if name in record else None for record in records]
        for name in names
    }


def names_if_distinct(names: Sequence[Any], numbers: Sequence[Any]) -> Sequence[Any]:
    """Names that are missing or repeated would not tell the vertices apart."""
    return names if None not in names and len(set(names)) == len(names) else numbers
