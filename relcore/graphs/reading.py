"""Recognises each form in which graphs come, and makes them simple and undirected."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from relcore._ops import Rows, ops
from relcore.graphs import foreign, pyg
from relcore.graphs.edge_lists import EdgeLists, concatenate


def is_instance(value: Any, module: str, name: str) -> bool:
    """isinstance without an import: a class whose module is not loaded has no instances."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def is_pyg_data(value: Any) -> bool:
    return is_instance(value, "torch_geometric.data.data", "BaseData")


def read_edge_lists(graphs: Any, num_nodes: Any = None, with_data: bool = True) -> EdgeLists:
    """Without `with_data`, the attributes of networkx graphs are not looked at."""
    if isinstance(graphs, Tensor | np.ndarray):
        return foreign.from_edge_index(graphs, num_nodes)
    if isinstance(graphs, list | tuple):
        return _read_many(graphs, num_nodes, with_data)
    if num_nodes is not None:
        raise ValueError(
            "num_nodes goes with an edge_index tensor or array; this input has its own"
        )
    if isinstance(graphs, EdgeLists):
        return graphs
    if is_pyg_data(graphs):
        return pyg.from_data(graphs)
    if is_instance(graphs, "networkx", "Graph"):
        return foreign.from_networkx(graphs, with_data)
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(graphs):
        return foreign.from_scipy(graphs)
    is_pyg_dataset = is_instance(graphs, "torch_geometric.data", "Dataset")
    if is_pyg_dataset and pyg.is_packed(graphs) and (packed := pyg.from_packed_dataset(graphs)):
        return packed
    if is_instance(graphs, "torch.utils.data", "Dataset"):
        return _read_many([graphs[i] for i in range(len(graphs))], None, with_data)
    raise TypeError(
        "graphs must be a PyG Data, Batch or dataset, a networkx graph, a SciPy sparse matrix, a "
        f"[2, edges] integer tensor or array, or a list of those; got {type(graphs).__name__}"
    )


def _read_many(graphs: Sequence[Any], num_nodes: Any, with_data: bool) -> EdgeLists:
    if (
        len(graphs) > 1
        and num_nodes is None
        and all(is_pyg_data(g) and "ptr" not in getattr(g, "_store", ()) for g in graphs)
    ):
        return pyg.from_data_list(list(graphs))
    sizes = num_nodes if np.ndim(num_nodes) else [num_nodes] * len(graphs)
    if len(sizes) != len(graphs):
        raise ValueError(
            f"num_nodes must have one entry for each of {len(graphs)} graphs, got {len(sizes)}"
        )
    return concatenate(
        [read_edge_lists(graph, size, with_data) for graph, size in zip(graphs, sizes)]
    )


class Graphs(NamedTuple):
    """Simple undirected graphs, packed, beside the input that they were made from."""

    adjacency: Rows
    given: EdgeLists

    def edge_sources(self) -> Tensor:
        """For the edges u < v in order, the first given column that names each; or, where none
        does, the number of columns."""
        given = self.given
        return ops.edge_sources(given.edge_index, given.ptr, given.edge_ptr, *self.adjacency)


def simplified(given: EdgeLists) -> Graphs:
    if given.other_data and not given.edge_index.shape[1]:
        for key, kind in (("face", "mesh"), ("hyperedge_index", "hypergraph")):
            if key in given.other_data and len(given.other_data[key].values):
                raise TypeError(
                    f"graphs must have an edge_index, got only {key}; use relcore.lift(graphs, "
                    f'"{kind}")'
                )
    rows = ops.simple_graph(given.edge_index, given.ptr, given.edge_ptr, given.num_vertices)
    return Graphs(Rows(*rows), given)


def read_graphs(graphs: Any, num_nodes: Any = None, with_data: bool = True) -> Graphs:
    return simplified(read_edge_lists(graphs, num_nodes, with_data))
