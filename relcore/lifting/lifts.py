"""The lifts themselves (Algorithms 2, 3 and 4). Each builds the entities and their relations.

To add one, write a function like these and list it in LIFTS.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from relcore._ops import Rows, ops
from relcore.errors import check_integer
from relcore.graphs import Graphs
from relcore.structure import COMPLEX_RELATIONS, Incidence, RowRelation, Structure


def lift_none(graphs: Graphs, feature_bytes: int) -> Structure:
    ptr, size = graphs.given.ptr, graphs.given.num_vertices
    s = Structure.blank(ptr, size, ptr, size)
    s.relations = {"upper": RowRelation(graphs.adjacency)}
    return s


def complex_structure(
    parts: Sequence[Tensor], vertex_ptr: Tensor, num_vertices: int, max_dim: int
) -> Structure:
    """From the eight tensors that the lifting ops return."""
    s = Structure.blank(parts[0], parts[1].shape[0], vertex_ptr, num_vertices)
    s.small_dim, s.max_dim, s.cell_rows = parts[1], max_dim, Rows(parts[6], parts[7])
    s.incidence = incidence = Incidence(Rows(parts[2], parts[3]), Rows(parts[4], parts[5]))
    s.relations = {name: incidence.relation(name) for name in COMPLEX_RELATIONS}
    return s


def lift_cliques(graphs: Graphs, feature_bytes: int, *, max_dim: int = 2) -> Structure:
    max_dim, given = check_integer("max_dim", max_dim), graphs.given
    op = ops.lift_triangles if max_dim <= 2 else ops.lift_cliques
    parts = op(*graphs.adjacency, given.ptr, max_dim, feature_bytes)
    # No structure can hold a simplex with over 31 vertices, for its faces.
    return complex_structure(parts, given.ptr, given.num_vertices, min(max_dim, 30))


def lift_rings(graphs: Graphs, feature_bytes: int, *, max_size: int = 7) -> Structure:
    max_size, given = check_integer("max_size", max_size, 3), graphs.given
    parts = ops.lift_rings(*graphs.adjacency, given.ptr, max_size, feature_bytes)
    return complex_structure(parts, given.ptr, given.num_vertices, 2)


def lift_ksets(graphs: Graphs, feature_bytes: int, *, k: int = 2) -> Structure:
    k, given = check_integer("k", k, 1), graphs.given
    ptr, sets, *rows = ops.lift_ksets(*graphs.adjacency, given.ptr, k, feature_bytes)
    s = Structure.blank(ptr, sets.shape[0], given.ptr, given.num_vertices)
    s.cell_rows = Rows(torch.arange(0, sets.numel() + 1, k, device=s.device), sets.view(-1))
    s.small_dim = torch.full((s.num_entities,), k - 1, dtype=torch.int8, device=s.device)
    s.max_dim, s.has_vertex_entities = k - 1, k == 1
    s.relations = {"local": RowRelation(Rows(*rows[:2])), "global": RowRelation(Rows(*rows[2:]))}
    return s


LIFTS: dict[str, Callable[..., Structure]] = {
    "none": lift_none,
    "clique": lift_cliques,
    "ring": lift_rings,
    "ksets": lift_ksets,
}
