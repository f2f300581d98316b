"""What a lift emits, and the one builder that makes a complex of it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from relcore._ops import Rows, offsets_of, ops, require_memory
from relcore.graphs import EdgeLists, Graphs
from relcore.relations.derived import complex_relations
from relcore.structure import Structure


class Cells(NamedTuple):
    """Vertex sets beyond the vertices and edges, in the numbering of the packed graphs."""

    vertices: Rows
    dim: Tensor  # int8
    graph: Tensor  # int32

    @staticmethod
    def of(vertices: Rows, dim: int, graph: Tensor) -> "Cells":
        return Cells(vertices, torch.full_like(graph, dim, dtype=torch.int8), graph.int())

    @staticmethod
    def of_blocks(blocks: Sequence[Tensor], dims: Sequence[int], ptr: Tensor) -> "Cells":
        """From `[cells, size]` tensors, each of one dimension."""
        counts = ptr.new_tensor([len(block) for block in blocks])
        sizes = ptr.new_tensor([block.shape[1] for block in blocks]).repeat_interleave(counts)
        flat = [block.reshape(-1).int() for block in blocks] or [ptr[:0].int()]
        rows = Rows(offsets_of(sizes), torch.cat(flat))
        graph = torch.bucketize(
            rows.columns[rows.offsets[:-1]], ptr[1:].int(), right=True, out_int32=True
        )
        return Cells(rows, ptr.new_tensor(dims, dtype=torch.int8).repeat_interleave(counts), graph)

    def distinct(self, num_vertices: int, are_polygons: bool = False) -> "Cells":
        """Each cell once, as it was first listed, in an order that the listing's has no part in."""
        *rows, kept = ops.distinct_cells(self.dim, *self.vertices, num_vertices, are_polygons)
        return Cells(Rows(*rows), self.dim.index_select(0, kept), self.graph.index_select(0, kept))


class Lifted(NamedTuple):
    """The entities and their relations, and where the input's data belongs among them."""

    structure: Structure
    edges: Graphs | None = None  # the graph whose edges are the 1-cells
    listed: tuple[str, int] | None = None  # the input's level that became the cells of a dimension


def graph_of_rows(bounds: Tensor, device: torch.device) -> Tensor:
    return torch.repeat_interleave(bounds.diff().int()).to(device)


def sides(polygons: Rows) -> Tensor:
    """`[2, sides]`: each vertex with the next."""
    offsets, columns = polygons
    following = columns.roll(-1)
    following[offsets[1:] - 1] = columns[offsets[:-1]]
    return torch.stack([columns, following]).long()


def facets(simplices: Tensor, num_vertices: int, others: Tensor | None = None) -> Tensor:
    """The distinct facets of `[simplices, size]`, with `others` of their size, each sorted."""
    count, size = simplices.shape
    require_memory(40.0 * count * size * size, "The faces of these simplices", "Use hyperedges")
    kept = [j for omitted in range(size) for j in range(size) if j != omitted]
    block = simplices.int().sort(dim=1).values[:, kept].view(-1, size - 1)
    return distinct_rows(block if others is None else torch.cat([block, others]), num_vertices)


def distinct_rows(block: Tensor, num_vertices: int) -> Tensor:
    offsets = torch.arange(0, block.numel() + 1, block.shape[1], device=block.device)
    dim = torch.zeros(len(block), dtype=torch.int8, device=block.device)
    columns = ops.distinct_cells(dim, offsets, block.reshape(-1), num_vertices, False)[1]
    return columns.view(-1, block.shape[1])


def graph_with(given: EdgeLists, edges: Tensor) -> Graphs:
    """The given edges, and these."""
    if given.edge_index.shape[1]:
        # By graph first, so that no edge of one names a vertex of the next.
        own = ops.simple_graph(given.edge_index, given.ptr, given.edge_ptr, given.num_vertices)
        edges = torch.cat([Rows(*own).entries(), edges], dim=1)
    return Graphs(Rows(*ops.simple_graph(edges, given.ptr, None, given.num_vertices)), given)


def build(
    graphs: Graphs, cells: Cells, max_dim: int, feature_bytes: int, are_polygons: bool = False
) -> Structure:
    """The graphs' vertices and edges, then the cells in their order.

    A cell's faces are the maximal cells of lower dimension inside it, or a polygon's sides.
    """
    adjacency, given = graphs
    parts = ops.build_complex(
        *adjacency, given.ptr, cells.dim, *cells.vertices, cells.graph, are_polygons, feature_bytes
    )
    return assembled(parts, given, max_dim)


def build_hypergraph(
    given: EdgeLists, members: Rows, graph: Tensor, feature_bytes: int
) -> Structure:
    """The vertices, then the hyperedges in their order."""
    no_edges = given.ptr.new_zeros(given.num_vertices + 1), members.columns[:0]
    dim = torch.ones_like(graph, dtype=torch.int8)
    parts = ops.build_complex(
        *no_edges, given.ptr, dim, *members, graph.int(), False, feature_bytes
    )
    return assembled(parts, given, 1, is_oriented=False)


def assembled(
    parts: Sequence[Tensor], given: EdgeLists, max_dim: int, is_oriented: bool = True
) -> Structure:
    """From what the builder's ops return."""
    ptr, dim, faces, cofaces = (
        parts[0],
        parts[1],
        Rows(parts[2], parts[3]),
        Rows(parts[4], parts[5]),
    )
    return Structure.blank(
        ptr,
        dim.shape[0],
        given.ptr,
        given.num_vertices,
        stored_dim=dim,
        face_rows=faces,
        coface_rows=cofaces,
        cell_rows=Rows(parts[6], parts[7]),
        max_dim=max_dim,
        is_oriented=is_oriented,
        relations=complex_relations(faces, cofaces),
    )
