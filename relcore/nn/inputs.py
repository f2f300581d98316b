"""What a model remembers of its data: how it was prepared, and its shapes, but none of it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from relcore._ops import Rows
from relcore.encoding import encodings_of
from relcore.graphs.edge_lists import VERTEX
from relcore.lifting.features import FEATURES, entity_features
from relcore.relations import Relation
from relcore.structure import Structure
from relcore.structure.table import CELL

_TRAITS = ("max_dim", "pooling", "has_vertex_entities", "is_oriented", "flows")


def features(s: Structure) -> Iterator[tuple[str, str, Tensor]]:
    """The table, name and values of each tensor that a model reads."""
    yield from ((CELL, name, s.cell_data[name]) for name in ("x", *FEATURES) if name in s.cell_data)
    yield from ((VERTEX, name, values) for name, values in encodings_of(s).items())


def is_featureless(s: Structure) -> bool:
    """Whether x is what a lift makes up for graphs that have none."""
    if s.x is None:
        return True
    is_column = s.x.is_floating_point() and s.x.shape[1:] == (1,)
    cells: Any = slice(None) if s.cell_rows is None else s.cell_rows.sizes() > 0  # not the virtual
    return is_column and torch.allclose(s.x[cells].float(), entity_features(s, None)[cells].float())


def _column_form(table: str, values: Tensor) -> dict[str, Any]:
    dtype = str(values.dtype).removeprefix("torch.")
    form = {"table": table, "dtype": dtype, "shape": list(values.shape[1:])}
    are_codes = not values.is_floating_point() and values.dtype != torch.bool
    return form | {"largest": values.amax(0).tolist() if are_codes and values.numel() else None}


class Inputs(NamedTuple):
    """Plain data, which JSON holds."""

    recipe: list[dict[str, Any]]
    traits: dict[str, Any]
    arities: dict[str, int]  # of the relations
    is_complex: bool
    is_featureless: bool
    columns: dict[str, dict[str, Any]]  # the type and shape of a row, and its largest categories

    @staticmethod
    def of(s: Structure) -> "Inputs":
        return Inputs(
            list(s.recipe),
            {name: getattr(s, name) for name in _TRAITS},
            {name: relation.arity for name, relation in s.relations.items()},
            s.face_rows is not None,
            is_featureless(s),
            {name: _column_form(table, values) for table, name, values in features(s)},
        )

    def stand_in(self) -> Structure:
        """One vertex, on which `Model` builds what it built on the data."""
        ptr, traits = torch.tensor([0, 1]), self.traits | {"flows": tuple(self.traits["flows"])}
        s = Structure.blank(ptr, 1, ptr, 1, recipe=tuple(self.recipe), **traits)
        if self.is_complex:
            s.stored_dim, s.cell_rows = torch.zeros(1, dtype=torch.int8), Rows.identity(1, s.device)
            s.face_rows = s.coface_rows = Rows(ptr * 0, torch.zeros(0, dtype=torch.int32))
        for name, arity in self.arities.items():
            s.relations[name] = Relation(torch.zeros(arity, 0, dtype=torch.long))
        for name, form in self.columns.items():
            row = torch.tensor(form["largest"] or 0, dtype=getattr(torch, form["dtype"]))
            s.data_tables[form["table"]][name] = row.expand(1, *form["shape"]).contiguous()
        return s
