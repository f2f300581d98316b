"""The scores that a run can report."""

from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

import numpy as np


class Metric(NamedTuple):
    label: str
    is_error: bool  # whether lower is better
    digits: int
    unit: str = ""
    ranks: bool = False  # whether it compares the yeses with the noes, and so needs both


METRICS = {
    "accuracy": Metric("accuracy", False, 1, "%"),
    "auc": Metric("AUC", False, 3, ranks=True),
    "ap": Metric("AP", False, 3, ranks=True),
    "mae": Metric("MAE", True, 3),
    "rmse": Metric("RMSE", True, 3),
}


def has_both_answers(truth: np.ndarray, known: np.ndarray) -> np.ndarray:
    """For each column of 0 and 1."""
    return (known & (truth == 0)).any(0) & (known & (truth == 1)).any(0)


def score(metric: str, truth: np.ndarray, predicted: np.ndarray, known: np.ndarray) -> float:
    """Of matrices with a column for each target. Accuracy and MAE are means over the known
    entries. The others are means over the targets that can be scored, as in OGB."""
    if metric == "accuracy":
        return 100 * int((truth == predicted)[known].sum()) / int(known.sum())
    from sklearn import metrics  # slow to import

    if metric == "mae":
        return float(metrics.mean_absolute_error(truth[known], predicted[known]))
    function: Callable[..., float] = {
        "auc": metrics.roc_auc_score,
        "ap": metrics.average_precision_score,
        "rmse": metrics.root_mean_squared_error,
    }[metric]
    can_score = has_both_answers(truth, known) if METRICS[metric].ranks else known.any(0)
    return fmean(
        function(truth[known[:, i], i], predicted[known[:, i], i])
        for i in np.flatnonzero(can_score)
    )
