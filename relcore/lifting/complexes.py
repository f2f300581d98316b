"""Structures from complexes and hypergraphs that users already have."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np
import torch

from relcore._ops import Rows, admit, offsets_of
from relcore.errors import as_tensor, check_choice
from relcore.lifting.features import as_matrix, entity_features
from relcore.lifting.lifts import complex_structure
from relcore.structure import Structure

Cells = Iterable[Iterable[Hashable]]


def _numbered(
    cells: Cells, vertices: Iterable[Hashable] | None
) -> tuple[list[Hashable], list[list[int]]]:
    """The vertices' labels, sorted where they can be, and the cells in their numbers."""
    cells = cells.values() if isinstance(cells, Mapping) else cells
    try:
        listed = [cell.tolist() if hasattr(cell, "tolist") else list(cell) for cell in cells]
        labels = list(dict.fromkeys(chain.from_iterable(listed) if vertices is None else vertices))
    except TypeError:
        raise TypeError("cells must be a list of lists of vertex labels") from None
    if vertices is None and len(set(map(type, labels))) == 1 and isinstance(labels[0], int | str):
        labels.sort()
    number = {label: i for i, label in enumerate(labels)}
    for cell in listed:
        if not cell or len(set(cell)) < len(cell) or not all(v in number for v in cell):
            raise ValueError(f"a cell must list one or more distinct, known vertices, got {cell}")
    return labels, [[number[v] for v in cell] for cell in listed]


def _finished(
    cells: list[np.ndarray],
    faces: list[np.ndarray],
    dims: list[int],
    labels: list[Hashable],
    x: Any,
    y: Any,
    features: str | None,
) -> Structure:
    """From blocks of cells of equal size, with each cell's faces as entity numbers."""
    check_choice("features", features, ("mean", "sum", None))

    def rows(blocks: list[np.ndarray]) -> Rows:
        sizes = np.repeat([block.shape[1] for block in blocks], [len(block) for block in blocks])
        columns = np.concatenate([block.ravel() for block in blocks]).astype(np.int32)
        return Rows(offsets_of(torch.from_numpy(sizes)), torch.from_numpy(columns))

    dim = torch.from_numpy(np.repeat(dims, [len(block) for block in cells]).astype(np.int8))
    face_rows, n = rows(faces), len(dim)
    parts = [torch.tensor([0, n]), dim, *face_rows, *face_rows.transpose(n), *rows(cells)]
    s = complex_structure(parts, torch.tensor([0, len(labels)]), len(labels), max(dims))
    s.labels, s.y, s.pooling = [labels], y, features or "mean"
    x = None if x is None else as_matrix("x", as_tensor("x", x))
    if x is not None and len(x) != len(labels):
        raise ValueError(f"x must have a row for each of {len(labels)} vertices, got {len(x)}")
    s.x = entity_features(s, x) if features else None
    return s


def _by_size(cells: list[list[int]]) -> dict[int, np.ndarray]:
    sizes: dict[int, list[list[int]]] = {}
    for cell in cells:
        sizes.setdefault(len(cell), []).append(cell)
    return {size: np.array(sizes[size], dtype=np.int64) for size in sorted(sizes)}


def _unique_rows(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.lexsort(block.T[::-1])
    ordered = block[order]
    is_first = np.ones(len(block), dtype=bool)
    is_first[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    inverse = np.empty(len(block), dtype=np.int64)
    inverse[order] = is_first.cumsum() - 1
    return ordered[is_first], inverse


def _vertex_blocks(count: int) -> tuple[np.ndarray, np.ndarray]:
    return np.arange(count)[:, None], np.zeros((count, 0), dtype=np.int64)


def from_simplices(
    simplices: Any,
    x: Any = None,
    y: Any = None,
    *,
    vertices: Any = None,
    features: str | None = "mean",
) -> Structure:
    """The simplicial complex of these simplices and all their faces.

    `simplices` is a list of vertex lists, a GUDHI `SimplexTree` or a TopoNetX `SimplicialComplex`.
    Rows of `x` follow `vertices`, by default the labels in sorted order.
    """
    if hasattr(simplices, "get_simplices"):
        simplices = (simplex for simplex, _ in simplices.get_simplices())
    labels, numbered = _numbered(getattr(simplices, "simplices", simplices), vertices)
    given = _by_size(numbered)
    top = max(given, default=1)
    admit(
        2.0 ** min(top, 200) * (33 + 20 * top),
        f"A simplex of {top} vertices with its faces",
        "Use from_hyperedges",
    )
    levels, faces = [], []
    needed = np.zeros((0, top), dtype=np.int64)  # the faces of the level above
    for size in range(top, 1, -1):
        own = np.sort(given[size], axis=1) if size in given else needed[:0]
        level, inverse = _unique_rows(np.concatenate([needed, own]))
        faces.append(inverse[: len(needed)].reshape(-1, size + 1))
        levels.append(level)
        admit(
            40.0 * len(level) * size * size, "The faces of these simplices", "Use from_hyperedges"
        )
        omitted = (2, 0, 1) if size == 3 else (1, 0) if size == 2 else range(size)
        needed = np.stack([np.delete(level, i, axis=1) for i in omitted], axis=1).reshape(
            -1, size - 1
        )
    vertex_cells, no_faces = _vertex_blocks(len(labels))
    cells = [vertex_cells, *reversed(levels)]
    starts = np.cumsum([0, *map(len, cells)])
    below = [needed.reshape(-1, 2), *reversed(faces[1:])] if levels else []
    shifted = [no_faces, *(block + start for block, start in zip(below, starts))]
    return _finished(cells, shifted, list(range(len(cells))), labels, x, y, features)


def from_cells(
    cells: Any, x: Any = None, y: Any = None, *, vertices: Any = None, features: str | None = "mean"
) -> Structure:
    """The cell complex of these vertices, edges and polygons, with the polygons' sides.

    `cells` is a list of vertex lists, polygons in cyclic order, or a TopoNetX `CellComplex`.
    """
    if hasattr(cells, "cells"):
        cells = [*([v] for v in cells.nodes), *cells.edges, *cells.cells]
    labels, numbered = _numbered(cells, vertices)
    given = _by_size(numbered)
    polygons = []
    for size in (size for size in given if size > 2):
        # One spelling for each polygon: from its least vertex, towards the lesser neighbour.
        block = np.take_along_axis(
            given[size], (given[size].argmin(1)[:, None] + np.arange(size)) % size, 1
        )
        is_reversed = block[:, 1] > block[:, -1]
        block[is_reversed, 1:] = block[is_reversed, :0:-1]
        polygons.append(_unique_rows(block)[0])
    sides = [
        np.stack([block, np.roll(block, -1, axis=1)], axis=2).reshape(-1, 2) for block in polygons
    ]
    edges, inverse = _unique_rows(
        np.sort(np.concatenate([*sides, given.get(2, np.zeros((0, 2), np.int64))]), axis=1)
    )
    pieces = np.split(
        inverse + len(labels), np.cumsum([len(side) for side in sides], dtype=np.int64)
    )
    vertex_cells, no_faces = _vertex_blocks(len(labels))
    faces = [
        no_faces,
        edges,
        *(piece.reshape(block.shape) for piece, block in zip(pieces, polygons)),
    ]
    return _finished(
        [vertex_cells, edges, *polygons],
        faces,
        [0, 1] + [2] * len(polygons),
        labels,
        x,
        y,
        features,
    )


def from_hyperedges(
    hyperedges: Cells,
    x: Any = None,
    y: Any = None,
    *,
    vertices: Any = None,
    features: str | None = "mean",
) -> Structure:
    """A hypergraph, with each distinct hyperedge as a 1-cell whose faces are its vertices."""
    labels, numbered = _numbered(hyperedges, vertices)
    blocks = [_unique_rows(np.sort(block, axis=1))[0] for block in _by_size(numbered).values()]
    vertex_cells, no_faces = _vertex_blocks(len(labels))
    s = _finished(
        [vertex_cells, *blocks],
        [no_faces, *blocks],
        [0] + [1] * len(blocks),
        labels,
        x,
        y,
        features,
    )
    s.is_oriented = False
    return s
