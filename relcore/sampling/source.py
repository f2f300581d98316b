"""What batches are drawn from, and the source that is a whole structure."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import torch
from torch import Tensor

from relcore._ops import ops
from relcore.relations import Product, Relation
from relcore.structure import Structure

ALL, NO_LIMIT = -1, -1


class Request(NamedTuple):
    """The last arguments of the ops that draw."""

    is_needed: Tensor | None = None  # for each receiver; by default all are
    fanout: int = ALL  # 0 only counts
    seed: int = 0
    most: int = NO_LIMIT  # tuples, past which SizeLimitError is raised


class Drawn(NamedTuple):
    offsets: Tensor  # of each receiver's tuples
    scale: Tensor  # its tuples in the whole for each of these, or all of them if it got none
    cells: Tensor  # `[positions after the first, tuples, width]`
    weight: Tensor | None = None


class Members(NamedTuple):
    """The cells' vertices, as `arrange_cells` takes them."""

    members: Tensor
    offsets: Tensor | None = None
    is_vertex: Tensor | None = None
    scale: Tensor | None = None  # of sums over them, if only some were drawn


class Source(ABC):
    """A cell is a row of `width` int32 numbers."""

    width: int
    data: Structure  # holds the vertices' data
    template: Structure  # has the traits, relations and categories that a model is built on

    @property
    def num_seeds(self) -> int:
        """The vertices, or the entities if no vertices are among them."""
        return self.data.num_vertices if self.data.has_vertex_entities else self.data.num_entities

    @abstractmethod
    def arity(self, name: str) -> int:
        """It refuses a relation that it cannot draw from."""

    @abstractmethod
    def cells_of(self, seeds: Tensor) -> Tensor: ...

    @abstractmethod
    def draw(self, name: str, cells: Tensor, request: Request) -> Drawn: ...

    def received(self, name: str, kind: str, cells: Tensor) -> Tensor:
        """In the whole: each cell's "count" of tuples, their "strength", or its "magnitude"."""
        return self.draw(name, cells, Request(fanout=0)).scale

    @abstractmethod
    def dim(self, cells: Tensor) -> Tensor | None: ...

    @abstractmethod
    def members(self, cells: Tensor, fanout: int, seed: int) -> Members: ...

    @abstractmethod
    def cell_data(self, batch: Any) -> dict[str, Tensor]:
        """For a batch that has all else."""


_LARGE_CELL = 64  # vertices. The order of a smaller cell's, which orients it, is always kept.


class Stored(Source):
    """A cell is its entity's number."""

    width = 1

    def __init__(self, s: Structure) -> None:
        self.data = self.template = s
        self._relations: dict[str, Relation] = {}

    def _relation(self, name: str) -> Relation:
        if name not in self._relations:
            self._relations[name] = self.data.relation(name)
        return self._relations[name]

    def arity(self, name: str) -> int:
        return self._relation(name).arity

    def cells_of(self, seeds: Tensor) -> Tensor:
        s = self.data
        is_shifted = len(s) > 1 and s.has_vertex_entities
        return (s.vertex_entities()[seeds] if is_shifted else seeds).int().unsqueeze(1)

    def draw(self, name: str, cells: Tensor, request: Request) -> Drawn:
        relation, given = self._relation(name), (cells.view(-1), *request)
        if isinstance(relation, Product):
            left, right, is_ternary = relation.left, relation.right, relation.without_self
            *sizes, found, slots = ops.sample_rows(
                *left.rows(1), *right.rows(1), is_ternary, *given
            )
            first, second = right.weights_at(slots[0]), left.weights_at(slots[1])
            weight = second if first is None else first if second is None else first * second
            return Drawn(sizes[0], sizes[1], found[: 1 + is_ternary, :, None], weight)
        rows = relation.rows(min(1, relation.arity - 1))
        offsets, scale, found, slots = ops.sample_rows(*rows, None, None, False, *given)
        if relation.arity > 2:
            later = [relation.rows(j).columns[slots[0]] for j in range(2, relation.arity)]
            found = torch.stack([found[0], *later])
        weight = relation.weights_at(slots[0]) if relation.is_weighted else None
        return Drawn(offsets, scale, found.unsqueeze(2), weight)

    def received(self, name: str, kind: str, cells: Tensor) -> Tensor:
        relation = self._relation(name)
        if kind == "count" or not relation.is_weighted:
            return super().received(name, kind, cells)

        def compute() -> Tensor:
            return relation.strength(torch.float64, kind == "magnitude")

        whole = compute() if relation.learns else relation.cached(("received", kind), compute)
        return whole.index_select(0, cells.view(-1))

    def dim(self, cells: Tensor) -> Tensor | None:
        dim = self.data.stored_dim
        return None if dim is None else dim.index_select(0, cells.view(-1))

    def members(self, cells: Tensor, fanout: int, seed: int) -> Members:
        s, entities = self.data, cells.view(-1)
        assert s.cell_rows is not None
        if fanout != ALL:
            fanout = max(fanout, _LARGE_CELL if s.is_oriented else 1)
        given = None, None, False, entities, *Request(None, fanout, seed)
        offsets, scale, (members,), _ = ops.sample_rows(*s.cell_rows, *given)
        graph = torch.bucketize(entities, s.ptr[1:], right=True) if len(s) > 1 else 0
        is_vertex = entities < s.ptr[graph] + s.vertex_ptr.diff()[graph]
        return Members(members, offsets, is_vertex, scale if (scale > 1).any() else None)

    def cell_data(self, batch: Any) -> dict[str, Tensor]:
        entities = batch.origin.cells().view(-1)
        return {name: rows.index_select(0, entities) for name, rows in self.data.cell_data.items()}
