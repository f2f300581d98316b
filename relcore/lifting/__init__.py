"""From graphs and complexes to structures, and what those can tell apart."""

from relcore.lifting.complexes import from_cells, from_hyperedges, from_simplices
from relcore.lifting.edge_types import from_edge_types
from relcore.lifting.finding import as_structure, find_structure, from_pyg, structure_of
from relcore.lifting.lift import check_options, is_lifted, lift
from relcore.lifting.lifts import LIFTS
from relcore.lifting.refinement import colour_refinement

__all__ = [
    "LIFTS",
    "as_structure",
    "check_options",
    "colour_refinement",
    "find_structure",
    "from_cells",
    "from_edge_types",
    "from_hyperedges",
    "from_pyg",
    "from_simplices",
    "is_lifted",
    "lift",
    "structure_of",
]
