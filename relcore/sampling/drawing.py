"""Draws the cells around some seeds, level by level, and makes a batch of them."""

import math
import zlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from relcore._ops import Rows, ops
from relcore.engine.trimming import Block, Levels, Plan
from relcore.sampling.batch import Origin, Sample
from relcore.sampling.numbering import Numbering
from relcore.sampling.source import ALL, NO_LIMIT, Request, Source
from relcore.structure.table import TRAITS

Blocks = list[dict[str, Block]]


def draw_levels(
    source: Source, seeds: Tensor, plan: Plan, fanouts: tuple[int, ...], key: int, most: int
) -> tuple[Tensor, list[int], Blocks]:
    """The cells, each level's size and each step's tuples. Every use of a relation is drawn on its
    own, so that sums of sums have no bias either."""
    numbering = Numbering(source.width, len(seeds) * math.prod(1 + abs(each) for each in fanouts))
    numbering.numbers(seeds)
    sizes, blocks = [0] * len(plan) + [numbering.count], Blocks({} for _ in plan)
    for level in range(len(plan), 0, -1):
        (hop, end, readers), cells, drawn = plan[level - 1], numbering.cells, {}
        for name in readers:
            is_needed = None
            if end > level:
                is_needed = torch.zeros(len(cells), dtype=torch.bool)
                is_needed[: sizes[end]] = True
                for at, other in readers[name]:
                    for position in range(1, blocks[at - 1][other].arity):
                        is_needed.index_fill_(
                            0, blocks[at - 1][other].rows(position).columns.long(), True
                        )
            seed = key ^ zlib.crc32(f"{len(plan) - level} {name}".encode())
            drawn[name] = source.draw(name, cells, Request(is_needed, fanouts[hop], seed, most))
        numbering.reserve(sum(each.cells.numel() for each in drawn.values()) // source.width)
        numbers = {
            name: [*map(numbering.numbers, each.cells.unbind())] for name, each in drawn.items()
        }
        sizes[level - 1] = numbering.count
        for name, each in drawn.items():
            rows = [Rows(each.offsets, columns) for columns in numbers[name]]
            scale = None if fanouts[hop] == ALL else each.scale
            given = source.arity(name), numbering.count, each.weight, scale
            blocks[level - 1][name] = Block.drawn(rows, *given)
    return numbering.cells, sizes, blocks


class _Arranged(NamedTuple):
    """A batch's entities are all its cells' vertices, and then the other cells."""

    vertices: Tensor
    cells: Callable[[], Tensor]  # of the entities
    dim: Tensor | None
    entities: Tensor | None = None  # of the cells as they were drawn
    rows: Rows | None = None  # of each entity's vertices
    pool_scale: Tensor | None = None


def _arranged(
    source: Source, cells: Tensor, dim: Tensor | None, fanout: int, key: int
) -> _Arranged:
    s = source.template
    if s.cell_rows is None:
        return _Arranged(cells.view(-1).long(), cells.detach, dim)
    *members, scale = source.members(cells, fanout, key)
    vertices, entities, later, *rows = ops.arrange_cells(
        *members, source.data.num_vertices, s.has_vertex_entities
    )
    first = vertices[: None if s.has_vertex_entities else 0]

    def in_order(values: Tensor, of_vertices: int) -> Tensor:
        return torch.constant_pad_nd(values.index_select(0, later), (len(first), 0), of_vertices)

    return _Arranged(
        vertices,
        partial(_cells_in_order, source, first, cells, later),
        None if dim is None else in_order(dim, 0),
        entities,
        Rows(*rows),
        None if scale is None else in_order(scale, 1),
    )


def _cells_in_order(source: Source, vertices: Tensor, cells: Tensor, later: Tensor) -> Tensor:
    return torch.cat([source.cells_of(vertices), cells.index_select(0, later)])


def _bounds(size: int) -> Tensor:
    return torch.from_numpy(np.array([0, size], np.int64))  # quicker than torch.tensor


def draw(
    source: Source,
    seeds: Tensor,
    fanouts: tuple[int, ...],
    key: int,
    plan: Plan,
    most: int = NO_LIMIT,
) -> Sample:
    """`seeds` are different cells, and `key` decides all that is random."""
    with torch.inference_mode(False):  # or changes to the batch would leave no trace
        cells, sizes, blocks = draw_levels(source, seeds, plan, fanouts, key, most)
        like, data = source.template, source.data
        widest, own_dim = ALL if ALL in fanouts else max(fanouts, default=ALL), source.dim(cells)
        n_id, in_order, dim, entities, rows, scale = _arranged(source, cells, own_dim, widest, key)
        size = len(n_id) if rows is None else len(rows.offsets) - 1
        batch = Sample.blank(
            _bounds(size),
            size,
            _bounds(len(n_id)),
            len(n_id),
            stored_dim=dim,
            cell_rows=rows,
            pool_scale=scale,
            levels=Levels(plan, sizes, blocks, entities, own_dim, size, cells.device),
            origin=Origin(source, fanouts, in_order, partial(draw, source, seeds, fanouts, key)),
            shared_data=data.shared_data | {"batch_size": len(seeds)},
            **{name: getattr(like, name) for name in TRAITS},
        )
        batch.relations = {name: batch.derived(name) for name in like.relations}
        batch.graph_data = data.graph_data if len(data) == 1 else {}
        of_vertices = {k: v.index_select(0, n_id) for k, v in data.vertex_data.items()}
        batch.vertex_data = of_vertices | {"n_id": n_id}
        batch.cell_data = source.cell_data(batch)
        batch.mark_as_drawn()
        return batch
