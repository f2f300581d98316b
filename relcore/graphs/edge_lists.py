"""Graphs as they came, packed end to end, before they are made simple."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from relcore._ops import offsets_of, ops
from relcore.graphs.masks import mask_name

Labels = list[Sequence[Hashable] | None]
# What an attribute's rows stand for.
GRAPH, VERTEX, EDGE, HYPEREDGE, FACE, OTHER = (
    "graph",
    "vertex",
    "edge",
    "hyperedge",
    "face",
    "other",
)


def is_essential(key: str) -> bool:
    """Whether training would go wrong without this attribute."""
    return key in ("x", "y", "edge_attr") or mask_name(key) is not None


def is_index(key: str, values: Tensor) -> bool:
    """Whether it holds vertex numbers, by PyG's rule. PyG has its items in the last dimension."""
    return ("index" in key or key == "face") and values.dtype in (torch.int64, torch.int32)


def bounds_of(sizes: Sequence[int]) -> Tensor:
    return offsets_of(torch.from_numpy(np.array(sizes, np.int64)))


class Ragged(NamedTuple):
    """A tensor with any number of rows for each graph. An index has its items in the rows, and
    numbers each graph's vertices from 0."""

    values: Tensor
    bounds: Tensor  # on the CPU
    level: str = OTHER


@dataclass
class EdgeLists:
    """Each graph numbers its own vertices from 0. One graph alone needs no `edge_ptr`.

    `graph_data` also holds all that is no tensor, as lists with an entry for each graph.
    """

    edge_index: Tensor
    ptr: Tensor
    num_vertices: int
    edge_ptr: Tensor | None = None
    vertex_data: dict[str, Tensor] = field(default_factory=dict)
    edge_data: dict[str, Tensor] = field(default_factory=dict)
    graph_data: dict[str, Any] = field(default_factory=dict)
    other_data: dict[str, Ragged] = field(default_factory=dict)
    labels: Labels | None = None
    class_names: tuple[str, ...] | None = None
    originals: Sequence[Any] | None = None  # each graph's PyG Data, if it came as one
    is_regrouped: bool = False  # whether the edges had to be put in order of their graphs
    shared_data: dict[str, Any] = field(default_factory=dict)  # what has no rows

    @staticmethod
    def single(edge_index: Tensor, num_vertices: int) -> "EdgeLists":
        ptr = torch.from_numpy(np.array([0, num_vertices], np.int64))  # quicker than torch.tensor
        return EdgeLists(
            edge_index, ptr if edge_index.is_cpu else ptr.to(edge_index.device), num_vertices
        )

    @property
    def num_graphs(self) -> int:
        return self.ptr.shape[0] - 1

    def packed_edge_index(self) -> Tensor:
        if self.edge_ptr is None:
            return self.edge_index
        return self.edge_index + self.ptr[:-1].repeat_interleave(self.edge_ptr.diff())

    def bounds(self, level: str) -> Tensor:
        """Where each graph's rows start, on the CPU."""
        if level == EDGE:
            alone = self.edge_ptr is None
            return torch.tensor([0, self.edge_index.shape[1]]) if alone else self.edge_ptr.cpu()  # type: ignore[union-attr]
        return self.ptr.cpu() if level == VERTEX else torch.arange(self.ptr.shape[0])

    def table(self, level: str) -> dict[str, Any]:
        return getattr(self, f"{level}_data")

    def attributes(self) -> dict[tuple[str, str], Any]:
        """All of them, by level and name."""
        found = {
            (level, key): value
            for level in (VERTEX, GRAPH, EDGE)
            for key, value in self.table(level).items()
        }
        return found | {(each.level, key): each.values for key, each in self.other_data.items()}

    def put(self, level: str, key: str, values: Any, bounds: Tensor | None = None) -> None:
        if level in (GRAPH, VERTEX, EDGE):
            self.table(level)[key] = values
        else:
            bounds = torch.tensor([0, len(values)]) if bounds is None else bounds
            self.other_data[key] = Ragged(values, bounds, level)

    def bounds_of(self, level: str, key: str) -> Tensor:
        return self.bounds(level) if level in (GRAPH, VERTEX, EDGE) else self.other_data[key].bounds

    def by_graph(self, level: str, key: str, values: Any) -> Sequence[Any]:
        """An attribute as each graph's own `Data` would have it."""
        if not isinstance(values, Tensor):
            return values
        sizes = self.bounds_of(level, key).diff().tolist()
        if level == OTHER and is_index(key, values):
            return values.movedim(0, -1).split(sizes, dim=-1) if sizes else ()
        return values.split(sizes) if sizes else ()

    def select(self, chosen: Tensor) -> "EdgeLists":
        """Some of the graphs, which are on the CPU and have no labels."""
        everything = self.attributes()
        tensors = {place: v.detach() for place, v in everything.items() if isinstance(v, Tensor)}
        bounds = [self.bounds(EDGE), self.bounds(VERTEX), *(self.bounds_of(*p) for p in tensors)]
        spans = [0, 0, *range(2, len(bounds))]
        first, second, *cut, extents = ops.slice_graphs(
            [*self.edge_index, *tensors.values()],
            spans,
            [-1] * len(spans),
            torch.stack(bounds),
            chosen,
        )
        edge_ptr, ptr = extents[:2].to(first.device)
        out = EdgeLists(torch.stack([first, second]), ptr, int(ptr[-1]), edge_ptr)
        out.class_names, out.shared_data = self.class_names, dict(self.shared_data)
        for place, values, starts in zip(tensors, cut, extents[2:]):
            out.put(*place, values, starts)
        for (level, key), values in everything.items():
            if not isinstance(values, Tensor):
                out.put(level, key, [values[g] for g in chosen.tolist()])
        return out


def concatenate(parts: Sequence[EdgeLists]) -> EdgeLists:
    """An attribute that cannot be joined into one tensor is kept graph by graph."""
    if len(parts) == 1:
        return parts[0]
    ptr = offsets_of(torch.cat([part.ptr.diff() for part in parts] or [torch.zeros(0).long()]))
    counts: list[int] = []
    for part in parts:
        alone = part.edge_ptr is None
        counts += [part.edge_index.shape[1]] if alone else part.bounds(EDGE).diff().tolist()
    out = EdgeLists(
        torch.cat([part.edge_index for part in parts] or [ptr.new_zeros(2, 0)], dim=1),
        ptr,
        sum(part.num_vertices for part in parts),
        bounds_of(counts).to(ptr.device),
        is_regrouped=any(part.is_regrouped for part in parts),
    )
    if parts and all(part.shared_data == parts[0].shared_data for part in parts):
        out.shared_data = dict(parts[0].shared_data)
    if parts and all(part.class_names == parts[0].class_names for part in parts):
        out.class_names = parts[0].class_names
    elif parts:
        raise ValueError("all graphs must have the same class names, or none may")
    if any(part.labels for part in parts):
        out.labels = [names for part in parts for names in part.labels or [None] * part.num_graphs]
    tables = [part.attributes() for part in parts]
    loose = []
    for place in dict.fromkeys(place for table in tables for place in table):
        if not _joined(out, parts, tables, *place):
            loose.append(place)
    for level, key in loose:
        entries = [
            entry
            for part, table in zip(parts, tables)
            for entry in (
                part.by_graph(level, key, table[level, key])
                if (level, key) in table
                else [None] * part.num_graphs
            )
        ]
        keep_loose(out, key, entries, level)
    return out


def _joined(
    out: EdgeLists, parts: Sequence[EdgeLists], tables: list[dict[Any, Any]], level: str, key: str
) -> bool:
    def is_empty(part: EdgeLists) -> bool:
        sizes = {VERTEX: part.num_vertices, EDGE: part.edge_index.shape[1]}
        return not sizes.get(level, part.num_graphs)

    try:
        values = [
            t[level, key] for p, t in zip(parts, tables) if (level, key) in t or not is_empty(p)
        ]
        joined = torch.cat(values)
    except (KeyError, RuntimeError, TypeError):
        if is_essential(key):
            raise ValueError(f"all graphs must have {key} of one width, or none may") from None
        return False
    sizes = [part.other_data[key].bounds.diff() for part in parts if key in part.other_data]
    out.put(level, key, joined, offsets_of(torch.cat(sizes)) if sizes else None)
    return True


def keep_loose(out: EdgeLists, key: str, entries: list[Any], level: str) -> None:
    """Adds an entry for each graph, and says whose they are if their name is taken."""
    known = out.graph_data.get(key, [None] * len(entries))
    if isinstance(known, list) and all(a is None or b is None for a, b in zip(known, entries)):
        out.graph_data[key] = [b if a is None else a for a, b in zip(known, entries)]
    else:
        keep_loose(out, f"{level}_{key}", entries, level)
