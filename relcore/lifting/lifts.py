"""The lifts themselves. Each emits cells for the builder; the three that search (Algorithms 2, 3
and 4) hand theirs over inside one op.

To add one, write a function like these and list it in LIFTS.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from relcore._ops import Rows, ops, require_memory
from relcore.errors import as_indices, check_integer, check_range
from relcore.graphs import EdgeLists, Ragged, simplified
from relcore.graphs.edge_lists import FACE, HYPEREDGE
from relcore.graphs.levels import hyperedge_bounds
from relcore.lifting.cells import (
    Cells,
    Lifted,
    assembled,
    build,
    build_hypergraph,
    facets,
    graph_of_rows,
    graph_with,
)
from relcore.relations.listed import of_graph
from relcore.structure import Structure


def lift_none(given: EdgeLists, feature_bytes: int) -> Lifted:
    size, relations = given.num_vertices, {"upper": of_graph(simplified(given).adjacency)}
    return Lifted(Structure.blank(given.ptr, size, given.ptr, size, relations=relations))


def lift_cliques(given: EdgeLists, feature_bytes: int, *, max_dim: int = 2) -> Lifted:
    max_dim, graphs = check_integer("max_dim", max_dim), simplified(given)
    op = ops.lift_triangles if max_dim <= 2 else ops.lift_cliques
    parts = op(*graphs.adjacency, given.ptr, max_dim, feature_bytes)
    # No structure can hold a simplex with over 31 vertices, for its faces.
    return Lifted(assembled(parts, given, min(max_dim, 30)), graphs if max_dim else None)


def lift_rings(given: EdgeLists, feature_bytes: int, *, max_size: int = 7) -> Lifted:
    max_size, graphs = check_integer("max_size", max_size, 3), simplified(given)
    parts = ops.lift_rings(*graphs.adjacency, given.ptr, max_size, feature_bytes)
    return Lifted(assembled(parts, given, 2), graphs)


def lift_ksets(given: EdgeLists, feature_bytes: int, *, k: int = 2) -> Lifted:
    k, adjacency = check_integer("k", k, 1), simplified(given).adjacency
    ptr, sets, *rows = ops.lift_ksets(*adjacency, given.ptr, k, feature_bytes)
    s = Structure.blank(
        ptr,
        sets.shape[0],
        given.ptr,
        given.num_vertices,
        cell_rows=Rows(torch.arange(0, sets.numel() + 1, k, device=ptr.device), sets.view(-1)),
        stored_dim=torch.full(sets.shape[:1], k - 1, dtype=torch.int8, device=ptr.device),
        max_dim=k - 1,
        has_vertex_entities=k == 1,
        relations={"local": of_graph(Rows(*rows[:2])), "global": of_graph(Rows(*rows[2:]))},
    )
    return Lifted(s)


def lift_balls(given: EdgeLists, feature_bytes: int, *, hops: int = 1) -> Lifted:
    balls = Rows(*ops.list_balls(*simplified(given).adjacency, check_integer("hops", hops, 1)))
    graph = graph_of_rows(given.ptr, given.ptr.device)
    return Lifted(build_hypergraph(given, balls, graph, feature_bytes))


def _take(given: EdgeLists, key: str, kind: str) -> tuple[Ragged, Tensor]:
    """A list of the input's that becomes the cells, and the graph of each of its items."""
    if key not in given.other_data:
        raise ValueError(f"the {kind} lift needs PyG graphs that have {key}")
    values, bounds, level = given.other_data[key]
    values = as_indices(key, values).to(given.ptr.device)
    return Ragged(values, bounds, level), graph_of_rows(bounds, values.device)


def _packed_vertices(key: str, vertices: Tensor, graph: Tensor, given: EdgeLists) -> Tensor:
    """From `[items, ...]` numbers within each item's graph."""
    if given.num_graphs == 1:
        check_range(key, vertices, given.num_vertices)
        return vertices.int()
    shape = -1, *[1] * (vertices.ndim - 1)
    if bool(
        ((vertices < 0) | (vertices >= given.ptr.diff().index_select(0, graph).view(shape))).any()
    ):
        raise IndexError(f"{key} names a vertex that its graph does not have")
    return (vertices + given.ptr.index_select(0, graph).view(shape)).int()


def lift_hypergraph(given: EdgeLists, feature_bytes: int) -> Lifted:
    (index, bounds, _), graph = _take(given, "hyperedge_index", "hypergraph")
    described = [each.bounds for each in given.other_data.values() if each.level == HYPEREDGE]
    starts = described[0] if described else hyperedge_bounds(index, bounds)
    count = int(starts[-1])
    require_memory(45.0 * count, f"A hypergraph with {count} hyperedges", "Number them from 0")
    check_range("hyperedge_index's hyperedges", index[:, 1], count)
    for key in ("hyperedge_attr", "hyperedge_weight"):
        if any(name == key and level != HYPEREDGE for level, name in given.attributes()):
            raise ValueError(f"{key} must have a row for each of {count} hyperedges")
    vertices = _packed_vertices("hyperedge_index", index[:, 0], graph, given)
    numbers = index[:, 1] + starts.to(index.device).index_select(0, graph)
    offsets, order = ops.group(numbers.int(), count)
    members = Rows(offsets, vertices.index_select(0, order))
    s = build_hypergraph(given, members, graph_of_rows(starts, index.device), feature_bytes)
    return Lifted(s, None, (HYPEREDGE, 1))


def lift_mesh(given: EdgeLists, feature_bytes: int, *, dim: int | None = None) -> Lifted:
    (face, _, _), graph = _take(given, "face", "mesh")
    size = face.shape[1] if face.ndim == 2 else 0
    if size < 3:
        raise ValueError(f"face must have shape [3 or more, faces], got {list(face.shape)[::-1]}")
    if dim is None and size == 4:
        raise ValueError("face has 4 rows; pass dim=3 for tetrahedra, or dim=2 for quadrilaterals")
    dim = 2 if dim is None else check_integer("dim", dim, 2)
    if dim != 2 and (dim, size) != (3, 4):
        raise ValueError(f"dim must be 2 for polygons or 3 for tetrahedra; face has {size} rows")
    face = _packed_vertices("face", face, graph, given)
    polygons = face if dim == 2 else facets(face, given.num_vertices)
    sides = torch.stack([polygons.reshape(-1), polygons.roll(-1, 1).reshape(-1)]).long()
    cells = Cells.of_blocks([polygons, face][: dim - 1], [2, 3][: dim - 1], given.ptr)
    graphs = graph_with(given, sides)
    return Lifted(build(graphs, cells, dim, feature_bytes, True), graphs, (FACE, dim))


LIFTS: dict[str, Callable[..., Lifted]] = {
    "none": lift_none,
    "clique": lift_cliques,
    "ring": lift_rings,
    "ksets": lift_ksets,
    "khop": lift_balls,
    "hypergraph": lift_hypergraph,
    "mesh": lift_mesh,
}
