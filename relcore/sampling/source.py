"""What batches are drawn from, and the source that is a whole structure."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor

from relcore._ops import Rows, ops
from relcore.relations import Product, Relation
from relcore.structure import Structure

ALL, NO_LIMIT = -1, -1


class Drawn(NamedTuple):
    offsets: Tensor  # of each receiver's tuples
    totals: Tensor  # how many it has in the whole
    cells: Tensor  # `[positions after the first, tuples, width]`
    weight: Tensor | None = None

    def scale(self, fanout: int) -> Tensor | None:
        """What makes each receiver's sum an estimate of the whole's without bias."""
        return None if fanout == ALL else self.totals / self.offsets.diff().clamp_(min=1)


class Source(ABC):
    """A cell is a row of `width` int32 numbers. One that starts with -1 receives nothing."""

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
    def draw(self, name: str, cells: Tensor, fanout: int, seed: int, most: int) -> Drawn: ...

    def received(self, name: str, kind: str, cells: Tensor) -> Tensor:
        """In the whole: each cell's "count" of tuples, their "strength", or its "magnitude"."""
        return self.draw(name, cells, 0, 0, NO_LIMIT).totals

    @abstractmethod
    def dim(self, cells: Tensor) -> Tensor | None: ...

    @abstractmethod
    def vertex_numbers(self, cells: Tensor) -> Tensor:
        """-1 for a cell that is no vertex."""

    @abstractmethod
    def members(self, cells: Tensor, fanout: int, seed: int) -> tuple[Rows, Tensor | None]:
        """The cells' vertices. If only some were drawn, also the scale of sums over them."""

    @abstractmethod
    def cell_data(self, batch: Structure, cells: Tensor) -> dict[str, Tensor]:
        """For a batch with these entities, which has its vertex data and its cells' vertices."""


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
        return (s.vertex_entities()[seeds] if is_shifted else seeds).int()[:, None]

    def draw(self, name: str, cells: Tensor, fanout: int, seed: int, most: int) -> Drawn:
        relation, given = self._relation(name), (cells.view(-1), fanout, seed, most)
        if isinstance(relation, Product):
            left, right, is_ternary = relation.left, relation.right, relation.without_self
            *sizes, found, slots = ops.sample_rows(
                *left.rows(1), *right.rows(1), is_ternary, *given
            )
            first, second = right.weights_at(slots[0]), left.weights_at(slots[1])
            weight = second if first is None else first if second is None else first * second
            return Drawn(sizes[0], sizes[1], found[: 1 + is_ternary, :, None], weight)
        rows = relation.rows(min(1, relation.arity - 1))
        offsets, totals, found, (slots,) = ops.sample_rows(*rows, None, None, False, *given)
        if relation.arity > 2:
            later = [relation.rows(j).columns[slots] for j in range(2, relation.arity)]
            found = torch.stack([found[0], *later])
        return Drawn(offsets, totals, found[:, :, None], relation.weights_at(slots))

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

    def vertex_numbers(self, cells: Tensor) -> Tensor:
        s, entities = self.data, cells.view(-1)
        if not s.has_vertex_entities:
            return torch.full_like(entities, -1)
        if len(s) == 1:
            return entities.where(entities < s.num_vertices, -1)
        graph = torch.bucketize(entities, s.ptr[1:], right=True)
        vertices = entities - s.ptr[graph] + s.vertex_ptr[graph]
        return vertices.where(vertices < s.vertex_ptr[graph + 1], -1).int()

    def members(self, cells: Tensor, fanout: int, seed: int) -> tuple[Rows, Tensor | None]:
        assert self.data.cell_rows is not None
        if fanout != ALL:
            fanout = max(fanout, _LARGE_CELL if self.data.is_oriented else 1)
        given = None, None, False, cells.view(-1), fanout, seed, NO_LIMIT
        drawn = Drawn(*ops.sample_rows(*self.data.cell_rows, *given)[:3])
        is_whole = drawn.cells.shape[1] == int(drawn.totals.sum())
        return Rows(drawn.offsets, drawn.cells[0]), None if is_whole else drawn.scale(fanout)

    def cell_data(self, batch: Structure, cells: Tensor) -> dict[str, Tensor]:
        return {k: v.index_select(0, cells.view(-1)) for k, v in self.data.cell_data.items()}
