"""One training loop for every task, and grids of runs."""

from relcore.experiments.running import Result, run
from relcore.experiments.sweep import SweepResult, read_config, sweep

__all__ = ["Result", "SweepResult", "read_config", "run", "sweep"]
