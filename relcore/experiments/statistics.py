"""Means over trials, and whether two settings differ by more than their noise."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from relcore.experiments.metrics import METRICS


class Estimate(NamedTuple):
    mean: float
    sem: float  # 0 for a single trial, which shows no spread

    @staticmethod
    def of(values: Sequence[float]) -> "Estimate":
        return Estimate(
            fmean(values), stdev(values) / math.sqrt(len(values)) if len(values) > 1 else 0.0
        )


class Difference(NamedTuple):
    mean: float
    sem: float
    p_value: float


def paired_difference(
    scores: Mapping[int, float], baseline: Mapping[int, float]
) -> Difference | None:
    """A two-sided t-test over the seeds that both have, which share their splits."""
    from scipy.special import stdtr

    differences = [scores[seed] - baseline[seed] for seed in scores if seed in baseline]
    if len(differences) < 2:
        return None
    mean, sem = Estimate.of(differences)
    if sem < 1e-12:  # equal differences say no more than their signs do
        return Difference(mean, 0.0, 1.0 if abs(mean) < 1e-12 else 2.0 ** (1 - len(differences)))
    return Difference(mean, sem, float(2 * stdtr(len(differences) - 1, -abs(mean / sem))))


def format_score(estimate: Estimate, metric: str, trials: int) -> str:
    is_tiny = METRICS[metric].is_error and 0 < estimate.mean < 0.01  # as in molar units
    form = ".2e" if is_tiny else f".{METRICS[metric].digits}f"
    return f"{estimate.mean:{form}}" + (f" ± {estimate.sem:{form}}" if trials > 1 else "")
