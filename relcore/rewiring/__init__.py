"""Adding and removing connections where messages get squashed."""

from relcore.rewiring.methods import METHODS
from relcore.rewiring.plain import rewire_graphs
from relcore.rewiring.rewire import REWIRED, prune, rewire

__all__ = ["METHODS", "REWIRED", "prune", "rewire", "rewire_graphs"]
