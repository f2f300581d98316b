"""Discrete curvature, and the spectral gap: where a graph is narrow."""

from relcore.curvature.edges import CURVATURES, Curvature, curvature
from relcore.curvature.spectral import spectral_gap
from relcore.curvature.weighted import weighted_curvature

__all__ = [
    "CURVATURES",
    "Curvature",
    "curvature",
    "spectral_gap",
    "weighted_curvature",
]
