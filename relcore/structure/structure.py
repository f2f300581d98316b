"""A relational structure, or a whole data set of them in one set of arrays."""

import copy
import itertools
import os
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

from relcore._ops import Rows
from relcore.errors import as_indices, as_tensor, check_integer, check_within_graphs
from relcore.graphs import Labels
from relcore.structure.caching import Caching
from relcore.structure.incidence import Incidence
from relcore.structure.relation import Relation


class Structure(Caching):
    """Entities and the relations among them (Definition 2.4), for one graph or many.

    Args:
        num_entities: the number of entities, over all graphs.
        relations: a `Relation` for each name.
        x: one row of features for each entity.
        y: one target for each graph, or for each vertex.
        ptr: where each graph's entities start, and their total; by default there is one graph.

    Other tensors of the input graphs, such as `train_mask`, are in `vertex_data` and
    `graph_data`, and can be read as attributes.
    """

    relations: dict[str, Relation]
    x: Tensor | None = None
    edge_attr: Tensor | None = None  # a row for each entity, meaningful on the 1-cells
    labels: Labels | None = None  # for each graph, the user's names of its vertices
    class_names: tuple[str, ...] | None = None  # with these, y holds their positions, or -1
    max_dim = 0
    pooling = "mean"  # how a cell's features come from its vertices'
    has_vertex_entities = True  # whether each graph's entities start with its vertices
    is_oriented = True  # hyperedges are not
    incidence: Incidence | None = None
    cell_rows: Rows | None = None  # each entity's vertices; without it, each entity is a vertex
    small_dim: Tensor | None = None
    copies: Tensor | None = None  # in a quotient, how many entities each one stands for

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
        if not isinstance(relations, Mapping):
            raise TypeError(
                f"relations must map names to relations, got {type(relations).__name__}"
            )
        for name, relation in relations.items():
            if not isinstance(name, str) or not isinstance(relation, Relation):
                raise TypeError(
                    f"relations must map strings to Relation objects, got {name!r}: "
                    f"{type(relation).__name__}"
                )
        x = None if x is None else as_tensor("x", x)
        devices = {r.device for r in relations.values()} | (set() if x is None else {x.device})
        if len(devices) > 1:
            raise ValueError(
                f"x and the relations must be on one device, got {sorted(map(str, devices))}"
            )
        bounds = as_indices("ptr", [0, size] if ptr is None else ptr).to(next(iter(devices), "cpu"))
        if (
            bounds.ndim != 1
            or not len(bounds)
            or bounds[0] != 0
            or bounds[-1] != size
            or (bounds.diff() < 0).any()
        ):
            raise ValueError(f"ptr must rise from 0 to num_entities = {size}")
        self._start(bounds, size, bounds, size)
        self.relations = {name: relation.resized(size) for name, relation in relations.items()}
        for name, relation in self.relations.items() if len(self) > 1 else ():
            check_within_graphs(f"relation {name!r}", relation.index, self.batch)
        if x is not None and (x.ndim == 0 or x.shape[0] != size):
            raise ValueError(
                f"x must have a row for each of {size} entities, got shape {list(x.shape)}"
            )
        self.x, self.y = x, y

    def _start(self, ptr: Tensor, num_entities: int, vertex_ptr: Tensor, num_vertices: int) -> None:
        self.ptr, self.num_entities = ptr, num_entities
        self.vertex_ptr, self.num_vertices = vertex_ptr, num_vertices
        self.relations, self._cache = {}, {}
        self.vertex_data: dict[str, Tensor] = {}
        self.graph_data: dict[str, Tensor] = {}

    @staticmethod
    def blank(ptr: Tensor, num_entities: int, vertex_ptr: Tensor, num_vertices: int) -> "Structure":
        """An unchecked structure with no relations, for the package's own code to fill."""
        s = Structure.__new__(Structure)
        s._start(ptr, num_entities, vertex_ptr, num_vertices)
        return s

    def with_relations(self, relations: Mapping[str, Relation]) -> "Structure":
        """The same entities and data under other relations."""
        s = copy.copy(self)
        s.relations = {
            name: relation.resized(self.num_entities) for name, relation in relations.items()
        }
        s.vertex_data, s.graph_data = dict(self.vertex_data), dict(self.graph_data)
        return s

    def relation(self, name: str) -> Relation:
        if name not in self.relations:
            raise ValueError(f"the structure has no relation {name!r}, only {list(self.relations)}")
        return self.relations[name].sized(self.num_entities)

    @property
    def y(self) -> Any:
        return self.graph_data["y"] if "y" in self.graph_data else self.vertex_data.get("y")

    @y.setter
    def y(self, y: Any) -> None:
        if y is not None:
            y = torch.atleast_1d(as_tensor("y", y))
            if len(y) not in (len(self), self.num_vertices):
                if len(self) != 1:
                    raise ValueError(
                        f"y must have a row for each of {len(self)} graphs or "
                        f"{self.num_vertices} vertices, got {len(y)}"
                    )
                y = y[None]
        self.class_names = None
        self.graph_data.pop("y", None)
        self.vertex_data.pop("y", None)
        if y is not None:
            (self.graph_data if len(y) == len(self) else self.vertex_data)["y"] = y

    def __getattr__(self, name: str) -> Any:
        for table in ("graph_data", "vertex_data"):
            if name in self.__dict__.get(table, ()):
                return self.__dict__[table][name]
        raise AttributeError(f"'Structure' object has no attribute {name!r}")

    @property
    def device(self) -> torch.device:
        return self.ptr.device

    @property
    def dim(self) -> Tensor:
        """Each entity's cell dimension."""
        small = self.small_dim
        return self.cached(
            "dim", lambda: self.ptr.new_zeros(self.num_entities) if small is None else small.long()
        )

    @property
    def batch(self) -> Tensor:
        """Each entity's graph."""
        return self.cached(
            "batch", lambda: torch.repeat_interleave(self.ptr.diff(), output_size=self.num_entities)
        )

    def vertex_entities(self) -> Tensor:
        """The entity of each vertex."""
        if not self.has_vertex_entities:
            raise ValueError(
                "this needs vertices among the entities, and k-sets with k > 1 have none"
            )

        def compute() -> Tensor:
            shifts = (self.ptr - self.vertex_ptr)[:-1]
            moved = shifts.repeat_interleave(self.vertex_ptr.diff(), output_size=self.num_vertices)
            return moved + torch.arange(self.num_vertices, device=self.device)

        return self.cached("vertex_entities", compute)

    def local_cell_rows(self) -> Rows:
        """Each entity's vertices, numbered within its graph."""
        rows = self.cell_rows or Rows.identity(self.num_entities, self.device)
        if len(self) == 1:
            return rows
        slots = rows.offsets[self.ptr].diff()
        return Rows(
            rows.offsets, rows.columns - self.vertex_ptr[:-1].int().repeat_interleave(slots)
        )

    def cells(self) -> list[tuple[int, ...]]:
        """Each entity's vertices, numbered within its graph; a ring's are in cyclic order."""
        offsets, vertices = (part.tolist() for part in self.local_cell_rows())
        return [tuple(vertices[a:b]) for a, b in itertools.pairwise(offsets)]

    def __len__(self) -> int:
        return self.ptr.shape[0] - 1

    def __iter__(self) -> Iterator["Structure"]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, which: Any) -> "Structure":
        """A structure of some graphs, chosen by an integer, a slice, integers or a mask."""
        from relcore.structure.slicing import selection_of, take_graphs

        return take_graphs(self, selection_of(which, len(self)))

    def to(self, device: torch.device | str) -> "Structure":
        from relcore.structure.slicing import move

        return move(self, torch.device(device))

    def boundary_matrix(self, k: int) -> Tensor:
        """The signed B_k, (k-1)-cells by k-cells in their order here, as a sparse COO tensor."""
        from relcore.structure.boundary import boundary_matrix

        return boundary_matrix(self, k)

    def to_pyg(self) -> Any:
        """A PyG `Data` with one node for each entity, or a `Batch` of them."""
        from relcore.structure.pyg import to_pyg

        return to_pyg(self)

    def to_scipy(self, relation: str | None = None) -> Any:
        """One relation as a CSR array of receivers by senders; by default the collapsed graph."""
        from relcore.structure.export import to_scipy

        return to_scipy(self, relation)

    def to_networkx(self, relation: str | None = None) -> Any:
        """One relation, directed from sender to receiver; by default the collapsed graph."""
        from relcore.structure.export import to_networkx

        return to_networkx(self, relation)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a file for `relcore.load`. An existing file is replaced whole or not at all."""
        from relcore.structure.storage import save

        save(self, path)

    def __repr__(self) -> str:
        parts = [f"graphs={len(self)}", f"entities={self.num_entities}"]
        if self.max_dim:
            parts.append(f"cells_by_dim={self.dim.bincount().tolist()}")
        parts.append(f"relations={ {name: len(r) for name, r in self.relations.items()} }")
        data = {"x": self.x, "edge_attr": self.edge_attr, **self.vertex_data, **self.graph_data}
        parts += [
            f"{name}={list(value.shape)}" for name, value in data.items() if value is not None
        ]
        return f"Structure({', '.join(parts)})"
