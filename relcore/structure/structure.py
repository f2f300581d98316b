"""A relational structure, or a whole data set of them in one set of arrays."""

import itertools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor

from relcore._ops import Rows, Summand, Term, linear_sum
from relcore.errors import as_indices, as_tensor, check_choice, check_integer
from relcore.graphs.edge_lists import EDGE, GRAPH, VERTEX
from relcore.graphs.pyg import checked_edge_index
from relcore.internals import default_collate_fn_map
from relcore.relations import Relation
from relcore.structure import attributes, export, flat, pyg, storage
from relcore.structure.slicing import selection_of, take_graphs
from relcore.structure.table import CELL, Table
from relcore.structure.values import CODE


def _table(level: str) -> Any:
    def replace(s: Table, data: Mapping[str, Any]) -> None:
        s.data_tables[level] = dict(data)

    return property(lambda s: s.data_tables[level], replace)


def _cell_tensor(*names: str) -> Any:
    def held(s: Table) -> str:
        return names[-1] if names[-1] in s.data_tables[CELL] else names[0]

    def write(s: Table, value: Any) -> None:
        if value is None:
            s.data_tables[CELL].pop(held(s), None)
        else:
            s.check_rows(names[0], value := as_tensor(names[0], value).to(s.device), CELL)
            s.data_tables[CELL][held(s)] = value
            s.data_tables[EDGE].pop(held(s), None)  # which would now say something else

    return property(lambda s: s.data_tables[CELL].get(held(s)), write)


# Lightning takes a batch's size from the fields of a dataclass, unless it has an __iter__.
@dataclass(init=False, repr=False, eq=False)
class _Batch:
    entity_counts: Tensor = field(init=False)


class Structure(Table, _Batch):
    """Entities and the relations among them, for one graph or many.

    It is to relcore what `Data` and `Batch` are to PyG. `relcore.lift` makes one from graphs.

    Args:
        num_entities: the number of entities, over all graphs.
        relations: a `Relation` for each name. In a relation's index, row 0 receives.
        x: one row of features for each entity.
        y: one target for each graph, for each vertex or for each entity.
        ptr: where each graph's entities start, and their total; by default there is one graph.

    Attributes:
        x, edge_attr: `[entities, channels]`; the edges' features lie on their cells.
        y: a row for each graph, vertex or entity.
        relations: a dict of what models, rewiring and the analyses read.
        num_entities, num_vertices, num_graphs: totals. `len(s)` counts the graphs too.
        graph_data, vertex_data, cell_data, edge_data: your data, which follows batches. `s.name`
            reads from any of these dicts, and `s.name = t` writes to the one that fits.

    Example:
        >>> follows = relcore.Relation([[0, 0], [1, 2]])  # 0 hears 1 and 2
        >>> s = relcore.Structure(3, {"follows": follows}, x=torch.eye(3))
        >>> relcore.aggregate(s.relation("follows"), s.x)[0]
        tensor([0., 1., 1.])
    """

    entity_counts = property(lambda s: s.ptr.diff(), lambda s, _: None)
    graph_data, vertex_data, cell_data, edge_data = map(_table, (GRAPH, VERTEX, CELL, EDGE))
    x, edge_attr = _cell_tensor("x"), _cell_tensor("edge_attr", "hyperedge_attr")

    def __init__(
        self,
        num_entities: int,
        relations: Mapping[str, Relation],
        x: Any = None,
        y: Any = None,
        *,
        ptr: Any = None,
    ) -> None:
        size = check_integer("num_entities", num_entities)
        devices = {r.device for r in _checked_relations(relations).values()}
        devices |= {x.device} if isinstance(x, Tensor) else set()
        if len(devices) > 1:
            raise ValueError(
                f"x and the relations must be on one device, got {sorted(map(str, devices))}"
            )
        bounds = as_indices("ptr", [0, size] if ptr is None else ptr).to(next(iter(devices), "cpu"))
        ends = bounds[[0, -1]].tolist() if bounds.ndim == 1 and len(bounds) else None
        if ends != [0, size] or (bounds.diff() < 0).any():
            raise ValueError(f"ptr must rise from 0 to num_entities = {size}")
        self._start(bounds, size, bounds, size)
        self.relations, self.x, self.y = self._adopted(relations), x, y

    def _adopted(self, relations: Mapping[str, Relation]) -> dict[str, Relation]:
        adopted = {}
        for name, relation in _checked_relations(relations).items():
            adopted[name] = relation.on_entities(self.num_entities)
            if relation.device != self.device:
                raise ValueError(
                    f"relation {name!r} must be on {self.device}, not {relation.device}"
                )
            is_own = self.derived_name(relation) or (
                relation in self.relations.values() and not relation.is_given
            )
            if len(self) > 1 and not is_own:
                adopted[name].check_within(f"relation {name!r}", self.batch)
        return adopted

    def with_relations(self, relations: Mapping[str, Relation] | Sequence[str]) -> "Structure":
        """The same entities and data under other relations, or under those of these names."""
        if is_named := isinstance(relations, list | tuple):
            relations = {name: self.relation(name) for name in relations}
        adopted = self._adopted(relations)  # type: ignore[arg-type]
        step = {"step": "with_relations", "relations": list(adopted)}
        is_named = is_named or all(r is self.relations.get(name) for name, r in adopted.items())
        return self.after(step if is_named else step | {CODE: ["relations"]}, adopted)

    def after(self, step: dict[str, Any], relations: dict[str, Relation]) -> "Structure":
        """Under relations that are known to fit, with one more step in its recipe."""
        return self.shallow_copy(relations=relations, recipe=(*self.recipe, step))

    def __getattr__(self, name: str) -> Any:
        is_ready = "data_tables" in self.__dict__ and not name.startswith("__")
        value = attributes.read(self, name) if is_ready else attributes.MISSING
        if value is attributes.MISSING:
            raise AttributeError(f"'Structure' object has no attribute {name!r}")
        return value

    def __setattr__(self, name: str, value: Any) -> None:
        if callable(getattr(type(self), name, None)) and not callable(value):
            raise AttributeError(f"{name!r} is a method; choose another name")
        if name in self.__dict__ or name.startswith("_") or hasattr(type(self), name):
            object.__setattr__(self, name, value)
        else:
            attributes.write(self, name, value)

    def __delattr__(self, name: str) -> None:
        if not attributes.remove(self, name):
            object.__delattr__(self, name)

    @property
    def y(self) -> Any:
        return next((data["y"] for data in self.data_tables.values() if "y" in data), None)

    @y.setter
    def y(self, y: Any) -> None:
        attributes.write_targets(self, y)

    @property
    def num_graphs(self) -> int:
        return len(self)

    @property
    def dim(self) -> Tensor:
        """Each entity's cell dimension."""
        stored = self.stored_dim
        return self.cached(
            "dim",
            lambda: self.ptr.new_zeros(self.num_entities) if stored is None else stored.long(),
        )

    @property
    def input_edge_index(self) -> Tensor | None:
        """The edges as the input listed them, on vertex numbers, as in a PyG `Batch`."""
        return None if self.edge_ends is None else self.edge_ends.T + self.first_vertices(EDGE)

    def cells(self) -> list[tuple[int, ...]]:
        """Each entity's vertices, numbered within its graph; a ring's are in cyclic order."""
        rows = self.cell_rows or Rows.identity(self.num_entities, self.device)
        offsets, vertices = (part.tolist() for part in flat.local_rows(self, rows))
        return [tuple(vertices[a:b]) for a, b in itertools.pairwise(offsets)]

    def pool(self, vertex_rows: Tensor, reduce: str = "mean") -> Tensor:
        """A row for each entity: the "mean" or "sum" of its vertices' rows; differentiable."""
        check_choice("reduce", reduce, ("mean", "sum"))
        if not isinstance(vertex_rows, Tensor) or not vertex_rows.is_floating_point():
            got = getattr(vertex_rows, "dtype", type(vertex_rows).__name__)
            raise TypeError(f"vertex_rows must be a floating tensor, got {got}")
        self.check_rows("vertex_rows", vertex_rows, VERTEX)
        cells, x = self.cell_rows, vertex_rows
        if cells is None:
            return x
        if x.ndim != 2:
            pooled = self.pool(x.flatten(1) if x.ndim > 1 else x[:, None], reduce)
            return pooled.view(self.num_entities, *x.shape[1:])
        back, scale = cells, None
        if x.requires_grad:  # the transpose only serves the gradient
            back = self.cached("cells_by_vertex", lambda: cells.transpose(self.num_vertices))
        if reduce == "mean":
            scale = cells.sizes().to(torch.promote_types(x.dtype, torch.float32))
            scale = scale.clamp_(min=1).reciprocal_()
        return linear_sum([Summand(Term(cells, back, row_scale=scale), x)])

    def on_edges(self, values: Tensor | str, flow: bool = False, edge_index: Any = None) -> Tensor:
        """A row for each of the input's edges, from its 1-cell's row of `values`; 0 for a loop.

        Args:
            values: a row for each entity, or the name of such a tensor in `cell_data`.
            flow: changes the sign where an edge runs against its cell. Names in `flows` do anyway.
            edge_index: other edges, on vertex numbers, in place of the input's.
        """
        if isinstance(values, str):
            check_choice("values", values, self.cell_data)
            values, flow = self.cell_data[values], flow or values in self.flows
        self.check_rows("values", values := as_tensor("values", values), CELL)
        if edge_index is not None:
            cells, sign = export.edge_cells(self, checked_edge_index(edge_index).to(self.device))
        elif self.edge_ends is None or self.is_regrouped:
            raise ValueError("this structure does not know its input's edge order; pass edge_index")
        else:
            own: Any = self.input_edge_index
            cells, sign = self.cached("edges", lambda: export.edge_cells(self, own))
        picked, sign = values[cells], sign.view(-1, *[1] * (values.ndim - 1))
        return (picked * sign.to(values.dtype) if flow else picked).masked_fill(sign == 0, 0)

    def boundary_matrix(self, k: int) -> Tensor:
        """The signed B_k, (k-1)-cells by k-cells in their order here, as a sparse COO tensor."""
        return self.complex().boundary_matrix(check_integer("k", k))

    def __getitem__(self, which: Any) -> "Structure":
        """A structure of some graphs, chosen by an integer, a slice, integers or a mask."""
        return take_graphs(self, selection_of(which, len(self)))

    __getitems__ = __getitem__  # torch's DataLoader then cuts a batch in one call

    def to(self, device: Any, non_blocking: bool = False) -> "Structure":
        """To a device; or with a dtype, which the floating tensors then have."""
        if isinstance(device, torch.dtype):
            return self.copied(lambda t: t.to(device) if t.is_floating_point() else t)
        device = torch.device(device)
        return self.copied(lambda tensor: tensor.to(device, non_blocking=non_blocking))

    def cpu(self) -> "Structure":
        return self.to("cpu")

    def cuda(self, device: Any = "cuda", non_blocking: bool = False) -> "Structure":
        return self.to(device, non_blocking)

    def pin_memory(self) -> "Structure":
        return self.copied(Tensor.pin_memory)

    def detach(self) -> "Structure":
        return self.copied(Tensor.detach)

    def clone(self) -> "Structure":
        """With its own copy of every tensor."""
        return self.copied(Tensor.clone)

    def to_pyg(self) -> Any:
        """A PyG `Data` with one node for each entity, or a `Batch` of them."""
        from torch_geometric.data import Batch

        if not len(self):
            raise ValueError("PyG has no batch of zero graphs")
        if len(self) == 1:
            return pyg.to_data(self)
        return Batch.from_data_list([pyg.to_data(self[i]) for i in range(len(self))])

    def to_scipy(self, relation: str | None = None) -> Any:
        """One relation as a CSR array of receivers by senders; by default the collapsed graph."""
        return export.to_scipy(self, relation)

    def to_networkx(self, relation: str | None = None) -> Any:
        """One relation, directed from sender to receiver; by default the collapsed graph."""
        import networkx as nx

        kind: Any = nx.Graph if relation is None else nx.DiGraph
        graph = nx.from_scipy_sparse_array(self.to_scipy(relation).T, create_using=kind)
        for entity, (cell, dim, g) in enumerate(
            zip(self.cells(), self.dim.tolist(), self.batch.tolist())
        ):
            names = self.labels and self.labels[g]
            graph.nodes[entity].update(
                cell=tuple(names[v] for v in cell) if names else cell, dim=dim, graph=g
            )
        return graph

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a file for `relcore.load`. An existing file is replaced whole or not at all."""
        storage.save(flat.flatten(self), path)

    def __repr__(self) -> str:
        parts = [f"graphs={len(self)}", f"entities={self.num_entities}"]
        if self.max_dim:
            parts.append(f"cells_by_dim={self.dim.bincount().tolist()}")
        parts.append(f"relations={ {name: len(r) for name, r in self.relations.items()} }")
        for name in dict.fromkeys(
            n for t in (CELL, *self.data_tables) for n in self.data_tables[t]
        ):
            value = attributes.read(self, name)
            parts.append(f"{name}={list(getattr(value, 'shape', [len(self)]))}")
        return f"Structure({', '.join(parts)})"


def _checked_relations(relations: Any) -> Mapping[str, Relation]:
    if not isinstance(relations, Mapping):
        raise TypeError(f"relations must map names to relations, got {type(relations).__name__}")
    for name, relation in relations.items():
        if not isinstance(name, str) or not isinstance(relation, Relation):
            raise TypeError(
                f"relations must map strings to Relation objects, got {name!r}: "
                f"{type(relation).__name__}"
            )
    return relations


def load(path: str | os.PathLike[str]) -> Structure:
    """Reads a structure that `Structure.save` wrote, onto the CPU.

    Example:
        >>> relcore.lift(nx.cycle_graph(4), "ring").save("square.relcore")
        >>> relcore.load("square.relcore").num_entities
        9
    """
    return storage.load(path, partial(flat.unflatten, Structure))


def pack(structures: Sequence[Structure] | Structure) -> Structure:
    """Joins structures with the same relations and data into one.

    Example:
        >>> s = relcore.lift(nx.cycle_graph(4), "ring")
        >>> relcore.pack([s, s]).ptr.tolist()
        [0, 9, 18]
    """
    if isinstance(structures, Structure):
        return structures
    if not structures or not all(isinstance(s, Structure) for s in structures):
        raise TypeError("structures must be a non-empty list of Structure objects")
    return flat.unflatten(Structure, flat.join(structures))


default_collate_fn_map[Structure] = lambda batch, collate_fn_map: pack(batch)
