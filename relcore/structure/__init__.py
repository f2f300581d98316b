"""Relational structures: their relations, batches, collapsed graph and stored forms."""

from relcore.structure.boundary import signed_boundary
from relcore.structure.collapse import Collapsed, collapse
from relcore.structure.flat import pack
from relcore.structure.incidence import (
    COMPLEX_RELATIONS,
    Incidence,
    RowRelation,
    SharedCellRelation,
    symmetric_relation,
)
from relcore.structure.loader import Loader
from relcore.structure.pyg import as_structure, from_pyg, is_lifted
from relcore.structure.relation import Relation
from relcore.structure.storage import load
from relcore.structure.structure import Structure

__all__ = [
    "COMPLEX_RELATIONS",
    "Collapsed",
    "Incidence",
    "Loader",
    "Relation",
    "RowRelation",
    "SharedCellRelation",
    "Structure",
    "as_structure",
    "collapse",
    "from_pyg",
    "is_lifted",
    "load",
    "pack",
    "signed_boundary",
    "symmetric_relation",
]
