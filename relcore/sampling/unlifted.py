"""The source that is a graph, whose cliques or rings are found around each batch."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from relcore._ops import Rows, ops
from relcore.errors import SizeLimitError
from relcore.graphs import EdgeLists
from relcore.lifting import lift
from relcore.lifting.features import FEATURES, as_matrix, entity_features, nothing
from relcore.relations.derived import parse_name
from relcore.sampling.source import Drawn, Members, Request, Source
from relcore.structure import Structure
from relcore.structure.table import CELL

LOCAL_LIFTS = ("clique", "ring")
_HEARD = ("boundary", "coboundary", "lower", "upper", "vertices", "cells")  # as the op numbers them
_SIGNED = {"signed_boundary": "boundary", "signed_coboundary": "coboundary"}
# For each kind of derived relation: what it is a part of, and how far up it sends.
_PARTS = {
    "up_incidence": ("boundary", 1),
    "down_incidence": ("coboundary", -1),
    "up_adjacency": ("upper", 0),
    "down_adjacency": ("lower", 0),
}
_MOST_VERTICES = 64
# A vertex's neighbours are also kept as bits if they are many, and that takes little room.
_HUB_DEGREE, _BITS_FOR_A_NEIGHBOUR = 8, 256


def can_draw(name: str, lift: str = "clique") -> bool:
    """The whole lift orients its rings by degrees that are not known here."""
    steps, kind, _ = parse_name(name) or (0, "", 0)
    is_signed = name in _SIGNED and lift == "clique"
    return name in _HEARD or is_signed or (steps == 1 and kind in _PARTS)


def _check_can_draw(name: str, lift: str = "clique") -> None:
    if not can_draw(name, lift):
        raise ValueError(
            f"{name!r} needs the whole complex; lift the graph, and pass the structure"
        )


def _examples(values: Tensor | None) -> Tensor:
    """A few rows that show all that a model reads off the data: each category, or any variety."""
    if (
        values is None
        or not values.numel()
        or (values.is_floating_point() and values[0].numel() > 1)
    ):
        return torch.zeros(0, dtype=torch.long)
    if values.is_floating_point():
        return torch.stack([values.argmin(), values.argmax()])
    rows = []
    for column in values.view(len(values), -1).T:
        found, codes = column.unique(return_inverse=True)
        rows.append(codes.new_empty(len(found)).scatter_(0, codes, torch.arange(len(codes))))
    return torch.cat(rows).unique()


class Unlifted(Source):
    """A cell is its vertices, padded with -1.

    Args:
        graph: under the lift "none".
        options: those of `relcore.lift`.
    """

    def __init__(self, graph: Structure, kind: str, **options: Any) -> None:
        self.data, self._has_rings = graph, kind == "ring"
        self._adjacency = graph.relation("upper").rows(1)
        self._flows: Sequence[str] = options.get("flows", ())
        self.template = self._small_lift(kind, options)
        step = self.template.recipe[0]
        self.width = step["max_size"] if self._has_rings else self.template.max_dim + 1
        self._has_features = step["features"] is not None
        if self.width > _MOST_VERTICES:
            raise ValueError(
                f"rings are found for each batch up to max_size={_MOST_VERTICES}, got "
                f"{self.width}; lift the graph whole, and pass the structure"
            )
        for name in self.template.relations:
            _check_can_draw(name, kind)

    def _small_lift(self, kind: str, options: dict[str, Any]) -> Structure:
        """Of a path that carries examples of the data."""
        graph = self.data
        vertices, edges = _examples(graph.x), _examples(graph.edge_data.get("edge_attr"))
        has_edges = graph.count("edge") > 0
        size = max(len(vertices), len(edges) + 1, 2) if graph.num_vertices else 0
        path = torch.arange(max(size - 1, 0) * has_edges)
        given = EdgeLists.single(torch.stack([path, path + 1]), size)
        vertices = torch.cat([vertices, vertices.new_zeros(size - len(vertices))])
        edges = torch.cat([edges, edges.new_zeros(len(path) - len(edges))])
        with_x = graph.vertex_data | graph.cell_data
        given.vertex_data = {name: values[vertices] for name, values in with_x.items()}
        given.edge_data = {name: values[edges] for name, values in graph.edge_data.items()}
        given.class_names, given.shared_data = graph.class_names, graph.shared_data
        s = lift(given, kind, **options)
        return s.shallow_copy(recipe=(*s.recipe, *graph.recipe[1:]))

    def arity(self, name: str) -> int:
        arity = self.template.relation(name).arity
        _check_can_draw(name)  # layers on oriented cells do not depend on the orientations
        return arity

    def cells_of(self, seeds: Tensor) -> Tensor:
        return torch.constant_pad_nd(seeds.int()[:, None], (0, self.width - 1), -1)

    @cached_property
    def _hubs(self) -> tuple[Tensor, Tensor]:
        """Each vertex's row of bits or -1, and those rows."""
        (offsets, neighbours), count = self._adjacency, self.data.num_vertices
        is_hub = offsets.diff() >= max(_HUB_DEGREE, count // _BITS_FOR_A_NEIGHBOUR)
        hubs = is_hub.nonzero().view(-1).int()[: 0 if self._has_rings else None]
        row_of = torch.full((count,), -1, dtype=torch.int32)
        row_of[hubs] = torch.arange(len(hubs), dtype=torch.int32)
        bits = torch.zeros(len(hubs), count // 64 + 1, dtype=torch.long)
        for part, rows in zip(hubs.split(256), bits.split(256)):
            starts, _, (found,), _ = ops.sample_rows(
                offsets, neighbours, None, None, False, part, *Request()
            )
            row, column = Rows(starts, found).entries()
            rows.view(-1).index_add_(0, row * bits.shape[1] + column // 64, 1 << column % 64)
        return row_of, bits

    def draw(self, name: str, cells: Tensor, request: Request) -> Drawn:
        heard = _SIGNED.get(name, name)
        if parsed := parse_name(name):
            heard, rise = _PARTS[parsed[1]]
            is_needed, given = self.dim(cells) == parsed[2] + rise, request.is_needed
            request = request._replace(is_needed=is_needed if given is None else is_needed & given)
        graph = *self._adjacency, *self._hubs, self._has_rings
        offsets, scale, found, signs = ops.sample_cells(
            *graph, _HEARD.index(heard), cells, *request
        )
        return Drawn(offsets, scale, found, signs if name in _SIGNED else None)

    def received(self, name: str, kind: str, cells: Tensor) -> Tensor:
        if kind != "strength" or name not in _SIGNED:
            return super().received(name, kind, cells)
        offsets, _, _, signs = self.draw(name, cells, Request())
        assert signs is not None
        return torch.segment_reduce(signs.double(), "sum", offsets=offsets, unsafe=True)

    def estimated_size(self) -> float:
        """Of the whole lift, from the cells at a few vertices, drawn by their degree."""
        offsets, neighbours = self._adjacency
        if not len(neighbours):
            return self.data.num_vertices
        slots = torch.randint(len(neighbours), (512,), generator=torch.Generator().manual_seed(0))
        vertices = neighbours[slots]
        drawn = self.draw("cells", self.cells_of(vertices), Request(fanout=4))
        shares = 1 / (drawn.cells[0] >= 0).sum(1).double()  # each vertex of a cell counts it
        counted = torch.segment_reduce(shares, "sum", offsets=drawn.offsets) * drawn.scale
        each = counted / (offsets[vertices + 1] - offsets[vertices])
        return self.data.num_vertices + len(neighbours) * float(each.mean())

    def dim(self, cells: Tensor) -> Tensor:
        dim = torch.zeros(len(cells), dtype=torch.int8)
        for column in range(1, 3 if self._has_rings else self.width):
            dim += (cells[:, column] >= 0).view(torch.int8)
        return dim

    def members(self, cells: Tensor, fanout: int, seed: int) -> Members:
        return Members(cells)

    @cached_property
    def _edge_keys(self) -> tuple[Tensor, Tensor, Tensor]:
        """The input's edges in order of their ends, the first of repeats first: a key for each,
        its row in the input, and its direction."""
        index = self.data.input_edge_index
        assert index is not None
        keys, rows = (index.amin(0) * self.data.num_vertices + index.amax(0)).sort(stable=True)
        return keys, rows, (index[1] - index[0]).sign()[rows].to(torch.int8)

    def cell_data(self, batch: Any) -> dict[str, Tensor]:
        graph, vertices = self.data, batch.n_id
        data = {}
        for name, values in graph.data_tables[CELL].items():  # under no lift, these are vertices'
            rows = values.index_select(0, vertices)
            if name != "x":
                batch.vertex_data[name] = rows
            elif self._has_features:
                data[name] = entity_features(batch, rows)
        names = [name for name in graph.edge_data if name in self.template.cell_data]
        if not names:
            return data
        edges, (keys, rows, signs) = (batch.dim == 1).nonzero().view(-1), self._edge_keys
        ends = batch.origin.cells()[edges].long()
        places = torch.searchsorted(keys, ends[:, 0] * graph.num_vertices + ends[:, 1])
        for name in names:
            values = graph.edge_data[name].index_select(0, rows[places])
            values = values.to(self.template.cell_data[name].dtype)
            values = as_matrix(name, values) if name in FEATURES else values
            if name in self._flows:
                values = values * signs[places].view(-1, *[1] * (values.ndim - 1))
            blank = values.new_full((batch.num_entities, *values.shape[1:]), nothing(name, values))
            data[name] = blank.index_copy_(0, edges, values)
        return data


def estimated_entities(graph: Structure, kind: str, **options: Any) -> float:
    """Of the whole lift; 0 if its cells cannot be found for each batch either."""
    try:
        return Unlifted(graph, kind, **options).estimated_size()
    except (SizeLimitError, ValueError):
        return 0
