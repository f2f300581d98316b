"""Structures from complexes and hypergraphs that users already have."""

from array import array
from collections.abc import Hashable, Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from relcore._ops import Rows, offsets_of, require_memory
from relcore.errors import as_tensor, check_choice
from relcore.graphs import EdgeLists
from relcore.graphs.edge_lists import HYPEREDGE
from relcore.lifting.cells import (
    Cells,
    Lifted,
    build,
    build_hypergraph,
    distinct_rows,
    facets,
    graph_with,
    sides,
)
from relcore.lifting.features import carry_data
from relcore.structure import Structure


def _sorted_numbers(values: np.ndarray) -> tuple[list[Any], np.ndarray]:
    if len(values) and values.min() >= 0 and values.max() < 4 * len(values):
        is_used = np.bincount(values) > 0
        return is_used.nonzero()[0].tolist(), (is_used.cumsum() - 1)[values]
    labels, numbers = np.unique(values, return_inverse=True)
    return labels.tolist(), numbers


def _numbers(flat: list[Any], vertices: Any) -> tuple[list[Any], np.ndarray]:
    if vertices is None:
        try:
            return _sorted_numbers(np.array(array("q", flat), np.int64))
        except (TypeError, OverflowError):
            labels = list(dict.fromkeys(flat))
        if len(set(map(type, labels))) == 1 and isinstance(labels[0], int | str):
            labels.sort()
    else:
        labels = vertices.tolist() if hasattr(vertices, "tolist") else list(vertices)
    number = dict(zip(labels, range(len(labels))))
    if len(number) < len(labels):
        raise ValueError("vertices must be distinct")
    try:
        return labels, np.fromiter(map(number.__getitem__, flat), np.int64, len(flat))
    except KeyError as error:
        raise ValueError(f"a cell must list known vertices, got {error}") from None


def _numbered(cells: Any, vertices: Iterable[Hashable] | None) -> tuple[EdgeLists, Rows]:
    """A graph of the vertices alone, sorted where they can be, and the cells in their numbers."""
    cells = cells.values() if isinstance(cells, Mapping) else cells
    cells = cells.cpu().numpy() if isinstance(cells, Tensor) else cells
    is_block = isinstance(cells, np.ndarray) and cells.ndim == 2 and cells.dtype.kind == "i"
    if is_block and vertices is None:
        sizes = np.full(len(cells), cells.shape[1])
        labels, numbers = _sorted_numbers(cells.ravel())
    else:
        try:
            listed = cells.tolist() if isinstance(cells, np.ndarray) else list(cells)
            if not set(map(type, listed)) <= {list, tuple}:
                listed = [cell.tolist() if hasattr(cell, "tolist") else [*cell] for cell in listed]
            sizes = np.fromiter(map(len, listed), np.int64, len(listed))
            labels, numbers = _numbers(list(chain.from_iterable(listed)), vertices)
        except TypeError:
            raise TypeError("cells must be a list of lists of vertex labels") from None
    if not sizes.all():
        raise ValueError("a cell must list one or more vertices, got an empty one")
    given = EdgeLists.single(torch.zeros(2, 0, dtype=torch.long), len(labels))
    given.labels = [labels]
    return given, Rows(offsets_of(torch.from_numpy(sizes)), torch.from_numpy(numbers).int())


def _chosen(cells: Rows, is_wanted: Tensor) -> Rows:
    if bool(is_wanted.all()):
        return cells
    sizes = cells.sizes()
    return Rows(offsets_of(sizes[is_wanted]), cells.columns[is_wanted.repeat_interleave(sizes)])


def _of_size(cells: Rows, size: int) -> Tensor:
    return _chosen(cells, cells.sizes() == size).columns.view(-1, size)


def _edges(cells: Rows, given: EdgeLists) -> Tensor:
    ends = _of_size(cells, 2).T.long()
    if given.labels and given.labels[0] and bool((is_loop := ends[0] == ends[1]).any()):
        label = given.labels[0][int(ends[0][is_loop][0])]
        raise ValueError(f"a cell's vertices must be distinct, got {[label, label]}")
    return ends


def _finished(
    step: str, lifted: Lifted, given: EdgeLists, x: Any, y: Any, features: str | None
) -> Structure:
    """On the device of the user's tensors."""
    check_choice("features", features, ("mean", "sum", None))
    tensors = [x, y, *(each.values for each in given.other_data.values())]
    s = lifted.structure.to(next((t.device for t in tensors if isinstance(t, Tensor)), "cpu"))
    if x is not None:
        given.vertex_data["x"] = x = as_tensor("x", x)
        s.check_rows("x", x, "vertex")
    s = carry_data(lifted._replace(structure=s), given, features)
    s.y, s.edge_ends, s.recipe = y, None, ({"step": step, "features": features},)
    return s


def from_simplices(
    simplices: Any,
    x: Any = None,
    y: Any = None,
    *,
    vertices: Any = None,
    features: str | None = "mean",
) -> Structure:
    """The simplicial complex of these simplices and all their faces, each oriented by the order of
    the vertices.

    `simplices` holds vertex lists, or is a GUDHI `SimplexTree`, whose values become `s.filtration`,
    or a TopoNetX `SimplicialComplex`. Rows of `x` follow `vertices`, by default the sorted labels.

    Example:
        >>> s = relcore.from_simplices([["a", "b", "c"], ["c", "d"]])
        >>> s.dim.bincount().tolist()  # vertices, edges, triangles
        [4, 4, 1]
    """
    filtration = {}
    if hasattr(simplices, "get_simplices"):
        simplices = filtration = {tuple(cell): value for cell, value in simplices.get_simplices()}
    given, cells = _numbered([*filtration] or getattr(simplices, "simplices", simplices), vertices)
    top, n = int(cells.sizes().max()) if len(cells.columns) else 1, given.num_vertices
    require_memory(
        2.0 ** min(top, 200) * (33 + 20 * top),
        f"A simplex of {top} vertices with its faces",
        "Use from_hyperedges",
    )
    levels: list[Tensor] = []
    for size in range(top, 2, -1):
        own = _of_size(cells, size).sort(dim=1).values
        levels.insert(0, facets(levels[0], n, own) if levels else distinct_rows(own, n))
    higher = Cells.of_blocks(levels, range(2, top), given.ptr)
    triangles = (
        Rows(higher.vertices.offsets[: len(levels[0]) + 1], levels[0].view(-1))
        if levels
        else higher.vertices
    )
    graph = graph_with(given, torch.cat([_edges(cells, given), sides(triangles)], dim=1))
    lifted = Lifted(build(graph, higher, top - 1, 0, True))
    s = _finished("from_simplices", lifted, given, x, y, features)
    if filtration and s.labels and (labels := list[Any](s.labels[0] or ())):
        keys = (
            s.cells()
            if labels == list(range(n))
            else (tuple(sorted(labels[v] for v in cell)) for cell in s.cells())
        )
        values = [filtration.get(key, 0.0) for key in keys]
        s.cell_data["filtration"] = torch.tensor(values, dtype=torch.float64, device=s.device)
    return s


def from_cells(
    cells: Any, x: Any = None, y: Any = None, *, vertices: Any = None, features: str | None = "mean"
) -> Structure:
    """The cell complex of these vertices, edges and polygons, with the polygons' sides.

    `cells` holds vertex lists, or is a TopoNetX `CellComplex`. A polygon is oriented as it is first
    listed.

    Example:
        >>> relcore.from_cells([[0, 1, 2, 3]]).dim.bincount().tolist()  # a square
        [4, 4, 1]
    """
    if hasattr(cells, "cells"):
        cells = [*([v] for v in cells.nodes), *cells.edges, *cells.cells]
    given, listed = _numbered(cells, vertices)
    rows = _chosen(listed, listed.sizes() > 2)
    polygons = Cells.of(rows, 2, torch.zeros(len(rows.offsets) - 1)).distinct(
        given.num_vertices, True
    )
    graph = graph_with(given, torch.cat([_edges(listed, given), sides(polygons.vertices)], dim=1))
    lifted = Lifted(build(graph, polygons, 2 if len(polygons.dim) else 1, 0, True))
    return _finished("from_cells", lifted, given, x, y, features)


def from_hyperedges(
    hyperedges: Any,
    x: Any = None,
    y: Any = None,
    *,
    hyperedge_attr: Any = None,
    vertices: Any = None,
    features: str | None = "mean",
) -> Structure:
    """A hypergraph. Each hyperedge, in the order given, is a 1-cell whose faces are its vertices.

    `x` is `[vertices, channels]`, and `hyperedge_attr` is `[hyperedges, channels]`.

    `hyperedges` holds vertex lists, or is a dict of them, whose keys become `s.hyperedge_names`.

    Example:
        >>> relcore.from_hyperedges([[0, 1, 2], [2, 3]]).cells()[4:]
        [(0, 1, 2), (2, 3)]
    """
    given, listed = _numbered(hyperedges, vertices)
    count = len(listed.offsets) - 1
    members = listed.transpose(given.num_vertices).transpose(count)  # sorted, as sets have no order
    if isinstance(hyperedges, Mapping):
        given.graph_data["hyperedge_names"] = [list(hyperedges)]
    if hyperedge_attr is not None:
        hyperedge_attr = as_tensor("hyperedge_attr", hyperedge_attr)
        if hyperedge_attr.shape[:1] != (count,):
            raise ValueError(
                f"hyperedge_attr must have a row for each of {count} hyperedges, got shape "
                f"{list(hyperedge_attr.shape)}"
            )
        given.put(HYPEREDGE, "hyperedge_attr", hyperedge_attr)
    s = build_hypergraph(given, members, torch.zeros(count), 0)
    return _finished("from_hyperedges", Lifted(s, None, (HYPEREDGE, 1)), given, x, y, features)
