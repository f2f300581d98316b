"""Discrete curvature, and the spectral gap: where a graph is narrow."""

from relcore.curvatures.edges import CURVATURES, Curvature, curvature
from relcore.curvatures.spectral import spectral_gap
from relcore.curvatures.weighted import weighted_curvature

__all__ = [
    "CURVATURES",
    "Curvature",
    "curvature",
    "spectral_gap",
    "weighted_curvature",
]
