"""Rewiring for a model of one's own: the user's PyG graphs, with more edges."""

import copy
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from relcore._ops import offsets_of, ops
from relcore._ops import progress as progress_bar
from relcore.errors import check_integer
from relcore.graphs import EdgeLists, is_instance, is_pyg_data
from relcore.graphs.edge_lists import EDGE, GRAPH, VERTEX
from relcore.graphs.levels import Chooser, LevelMemory, named_level
from relcore.graphs.pyg import from_data, from_data_list, from_packed_dataset, is_packed, with_store
from relcore.lifting import is_lifted
from relcore.lifting.features import nothing
from relcore.lifting.finding import NEW_EDGES, WAS_PRUNED
from relcore.lifting.lifts import lift_none
from relcore.relations import symmetric_relation
from relcore.rewiring.methods import WITHOUT_BUDGET
from relcore.rewiring.rewire import checked_arguments, new_pairs

NEW_NODES = "node_virtual"


class _New(NamedTuple):
    """Edges to add, in the order of their graphs, and each graph's numbered from 0."""

    edges: Tensor
    ptr: Tensor | None  # None for one graph
    relation: Tensor | None = None  # from 0, where a method makes several
    weight: Tensor | None = None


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


def _joiner(own: Tensor | None, new: Tensor | None) -> Callable[..., Tensor]:
    """Puts each graph's new rows after its own, given where both start."""
    if own is None or new is None:
        return lambda values, more, dim=0: torch.cat([values, more], dim)
    bounds = [(own, new[:-1]), (new, own[1:])]
    places = [
        shifts.repeat_interleave(ptr.diff()) + torch.arange(int(ptr[-1]), device=ptr.device)
        for ptr, shifts in bounds
    ]

    def join(values: Tensor, more: Tensor, dim: int = 0) -> Tensor:
        shape = list(values.shape)
        shape[dim] += more.shape[dim]
        out = values.new_empty(shape).index_copy_(dim, places[0], values)
        return out.index_copy_(dim, places[1], more)

    return join


def _blank(name: str, values: Tensor, count: int, fill: Any = None) -> Tensor:
    """Zeros, which an embedding accepts, but no class."""
    if fill is None:
        fill = nothing(name, values) if name == "y" or name.endswith("label") else 0
    return values.new_full((count, *values.shape[1:]), fill)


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

    def _new_edges(self, given: EdgeLists) -> _New:
        if self.method == "virtual":
            return _to_virtual_nodes(given)
        s = lift_none(given, 0).structure
        s.data_tables.update({GRAPH: given.graph_data, VERTEX: given.vertex_data})  # for aims
        relation = weight = None
        if self.num_edges is not None:
            pairs = new_pairs(s, self.method, self.num_edges, self.seed, self.options)
            index = symmetric_relation(pairs, s.num_entities).index
        else:
            _, *added = WITHOUT_BUDGET[self.method](s, **self.options).relations.values()
            index, weight = added[0].index, added[0].weight
            if len(added) > 1:
                index, relation = ops.typed_edges([index, *(r.index for r in added[1:])])
                index = index.flip(0)
        if given.edge_ptr is None:
            return _New(index.flip(0), None, relation, weight)
        graph = s.batch[index[0]]
        if relation is not None:
            graph, order = graph.sort(stable=True)
            index, relation = index[:, order], relation[order]
        ptr = offsets_of(graph.bincount(minlength=len(s)))
        return _New(index.flip(0) - s.ptr[graph], ptr, relation, weight)

    def _check_types(self, data: dict[str, Tensor], was_pruned: bool) -> None:
        types, marks = data["edge_type"], data.get(NEW_EDGES)
        are_ours = was_pruned and not types.any() if marks is None else types.equal(marks.long())
        if not are_ours:
            raise ValueError(
                "the graph's edges have types of their own, so the new ones need one that no graph "
                "uses; pass it as edge_type="
            )

    def _edge_columns(self, given: EdgeLists, new: _New) -> dict[str, Tensor]:
        data, count, own = dict(given.edge_data), new.edges.shape[1], given.edge_index
        if "edge_type" not in data:
            data["edge_type"] = own.new_zeros(own.shape[1])
        elif self.edge_type is None:
            self._check_types(data, WAS_PRUNED in given.graph_data)
        if NEW_EDGES not in data:
            data[NEW_EDGES] = own.new_zeros(own.shape[1], dtype=torch.bool)
        first_type = 1 if self.edge_type is None else self.edge_type
        fills = {NEW_EDGES: True, "edge_weight": 1, "edge_type": first_type}
        more = {name: _blank(name, v, count, fills.get(name)) for name, v in data.items()}
        if new.relation is not None:
            more["edge_type"] += new.relation.view(-1, *[1] * (more["edge_type"].ndim - 1))
        if new.weight is not None:
            held = data.get("edge_weight")
            held = new.weight.new_ones(own.shape[1]) if held is None else held
            data["edge_weight"] = held = held if held.is_floating_point() else held.float()
            weight = new.weight.to(held.dtype).view(-1, *[1] * (held.ndim - 1))
            more["edge_weight"] = weight.expand(-1, *held.shape[1:])
        join = _joiner(given.edge_ptr, new.ptr)
        columns = {name: join(values, more[name]) for name, values in data.items()}
        if self.flag:
            marks, held = columns[NEW_EDGES][:, None], columns.get("edge_attr")
            held = None if held is None else held.flatten(1) if held.ndim > 1 else held[:, None]
            columns["edge_attr"] = marks.float() if held is None else torch.cat([held, marks], 1)
        return columns | {"edge_index": join(own, new.edges, 1)}

    def _columns(self, given: EdgeLists) -> Iterator[tuple[dict[str, Tensor], Tensor | None]]:
        """All tensors that change, first the edges' and then the vertices', with their bounds."""
        new = self._new_edges(given)
        bounds = None if new.ptr is None or given.edge_ptr is None else new.ptr + given.edge_ptr
        yield self._edge_columns(given, new), bounds
        data, bounds = given.vertex_data, None if new.ptr is None else given.ptr
        size, device = given.num_vertices, given.ptr.device
        made = {} if "x" in data else {"x": torch.ones(size, 1, device=device)}
        if self.method == "virtual":
            data = {NEW_NODES: torch.zeros(size, dtype=torch.bool, device=device)} | data | made
            steps = None if bounds is None else torch.arange(len(bounds), device=device)
            join, count = _joiner(bounds, steps), given.num_graphs
            made = {
                name: join(values, _blank(name, values, count, (name == NEW_NODES) or None))
                for name, values in data.items()
            }
            bounds = None if bounds is None or steps is None else bounds + steps
        yield made, bounds

    def of_one(self, data: Any, choose: Chooser | None = None) -> Any:
        given, store = from_data(data, choose), data._store._mapping
        (edges, _), (vertices, _) = self._columns(given)
        is_grown = self.method == "virtual"
        changed: dict[str, Any] = {**edges, **vertices, "num_nodes": given.num_vertices + is_grown}
        added = {EDGE: edges["edge_index"].shape[1] - given.edge_index.shape[1], VERTEX: is_grown}
        for level, count in added.items():
            for key in lists_on(level, store, given) if count else ():
                changed[key] = [*store[key], *[None] * count]
        return with_store(data, store | changed)

    def of_list(self, graphs: list[Any]) -> list[Any]:
        if len(graphs) < 2 or _has_loose_rows(given := from_data_list(graphs)):
            levels = LevelMemory()
            return [self.of_one(data, levels) for data in graphs]
        columns: dict[str, Any] = {}
        for tensors, bounds in self._columns(given):
            assert bounds is not None
            sizes = bounds.diff().tolist()
            for key, values in tensors.items():
                parts = values.split(sizes, int(key == "edge_index"))
                columns[key] = [part.clone() for part in parts]  # so that each is saved alone
        columns["num_nodes"] = sizes
        return [
            with_store(data, data._store._mapping | dict(zip(columns, own)))
            for data, *own in zip(graphs, *columns.values())
        ]

    def of_dataset(self, dataset: Any) -> Any:
        out = copy.copy(dataset)
        out._data_list = None
        if is_packed(out) and 2 * len(out) >= out.len():  # a shuffled one stays so
            out._indices = None
            given = from_packed_dataset(out)
            if given is not None and not _has_loose_rows(given):
                out._indices = dataset._indices
                return self._of_packed(out, given)
        graphs = self.of_list(list(dataset))
        if not graphs or type(dataset).get.__qualname__ != "InMemoryDataset.get":
            return graphs
        out._data, out.slices = out.collate(graphs)
        out._indices = out.transform = None
        return out

    def _of_packed(self, out: Any, given: EdgeLists) -> Any:
        out._data, out.slices = copy.copy(out._data), dict(out.slices)
        store = out._data._store
        for tensors, bounds in self._columns(given):
            assert bounds is not None
            store._mapping.update(tensors)
            out.slices |= dict.fromkeys(tensors, bounds.cpu())
            sizes = bounds.diff().tolist()  # in the end, the vertices'
        store.__dict__["_num_nodes"], store["num_nodes"] = sizes, sum(sizes)
        return out


def _to_virtual_nodes(given: EdgeLists) -> _New:
    """Each graph's new node hears its vertices, and they hear it."""
    vertex = torch.arange(given.num_vertices, device=given.ptr.device)
    if given.edge_ptr is None:
        hub = torch.full_like(vertex, given.num_vertices)
        return _New(torch.cat([hub, vertex, vertex, hub]).view(2, -1), None)
    sizes = given.ptr.diff()
    graph = torch.repeat_interleave(sizes, output_size=given.num_vertices)
    hub, vertex = sizes[graph], vertex - given.ptr[graph]
    join = _joiner(given.ptr, given.ptr)
    return _New(join(torch.stack([hub, vertex]), torch.stack([vertex, hub]), 1), 2 * given.ptr)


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
            `node_virtual` set and zeros. "laser" gives each distance the next `edge_type`.
        edge_type: the type of the new edges, for graphs that have types of their own.
        flag: gives `edge_attr` a last column that is 1 on new edges, or makes it of that column.

    Example:
        >>> dataset = relcore.rewire_graphs(TUDataset("data", "MUTAG"), "fosr", 5)
        >>> batch = next(iter(DataLoader(dataset, 64)))
        >>> out = GINEConv(Linear(7, 64), edge_dim=4)(batch.x, batch.edge_index, batch.edge_attr)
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
