"""The paper's theory: influence matrices, their curvature, bounds and measured sensitivity."""

from relcore.influence.analysis import Influence, influence
from relcore.influence.bounds import lipschitz_constants
from relcore.influence.sensitivity import sensitivity

__all__ = ["Influence", "influence", "lipschitz_constants", "sensitivity"]
