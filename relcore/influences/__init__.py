"""The paper's theory: influence matrices, their curvature, bounds and measured sensitivity."""

from relcore.influences.analysis import Influence, influence
from relcore.influences.bounds import lipschitz_constants
from relcore.influences.sensitivity import sensitivity

__all__ = ["Influence", "influence", "lipschitz_constants", "sensitivity"]
