"""Diagnosis, its plots and its HTML page."""

import importlib

from relcore.report.advice import Advice
from relcore.report.diagnosis import Diagnosis, diagnose

# These need matplotlib, which is slow to import.
_DRAWN = {
    "plot_curvature_map": "drawing",
    "plot_new_pairs": "drawing",
    "plot_reach_by_budget": "plots",
    "plot_curvature_distributions": "plots",
    "plot_influence_by_distance": "plots",
    "plot_weighted_curvature": "plots",
    "write_report": "page",
}
__all__ = ["Advice", "Diagnosis", "diagnose"]


def __getattr__(name: str) -> object:
    if name not in _DRAWN:
        raise AttributeError(f"module 'relcore.report' has no attribute {name!r}")
    return getattr(importlib.import_module(f"relcore.report.{_DRAWN[name]}"), name)
