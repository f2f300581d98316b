"""The names that `import relcore` offers."""

from relcore import nn
from relcore._ops import build_info
from relcore.curvatures import curvature, spectral_gap, weighted_curvature
from relcore.data.molecules import from_smiles
from relcore.encoding import encode
from relcore.errors import SizeLimitError
from relcore.functional import aggregate, attention, scatter, softmax
from relcore.influences import influence, lipschitz_constants, sensitivity
from relcore.lifting import (
    colour_refinement,
    from_cells,
    from_edge_types,
    from_hyperedges,
    from_pyg,
    from_simplices,
    lift,
)
from relcore.relations import Product, Relation
from relcore.rewiring import prune, rewire, rewire_graphs
from relcore.sampling import Loader, NeighborLoader
from relcore.structure import Structure, load, pack

__all__ = [
    "Loader",
    "NeighborLoader",
    "Product",
    "Relation",
    "SizeLimitError",
    "Structure",
    "aggregate",
    "attention",
    "build_info",
    "colour_refinement",
    "curvature",
    "encode",
    "from_cells",
    "from_edge_types",
    "from_hyperedges",
    "from_pyg",
    "from_simplices",
    "from_smiles",
    "influence",
    "lift",
    "lipschitz_constants",
    "load",
    "nn",
    "pack",
    "prune",
    "rewire",
    "rewire_graphs",
    "scatter",
    "sensitivity",
    "softmax",
    "spectral_gap",
    "weighted_curvature",
]
