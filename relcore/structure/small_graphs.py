"""Short ways to and within PyG's form, for transforms, which meet many small graphs of one kind.

What the first graph shows of names and descriptions is kept, and each later one costs a few calls.
"""

import json
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from relcore._ops import Rows, ops
from relcore.graphs.pyg import with_store
from relcore.internals import store_of
from relcore.relations import Collapsed
from relcore.structure.pyg import DESCRIPTION, OWN, SHAPES, SIZES, checksum, exported_value
from relcore.structure.table import Table

_CORE = "edge_index", "edge_type", SIZES, "num_nodes"
_LISTED = "lower_index", "upper_index", "edge_index", "edge_type", SIZES, SHAPES, "x"
_FEW_TUPLES = 1 << 14  # beyond these, the factored form is quicker to collapse


class ComplexExport:
    """`to_data` for complexes with their own four relations, and the same names as the first."""

    def __init__(self, first: Any) -> None:
        self._blank, self._text = with_store(first, {}), first[DESCRIPTION]
        names = json.loads(self._text)["names"]
        self._names = {key: (*key.split("/", 1), name) for key, name in names.items() if "/" in key}
        self._own = [names[key] for key in ("face_index", "cell_vertices", "edge_ends")]

    def __call__(self, s: Table, x: Tensor | None, edge_index: Tensor) -> Any:
        """With `x`, which has a row for each vertex, the cells get its means."""
        dim, faces, cofaces, cells = s.stored_dim, s.face_rows, s.coface_rows, s.cell_rows
        assert faces is not None
        assert cofaces is not None
        assert cells is not None
        store = {
            name: exported_value(s, key, s.data_tables[table][own])
            for key, (table, own, name) in self._names.items()
        }
        sizes = s.num_vertices, edge_index.shape[1]
        store.update(zip(_LISTED, ops.list_complex(dim, *faces, *cofaces, *cells, x, *sizes)))
        store.update(zip(self._own, (faces.columns, cells.columns, edge_index)))
        store.update({"num_nodes": s.num_entities, DESCRIPTION: self._text})
        return with_store(self._blank, store)


class _Extension(NamedTuple):
    text: str  # the description afterwards
    number: int  # of the new relation
    tuples: list[str]
    names: frozenset[str]  # of all that the graph may hold


@lru_cache(64)
def _extension(text: str, step: str, name: str) -> _Extension | None:
    old = json.loads(text)
    relations, names = old["relations"], old.get("names", {})
    key = f"relation{len(relations)}_index"
    held = frozenset({*names.values(), *old.get("tuples", ()), *OWN} - {"edge_weight", "ptr"})
    if "sizes" not in old or name in dict(relations) or key in held:
        return None
    new = {
        "relations": [*relations, [name, "symmetric"]],
        "recipe": [*old["recipe"], json.loads(step)],
        "names": names | {key: key},
    }
    return _Extension(json.dumps(old | new), len(relations), old["tuples"], held)


def with_pairs(
    data: Any, step: str, name: str, choose: Callable[[Collapsed, int], Tensor]
) -> Any | None:
    """One graph from `to_data`, with the symmetric relation of the pairs that `choose` finds in its
    collapsed graph, and a step, as JSON. None unless the graph is small and as it was exported."""
    store = store_of(data)
    plan = _extension(text, step, name) if isinstance(text := store[DESCRIPTION], str) else None
    if plan is None or not store.keys() <= plan.names or not store.keys() >= {*plan.tuples, *_CORE}:
        return None
    index, types, sizes, size = (store[key] for key in _CORE)
    if not index.is_cpu or index.shape[1:] != types.shape or index.shape[1] > _FEW_TUPLES:
        return None
    row = sizes.tolist()[0]
    if row[0] != size or checksum(store, plan.tuples).item() != row[-1]:
        return None
    *rows, weight = ops.collapse_listed(index, [store[key] for key in plan.tuples], size)
    pairs = choose(Collapsed(Rows(*rows), weight), size)
    index, types, added = ops.append_pairs(index, types, pairs, plan.number)
    store = store | {"edge_index": index, "edge_type": types, DESCRIPTION: plan.text}
    row[-1] = checksum(store, plan.tuples).item()
    store[f"relation{plan.number}_index"] = added
    store[SIZES] = torch.from_numpy(np.array([row], np.int64))
    return with_store(data, store)
