"""Carries all of the input's data onto the structure."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from relcore.graphs import EdgeLists
from relcore.graphs.edge_lists import EDGE, FACE, GRAPH, OTHER, VERTEX
from relcore.lifting.cells import Lifted
from relcore.structure import Structure
from relcore.structure.pyg import IGNORED_CLASS
from relcore.structure.table import CELL, space_of

NO_CODE = -1  # the category of an entity that the attribute does not describe
FEATURES = ("edge_attr", "hyperedge_attr")


def in_columns(values: Tensor) -> Tensor:
    """`[rows, columns]`, with booleans as numbers."""
    values = values.flatten(1) if values.ndim > 1 else values[:, None]
    return values.to(torch.get_default_dtype()) if values.dtype == torch.bool else values


def as_matrix(name: str, values: Tensor) -> Tensor:
    """Floating features, or int64 category codes, with one column or more."""
    values = in_columns(values)
    if values.is_complex():
        raise TypeError(f"{name} must be real, got {values.dtype}")
    if values.is_floating_point():
        return values
    values = values.long()
    if values.numel() and int(values.min()) < 0:
        raise ValueError(
            f"integer {name} holds categories, which cannot be negative; pass {name}.float() "
            "for numbers"
        )
    return values


def nothing(name: str, values: Tensor) -> int:
    """What fills the rows that an attribute does not describe."""
    if values.is_floating_point() or values.is_complex() or not values.dtype.is_signed:
        return 0
    return IGNORED_CLASS if name == "y" or name.endswith("label") else NO_CODE


def _on_entities(s: Structure, name: str, values: Tensor, entities: Tensor | int) -> Tensor:
    """`entities` may be the first of consecutive ones."""
    out = values.new_full((s.num_entities, *values.shape[1:]), nothing(name, values))
    if isinstance(entities, int):
        out.narrow(0, entities, values.shape[0]).copy_(values)
        return out
    return out.index_copy_(0, entities, values)


def entity_features(s: Structure, x: Tensor | None) -> Tensor:
    if x is None:
        if s.pooling == "sum":
            return s.pool(torch.ones(s.num_vertices, 1, device=s.device), "sum")
        return torch.ones(s.num_entities, 1, device=s.device)
    if x.is_floating_point() or s.cell_rows is None:
        return x if s.cell_rows is None else s.pool(x, s.pooling)
    # A model embeds these codes, then pools them.
    if s.has_vertex_entities:
        return _on_entities(s, "x", x, s.vertex_entities() if len(s) > 1 else 0)
    return x[s.cell_rows.columns].view(s.num_entities, s.max_dim + 1, x.shape[1])


def feature_bytes(given: EdgeLists, features: str | None) -> int:
    """What each entity will take beside the complex."""
    x = None if features is None else given.vertex_data.get("x")
    total = 0 if x is None else x.nbytes // max(given.num_vertices, 1)
    for values in given.edge_data.values():
        total += values.nbytes // max(values.shape[0], 1)
    return total


def carry_data(
    lifted: Lifted, given: EdgeLists, features: str | None, flows: Sequence[str] = ()
) -> Structure:
    s, edges, listed = lifted
    tables, vertex_data = s.data_tables, dict(given.vertex_data)
    x = vertex_data.pop("x", None)
    graph_data = {  # Python's numbers were gathered on the CPU
        name: value.to(s.device) if isinstance(value, Tensor) else value
        for name, value in given.graph_data.items()
    }
    tables.update({GRAPH: graph_data, VERTEX: vertex_data, EDGE: dict(given.edge_data)})
    s.__dict__.update(
        labels=given.labels,
        class_names=given.class_names,
        shared_data=s.shared_data | given.shared_data,
        edge_ends=given.edge_index.T,
        is_regrouped=given.is_regrouped,
        flows=tuple(flows),
        pooling=features or s.pooling,
    )
    if given.edge_ptr is not None:
        s.space_bounds[EDGE] = given.edge_ptr
    if features is not None:
        x = None if x is None else as_matrix("x", x)
        tables[CELL]["x"] = entity_features(s, x if x is not None and x.shape[1] else None)
    for name in flows:
        if edges is None:
            raise ValueError(
                "flows need edges among the entities, as the clique and ring lifts have"
            )
        if name not in given.edge_data and given.edge_index.shape[1]:
            raise ValueError(
                f"flows names {name!r}, and the graphs' edges have only {list(given.edge_data)}"
            )
    if edges is not None and given.edge_data:
        wanted = dict(given.edge_data)
        if features is None and "edge_attr" not in flows:
            wanted.pop("edge_attr", None)
        if wanted:
            _place_edge_data(s, wanted, edges.edge_sources(), listed is not None)
    if given.other_data:
        _place_other_data(s, given, listed, features is not None)
    return s


def _place_edge_data(
    s: Structure, data: dict[str, Tensor], sources: Tensor, has_more: bool
) -> None:
    """Of repeated edges, the first counts. With `has_more`, the input lacks some 1-cells."""
    assert s.stored_dim is not None
    assert s.edge_ends is not None
    is_one_run = len(s) == 1 and not has_more
    cells: Any = s.num_vertices if is_one_run else (s.stored_dim == 1).nonzero().view(-1)
    if has_more:
        is_given = sources < len(s.edge_ends)
        cells, sources = cells[is_given], sources[is_given]
    for name, values in data.items():
        if name in s.flows and not values.is_floating_point():
            values = values.to(torch.get_default_dtype())
        values = as_matrix(name, values) if name in FEATURES else values
        first = values.index_select(0, sources)
        if name in s.flows:
            sign = s.edge_ends.diff(dim=1).sign().view(-1, *[1] * (values.ndim - 1))
            first = first * sign.index_select(0, sources)
        s.cell_data[name] = _on_entities(s, name, first, cells)
        if name in s.flows:
            _check_flow(s, name, values.detach(), sign != 0)


def _check_flow(s: Structure, name: str, values: Tensor, is_no_loop: Tensor) -> None:
    index = s.input_edge_index
    back = s.on_edges(s.cell_data[name].detach(), True, index)
    differs = ~torch.isclose(back, values, atol=0, equal_nan=True) & is_no_loop
    if index is not None and bool(differs.any()):
        edge = int(differs.nonzero()[0, 0])
        raise ValueError(
            f"the flow {name} lists the edge {index[:, edge].tolist()} twice, as "
            f"{values[edge].tolist()} and as {back[edge].tolist()}; list it once, or with opposite "
            "signs in the two directions"
        )


def _place_other_data(
    s: Structure, given: EdgeLists, listed: tuple[str, int] | None, with_features: bool
) -> None:
    level, dim = listed or (None, 0)
    used = "face" if level == FACE else f"{level}_index"
    others = given.other_data
    for name, (values, bounds, own) in others.items():
        if own == level and (with_features or name not in FEATURES):
            values = as_matrix(name, values) if name in FEATURES else values
            s.cell_data[name] = _on_entities(s, name, values, (s.dim == dim).nonzero().view(-1))
        # The list that became the cells is needed only by data that runs beside it.
        elif name != used or any(
            each.level == OTHER and key != name and torch.equal(each.bounds, bounds)
            for key, each in others.items()
        ):
            s.data_tables[OTHER][name] = values
            s.space_bounds[space_of(OTHER, name)] = bounds
