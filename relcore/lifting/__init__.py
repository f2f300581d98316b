"""From graphs and complexes to structures, and what those can tell apart."""

from relcore.lifting.complexes import from_cells, from_hyperedges, from_simplices
from relcore.lifting.edge_types import from_edge_types
from relcore.lifting.lift import check_options, find_structure, lift, structure_of
from relcore.lifting.lifts import LIFTS
from relcore.lifting.refinement import colour_refinement

__all__ = [
    "LIFTS",
    "check_options",
    "colour_refinement",
    "find_structure",
    "from_cells",
    "from_edge_types",
    "from_hyperedges",
    "from_simplices",
    "lift",
    "structure_of",
]
