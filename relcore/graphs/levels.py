"""Decides whether an attribute's rows stand for graphs, vertices, edges or something else.

Its name has the first word, and then where each graph's rows start. Sizes alone decide only when
nothing else is known: for a graph, then for its vertices, then for its edges.
"""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import torch
from torch import Tensor

from relcore._ops import offsets_of
from relcore.graphs.edge_lists import (
    EDGE,
    FACE,
    GRAPH,
    HYPEREDGE,
    OTHER,
    VERTEX,
    EdgeLists,
    is_index,
)
from relcore.graphs.masks import needs_converting

# Picks one of the levels that fit an attribute with this name and this many rows.
Chooser = Callable[[str, int, list[str]], str]


@cache
def named_level(key: str) -> str | None:
    for word, level in (("hyperedge", HYPEREDGE), ("edge", EDGE), ("node", VERTEX)):
        if word in key:
            return level
    if key.startswith("face"):
        return FACE
    return VERTEX if key in ("x", "pos") or "mask" in key or "vertex" in key else None


def paired_index(key: str, names: Iterable[str]) -> str | None:
    """The index whose items this attribute may describe, as `edge_label` does."""
    for name in names:
        if (
            name.endswith("_index")
            and name not in (key, "hyperedge_index")
            and key.startswith(name[:-6])
        ):
            return name
    return None


def hyperedge_bounds(index: Tensor, bounds: Tensor, data_bounds: Tensor | None = None) -> Tensor:
    """Where each graph's hyperedges start. Their attributes may count empty ones at the end."""
    if index.ndim != 2 or index.shape[1] != 2:
        raise ValueError(
            f"hyperedge_index must have shape [2, incidences], got {list(index.shape)[::-1]}"
        )
    counts = torch.zeros_like(bounds[1:])
    graph = torch.repeat_interleave(bounds.diff())
    counts.scatter_reduce_(0, graph, index[:, 1].long().cpu() + 1, "amax")
    return offsets_of(counts if data_bounds is None else counts.maximum(data_bounds.diff()))


def file_attributes(
    out: EdgeLists, store: dict[str, Any], slices: dict[str, Tensor], choose: Chooser | None = None
) -> None:
    """`store` holds tensors with their items in the rows, and lists with an entry for each graph.
    `slices` says where each graph's rows start, where that is known."""
    graphs = out.num_graphs

    def bounds_of(key: str) -> Tensor | None:
        return torch.tensor([0, len(store[key])]) if graphs == 1 else slices.get(key)

    def fits(level: str, rows: int, bounds: Tensor | None) -> bool:
        if totals.get(level) != rows or bounds is None:
            return totals.get(level) == rows
        known = starts[level] if level in starts else out.bounds(level)
        return known is bounds or torch.equal(known, bounds)

    totals = {GRAPH: graphs, VERTEX: out.num_vertices, EDGE: out.edge_index.shape[1]}
    starts: dict[str, Tensor] = {}
    if isinstance(store.get("face"), Tensor) and (bounds := bounds_of("face")) is not None:
        starts[FACE], totals[FACE] = bounds, len(store["face"])
    if "hyperedge_index" in store and (bounds := bounds_of("hyperedge_index")) is not None:
        key = "hyperedge_attr" if "hyperedge_attr" in store else "hyperedge_weight"
        counted = bounds_of(key) if isinstance(store.get(key), Tensor) else None
        starts[HYPEREDGE] = hyperedge_bounds(store["hyperedge_index"], bounds, counted)
        totals[HYPEREDGE] = int(starts[HYPEREDGE][-1])

    indices = [key for key in store if key.endswith("_index")]
    for key, value in store.items():
        if not isinstance(value, Tensor):
            out.graph_data[key] = value
            continue
        rows, own, paired = (
            value.shape[0],
            slices.get(key),
            store.get(paired_index(key, indices) or ""),
        )
        named = named_level(key)
        if (
            is_index(key, value)
            or needs_converting(key)
            or (isinstance(paired, Tensor) and len(paired) == rows)
        ):
            fitting = [OTHER]  # paired, as edge_label is with edge_label_index
        elif named is not None and fits(named, rows, own):
            fitting = [named]
        elif key in ("x", "edge_attr"):
            what = "vertices" if key == "x" else "edges"
            raise ValueError(
                f"{key} must have a row for each of {totals[VERTEX if key == 'x' else EDGE]} "
                f"{what}{' (graph by graph)' * (graphs > 1)}, got {rows}"
            )
        else:
            # A name that says "edge" is never taken for a vertex's, and so on.
            open_to = totals if named is None or "mask" in key else [GRAPH]
            fitting = [*(level for level in open_to if fits(level, rows, own)), OTHER]
        level = fitting[0] if choose is None else choose(key, rows, fitting)
        if level == OTHER and key == "y":
            if rows % max(graphs, 1) or (own is not None and len(own.diff().unique()) > 1):
                raise ValueError(
                    "y must have as many rows for each graph, or one for each vertex or edge"
                )
            out.graph_data[key] = value.reshape(graphs, rows // max(graphs, 1), *value.shape[1:])
        elif level == OTHER and own is None and graphs != 1:
            raise ValueError(
                f"{key} has {rows} rows, and nothing says which of the {graphs} graphs they belong "
                "to; give each graph its own before batching, or remove it"
            )
        else:
            out.put(level, key, value, starts.get(level, own))


class LevelMemory:
    """A Chooser for graphs that come one at a time, which goes by those that came before."""

    def __init__(self) -> None:
        self._possible: dict[str, list[tuple[str, int]]] = {}

    def __call__(self, key: str, rows: int, fitting: list[str]) -> str:
        # Several targets for a graph must be equally many for each.
        now = [(level, rows * (key == "y" and level == OTHER)) for level in fitting]
        before = self._possible.get(key, [])
        left = [each for each in before if each in now]
        if left and left[0] != before[0] and (before[0][0], left[0][0]) != (GRAPH, VERTEX):
            raise ValueError(
                f"{key} had a row for each {before[0][0]} in the graphs so far, and has {rows} "
                "rows here. Say what it belongs to: give a graph's own values the shape [1, ...], "
                "or put 'node' or 'edge' in the name"
            )
        self._possible[key] = left or now
        return self._possible[key][0][0]
