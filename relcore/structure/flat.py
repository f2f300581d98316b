"""A table as named arrays and a plain description, which files, PyG and packing go through.

It stores sizes rather than offsets, so joining two of them is concatenation, with a shift for the
package's own tensors whose names end in "_index".
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from relcore._ops import Rows, offsets_of
from relcore.errors import check_range, check_within_graphs
from relcore.graphs.edge_lists import EDGE, GRAPH, OTHER, VERTEX
from relcore.relations import Product, Relation, symmetric_relation
from relcore.structure.table import CELL, FIELDS, TABLES, TRAITS, Table, space_of

_SIZES = {CELL: "graph_entities", VERTEX: "graph_vertices", EDGE: "graph_edges"}
NAMES_IN_VERSION_1 = {"x": "cell/x", "cell_attr": "cell/edge_attr"}


class Flat(NamedTuple):
    description: dict[str, Any]
    arrays: dict[str, Any]  # tensors, and lists with an entry for each graph


def sizes_key(space: str) -> str:
    return _SIZES.get(space) or f"sizes/{space}"


def is_sizes(key: str) -> bool:
    return key in _SIZES.values() or key.startswith("sizes/")


def _kind(s: Table, relation: Relation) -> str:
    """How to get the relation back: from the cells, from its pairs or from its tuples."""
    is_graph = relation.is_symmetric and relation.arity == 2 and not isinstance(relation, Product)
    return s.derived_name(relation) or ("symmetric" if is_graph else "listed")


def _first_vertices(s: Table, offsets: Tensor) -> Tensor:
    return s.vertex_ptr[:-1].int().repeat_interleave(offsets[s.ptr].diff())


def local_rows(s: Table, rows: Rows) -> Rows:
    """Rows of vertices, numbered within their graph."""
    return (
        rows if len(s) == 1 else Rows(rows.offsets, rows.columns - _first_vertices(s, rows.offsets))
    )


def flatten(s: Table) -> Flat:
    if s.is_sample:
        raise ValueError(
            "a sampled batch cannot be saved, packed or exported, as it would pass for a whole one"
        )
    arrays: dict[str, Any] = {}
    spaces = [CELL, VERTEX, *[EDGE] * (s.edge_ends is not None)]
    for name, (_, values, keys) in FIELDS.items():
        if keys and isinstance(value := getattr(s, name), Rows):
            value = local_rows(s, value) if values == VERTEX else value
            arrays[keys[0]], arrays[keys[1]] = value.sizes().int(), value.columns
        elif keys and value is not None:
            arrays[keys[0]] = value
    for table, data in s.data_tables.items():
        for name, value in data.items():
            arrays[f"{table}/{name}"] = value
            spaces += [space_of(table, name)] if table == OTHER else []
            s.check_rows(name, value, space_of(table, name))
    arrays |= {sizes_key(space): s.sizes(space) for space in spaces}
    kinds = {}
    for number, name in enumerate(s.relations):
        relation = s.relation(name)
        kinds[name] = _kind(s, relation)
        if kinds[name] in ("listed", "symmetric"):
            if relation.is_given and len(s) > 1:
                relation.check_within(f"relation {name!r}", s.batch)
            arrays[f"relation{number}_index"] = relation.index
            if relation.is_weighted:
                arrays[f"relation{number}_weight"] = relation.weight
    description = {"relations": [list(item) for item in kinds.items()]}
    description |= {name: getattr(s, name) for name in TRAITS}
    return Flat(description | {"shared": s.shared_data}, arrays)


def unflatten[T: Table](kind: type[T], flat: Flat) -> T:
    """Checks everything, since the arrays may come from a file."""
    description = flat.description
    arrays = {NAMES_IN_VERSION_1.get(key, key): value for key, value in flat.arrays.items()}
    graphs = len(arrays[_SIZES[CELL]])
    keys: Any = [key for key in arrays if is_sizes(key)]
    sizes = torch.stack([arrays[key] for key in keys])
    check_range("the graphs' sizes", sizes, 2**31)
    bounds = dict(zip(keys, torch.constant_pad_nd(sizes.cumsum(1), (1, 0)).unbind()))
    ptr, vertex_ptr = bounds.pop(_SIZES[CELL]), bounds.pop(_SIZES[VERTEX])
    traits = {name: description[name] for name in TRAITS if name in description}
    s = kind.blank(
        ptr,
        int(ptr[-1]),
        vertex_ptr,
        int(vertex_ptr[-1]),
        space_bounds={key.partition("/")[2] or EDGE: value for key, value in bounds.items()},
        shared_data=dict(description.get("shared", {})),
        **{name: tuple(v) if isinstance(v, list) else v for name, v in traits.items()},
    )
    for name, (rows, values, keys) in FIELDS.items():
        if keys and keys[0] in arrays:
            value = arrays[keys[0]]
            if len(value) != int(s.space_bounds[EDGE][-1] if rows == EDGE else s.count(rows)):
                raise ValueError(
                    f"{keys[0]} has {len(value)} rows, which the sizes do not add up to"
                )
            setattr(s, name, _rows(s, value, arrays[keys[1]], values) if values else value)
    if s.face_rows is not None:
        s.coface_rows = s.face_rows.transpose(s.num_entities)
    for key, value in arrays.items():
        table, _, name = key.partition("/")
        if table in TABLES and "/" in key:
            s.data_tables[table][name] = value
            s.check_rows(name, value, space_of(table, name))
    for number, (name, form) in enumerate(description["relations"]):
        if form not in ("listed", "symmetric"):
            s.relations[name] = s.derived(form)
            continue
        index, weight = arrays[f"relation{number}_index"], arrays.get(f"relation{number}_weight")
        s.relations[name] = (
            symmetric_relation(index, s.num_entities)
            if form == "symmetric"
            else Relation(index, weight).sized(s.num_entities)
        )
        if graphs > 1:
            check_within_graphs(f"relation {name!r}", index, s.batch)
    return s


def _rows(s: Table, sizes: Tensor, columns: Tensor, values: str) -> Rows:
    check_range("the cells' sizes", sizes, 2**31)
    rows = Rows(offsets_of(sizes), columns.int())
    if rows.columns.shape != (int(rows.offsets[-1]),):
        raise ValueError("the cells' sizes do not add up")
    if values == VERTEX and len(s) > 1:
        rows = Rows(rows.offsets, rows.columns + _first_vertices(s, rows.offsets))
    if values == VERTEX:
        check_range("the cells' vertices", rows.columns, s.num_vertices)
    elif len(s) > 1:
        check_within_graphs("a face", rows.entries(), s.batch)
    return rows


def joined_description(descriptions: Sequence[dict[str, Any]]) -> dict[str, Any]:
    first = descriptions[0]
    for other in descriptions[1:]:
        for key in ("relations", "class_names", "flows", "is_oriented", "has_vertex_entities"):
            if other.get(key) != first.get(key):
                raise ValueError(
                    "structures must all have the same relations and class names, built the same "
                    f"way; got {key}={first.get(key)} and {other.get(key)}"
                )
    shared: dict[str, Any] = {}
    for name, value in (item for each in descriptions for item in each.get("shared", {}).items()):
        if shared.setdefault(name, value) is not value and repr(shared[name]) != repr(value):
            raise ValueError(f"structures must agree in {name}; give it a row for each graph")
    is_alike = all(each.get("recipe") == first.get("recipe") for each in descriptions)
    return first | {
        "max_dim": max(each["max_dim"] for each in descriptions),
        "is_regrouped": any(each.get("is_regrouped") for each in descriptions),
        "recipe": first.get("recipe", ()) if is_alike else (),
        "shared": shared,
    }


def join(tables: Sequence[Table]) -> Flat:
    flats = [flatten(s) for s in tables]
    # Where a table has as many rows in two spaces, it cannot tell them apart; the others decide.
    for low, high in ((GRAPH, VERTEX), (VERTEX, CELL)):
        for name in {name for s in tables for name in s.data_tables[high]}:
            for s, (_, arrays) in zip(tables, flats):
                is_misplaced = f"{low}/{name}" in arrays and f"{high}/{name}" not in arrays
                if is_misplaced and s.count(low) == s.count(high):
                    arrays[f"{high}/{name}"] = arrays.pop(f"{low}/{name}")
    description = joined_description([flat.description for flat in flats])
    starts = offsets_of(torch.tensor([s.num_entities for s in tables])).tolist()
    joined: dict[str, Any] = {}
    for key in dict.fromkeys(key for flat in flats for key in flat.arrays):
        parts: list[Any] = [flat.arrays.get(key) for flat in flats]
        if not any(isinstance(part, Tensor) for part in parts):
            joined[key] = [
                each for s, part in zip(tables, parts) for each in part or [None] * len(s)
            ]
        elif all(isinstance(part, Tensor) for part in parts):
            is_index = key.endswith("_index") and "/" not in key
            parts = [part + start for part, start in zip(parts, starts)] if is_index else parts
            try:
                joined[key] = torch.cat(parts, dim=-1 if is_index else 0)
            except RuntimeError:
                raise ValueError(
                    f"structures must agree in the shape and device of {key.rpartition('/')[2]}"
                ) from None
        elif key not in ("edge_ends", _SIZES[EDGE]):  # files of version 1 do not list their edges
            name = key.partition("/")[2] or "weights in each relation"
            raise ValueError(
                f"structures must all have {name} in the same place, or none may; lift the graphs "
                "together"
            )
    return Flat(description, joined)
