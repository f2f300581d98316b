"""Relations in their two forms, listed and factored, and what is computed from relations alone."""

from relcore.relations.collapse import Collapsed, collapse
from relcore.relations.derived import COMPLEX_RELATIONS, Complex
from relcore.relations.listed import Relation, symmetric_relation
from relcore.relations.product import Product

__all__ = [
    "COMPLEX_RELATIONS",
    "Collapsed",
    "Complex",
    "Product",
    "Relation",
    "collapse",
    "symmetric_relation",
]
