"""Grids of runs that resume, on local cores or a Ray cluster."""

from relcore.experiments.sweep.config import Config, read_config
from relcore.experiments.sweep.results import SweepResult
from relcore.experiments.sweep.runner import sweep

__all__ = ["Config", "SweepResult", "read_config", "sweep"]
