"""`s.name`: reads from any of the user's tables, and writes to the one that fits."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from relcore.errors import as_tensor
from relcore.graphs.edge_lists import EDGE, GRAPH, OTHER, VERTEX, is_index
from relcore.graphs.levels import named_level, paired_index
from relcore.graphs.masks import find_masks, mask_name, needs_converting
from relcore.graphs.pyg import local_index
from relcore.structure.table import CELL, Table, space_of

MISSING = object()


def read(s: Table, name: str) -> Any:
    for table, data in s.data_tables.items():
        if name in data:
            value = data[name]
            if table != OTHER or not is_index(name, value):
                return value
            return value.movedim(0, -1) + s.first_vertices(space_of(table, name)).to(value.dtype)
    return s.shared_data[name] if name in s.shared_data else s._cache.get(("split", name), MISSING)


def remove(s: Table, name: str) -> bool:
    s.space_bounds.pop(space_of(OTHER, name), None)
    tables = [*s.data_tables.values(), s.shared_data]
    return [table.pop(name, MISSING) is not MISSING for table in tables].count(True) > 0


def write(s: Table, name: str, value: Any) -> None:
    """A name keeps its table if the rows fit. Otherwise its words decide, and then its rows."""
    if isinstance(value, np.ndarray) and value.dtype.kind not in "biuf":
        value = value.tolist()
    is_numbers = isinstance(value, np.ndarray)
    if (
        isinstance(value, list)
        and len(s) != len(value) in (s.num_vertices, s.num_entities)
        and len(s) > 1
    ):
        if not all(isinstance(each, int | float | list) for each in value):
            raise ValueError(f"{name} must be a tensor, or a list with an entry for each graph")
        is_numbers = True
    if value is None:
        remove(s, name)
    elif needs_converting(name) and _write_split(s, name, value):
        s._cache["split", name] = value  # the masks follow a batch, where these numbers would not
    elif is_numbers or mask_name(name) or (isinstance(value, Tensor) and value.ndim):
        _write_tensor(s, name, as_tensor(name, value).to(s.device))
    elif isinstance(value, list) and len(value) == len(s):
        remove(s, name)
        s.data_tables[GRAPH][name] = value
    elif len(s) == 1 and isinstance(s.data_tables[GRAPH].get(name), list):
        s.data_tables[GRAPH][name] = [value]
    else:
        remove(s, name)
        s.shared_data[name] = value


def _write_split(s: Table, name: str, value: Any) -> bool:
    has_vertex_targets = "y" in s.data_tables[VERTEX] or len(s) == 1
    level = VERTEX if has_vertex_targets else GRAPH
    masks = find_masks({name: value}, s.count(level))
    for key, mask in masks.items():
        s.check_rows(name, mask, level)
        remove(s, key)
        s.data_tables[level][key] = mask.to(s.device)
    return bool(masks)


def _write_tensor(s: Table, name: str, value: Tensor) -> None:
    held = [table for table, data in s.data_tables.items() if name in data]
    others = s.data_tables[OTHER]
    if is_index(name, value) and (value.ndim > 1 or held == [OTHER]):
        graph = torch.repeat_interleave(s.vertex_ptr.diff())
        rows, bounds = local_index(name, value.movedim(-1, 0), s.vertex_ptr, graph)
        for data in s.data_tables.values():
            for key in [key for key in data if key != name and paired_index(key, [name])]:
                if isinstance(data[key], Tensor) and len(data[key]) == len(rows):
                    write_other(s, key, data[key], bounds)
        return write_other(s, name, rows, bounds)
    if value.ndim and (index := paired_index(name, others)) and len(others[index]) == len(value):
        return write_other(s, name, value, s.bounds(space_of(OTHER, index)))
    if CELL in held and EDGE in held and s.count(CELL) != len(value) == s.count(EDGE):
        raise ValueError(f"{name} lies on the cells now, so give it a row for each entity")
    named = named_level(name)
    by_name = [CELL, EDGE] if named == EDGE else [VERTEX] if named == VERTEX else []
    for table in (
        *held,
        *by_name,
        GRAPH,
        *((VERTEX, CELL) if named == VERTEX else () if named == EDGE else (VERTEX, CELL, EDGE)),
    ):
        if (
            value.ndim
            and len(value) == s.count(space_of(table, name))
            and (table != EDGE or s.edge_ends is not None)
        ):
            remove(s, name)
            s.data_tables[table][name] = value
            return
    if len(s) != 1 or mask_name(name):
        raise ValueError(
            f"{name} must have a row for each of {len(s)} graphs, {s.num_vertices} vertices, "
            f"{s.num_entities} entities or {s.count(EDGE)} input edges, got shape "
            f"{list(value.shape)}; a tensor that all batches share goes in s.shared_data"
        )
    write_other(s, name, value, torch.tensor([0, len(value)]))


def write_other(s: Table, name: str, rows: Tensor, bounds: Tensor) -> None:
    remove(s, name)
    s.data_tables[OTHER][name], s.space_bounds[space_of(OTHER, name)] = rows, bounds


def write_targets(s: Table, y: Any) -> None:
    if y is not None:
        y = torch.atleast_1d(as_tensor("y", y)).to(s.device)
        held = [table for table in (VERTEX, CELL, EDGE) if "y" in s.data_tables[table]]
        table = next((t for t in (*held, GRAPH, VERTEX, CELL) if s.count(t) == len(y)), None)
        if table is None and len(s) != 1:
            raise ValueError(
                f"y must have a row for each of {len(s)} graphs, {s.num_vertices} vertices or "
                f"{s.num_entities} entities, got {len(y)}"
            )
    remove(s, "y")
    s.class_names = None
    if y is not None:
        s.data_tables[table or GRAPH]["y"] = y if table else y[None]
