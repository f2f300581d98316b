"""The simple graph on a structure's vertices that it was lifted from."""

import torch
from torch import Tensor

from relcore._ops import Rows, ops
from relcore.graphs.edge_lists import EDGE
from relcore.lifting.finding import NEW_EDGES, is_added
from relcore.relations import Product, collapse
from relcore.structure import Structure


def input_graph(s: Structure) -> Rows:
    """On vertex numbers, without directions, loops, weights or what rewiring has added."""
    if s.is_sample:
        raise ValueError("this needs the whole graph, and a sampled batch has only a part of it")
    if s.cell_rows is None and s.edge_ends is None and (graph := simple_graph_of(s)):
        return graph
    is_of_cells = bool(s.recipe) and s.recipe[0].get("kind") in ("mesh", "hypergraph")
    if s.count(EDGE) and not is_of_cells and NEW_EDGES not in s.edge_data:
        assert s.edge_ends is not None
        bounds = None if len(s) == 1 else s.bounds(EDGE).to(s.device)
        return Rows(*ops.simple_graph(s.edge_ends.T.long(), s.vertex_ptr, bounds, s.num_vertices))
    index = s.input_edge_index
    if index is not None and NEW_EDGES in s.edge_data:
        index = index[:, ~s.edge_data[NEW_EDGES].bool()]
    elif index is None or (s.face_rows is not None and (is_of_cells or not s.count(EDGE))):
        others = joined_vertices(s)
        index = others if index is None else torch.cat([index, others], dim=1)
    return Rows(*ops.simple_graph(index, s.vertex_ptr, None, s.num_vertices))


def simple_graph_of(s: Structure) -> Rows | None:
    """The structure's one relation, if that is known to be a simple undirected graph."""
    if len(s.relations) != 1:
        return None
    (relation,) = s.relations.values()
    is_graph = relation.is_symmetric and relation.arity == 2 and not isinstance(relation, Product)
    return relation.rows(1) if is_graph and not relation.is_weighted else None


def joined_vertices(s: Structure) -> Tensor:
    """The pairs that share a 1-cell, or else a tuple."""
    if s.face_rows is None:
        if not s.has_vertex_entities:
            raise ValueError("these k-sets do not know their input's edges; lift the graphs again")
        relations = {name: r for name, r in s.relations.items() if not is_added(name)}
        pairs = collapse(s.shallow_copy(relations=relations)).adjacency.entries()
    elif s.max_dim:
        pairs = s.derived("up_adjacency-0").index[:2]
    else:
        return s.ptr.new_zeros(2, 0)
    return pairs - (s.ptr - s.vertex_ptr)[s.batch[pairs[0]]]
