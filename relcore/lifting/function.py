"""The lift that a user's function defines."""

from array import array
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from relcore._ops import Rows, offsets_of
from relcore.errors import check_integer
from relcore.graphs import EdgeLists, simplified
from relcore.graphs.pyg import as_data
from relcore.lifting.cells import Cells, Lifted, build

_HIGHEST_DIM = 127
_EXPECTED = "the lift must return lists of vertex numbers, or a dict from dimension to such lists"


def _listed(cells: Any) -> list[Any]:
    """Cells that have a length, and whose items are plain."""
    if isinstance(cells, Tensor | np.ndarray):
        return cells.tolist() if cells.ndim else [cells]
    listed = cells if type(cells) is list else [*cells] if isinstance(cells, Iterable) else [cells]
    if not listed or isinstance(listed[0], list | tuple | set | frozenset):
        return listed
    listed = [each.tolist() if hasattr(each, "tolist") else each for each in listed]
    return [[*each] if isinstance(each, Iterable) else each for each in listed]


class _Emitted:
    """The function's results, in flat lists."""

    def __init__(self) -> None:
        self.vertices: list[int] = []
        self.sizes: list[int] = []
        self.runs: list[int] = []  # a graph, a dimension and how many cells, in turn

    def add(self, graph: int, dim: int, cells: Any) -> None:
        listed = _listed(cells)
        try:
            self.sizes += map(len, listed)
        except TypeError as error:
            raise TypeError(f"{_EXPECTED}; for graph {graph}: {error}") from None
        self.vertices += chain.from_iterable(listed)
        self.runs += graph, dim, len(listed)

    def cells(self, ptr: Tensor) -> Cells:
        graph, dim, counts = np.array(self.runs, np.int64).reshape(-1, 3).T
        try:  # unlike NumPy, an array refuses fractions
            sizes, vertices = (
                np.array(array("q", each), np.int64) for each in (self.sizes, self.vertices)
            )
        except (TypeError, OverflowError) as error:
            raise TypeError(f"{_EXPECTED}: {error}") from None
        graph, starts = graph.repeat(counts), ptr.cpu().numpy()
        owner = graph.repeat(sizes)
        if not sizes.all():
            raise ValueError(f"the lift gave graph {graph[sizes == 0][0]} an empty cell")
        if (outside := (vertices < 0) | (vertices >= np.diff(starts)[owner])).any():
            g, vertex = owner[outside][0], vertices[outside][0]
            raise IndexError(
                f"the lift gave graph {g} a cell with vertex {vertex}, and its vertices are in "
                f"[0, {starts[g + 1] - starts[g]})"
            )
        parts = (
            sizes,
            (vertices + starts[owner]).astype(np.int32),
            dim.astype(np.int8).repeat(counts),
            graph.astype(np.int32),
        )
        lengths, members, dims, graphs = (torch.from_numpy(part).to(ptr.device) for part in parts)
        return Cells(Rows(offsets_of(lengths), members), dims, graphs)


def lift_by(
    function: Callable[..., Any], given: EdgeLists, feature_bytes: int, options: dict[str, Any]
) -> Lifted:
    graphs, emitted = simplified(given), _Emitted()
    for number, data in enumerate(as_data(given)):
        found = function(data, **options)
        if type(found) is list or not isinstance(found, Mapping):
            emitted.add(number, 2, found)
            continue
        for dim, cells in found.items():
            if not 2 <= check_integer("a cell's dimension", dim) <= _HIGHEST_DIM:
                raise ValueError(
                    f"a lift's dimensions must be from 2 to {_HIGHEST_DIM}, as the vertices and "
                    f"edges are the graph's own; got {dim}"
                )
            emitted.add(number, dim, cells)
    max_dim = int(max(emitted.runs[1::3], default=2))
    cells = emitted.cells(given.ptr).distinct(given.num_vertices)
    return Lifted(build(graphs, cells, max_dim, feature_bytes), graphs)
