"""Rewiring for a model of one's own: the user's PyG graphs, with more edges."""

import copy
import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from relcore._ops import Rows, ops
from relcore._ops import progress as progress_bar
from relcore.errors import check_integer
from relcore.graphs import EdgeLists, is_instance, is_pyg_data, simplified
from relcore.graphs.edge_lists import EDGE, GRAPH, VERTEX
from relcore.graphs.levels import Chooser, LevelMemory, named_level
from relcore.graphs.pyg import from_data, from_data_list, from_packed_dataset, is_packed, with_store
from relcore.internals import (
    choose_graphs,
    chosen_graphs,
    forget_cut_graphs,
    joined_graphs,
    set_joined_graphs,
    set_node_counts,
    store_of,
)
from relcore.lifting import is_lifted
from relcore.lifting.features import nothing
from relcore.lifting.finding import NEW_EDGES, WAS_PRUNED
from relcore.lifting.lifts import lift_none
from relcore.relations import Collapsed
from relcore.rewiring.methods import METHODS, WITHOUT_BUDGET
from relcore.rewiring.rewire import checked_arguments, new_pairs
from relcore.rewiring.rules import at_distances, diffused
from relcore.structure import Structure

NEW_NODES = "node_virtual"


def lists_on(level: str, store: dict[str, Any], given: EdgeLists) -> list[str]:
    """Such as the text that PyG's from_networkx leaves, with an entry for each edge or vertex."""
    sizes = {EDGE: given.edge_index.shape[1], VERTEX: given.num_vertices}
    is_unclear = sizes[EDGE] == sizes[VERTEX] and level == EDGE
    return [
        key
        for key, values in given.graph_data.items()
        if isinstance(values, list) and isinstance(store[key], list | tuple | np.ndarray)
        if len(store[key]) == sizes[level]
        and named_level(key) in ((level,) if is_unclear else (level, None))
    ]


def _padder(own: Tensor | None, grown: Tensor, total: int) -> Callable[..., Tensor]:
    """Gives each graph more rows after its own. `own` and `grown` say where its rows start."""
    if own is not None:
        places = (grown - own)[:-1].repeat_interleave(own.diff())
        places += torch.arange(len(places), device=own.device)

    def padded(name: str, values: Tensor, fill: float | None = None) -> Tensor:
        if fill is None:  # zeros, which an embedding accepts, but no class
            fill = nothing(name, values) if name == "y" or name.endswith("label") else 0
        if own is None:
            sides = [0] * (2 * values.ndim - 1) + [total - values.shape[0]]
            return torch.constant_pad_nd(values, sides, fill)
        return values.new_full((total, *values.shape[1:]), fill).index_copy_(0, places, values)

    return padded


def _like(column: Tensor, values: Tensor) -> Tensor:
    return column.view(-1, *[1] * (values.ndim - 1))


def _check_two_way(given: EdgeLists) -> None:
    """The reach is planned on the undirected graph, and a PyG layer follows the arcs as given."""
    index = given.edge_index
    if given.edge_ptr is not None:
        index = index + given.ptr[:-1].repeat_interleave(given.edge_ptr.diff())
    arcs = (index[0] * given.num_vertices + index[1])[index[0] != index[1]]
    if len(arcs.unique()) != len(simplified(given).adjacency.columns):
        raise ValueError(
            'some edges go one way only, so the reach of num_edges="auto" would not hold in your '
            "layers; apply torch_geometric.transforms.ToUndirected first"
        )


def _missing_target(y: Tensor) -> float:
    if y.dtype in (torch.bool, torch.uint8):
        raise ValueError(f"y of {y.dtype} cannot mark a virtual node's as missing; use y.long()")
    return math.nan if y.is_floating_point() else nothing("y", y)


@lru_cache(1024)
def _entities(size: int) -> Structure:
    return Structure(size, {})


class PlainRewiring:
    """The arguments of `rewire_graphs`, checked once."""

    def __init__(
        self,
        method: Any,
        num_edges: Any,
        seed: Any,
        edge_type: int | None,
        flag: bool,
        options: dict[str, Any],
    ) -> None:
        self.num_edges, self.seed = checked_arguments(method, num_edges, seed, options)
        self.method, self.options, self.flag = method, options, bool(flag)
        self.edge_type = None if edge_type is None else check_integer("edge_type", edge_type)
        self.reads_collapsed = isinstance(method, str) and method in METHODS.keys() - {"influence"}

    def pairs_in(self, graph: Collapsed, size: int) -> Tensor:
        """For one graph on the CPU, without the cost of a structure of its own."""
        budget = None if self.num_edges == "auto" else self.num_edges
        return METHODS[self.method](_entities(size), graph, budget, self.seed, **self.options)

    def _relations(self, given: EdgeLists) -> tuple[list[Rows], Tensor | None]:
        """The new senders of each vertex, and their weights."""
        if self.method == "virtual":
            return [], None
        if self.num_edges is None:
            graph = simplified(given).adjacency
            options = (WITHOUT_BUDGET[self.method].__kwdefaults__ or {}) | self.options
            if self.method == "laser":
                return at_distances(graph, given.ptr, **options), None
            rows, weight = diffused(graph, given.ptr, **options)
            return [rows], weight
        if self.reads_collapsed and given.edge_ptr is None and given.ptr.is_cpu:
            graph = simplified(given).adjacency
            ones = torch.from_numpy(np.ones(graph.columns.shape[0]))
            pairs = self.pairs_in(Collapsed(graph, ones), given.num_vertices)
        else:
            if self.method == "influence" and self.num_edges == "auto":
                _check_two_way(given)
            s = lift_none(given, 0).structure
            s.data_tables.update({GRAPH: given.graph_data, VERTEX: given.vertex_data})  # for aims
            pairs = new_pairs(s, self.method, self.num_edges, self.seed, self.options)
        return [Rows(*ops.simple_graph(pairs, given.ptr, None, given.num_vertices))], None

    def _check_types(self, data: dict[str, Tensor], was_pruned: bool) -> None:
        types, marks = data["edge_type"], data.get(NEW_EDGES)
        are_ours = was_pruned and not types.any() if marks is None else types.equal(marks.long())
        if not are_ours:
            raise ValueError(
                "the graph's edges have types of their own, so the new ones need one that no graph "
                "uses; pass it as edge_type="
            )

    def _edge_columns(self, given: EdgeLists) -> tuple[dict[str, Tensor], Tensor]:
        """All tensors of the edges, and where each graph's start."""
        data = given.edge_data
        if "edge_type" in data and self.edge_type is None:
            self._check_types(data, WAS_PRUNED in given.graph_data)
        relations, weight = self._relations(given)
        offsets, senders = [r.offsets for r in relations], [r.columns for r in relations]
        index, types, is_new, bounds, weights = ops.append_edges(
            given.edge_index, given.ptr, given.edge_ptr, offsets, senders, weight
        )
        if self.edge_type is not None:
            types = types.add_(is_new, alpha=self.edge_type - 1)
        columns = {"edge_index": index, "edge_type": types, NEW_EDGES: is_new}
        columns |= {} if weight is None else {"edge_weight": weights}
        padded = _padder(given.edge_ptr, bounds, index.shape[1]) if data else None
        for name, values in data.items():
            assert padded is not None
            values = padded(name, values, 1 if name == "edge_weight" else None)
            if name in columns:
                more = _like(columns[name], values)
                keeps_type = values.is_floating_point() or name != "edge_weight"
                values = more.to(values.dtype if keeps_type else None).where(
                    _like(is_new, values), values
                )
            columns[name] = values
        if self.flag:
            marks, held = columns[NEW_EDGES][:, None], columns.get("edge_attr")
            held = None if held is None else held.flatten(1) if held.ndim > 1 else held[:, None]
            columns["edge_attr"] = marks.float() if held is None else torch.cat([held, marks], 1)
        return columns, bounds

    def _vertex_columns(self, given: EdgeLists) -> tuple[dict[str, Tensor], Tensor]:
        """Those tensors of the vertices that change, and, of several graphs, where each's start."""
        data, size, ptr = given.vertex_data, given.num_vertices, given.ptr
        made = {} if "x" in data else {"x": torch.ones(size, 1, device=ptr.device)}
        if self.method != "virtual":
            return made, ptr
        own, count = None if given.edge_ptr is None else ptr, given.num_graphs
        bounds = ptr if own is None else ptr + torch.arange(count + 1, device=ptr.device)
        padded = _padder(own, bounds, size + count)
        data = {NEW_NODES: ptr.new_zeros(size, dtype=torch.bool)} | data | made
        fills = {NEW_NODES: 1, "y": _missing_target(data["y"]) if "y" in data else None}
        return {k: padded(k, v, fills.get(k)) for k, v in data.items()}, bounds

    def of_one(self, data: Any, choose: Chooser | None = None) -> Any:
        given, store = from_data(data, choose), store_of(data)
        edges, vertices = self._edge_columns(given)[0], self._vertex_columns(given)[0]
        is_grown = self.method == "virtual"
        changed: dict[str, Any] = {**edges, **vertices, "num_nodes": given.num_vertices + is_grown}
        added = {EDGE: edges["edge_index"].shape[1] - given.edge_index.shape[1], VERTEX: is_grown}
        for level, count in added.items():
            for key in lists_on(level, store, given) if count and given.graph_data else ():
                changed[key] = [*store[key], *[None] * count]
        return with_store(data, store | changed)

    def of_list(self, graphs: list[Any]) -> list[Any]:
        if len(graphs) < 2 or _has_loose_rows(given := from_data_list(graphs)):
            levels = LevelMemory()
            return [self.of_one(data, levels) for data in graphs]
        columns: dict[str, Any] = {}
        for tensors, bounds in (self._edge_columns(given), self._vertex_columns(given)):
            sizes = bounds.diff().tolist()
            for key, values in tensors.items():
                parts = values.split(sizes, int(key == "edge_index"))
                columns[key] = [part.clone() for part in parts]  # so that each is saved alone
        columns["num_nodes"] = sizes
        return [
            with_store(data, store_of(data) | dict(zip(columns, own)))
            for data, *own in zip(graphs, *columns.values())
        ]

    def of_dataset(self, dataset: Any) -> Any:
        out = copy.copy(dataset)
        forget_cut_graphs(out)
        if is_packed(out) and 2 * len(out) >= out.len():  # a shuffled one stays so
            choose_graphs(out, None)
            given = from_packed_dataset(out)
            if given is not None and not _has_loose_rows(given):
                choose_graphs(out, chosen_graphs(dataset))
                return self._of_packed(out, given)
        graphs = self.of_list(list(dataset))
        if not graphs or type(dataset).get.__qualname__ != "InMemoryDataset.get":
            return graphs
        set_joined_graphs(out, *out.collate(graphs))
        choose_graphs(out, None)
        out.transform = None
        return out

    def _of_packed(self, out: Any, given: EdgeLists) -> Any:
        joined = copy.copy(joined_graphs(out))
        set_joined_graphs(out, joined, dict(out.slices))
        for tensors, bounds in (self._edge_columns(given), self._vertex_columns(given)):
            store_of(joined).update(tensors)
            out.slices |= dict.fromkeys(tensors, bounds.cpu())
            sizes = bounds.diff().tolist()  # in the end, the vertices'
        set_node_counts(joined, sizes)
        return out


def _has_loose_rows(given: EdgeLists) -> bool:
    """Whether some attribute could not be joined, and may yet have a row for each edge."""
    kinds = Tensor, np.ndarray, list, tuple
    loose = (values for values in given.graph_data.values() if isinstance(values, list))
    return any(isinstance(each, kinds) for values in loose for each in values)


def rewire_graphs(
    graphs: Any,
    method: str | Callable[..., Any] = "fosr",
    num_edges: int | str | None = None,
    seed: int = 0,
    *,
    edge_type: int | None = None,
    flag: bool = False,
    progress: bool = False,
    **options: Any,
) -> Any:
    """Your PyG graphs with the edges that `relcore.rewire` adds, all in one native call.

    Each graph keeps all its attributes, and the input is left as it is. New edges follow its own.
    They have `edge_rewired` set, the `edge_type` 1, the `edge_weight` 1 (or DIGL's), the class
    -100, and zeros in `edge_attr` and other tensors of edges. A graph without `x` gets ones.

    Args:
        graphs: a `Data`, a `Batch`, a list of `Data` or an `InMemoryDataset`, which come back as
            such. Another dataset comes back as a list. A dataset's transform is applied first.
        method, num_edges, seed, options: as for `relcore.rewire`. "virtual" adds a last node, with
            `node_virtual` set, no target and zeros.
            "laser" gives each distance the next `edge_type`.
        edge_type: the type of the new edges, for graphs that have types of their own.
        flag: gives `edge_attr` a last column that is 1 on new edges, or makes it of that column.

    Example:
        >>> from torch_geometric.utils import from_networkx
        >>> graphs = [from_networkx(nx.path_graph(n)) for n in (4, 9)]
        >>> [g.edge_type.bincount().tolist() for g in relcore.rewire_graphs(graphs, "fosr", 2)]
        [[6, 4], [16, 4]]
    """
    from torch_geometric.data import Batch, InMemoryDataset

    rewiring = PlainRewiring(method, num_edges, seed, edge_type, flag, options)
    with progress_bar("Rewiring", progress):
        if isinstance(graphs, InMemoryDataset):
            _check_plain([graphs[0]] if len(graphs) else [])
            return rewiring.of_dataset(graphs)
        if isinstance(graphs, Batch):
            return Batch.from_data_list(rewiring.of_list(_check_plain(graphs.to_data_list())))
        if is_instance(graphs, "torch.utils.data", "Dataset"):
            graphs = [graphs[i] for i in range(len(graphs))]
        if isinstance(graphs, list | tuple):
            return rewiring.of_list(_check_plain(list(graphs)))
        return rewiring.of_one(*_check_plain([graphs]))


def _check_plain(graphs: list[Any]) -> list[Any]:
    for data in graphs:
        if not is_pyg_data(data) or is_lifted(data) or "ptr" in getattr(data, "_store", ()):
            got = "lifted graphs" if is_lifted(data) else type(data).__name__
            raise TypeError(
                "graphs must be a plain PyG Data, Batch, list of Data or dataset, got "
                f"{got}; relcore.rewire takes the other forms"
            )
    return graphs
