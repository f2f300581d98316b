"""Short trials that tell whether a change to the structure helps, on validation data alone."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from relcore.experiments.metrics import METRICS
from relcore.experiments.own_model import name_of
from relcore.experiments.preparation import check_names
from relcore.experiments.running import Result, run
from relcore.experiments.statistics import Difference, Estimate, paired_difference
from relcore.experiments.targets import locate_targets
from relcore.experiments.usage import check_is_diagnosable
from relcore.settings import SHORT_EPOCHS, TRAIN, Settings, check_keys
from relcore.structure import Structure

LEVEL = 0.05  # the chance that noise alone gets any variant a verdict
_WINDOW = 5


@dataclass(frozen=True)
class Variant:
    """A changed structure's validation score, and its difference from the baseline's."""

    score: Estimate
    difference: Difference
    verdict: str  # "helped", "hurt", "noise", or "ignored" where no epoch's score moved at all


@dataclass(frozen=True)
class Comparison:
    model: str
    metric: str
    trials: int
    epochs: int
    baseline: Estimate
    variants: dict[str, Variant]
    not_used: dict[str, str]  # the settings that were given and had no effect

    def best(self) -> str | None:
        """The variant that helped most, if any did."""
        helped = [name for name, each in self.variants.items() if each.verdict == "helped"]
        return max(helped, key=lambda name: abs(self.variants[name].difference.mean), default=None)

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {
            "baseline": self.baseline._asdict(),
            "variants": {
                name: v.score._asdict()
                | {"difference": v.difference._asdict(), "verdict": v.verdict}
                for name, v in self.variants.items()
            },
        }


def _scores(result: Result) -> dict[int, float]:
    """Each trial's best mean over a few epochs in a row. Its best single epoch would favour
    whichever variant trains less steadily."""
    best, scores = np.min if METRICS[result.metric].is_error else np.max, {}
    for trial in result.trials:
        width = min(_WINDOW, len(trial.validation_by_epoch))
        sums = np.convolve(trial.validation_by_epoch, np.ones(width), "valid")
        scores[trial.seed] = float(best(sums)) / width
    return scores


def _judged(result: Result, baseline: Result, level: float) -> Variant:
    scores = _scores(result)
    difference = paired_difference(scores, _scores(baseline))
    assert difference is not None
    curves = [[trial.validation_by_epoch for trial in each.trials] for each in (result, baseline)]
    if curves[0] == curves[1]:
        verdict = "ignored"
    elif difference.p_value >= level:
        verdict = "noise"
    else:
        verdict = "hurt" if (difference.mean > 0) == METRICS[result.metric].is_error else "helped"
    return Variant(Estimate.of([*scores.values()]), difference, verdict)


def training_options() -> list[str]:
    """The settings that trials on a lifted structure can follow."""
    names = [each.name for each in fields(Settings) if each.metadata["stage"] == TRAIN]
    return [*names, "encode", "rwse_steps", "laplacian_k"]


def check_trials(s: Structure, trials: int, options: Mapping[str, Any]) -> None:
    """So that a mistake is found even where there turns out to be nothing to compare."""
    if trials < 2:
        raise ValueError(f"trials must be at least 2 to tell a gain from noise, got {trials}")
    check_keys(options, [*training_options(), "progress", "workers"])
    given = {k: v for k, v in options.items() if k not in ("progress", "workers", "split")}
    check_names(Settings.of(given))
    check_is_diagnosable(options.get("model"))
    locate_targets(s)


def at_depth(options: Mapping[str, Any], layers: int) -> dict[str, Any]:
    """The options for so many layers. Further ones repeat the last fan-out."""
    fanouts = Settings.of({"neighbors": options.get("neighbors")}).neighbors or ()
    fitted = {"neighbors": (fanouts + fanouts[-1:] * layers)[:layers]} if len(fanouts) > 1 else {}
    return {**options, **fitted, "layers": layers}


def compare(
    baseline: Structure,
    variants: Mapping[str, tuple[Structure, int]],
    trials: int,
    **options: Any,
) -> Comparison:
    """Trains on the baseline and on each variant with the same seeds, and so the same splits.

    Args:
        variants: for each name, a structure of the same data and a number of layers.
        options: those of `run`.
    """
    options = {"epochs": SHORT_EPOCHS} | options
    first, judged = run(baseline, trials, **options), {}
    for name, (s, layers) in variants.items():
        result = run(s, trials, **at_depth(options, layers))
        judged[name] = _judged(result, first, LEVEL / len(variants))
    return Comparison(
        name_of(first.settings.model),
        first.metric,
        trials,
        first.settings.epochs,
        Estimate.of([*_scores(first).values()]),
        judged,
        first.not_used,
    )
