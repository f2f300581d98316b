"""The shapes of the ops' results, for torch.compile and for meta tensors."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from relcore._ops.calls import library

I8, I32, I64, F32, F64 = torch.int8, torch.int32, torch.int64, torch.float32, torch.float64


def _unknown() -> Any:
    return torch.library.get_ctx().new_dynamic_size()


def _new(like: Tensor, *results: tuple[Any, ...]) -> Any:
    """One tensor for each (dtype, *shape)."""
    made = tuple(like.new_empty(shape, dtype=dtype) for dtype, *shape in results)
    return made if len(made) > 1 else made[0]


def _complex(offsets: Tensor, neighbours: Tensor, ptr: Tensor, *_: Any) -> Any:
    n, faces = _unknown(), _unknown()
    rows = [(I64, n + 1), (I32, faces)]
    return _new(offsets, (I64, ptr.shape[0]), (I8, n), *rows, *rows, rows[0], (I32, _unknown()))


def _ksets(offsets: Tensor, neighbours: Tensor, ptr: Tensor, k: int, *_: Any) -> Any:
    n = _unknown()
    local, far = [(I64, n + 1), (I32, _unknown())], [(I64, n + 1), (I32, _unknown())]
    return _new(offsets, (I64, ptr.shape[0]), (I32, n, k), *local, *far)


def _slices(arrays: list[Tensor], spans: Any, targets: Any, extents: Tensor, chosen: Tensor) -> Any:
    sliced = [array.new_empty((_unknown(), *array.shape[1:])) for array in arrays]
    return [*sliced, extents.new_empty((extents.shape[0], chosen.shape[0] + 1))]


def _colour_tuples(colours: Tensor, firsts: Tensor, *relations: Any) -> Any:
    size, out = firsts.shape[0], []
    for members in relations[2]:
        offsets, columns = (I64, size + 1), (I32, _unknown())
        positions = [columns, offsets, columns] * (1 if members is None else 2)
        out += _new(colours, offsets, (F32, size), *positions)
    return out


def _drawn_rows(offsets: Tensor, _: Tensor, members: Any, *rest: Any) -> Any:
    n, shape = rest[2].shape[0], (1 if members is None else 2, _unknown())
    return _new(offsets, (I64, n + 1), (F64, n), (I32, *shape), (I64, *shape))


def _drawn_cells(offsets: Tensor, *rest: Any) -> Any:
    relation, (n, width), count = rest[4], rest[5].shape, _unknown()
    found = I32, 2 if relation in (2, 3) else 1, count, width
    return _new(offsets, (I64, n + 1), (F64, n), found, (F32, count))


def _arranged(members: Tensor, offsets: Tensor | None, *_: Any) -> Any:
    n = members.shape[0] if offsets is None else offsets.shape[0] - 1
    sizes = (I64, _unknown()), (I64, n), (I64, _unknown()), (I64, _unknown()), (I32, _unknown())
    return [*_new(members, *sizes)]


def _appended_edges(edge_index: Tensor, ptr: Tensor, *rest: Any) -> Any:
    n = _unknown()
    edges = (I64, 2, n), (I64, n), (torch.bool, n)
    return [*_new(ptr, *edges, (I64, ptr.shape[0]), (F32, 0 if rest[-1] is None else n))]


def _listed_complex(dim: Tensor, *rest: Any) -> Any:
    n, edges, x = dim.shape[0], _unknown(), rest[-3]
    tuples = (I64, 3, _unknown()), (I64, 3, _unknown()), (I64, 2, edges), (I64, edges)
    means = [] if x is None else [(F32, n, x.shape[1])]
    return [*_new(dim, *tuples, (I64, 1, 4), (I32, n, 3), *means)]


def _sparse(like: Tensor, rows: int, dtype: torch.dtype = F64) -> Any:
    entries = _unknown()
    return _new(like, (I64, rows + 1), (I32, entries), (dtype, entries))


def _curvature(offsets: Tensor, neighbours: Tensor, *_: Any) -> Any:
    edges = neighbours.shape[0] // 2
    return _new(offsets, (I64, 2, edges), (F64, edges))


def _eigenvectors(offsets: Tensor, neighbours: Tensor, ptr: Tensor, x: Any, k: int, _: int) -> Any:
    n = offsets.shape[0] - 1
    return _new(offsets, (F32, n, k), (F64, ptr.shape[0] - 1, k), (torch.bool, n))


def _pairs(like: Tensor, *_: Any) -> Any:
    return _new(like, (I64, 2, _unknown()))


def _steps(offsets: Tensor, neighbours: Tensor, *_: Any) -> Any:
    k = _unknown()
    return _new(offsets, (I64, 2, k), (I64, 2, k), (F64, k), (F64, neighbours.shape[0] // 2))


def _shared_backward(gradient: Tensor, sender: Tensor, shared: Tensor | None, *_: Any) -> Any:
    n, width = sender.shape
    return sender.new_empty((n, width)), sender.new_empty((0 if shared is None else n, width))


def _reduced(x: list[Tensor], offsets: Tensor) -> Tensor:
    return x[0].new_empty((offsets.shape[0] - 1, x[0].shape[1]))


def _selected(dim: Tensor, offsets: Tensor, *_: Any) -> Any:
    entries = _unknown()
    return _new(offsets, (I64, offsets.shape[0]), (I32, entries), (I64, entries))


def _typed_edges(index: list[Tensor]) -> Any:
    total = sum(each.shape[1] for each in index)
    return _new(index[0], (I64, 2, total), (I64, total))


def _distinct(dim: Tensor, *_: Any) -> Any:
    cells = _unknown()
    return _new(dim, (I64, cells + 1), (I32, _unknown()), (I32, cells))


def _tuple_backward(
    gradient: Any, extreme: Any, x: Any, positions: Any, index: Tensor, *rest: Any
) -> Any:
    return x[0].new_empty(index.shape[1:]) if rest[1] is None else _reduced(x, rest[1])


def _attention(query: Tensor, key: Tensor, value: Tensor, *_: Any) -> Any:
    dtype, shape = F64 if value.dtype == F64 else F32, (query.shape[0], value.shape[1])
    return _new(value, (dtype, *shape, value.shape[2]), (dtype, *shape, 2))


def _attention_backward(gradient: Tensor, out: Tensor, *rest: Any) -> Any:
    dtype = F64 if rest[5].dtype == F64 else F32
    return [out.new_empty(each.shape, dtype=dtype) for each in rest[3:6]]


def _program_backward(gradient: Tensor, out: Any, workspace: Any, tensors: Any, *rest: Any) -> Any:
    return [gradient.new_empty(tensors[slot].shape, dtype=F32) for slot in rest[-1]]


_FAKES: dict[str, Callable[..., Any]] = {
    "simple_graph": lambda edges, ptr, edge_ptr, n: _new(edges, (I64, n + 1), (I32, _unknown())),
    "edge_sources": lambda edges, *rest: _new(edges, (I64, rest[-1].shape[0] // 2)),
    "group": lambda keys, n: _new(keys, (I64, n + 1), (I32, keys.shape[0])),
    "transpose": lambda offsets, columns, n: _new(offsets, (I64, n + 1), (I32, columns.shape[0])),
    "list_tuples": lambda offsets, *_: _new(offsets, (I64, 3, _unknown())),
    "segment_rows": lambda ptr, n: _new(ptr, (I32, n), (I64, n + 1), (I32, n)),
    "size_scale": lambda offsets, _, is_double: _new(
        offsets[0], (F64 if is_double else F32, offsets[0].shape[0] - 1)
    ),
    "list_entries": lambda offsets, columns: _new(offsets, (I64, 2, columns.shape[0])),
    "list_pairs": lambda offsets, *_: _new(offsets, (I64, offsets.shape[0]), (I32, _unknown())),
    "tuple_checksum": lambda index, tags: _new(tags, (I64, 1)),
    "typed_edges": _typed_edges,
    "face_signs": lambda dim, offsets, columns, *_: _new(offsets, (F32, columns.shape[0])),
    "select_entries": _selected,
    "list_balls": lambda offsets, *_: _new(offsets, (I64, offsets.shape[0]), (I32, _unknown())),
    "distinct_cells": _distinct,
    "build_complex": _complex,
    "slice_graphs": _slices,
    "refine_colours": lambda keys, *_: _new(keys[0], (I32, keys[0].shape[0]), (I32, _unknown())),
    "colour_tuples": _colour_tuples,
    "lift_triangles": _complex,
    "lift_cliques": _complex,
    "lift_rings": _complex,
    "lift_ksets": _ksets,
    "linear_sum": lambda x, offsets, *_: _reduced(x, offsets[0]),
    "shared_sum": lambda sender, *_: sender.new_empty(sender.shape),
    "shared_sum_backward": _shared_backward,
    "tuple_reduce": lambda x, positions, index, weight, offsets, *_: _reduced(x, offsets),
    "tuple_reduce_backward": _tuple_backward,
    "attention": _attention,
    "attention_backward": _attention_backward,
    "scatter_rows": lambda src, index, n, _: _new(src, (src.dtype, n, src.shape[1]), (I64, n)),
    "scatter_rows_backward": lambda gradient, src, *_: src.new_empty(src.shape),
    "gather_rows": lambda x, index, counts: x.new_empty((index.shape[0], x.shape[1])),
    "softmax_rows": lambda src, *_: src.new_empty(src.shape),
    "softmax_rows_backward": lambda gradient, out, *_: out.new_empty(out.shape),
    "run_program": lambda tensors, code, *_: _new(tensors[0], (F32, *code[:2]), (F32, _unknown())),
    "run_program_backward": _program_backward,
    "dropout_factors": lambda x, p, seed: x.new_empty(x.numel(), dtype=F32),
    "nonzero_rows": lambda x, most: [*_sparse(x, x.shape[0], F32)],
    "sample_rows": _drawn_rows,
    "sample_cells": _drawn_cells,
    "arrange_cells": _arranged,
    "number_cells": lambda table, known, _, found: _new(table, (I32, found.shape[0]), (I64, 1)),
    "sparse_sum": lambda offsets, *_: _sparse(offsets[0], offsets[0].shape[0] - 1),
    "power_rows": lambda offsets, columns, values, rows, t: _sparse(offsets, rows.shape[0]),
    "power_entries": lambda offsets, *rest: _new(offsets, (F64, rest[-2].shape[0])),
    "extended_forman": lambda offsets, columns, values: _new(offsets, (F64, columns.shape[0])),
    "forman_curvature": _curvature,
    "balanced_curvature": _curvature,
    "ollivier_curvature": _curvature,
    "edge_betweenness": lambda offsets, columns, ptr: _new(offsets, (F64, columns.shape[0] // 2)),
    "walk_returns": lambda offsets, _, ptr, t: _new(offsets, (F32, offsets.shape[0] - 1, t)),
    "laplacian_vectors": _eigenvectors,
    "rewire_afr": _steps,
    "rewire_sdrf": _steps,
    "rewire_borf": _steps,
    "prune": lambda offsets, neighbours, ptr, index, *_: [
        *(_new(offsets, (torch.bool, tuples.shape[1])) for tuples in index),
        _pairs(offsets),
    ],
    "rewire_fosr": _pairs,
    "spectral_gap": lambda offsets, *rest: _new(offsets, (F64, rest[2].shape[0] - 1)),
    "join_components": _pairs,
    "rewire_gtr": _pairs,
    "rewire_influence": _pairs,
    "collapse_listed": lambda edge_index, tuples, size: _sparse(edge_index, size),
    "append_pairs": lambda edges, types, pairs, _: _new(
        edges,
        (I64, 2, total := edges.shape[1] + 2 * pairs.shape[1]),
        (I64, total),
        (I64, 2, 2 * pairs.shape[1]),
    ),
    "append_edges": _appended_edges,
    "list_complex": _listed_complex,
    "rewire_digl": lambda offsets, *_: _sparse(offsets, offsets.shape[0] - 1, F32),
    "rewire_laser": lambda offsets, neighbours, ptr, radius, rho: [
        part
        for _ in range(radius - 1)
        for part in _new(offsets, (I64, offsets.shape[0]), (I32, _unknown()))
    ],
}
for _name, _fake in _FAKES.items():
    torch.library.register_fake(f"relcore::{_name}", _fake, lib=library)
