"""Tables as plain PyG objects, and back.

Each entity is a node. The names follow PyG's rules for batching, so no subclass is needed.
"""

import copy
import json
from functools import cache
from typing import Any

import torch
from torch import Tensor

from relcore._ops import offsets_of, ops
from relcore.graphs.edge_lists import EDGE, GRAPH, OTHER, VERTEX, is_index
from relcore.graphs.pyg import as_rows, unshifted
from relcore.internals import store_of
from relcore.relations import Relation
from relcore.structure import attributes
from relcore.structure.flat import Flat, flatten, is_sizes, joined_description, sizes_key, unflatten
from relcore.structure.table import CELL, Table
from relcore.structure.values import decoded, encoded

DESCRIPTION = "relcore"
IGNORED_CLASS = -100  # cross_entropy's ignore_index
# Several in one, since PyG's loader spends as long on each tensor as on x, and longer on an index.
SIZES, SHAPES = "relcore_sizes", "relcore_cells"
_SHAPE_COLUMNS = "cell_dim", "face_count", "cell_size"
OWN = {
    DESCRIPTION,
    SIZES,
    SHAPES,
    "edge_index",
    "edge_type",
    "edge_weight",
    "num_nodes",
    "batch",
    "ptr",
}
_RENAMED = {
    "edge_ends": "input_edge_index",
    "face_index": "cell_faces",
    "labels": "vertex_labels",
    **{f"{CELL}/edge_{word}": f"cell_{word}" for word in ("attr", "weight", "type")},
}
_EDITED = (
    "this graph's nodes, edges or tuples were edited after relcore lifted it, and its "
    "cells cannot follow; edit before the lift, or set edge_weight to 0 on the pairs to drop"
)


@cache
def _usual_name(key: str, is_shifted: bool) -> str:
    table, _, name = key.partition("/")
    name = _RENAMED.get(key) or (f"input_{name}" if table == EDGE else name or key)
    if "/" in key and not is_shifted:  # PyG adds to whatever has these words in its name
        name = name.replace("index", "Index").replace("batch", "Batch")
    return f"{table}_face" if name == "face" and not is_shifted else name


def _padding(key: str, values: Tensor) -> int:
    is_class = key == f"{VERTEX}/y" and values.dtype.is_signed and not values.is_floating_point()
    return IGNORED_CLASS if is_class else 0


def _on_entities(s: Table, key: str, values: Tensor) -> Tensor:
    """Vertex data padded to all entities, so that masks and targets fit a PyG layer's output."""
    if not s.has_vertex_entities or s.num_entities == s.num_vertices:
        return values
    padded = values.new_full((s.num_entities, *values.shape[1:]), _padding(key, values))
    padded[: s.num_vertices] = values
    return padded


def _is_index(key: str, value: Any) -> bool:
    is_other = key.startswith(f"{OTHER}/")
    return key == "edge_ends" or (is_other and is_index(key.partition("/")[2], value))


def checksum(fields: dict[str, Any], tuples: list[str]) -> Tensor:
    return ops.tuple_checksum(
        [fields[name] for name in ("edge_index", *tuples)], fields["edge_type"]
    )


def exported_value(s: Table, key: str, value: Any) -> Any:
    """One of a graph's flat arrays, as its `Data` holds it."""
    if not isinstance(value, Tensor):
        return list(value[0] or ()) if key == "labels" else value[0]
    if _is_index(key, value):
        return (value.long() if key == "edge_ends" else value).movedim(0, -1)
    return _on_entities(s, key, value) if key.startswith(f"{VERTEX}/") else value


def to_data(s: Table) -> Any:
    """One graph."""
    from torch_geometric.data import Data

    description, arrays = flatten(s)
    relations = [s.relation(name) for name in s.relations]
    indices = [r.stored_index if r.arity == 2 else r.index for r in relations]
    fields: dict[str, Any] = {
        f"{n}_index": i for n, i in zip(s.relations, indices) if i.shape[0] != 2
    }
    tuples = list(fields)
    fields["edge_index"], fields["edge_type"] = ops.typed_edges(indices or [s.ptr.new_zeros(2, 0)])
    if any(relation.is_weighted for relation in relations):
        fields["edge_weight"] = torch.cat([*map(_weights, relations)])
    sizes = {key: arrays.pop(key) for key in list(arrays) if is_sizes(key)}
    fields[SIZES] = torch.stack([*sizes.values(), checksum(fields, tuples)], dim=1)
    if "face_count" in arrays:
        fields[SHAPES] = torch.stack([arrays.pop(key) for key in _SHAPE_COLUMNS], dim=1)
    names = {}
    for key, value in arrays.items():
        name = _usual_name(key, _is_index(key, value))
        while name in fields or name in OWN:
            name = f"{key.partition('/')[0]}_{name}"
        names[key] = name
        if (value := exported_value(s, key, value)) is not None:
            fields[name] = value
    description |= {
        "shared": {name: encoded(name, value) for name, value in s.shared_data.items()},
        "names": {key: name for key, name in names.items() if name in fields},
        "lists": [key for key, value in arrays.items() if not isinstance(value, Tensor)],
        "sizes": list(sizes),
        "tuples": tuples,
    }
    data = Data()
    store_of(data).update(
        fields, num_nodes=s.num_entities, **{DESCRIPTION: json.dumps(description)}
    )
    return data


class Exported:
    """One graph from `to_data`, for edits that are not worth converting it there and back."""

    def __init__(self, data: Any) -> None:
        self._data, self._store = data, store_of(data)
        self.description = json.loads(self._store[DESCRIPTION])

    def get(self, key: str) -> Any:
        """By its key among the flat arrays."""
        return self._store.get(self.description.get("names", {}).get(key))

    @property
    def num_vertices(self) -> int:
        return self._store[SIZES].tolist()[0][self.description["sizes"].index(sizes_key(VERTEX))]

    def after(self, step: dict[str, Any], name: str, values: Tensor) -> Any:
        """A copy with one more step in its recipe, and floating vertex data of a new name."""
        out, old = copy.copy(self._data), self.description
        new = {"recipe": [*old["recipe"], step], "names": old["names"] | {f"{VERTEX}/{name}": name}}
        padded = torch.constant_pad_nd(values, (0, 0, 0, self._store["num_nodes"] - len(values)))
        store_of(out).update({name: padded, DESCRIPTION: json.dumps(old | new)})
        return out


def _weights(relation: Relation) -> Tensor:
    weight = relation.weight
    return torch.ones(len(relation), device=relation.device) if weight is None else weight


def _description(store: dict[str, Any]) -> dict[str, Any]:
    texts = store[DESCRIPTION]
    found = [json.loads(text) for text in ([texts] if isinstance(texts, str) else set(texts))]
    for each in found:
        each["shared"] = {name: decoded(value) for name, value in each.get("shared", {}).items()}
        if "names" not in each:  # as releases up to 0.3 wrote it
            own = ("x", "cell_", "face_", "graph_", "relation")
            each["names"] = {key: key for key in store if key.startswith(own)} | {
                f"{level}/{name}": name
                for level in (VERTEX, GRAPH)
                for name in each[f"{level}_data"]
            }
    names = {key: name for each in found for key, name in each["names"].items()}
    # A graph of one entity cannot tell the levels apart, so the others decide.
    finer = {name for key, name in names.items() if key.startswith((f"{VERTEX}/", f"{CELL}/"))}
    names = {k: name for k, name in names.items() if name not in finer or k != f"{GRAPH}/{name}"}
    if len(set(names.values())) < len(names) or len({str(each.get("sizes")) for each in found}) > 1:
        raise ValueError(
            "these graphs disagree in what their attributes belong to; lift them with one "
            "transform, or all at once with relcore.lift"
        )
    return joined_description(found) | {"names": names}


def _entries(data: Any, name: str) -> list[Any]:
    """What each graph holds under this name."""
    value, slices = data[name], getattr(data, "_slice_dict", None)
    if slices is None:
        return [value]
    if isinstance(value, list) and isinstance(slices.get(name), Tensor):
        return value
    return [graph[name] for graph in data.to_data_list()]


def from_data[T: Table](kind: type[T], data: Any) -> T:
    store = store_of(data)
    description = _description(store)
    *columns, checksums = store[SIZES].unbind(1) if "sizes" in description else [None]
    arrays = dict(zip(description.get("sizes", ()), columns))
    per_vertex: dict[str, Tensor] = {}
    for key, name in description["names"].items():
        if name not in store:
            continue
        if key in description.get("lists", ()):
            arrays[key] = [
                each or None if key == "labels" else each for each in _entries(data, name)
            ]
            continue
        value = as_rows(name, store[name]) if "/" in key or key == "edge_ends" else store[name]
        if _is_index(key, value):
            starts = offsets_of(arrays[sizes_key(CELL)])[:-1]
            sizes = arrays[sizes_key(EDGE if key == "edge_ends" else key)]
            value = unshifted(
                "index", value, starts if len(starts) > 1 else None, offsets_of(sizes)
            )
        (per_vertex if key.startswith(f"{VERTEX}/") else arrays)[key] = value
    if SHAPES in store:
        if len(store[SHAPES]) != int(arrays[sizes_key(CELL)].sum()):
            raise ValueError(_EDITED)
        dim, counts, sizes = store[SHAPES].unbind(1)
        arrays |= zip(_SHAPE_COLUMNS, (dim.to(torch.int8), counts, sizes))
        if len(ptr := offsets_of(arrays[sizes_key(CELL)])) > 2:
            shifts = ptr[:-1].int().repeat_interleave(offsets_of(counts)[ptr].diff())
            arrays["face_index"] = arrays["face_index"] + shifts
    s = unflatten(kind, Flat(description, arrays))
    _follow_edits(s, store, description, checksums)
    known = {*description["names"].values(), *OWN, *(f"{name}_index" for name in s.relations)}
    for name in [name for name in store if name not in known]:  # added since the lift
        is_taken = any(name in table for table in s.data_tables.values())
        _add(s, data, name, f"added_{name}" if is_taken else name, as_rows(name, store[name]))
    for key, value in per_vertex.items():
        table, own = VERTEX, value
        if s.has_vertex_entities and len(value) == s.num_entities != s.num_vertices:
            own = value[s.vertex_entities()]
            padding = value.index_fill(0, s.vertex_entities(), fill := _padding(key, value))
            if bool((padding != fill).any()):  # the other cells were given values too
                table, own = CELL, value
        s.data_tables[table][key.partition("/")[2]] = own
    return s


def _add(s: Table, data: Any, given: str, name: str, value: Any) -> None:
    """PyG's nodes are the entities."""
    if not isinstance(value, Tensor):
        return attributes.write(s, name, _entries(data, given))
    slices: Any = (
        torch.tensor([0, len(value)])
        if len(s) == 1
        else getattr(data, "_slice_dict", {}).get(given)
    )
    is_ragged = isinstance(slices, Tensor) and slices[-1] == len(value)
    for table in (GRAPH, CELL if s.cell_rows else VERTEX) if not is_index(name, value) else ():
        if len(value) == s.count(table) and (
            not is_ragged or torch.equal(slices, s.bounds(table).cpu())
        ):
            s.data_tables[table][name] = value
            return
    if is_ragged:
        shifts = getattr(data, "_inc_dict", {}).get(given)
        attributes.write_other(s, name, unshifted(name, value, shifts, slices), slices)
    else:
        s.shared_data[given] = data[given]


def _follow_edits(
    s: Table, store: dict[str, Any], description: dict[str, Any], checksums: Any
) -> None:
    """Refuses other edges than were exported, and takes other weights."""
    index, types, weight = (store.get(f"edge_{word}") for word in ("index", "type", "weight"))
    tuples = description.get("tuples", [])
    if index is None or types is None or index.shape[1:] != types.shape:
        raise ValueError(_EDITED)
    if checksums is None:
        if len(types) != sum(map(len, s.relations.values())):
            raise ValueError(_EDITED)
    elif not all(name in store for name in tuples) or checksum(store, tuples) != checksums.sum():
        raise ValueError(_EDITED)
    if weight is None and not any(r.is_weighted for r in s.relations.values()):
        return
    if weight is not None and weight.shape != types.shape:
        raise ValueError(
            f"edge_weight must have shape {list(types.shape)}, got {list(weight.shape)}"
        )
    for number, (name, relation) in enumerate(s.relations.items()):
        is_own = types == number
        own = None if weight is None else weight[is_own]
        if own is None and not relation.is_weighted:
            continue
        if own is None or own.requires_grad or not bool((own == _weights(relation)).all()):
            if not torch.equal(index[:, is_own], ops.typed_edges([relation.index])[0]):
                raise ValueError(_EDITED)
            s.relations[name] = Relation(relation.index, own).sized(s.num_entities)
