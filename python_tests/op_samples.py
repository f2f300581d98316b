"""Valid arguments for every op."""

from unittest import mock

import networkx as nx
import torch
from samples import as_data

import relcore

ops = torch.ops.relcore


def _program(layer, x, s):
    """The arguments with which a layer calls run_program."""
    seen = []

    def note(tensors, *rest):
        seen.append(([t if t is None else t.detach().clone() for t in tensors], *rest))
        return ops.run_program(tensors, *rest)

    with mock.patch.object(relcore._ops.ops, "run_program", note), torch.no_grad():
        layer(x, s)
    return seen[0]


def op_samples(device="cpu"):
    def numbers(*shape, dtype=torch.float64):
        return torch.rand(*shape, dtype=dtype, device=device) + 0.1

    def integers(*values):
        return torch.tensor(values, device=device)

    edges, ptr = (
        as_data(nx.disjoint_union(nx.wheel_graph(6), nx.barbell_graph(3, 0)), device).edge_index,
        integers(0, 6, 12),
    )
    graph = ops.simple_graph(edges, ptr, None, 12)
    offsets, columns = graph
    weight = torch.ones_like(columns, dtype=torch.float64)
    entity_ptr, dim, *incidence, cell_offsets, cell_vertices = ops.lift_triangles(*graph, ptr, 2)
    n = len(incidence[0]) - 1
    index = torch.randint(12, (3, 20), dtype=torch.int32, device=device)
    grouping = ops.group(index[0], 12)
    tuples = [numbers(12, 3), numbers(12, 3)], [1, 2], index, numbers(20)
    terms = [
        [incidence[0]] * 2,
        [incidence[1]] * 2,
        [None, incidence[2]],
        [None, incidence[3]],
        [numbers(len(incidence[1])), None],
        [numbers(n), None],
        [None, numbers(n)],
    ]
    matrix = offsets, columns, numbers(len(columns))
    arcs = relcore.lift(edges, "none").relations["upper"].index.int()
    cells = (
        integers(2, 2, 3, 2, 2, 2).to(torch.int8),
        integers(0, 3, 7, 12, 15, 18, 20),
        integers(0, 1, 2, 1, 3, 2, 4, 0, 1, 2, 3, 4, 2, 1, 0, 6, 7, 8, 8, 11).int(),
    )
    heads = [numbers(n, 2, 9) for _ in range(3)]
    attended = *heads, *incidence, True
    src, keys = numbers(20, 3), index[0].long()
    samples = {
        "attention": attended,
        "attention_backward": (
            numbers(n, 2, 9),
            *ops.attention(*attended),
            *incidence[:2],
            *attended,
        ),
        "gather_rows": (numbers(12, 3), keys, keys.new_full((12,), 2)),
        "softmax_rows": (src, keys, 12),
        "softmax_rows_backward": (numbers(20, 3), src, keys, 12),
        "scatter_rows": (src, keys, 12, 3),
        "scatter_rows_backward": (numbers(12, 3), src, ops.scatter_rows(src, keys, 12, 2)[0], keys),
        "tuple_checksum": ([index.long(), edges], index[0].long()),
        "typed_edges": ([index.long(), edges, edges[:1]],),
        "face_signs": (dim, *incidence[:2], cell_offsets, cell_vertices),
        "select_entries": (dim, *incidence[:2], 2, 1),
        "list_balls": (*graph, 2),
        "distinct_cells": (*cells, 12, False),
        "build_complex": (*graph, ptr, *cells, integers(0, 0, 0, 0, 1, 1).int(), False, 0),
        "simple_graph": (edges % 6, ptr, integers(0, 10, 17), 12),
        "edge_sources": (edges, ptr, None, *graph),
        "group": (index[0], 12),
        "transpose": (*graph, 12),
        "list_tuples": incidence,
        "segment_rows": (ptr, 12),
        "size_scale": ([graph[0], graph[0]], 2, False),
        "list_entries": graph,
        "list_pairs": incidence,
        "slice_graphs": (
            [*incidence[:2], numbers(n, 2)],
            [0, 1, 0],
            [1, 0, -1],
            torch.stack([entity_ptr, incidence[0][entity_ptr]]).cpu(),
            torch.tensor([1, 0, 1]),
        ),
        "refine_colours": (
            [numbers(n, 3).round(), dim],
            [dim.int()] * 2,
            *terms[:4],
        ),
        "colour_tuples": (dim.int(), integers(0, 7, n - 1).int(), *terms[:4], 999),
        "lift_triangles": (*graph, ptr, 2, 0),
        "lift_cliques": (*graph, ptr, 3, 0),
        "lift_rings": (*graph, ptr, 6, 0),
        "lift_ksets": (*graph, ptr, 2, 0),
        "linear_sum": ([numbers(n, 3), numbers(n, 3)], *terms, [numbers(1), None]),
        "shared_sum": (numbers(n, 3), numbers(n, 3), *incidence, 2),
        "shared_sum_backward": (numbers(n, 3), numbers(n, 3), numbers(n, 3), *incidence, 1),
        "tuple_reduce": (*tuples, *grouping, 2, 2),
        "tuple_reduce_backward": (numbers(12, 3), numbers(12, 3), *tuples, *grouping, 1),
        "sparse_sum": (*terms, True),
        "power_rows": (*matrix, integers(0, 7), 3),
        "power_entries": (*matrix, integers(0, 7), integers(0, 1, 3), integers(1, 2, 9).int(), 3),
        "extended_forman": matrix,
        "forman_curvature": (*graph, 4),
        "balanced_curvature": (*graph, None),
        "ollivier_curvature": (*graph, 0.5, numbers(12) > 0),
        "edge_betweenness": (*graph, ptr),
        "walk_returns": (*graph, ptr, 5),
        "laplacian_vectors": (*graph, ptr, numbers(12, 2).round(), 7, 6),
        "rewire_afr": (*graph, ptr, 3, 0, 4),
        "rewire_sdrf": (*graph, ptr, 3, 0, 5.0),
        "rewire_borf": (*graph, ptr, 3),
        "prune": (
            *graph,
            ptr,
            [arcs],
            *([part] for part in ops.group(arcs[0], 12)),
            3,
            True,
            False,
        ),
        "rewire_fosr": (*graph, weight, ptr, 3, 0),
        "spectral_gap": (*graph, weight, ptr, 99),
        "join_components": (*graph, integers(0, 12), 3),
        "collapse_listed": (arcs.long(), [integers(0, 1, 2, 3, 3, 4).view(3, 2)], 12),
        "append_pairs": (arcs.long(), arcs[0].long(), integers(0, 1, 5, 4).view(2, 2), 1),
        "append_edges": (
            arcs.long() % 6,
            ptr,
            integers(0, 5, arcs.shape[1]),
            [graph[0]],
            [graph[1]],
            weight,
        ),
        "list_complex": (*ops.lift_triangles(*graph, ptr, 2)[1:], numbers(12, 3), 12, 24),
        "rewire_digl": (*graph, ptr, 3, 0.15, 1e-4),
        "rewire_laser": (*graph, ptr, 3, 0.5),
        "rewire_influence": (*matrix, ptr, torch.full((12,), 7, dtype=torch.int8), 3, 0, 2),
    }

    def singles(*shape):
        return numbers(*shape, dtype=torch.float32)

    layer, s = relcore.nn.PublishedCINConv(3, 2).to(device), relcore.lift(edges, "clique")
    pruned = s.with_relations(
        {"upper": relcore.Relation(s.relation("upper").index), "boundary": s.relation("boundary")}
    )
    programs = [
        _program(each, singles(s.num_entities, 3), own)
        for each, own in ((layer, pruned), (relcore.nn.CINConv(3, 2).to(device), s))
    ]
    out, workspace = ops.run_program(*programs[1])
    wanted = [
        slot for slot, t in enumerate(programs[1][0]) if t is not None and t.is_floating_point()
    ]
    samples |= {
        "run_program": programs[0],
        "run_program_backward": (singles(*out.shape), out, workspace, *programs[1][:3], wanted),
    }
    if torch.device(device).type != "cpu":
        return samples
    hubs = integers(0, 1, *[-1] * 10).int(), integers([0b111110], [0b100101])
    receivers = integers([0, 1, 2], [3, -1, -1], [0, 4, -1]).int()
    inverse = torch.eye(4, dtype=torch.float64)[None] + numbers(1, 4, 4) / 20
    return samples | {
        "dropout_factors": (singles(5, 40), 0.3, 7),
        "sample_rows": (*incidence, True, integers(7, 0, 8, 20).int(), None, 2, 0, -1),
        "sample_cells": (*graph, *hubs, False, 2, receivers, numbers(3) > 0, 3, 0, 99),
        "arrange_cells": (receivers, None, None, 12, True),
        "number_cells": (ptr.new_zeros(64), index.new_zeros(20, 3), 0, index.T % 3),
        "nonzero_rows": (singles(5, 40).round(), 999),
        "rewire_gtr": (
            inverse,
            inverse @ inverse,
            torch.zeros(1, 4, 4, dtype=torch.bool),
            integers(4),
            integers(0),
            integers(2),
        ),
    }
