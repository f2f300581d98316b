"""Draws the cells around some seeds, level by level, and makes a batch of them."""

import zlib
from functools import partial

import torch
from torch import Tensor

from relcore._ops import Rows
from relcore.engine.trimming import Block, Levels, Plan
from relcore.sampling.batch import Origin, Sample
from relcore.sampling.numbering import Numbering
from relcore.sampling.source import ALL, NO_LIMIT, Source
from relcore.structure.table import TRAITS

Blocks = list[dict[str, Block]]


def draw_levels(
    source: Source, seeds: Tensor, plan: Plan, fanouts: tuple[int, ...], key: int, most: int
) -> tuple[Tensor, list[int], Blocks]:
    """The cells, each level's size and each step's tuples. Every use of a relation is drawn on its
    own, so that sums of sums have no bias either."""
    numbering = Numbering(source.width)
    numbering.numbers(seeds)
    sizes, blocks = [0] * len(plan) + [numbering.count], Blocks({} for _ in plan)
    for level in range(len(plan), 0, -1):
        (hop, end, readers), cells, drawn = plan[level - 1], numbering.cells, {}
        for name in readers:
            receivers = cells
            if end > level:
                is_needed = torch.arange(len(cells)) < sizes[end]
                for at, other in readers[name]:
                    for position in range(1, blocks[at - 1][other].arity):
                        is_needed[blocks[at - 1][other].rows(position).columns] = True
                receivers = cells.where(is_needed[:, None], -1)
            seed = key ^ zlib.crc32(f"{len(plan) - level} {name}".encode())
            drawn[name] = source.draw(name, receivers, fanouts[hop], seed, most)
        numbers = {name: [*map(numbering.numbers, each.cells)] for name, each in drawn.items()}
        sizes[level - 1] = numbering.count
        for name, each in drawn.items():
            rows = [Rows(each.offsets, columns) for columns in numbers[name]]
            given = source.arity(name), numbering.count, each.weight, each.scale(fanouts[hop])
            blocks[level - 1][name] = Block.drawn(rows, *given)
    return numbering.cells, sizes, blocks


def _with_vertices_first(
    source: Source, cells: Tensor, fanout: int, key: int
) -> tuple[Tensor, Tensor, Tensor, Rows, Tensor | None]:
    """The batch's entities are all its cells' vertices, and then the other cells. Gives the
    vertices, the entities, each cell's entity, and each entity's vertices with their scale."""
    own = source.vertex_numbers(cells)
    is_vertex = own >= 0
    first, later = is_vertex.nonzero().view(-1), (~is_vertex).nonzero().view(-1)
    others, numbering = cells.index_select(0, later), Numbering(1)
    members, scale = source.members(others, fanout, key)
    numbering.numbers(own.index_select(0, first)[:, None])
    columns = numbering.numbers(members.columns[:, None])
    vertices = numbering.cells.view(-1)
    count = len(vertices) * source.data.has_vertex_entities
    entities = torch.empty(len(cells), dtype=torch.long)
    entities.index_copy_(0, first, torch.arange(len(first)))
    entities.index_copy_(0, later, torch.arange(count, count + len(later)))
    rows = Rows(
        torch.cat([torch.arange(count), members.offsets + count]),
        torch.cat([torch.arange(count, dtype=torch.int32), columns]),
    )
    scale = None if scale is None else torch.cat([scale.new_ones(count), scale])
    return vertices, torch.cat([source.cells_of(vertices[:count]), others]), entities, rows, scale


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
        vertices, in_order, entities, rows, scale = cells.view(-1), cells, None, None, None
        if like.cell_rows is not None:
            widest = ALL if ALL in fanouts or not fanouts else max(fanouts)
            parts = _with_vertices_first(source, cells, widest, key)
            vertices, in_order, entities, rows, scale = parts
        size, n_id, dim = len(in_order), vertices.long(), source.dim(in_order)
        own_dim = dim if dim is None or entities is None else dim.index_select(0, entities)
        batch = Sample.blank(
            torch.tensor([0, size]),
            size,
            torch.tensor([0, len(n_id)]),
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
        batch.cell_data = source.cell_data(batch, in_order)
        batch.mark_as_drawn()
        return batch
