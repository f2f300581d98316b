"""Puts an encoding of its input graph among a structure's vertex data."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from relcore._ops import Rows, ops
from relcore._ops import progress as progress_bar
from relcore.encoding.laplacian import laplacian
from relcore.errors import check_choice, check_integer
from relcore.graphs.edge_lists import EDGE, GRAPH, VERTEX
from relcore.lifting import check_options, structure_of
from relcore.lifting.finding import NEW_EDGES, REWIRED
from relcore.relations import collapse
from relcore.structure import Structure, attributes
from relcore.structure.table import CELL


def rwse(graph: Rows, ptr: Tensor, x: Tensor | None, *, steps: int = 20) -> Tensor:
    return ops.walk_returns(*graph, ptr, steps)


# By the names that they also have among a structure's vertex data.
ENCODINGS: dict[str, Callable[..., Tensor]] = {"rwse": rwse, "laplacian": laplacian}


def checked_options(kind: str, options: dict[str, Any]) -> dict[str, int]:
    """With the defaults filled in."""
    check_choice("kind", kind, ENCODINGS)
    check_options(f"the {kind} encoding", ENCODINGS[kind], options)
    given = {**(ENCODINGS[kind].__kwdefaults__ or {}), **options}
    return {name: check_integer(name, value, 1) for name, value in given.items()}


def encode(
    s: Any, kind: str = "rwse", *, num_nodes: Any = None, progress: bool = False, **options: Any
) -> Structure:
    """A new structure with `s.rwse` or `s.laplacian`, a row for each vertex, which a `Model` reads.

    A is the adjacency of the input graph, without directions, loops, weights or rewired edges.

    Args:
        s: a structure. Plain graphs are lifted with "none".
        kind: "rwse" (option `steps=20`) is the diagonal of (D⁻¹A)ᵗ for t = 1 to `steps`.
            "laplacian" (option `k=8`) is the eigenvectors of I − D^−½ A D^−½ for its k least
            eigenvalues above zero, padded with zeros.
        num_nodes: the number of vertices of an edge tensor or array.
        progress: shows a bar on standard error if the work takes over a second.
    """
    options, s = checked_options(kind, options), structure_of(s, num_nodes)
    graph, x = _input_graph(s), _vertex_features(s) if kind == "laplacian" else None
    with progress_bar("Encoding", progress):
        values = ENCODINGS[kind](graph, s.vertex_ptr, x, **options)
    out = s.after({"step": "encode", "kind": kind, **options}, dict(s.relations))
    attributes.remove(out, kind)
    out.vertex_data[kind] = values
    return out


def encodings_of(s: Structure) -> dict[str, Tensor]:
    """The structure's encodings, whether `encode` made them or they came with the graphs."""
    found = {}
    # With as many rows, PyG's graphs do not tell that these are the vertices'.
    for space in (CELL, GRAPH, VERTEX):
        for kind in ENCODINGS:
            values: Any = s.data_tables[space].get(kind)
            is_numbers = isinstance(values, Tensor) and values.is_floating_point()
            if is_numbers and values.ndim == 2 and values.shape[0] == s.num_vertices:
                found[kind] = values
    return found


def _vertex_features(s: Structure) -> Tensor | None:
    if s.x is None or not s.has_vertex_entities:
        return None
    return s.x if s.cell_rows is None else s.x.index_select(0, s.vertex_entities())


def _input_graph(s: Structure) -> Rows:
    is_of_cells = bool(s.recipe) and s.recipe[0].get("kind") in ("mesh", "hypergraph")
    if s.count(EDGE) and not is_of_cells and NEW_EDGES not in s.edge_data:
        ends: Any = s.edge_ends
        bounds = None if len(s) == 1 else s.bounds(EDGE).to(s.device)
        return Rows(*ops.simple_graph(ends.T.long(), s.vertex_ptr, bounds, s.num_vertices))
    index = s.input_edge_index
    if index is not None and NEW_EDGES in s.edge_data:
        index = index[:, ~s.edge_data[NEW_EDGES].bool()]
    elif index is None or (s.face_rows is not None and (is_of_cells or not s.count(EDGE))):
        others = _joined_vertices(s)
        index = others if index is None else torch.cat([index, others], dim=1)
    return Rows(*ops.simple_graph(index, s.vertex_ptr, None, s.num_vertices))


def _joined_vertices(s: Structure) -> Tensor:
    """Where no edges were given: the pairs that share a 1-cell, or else a tuple."""
    if s.face_rows is None:
        if not s.has_vertex_entities:
            raise ValueError("these k-sets do not know their input's edges; lift the graphs again")
        relations = {name: r for name, r in s.relations.items() if name != REWIRED}
        return collapse(s.shallow_copy(relations=relations)).adjacency.entries()
    if not s.max_dim:
        return s.ptr.new_zeros(2, 0)
    pairs = s.derived("up_adjacency-0").index[:2]
    return torch.searchsorted(s.vertex_entities(), pairs.contiguous())
