"""Puts an encoding of its input graph among a structure's vertex data."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from relcore._ops import Rows, ops
from relcore._ops import progress as progress_bar
from relcore.encoding.laplacian import laplacian
from relcore.errors import check_choice, check_integer
from relcore.graphs.edge_lists import GRAPH, VERTEX
from relcore.lifting import check_options, structure_of
from relcore.lifting.input_graph import input_graph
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

    Example:
        >>> relcore.encode(nx.cycle_graph(3), "rwse", steps=3).rwse[0]
        tensor([0.0000, 0.5000, 0.2500])
    """
    options, s = checked_options(kind, options), structure_of(s, num_nodes)
    graph, x = input_graph(s), _vertex_features(s) if kind == "laplacian" else None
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
