"""All that a structure holds. Cutting, copying and flattening each loop over this one table."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self

import torch
from torch import Tensor

from relcore._ops import Rows, ops
from relcore.graphs import Labels
from relcore.graphs.edge_lists import EDGE, GRAPH, OTHER, VERTEX
from relcore.relations import COMPLEX_RELATIONS, Complex, Relation
from relcore.relations.caching import Caching
from relcore.relations.derived import is_derived
from relcore.relations.listed import Copier, Visitor

CELL = "cell"  # the space of entities; EDGE is that of the input's edges, as they were listed


class Field(NamedTuple):
    rows: str  # the space that it has a row for
    values: str | None  # the space that its values number, if they do
    stored_as: tuple[str, ...]  # compressed rows are stored as sizes and columns


FIELDS = {
    "ptr": Field(GRAPH, CELL, ()),
    "vertex_ptr": Field(GRAPH, VERTEX, ()),
    "stored_dim": Field(CELL, None, ("cell_dim",)),
    "face_rows": Field(CELL, CELL, ("face_count", "face_index")),
    "coface_rows": Field(CELL, CELL, ()),
    "cell_rows": Field(CELL, VERTEX, ("cell_size", "cell_vertices")),
    "edge_ends": Field(EDGE, None, ("edge_ends",)),
    "labels": Field(GRAPH, None, ("labels",)),
}
# The user's data, in the order in which a name is looked up. Each of OTHER is a space of its own.
TABLES = (GRAPH, VERTEX, CELL, EDGE, OTHER)
# What holds for all graphs alike.
TRAITS = (
    "max_dim", "pooling", "has_vertex_entities", "is_oriented", "class_names", "recipe", "flows",
    "is_regrouped",
)  # fmt: skip


def space_of(table: str, name: str) -> str:
    return f"{OTHER}/{name}" if table == OTHER else table


class FieldVisitor(Visitor, Protocol):
    def field(self, name: str, value: Any, rows: str, values: str | None) -> Any: ...


class _FieldCopier(Copier):
    def field(self, name: str, value: Any, rows: str, values: str | None) -> Any:
        if isinstance(value, list):
            return [self.slots(each) if isinstance(each, Tensor) else each for each in value]
        return self.rows(value) if isinstance(value, Rows) else self.slots(value)


class Table(Caching):
    ptr: Tensor
    vertex_ptr: Tensor
    stored_dim: Tensor | None = None  # int8; without it, all are 0
    face_rows: Rows | None = None
    coface_rows: Rows | None = None
    cell_rows: Rows | None = None  # each entity's vertices; without it, each entity is a vertex
    edge_ends: Tensor | None = None  # `[edges, 2]`, with each graph's vertices numbered from 0
    labels: Labels | None = None  # for each graph, the user's names of its vertices

    max_dim = 0
    pooling = "mean"  # how a cell's features come from its vertices'
    has_vertex_entities = True  # whether each graph's entities start with its vertices
    is_oriented = True  # hyperedges are not
    class_names: tuple[str, ...] | None = None  # with these, y holds their positions, or -1
    recipe: tuple[dict[str, Any], ...] = ()  # the steps that made it, with their arguments
    flows: tuple[str, ...] = ()  # the cell data that changes sign with direction
    is_regrouped = False  # whether the input's edges had to be put in order of their graphs
    is_sample = False  # whether it is a batch of neighbourhoods, which has levels
    copies: Tensor | None = None  # in a quotient, how many entities each one stands for

    num_entities: int
    num_vertices: int
    relations: dict[str, Relation]
    data_tables: dict[str, dict[str, Any]]
    shared_data: dict[str, Any]  # whatever was assigned that has no rows
    space_bounds: dict[str, Tensor]  # of EDGE and OTHER's spaces; one graph's edges need none

    def _start(self, ptr: Tensor, num_entities: int, vertex_ptr: Tensor, num_vertices: int) -> None:
        self.__dict__.update(
            ptr=ptr,
            num_entities=num_entities,
            vertex_ptr=vertex_ptr,
            num_vertices=num_vertices,
            relations={},
            data_tables={table: {} for table in TABLES},
            shared_data={},
            space_bounds={},
            _cache={},
        )

    @classmethod
    def blank(cls, ptr: Tensor, size: int, vertex_ptr: Tensor, vertices: int, **rest: Any) -> Self:
        """Unchecked, for the package's own code. `rest` sets fields, traits and relations."""
        s = cls.__new__(cls)
        s._start(ptr, size, vertex_ptr, vertices)
        s.__dict__.update(rest)
        return s

    def __len__(self) -> int:
        return self.ptr.shape[0] - 1

    @property
    def device(self) -> torch.device:
        return self.ptr.device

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

    def dimension_groups(self, num_dims: int) -> Rows:
        """The entities of each dimension. Those past the last are counted with it."""

        def compute() -> Rows:
            dim = (
                self.ptr.new_zeros(self.num_entities)
                if self.stored_dim is None
                else self.stored_dim
            )
            return Rows(*ops.group(dim.int().clamp_(max=num_dims - 1), num_dims))

        return self.cached(("dimension_groups", num_dims), compute)

    def complex(self) -> Complex:
        dim, faces, cofaces, cells = (
            self.stored_dim,
            self.face_rows,
            self.coface_rows,
            self.cell_rows,
        )
        if dim is None or faces is None or cofaces is None or cells is None:
            raise ValueError(
                "this needs a simplicial or cell complex or a hypergraph, as the clique lift makes"
            )

        def compute() -> Complex:
            is_regular = bool(self.recipe) and self.recipe[0].get("kind") in ("clique", "ring")
            traits = self.num_vertices, self.max_dim, self.is_oriented, is_regular
            return Complex(dim, faces, cofaces, cells, *traits)

        return self.cached("complex", compute)

    def relation(self, name: str) -> Relation:
        """One of `relations`, or one that is derived from the cells, such as "up_adjacency-0"."""
        if name in self.relations:
            return self.relations[name].on_entities(self.num_entities)
        if is_derived(name):
            return self.complex().relation(name)
        derived = "; it also derives up_ and down_incidence-k, _adjacency-k and _laplacian-k"
        raise ValueError(
            f"the structure has no relation {name!r}, only {list(self.relations)}"
            + (f"{derived}, and hodge_laplacian-k" if self.face_rows else "")
        )

    def derived_name(self, relation: Relation) -> str | None:
        """The name under which these cells give this relation, if they do."""
        origin, faces = relation.origin, self.face_rows
        return origin[1] if origin and faces and origin[0] is faces.offsets else None

    def derived(self, name: str) -> Relation:
        if name not in COMPLEX_RELATIONS and not is_derived(name):
            raise ValueError(f"no relation {name!r} is derived from cells")
        return self.complex().relation(name)

    def count(self, space: str) -> int:
        """How many rows the space has."""
        if space in (CELL, VERTEX):
            return self.num_entities if space == CELL else self.num_vertices
        if space == EDGE:
            return 0 if self.edge_ends is None else self.edge_ends.shape[0]
        return self.ptr.shape[0] - 1 if space == GRAPH else int(self.space_bounds[space][-1])

    def bounds(self, space: str) -> Tensor:
        """Where each graph's rows start, on any device."""
        if space in (CELL, VERTEX):
            return self.ptr if space == CELL else self.vertex_ptr
        if space == GRAPH:
            return torch.arange(len(self) + 1)
        if space == EDGE and (self.edge_ends is None or EDGE not in self.space_bounds):
            return torch.tensor([0] * len(self) + [self.count(EDGE)])
        return self.space_bounds[space]

    def sizes(self, space: str) -> Tensor:
        """How many rows each graph has."""
        if self.ptr.shape[0] == 2:
            return self.ptr.new_full((1,), self.count(space))
        return self.bounds(space).diff().to(self.device)

    def first_vertices(self, space: str) -> Tensor:
        """For each row of the space, the number of its graph's first vertex."""
        return self.vertex_ptr[:-1].repeat_interleave(self.sizes(space))

    def check_rows(self, name: str, value: Any, space: str) -> None:
        shape = value.shape if isinstance(value, Tensor) else (len(value),)
        if not shape or shape[0] != self.count(space):
            what = {GRAPH: "graphs", VERTEX: "vertices", CELL: "entities", EDGE: "input edges"}
            raise ValueError(
                f"{name} must have a row for each of {self.count(space)} "
                f"{what.get(space, 'items')}, got shape {list(shape)}"
            )

    def shallow_copy(self, **changes: Any) -> Self:
        out = type(self).__new__(type(self))
        out.__dict__.update(
            self.__dict__,
            relations=dict(self.relations),
            data_tables={name: dict(table) for name, table in self.data_tables.items()},
            shared_data=dict(self.shared_data),
            space_bounds=dict(self.space_bounds),
            _cache={},
        )
        out.__dict__.update(changes)
        return out

    __copy__ = shallow_copy

    def mapped(self, visitor: FieldVisitor, **sizes: Any) -> Self:
        """With each field, each of the user's tensors and each relation as the visitor turns it."""
        out, own, field = type(self).__new__(type(self)), self.__dict__, visitor.field
        new = out.__dict__
        new.update(own, shared_data=dict(self.shared_data), _cache={}, **sizes)
        for name, (rows, values, _) in FIELDS.items():
            if own.get(name) is not None:
                new[name] = field(name, own[name], rows, values)
        new["data_tables"] = {
            table: {name: field(name, v, space_of(table, name), None) for name, v in data.items()}
            for table, data in self.data_tables.items()
        }
        new["relations"] = relations = {}
        for name, relation in self.relations.items():
            relations[name] = relation.on_entities(self.num_entities).mapped(visitor)
            if derived := self.derived_name(relation):
                relations[name].origin = new["face_rows"].offsets, derived
        return out

    def copied(self, turn: Callable[[Tensor], Tensor]) -> Self:
        return self.mapped(_FieldCopier(turn), space_bounds=dict(self.space_bounds))
