"""The scores that a run can report."""

from typing import NamedTuple


class Metric(NamedTuple):
    label: str
    is_error: bool  # whether lower is better
    digits: int
    unit: str = ""


METRICS = {
    "accuracy": Metric("accuracy", False, 1, "%"),
    "auc": Metric("AUC", False, 3),
    "ap": Metric("AP", False, 3),
    "mae": Metric("MAE", True, 3),
    "rmse": Metric("RMSE", True, 3),
}
