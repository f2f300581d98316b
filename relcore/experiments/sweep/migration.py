"""Finds the trials that releases 0.1 and 0.2 recorded, where they computed what a trial does now.

Those releases named a record by other settings, read targets by other rules, and split at random
unless all three masks were on graphs.
"""

from typing import Any

import torch

from relcore.experiments.splits import Split
from relcore.experiments.targets import Targets
from relcore.graphs.masks import MASKS
from relcore.settings import TRAIN, Settings
from relcore.structure import Structure

RELEASE = "0.1.0"
_LATER_SETTINGS = ("format", "columns", "target_columns", "unlabelled")


def changed_in(s: Structure, graphs: Any, settings: Settings) -> str | None:
    """0.4 gave GCN another start and the boundary model other inputs, and stopped embedding
    categories that were never trained on."""
    edges = s.edge_attr if isinstance(graphs, Structure) else s.edge_data.get("edge_attr")
    given = [s.x, edges if settings.edge_features else None]
    has_categories = any(each is not None and not each.is_floating_point() for each in given)
    return "0.4.0" if settings.model in ("gcn", "boundary") or has_categories else None


def _had_these_targets(s: Structure, targets: Targets, settings: Settings) -> bool:
    y = s.y.cpu()
    was_regression = (
        y.is_floating_point() if settings.task is None else settings.task == "regression"
    )
    if targets.is_regression or was_regression:
        is_alike = targets.is_regression and was_regression and s.class_names is None
        return is_alike and bool(targets.is_labelled.all())
    y = y.view(-1)
    was_labelled = y >= 0 if targets.is_per_vertex else torch.ones_like(targets.is_labelled)
    is_alike = torch.equal(was_labelled, targets.is_labelled)
    return is_alike and len(y[was_labelled].unique()) == targets.out_channels


def earlier_settings(
    s: Structure, targets: Targets, split: Split, settings: Settings
) -> list[dict[str, Any]]:
    """Each set of settings under which this trial may have been recorded."""
    if split.name not in ("random", "given") or not _had_these_targets(s, targets, settings):
        return []
    was_given = not split.of_vertices and all(name in s.graph_data for name in MASKS)
    spellings = [split.name, *([None] if was_given == (split.name == "given") else [])]
    values = {k: v for k, v in settings.up_to(TRAIN).items() if k not in _LATER_SETTINGS}
    return [values | {"split": spelling} for spelling in spellings]
