"""Graphs in: every accepted form, read into one packed form."""

from relcore.graphs.edge_lists import EdgeLists, Labels, Ragged
from relcore.graphs.reading import (
    Graphs,
    is_instance,
    is_pyg_data,
    read_edge_lists,
    read_graphs,
    simplified,
)

__all__ = [
    "EdgeLists",
    "Graphs",
    "Labels",
    "Ragged",
    "is_instance",
    "is_pyg_data",
    "read_edge_lists",
    "read_graphs",
    "simplified",
]
