"""A sweep's trials, summarised for each cell and compared in pairs."""

import dataclasses
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from relcore.experiments.statistics import Difference, Estimate, paired_difference
from relcore.experiments.sweep.config import Cell, Config
from relcore.experiments.sweep.tuning import choose
from relcore.experiments.training import Trial


class Failure(NamedTuple):
    cell: Cell
    seed: int
    message: str


class Choice(NamedTuple):
    cells: dict[int, Cell]  # the one chosen for each trial, by seed
    is_pooled: bool  # chosen once by the mean validation score, and not in each trial by its own
    among: list[Cell]


def shown(value: Any) -> str:
    if isinstance(value, tuple):
        return "+".join(map(str, value)) or "none"
    return "default" if value is None else str(value)


def _named(prefix: str, estimate: Estimate) -> dict[str, float]:
    return {f"{prefix}_mean": estimate.mean, f"{prefix}_sem": estimate.sem}


@dataclass
class SweepResult:
    """`trials` holds what is reported, by cell and seed. With tuning, that is the chosen trials
    alone, under the cell that was chosen most often; `choices` says whose each one is. `tried`
    holds every cell's own trials, with NaN for the test score of those that were not chosen."""

    config: Config
    folder: Path
    trials: dict[Cell, dict[int, Trial]] = field(default_factory=dict)
    metrics: dict[Cell, str] = field(default_factory=dict)
    splits: dict[Cell, str] = field(default_factory=dict)  # "given", "random", "scaffold", ...
    unused: dict[Cell, dict[str, str]] = field(default_factory=dict)  # settings, and why
    read: list[dict[str, Any]] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    newly_run: int = 0
    choices: dict[Cell, Choice] = field(default_factory=dict)
    tried: dict[Cell, dict[int, Trial]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.axes = self.config.reported_axes or ["data"]
        self._by_values: dict[tuple[Any, ...], Cell] = {}

    def add(self, rivals: Mapping[Cell, Mapping[int, Trial]], may_pool: bool) -> None:
        """Reports the best of these cells, which differ only in what is tuned."""
        validation = {
            cell: {seed: trial.validation for seed, trial in trials.items()}
            for cell, trials in rivals.items()
        }
        chosen, is_pooled = choose(validation, self.metrics[next(iter(rivals))], may_pool)
        usual = max(rivals, key=Counter(chosen.values()).__getitem__)
        self._by_values[self.values(usual)] = usual
        self.trials[usual] = {seed: rivals[cell][seed] for seed, cell in chosen.items()}
        self.choices[usual] = Choice(chosen, is_pooled, list(rivals))
        for cell, trials in rivals.items():
            self.tried[cell] = {
                seed: trial if chosen[seed] == cell else dataclasses.replace(trial, test=math.nan)
                for seed, trial in sorted(trials.items())
            }

    @property
    def finished(self) -> list[Cell]:
        return list(self.trials)

    def reported(self, cell: Cell) -> Cell | None:
        """The cell in `trials` that stands for this one and its rivals, if any finished."""
        return self._by_values.get(self.values(cell))

    def values(self, cell: Cell, keys: Iterable[str] | None = None) -> tuple[Any, ...]:
        return tuple(cell.value(key) for key in (self.axes if keys is None else keys))

    def labels(self, cell: Cell) -> dict[str, Any]:
        return {key: cell.value(key) for key in ("data", *self.axes, *self.config.tune)}

    def describe(self, cell: Cell, keys: Iterable[str] | None = None) -> str:
        keys = [*self.axes, *self.config.tune] if keys is None else keys
        values = {key: cell.value(key) for key in keys}
        return ", ".join(
            value if isinstance(value, str) and value != "none" else f"{key}={shown(value)}"
            for key, value in values.items()
        )

    def describe_choice(self, cell: Cell) -> str:
        """The tuned values, and in how many trials each was chosen if they differ."""
        counts = Counter(self.choices[cell].cells.values())
        return "; ".join(
            self.describe(each, self.config.tune)
            + f" ({counts[each]} of {counts.total()})" * (len(counts) > 1)
            for each in sorted(self.choices[cell].among, key=counts.__getitem__, reverse=True)
            if counts[each]
        )

    def not_used(self, cell: Cell) -> list[str]:
        """The settings that the sweep varies or changes, and that had no effect on this cell."""
        asked = dict.fromkeys([*self.axes, *self.config.tune, *cell.changed_keys()])
        among = self.choices[cell].among
        return [key for key in asked if all(key in self.unused[each] for each in among)]

    def test(self, cell: Cell) -> Estimate:
        return Estimate.of([trial.test for trial in self.trials[cell].values()])

    def validation(self, cell: Cell) -> Estimate:
        return Estimate.of([trial.validation for trial in self.trials[cell].values()])

    def counterpart(self, cell: Cell, key: str | None) -> Cell | None:
        """The finished cell with the same metric that differs in having this key's first value."""
        if key is None or key not in self.axes:
            return None
        first = self.config.cells[0].value(key)
        other = self._by_values.get(
            tuple(first if axis == key else cell.value(axis) for axis in self.axes)
        )
        is_alike = other is not None and self.metrics[other] == self.metrics[cell]
        return other if is_alike and other != cell else None

    def difference(self, cell: Cell) -> Difference | None:
        baseline = self.counterpart(cell, self.config.compare)
        if baseline is None:
            return None
        return paired_difference(
            *({seed: t.test for seed, t in self.trials[each].items()} for each in (cell, baseline))
        )

    def _choice_columns(self, cell: Cell) -> dict[str, Any]:
        if not self.config.tune:
            return {}
        chosen, is_pooled, among = self.choices[cell]
        varying = [k for k in self.config.tune if len({c.value(k) for c in chosen.values()}) > 1]
        return dict.fromkeys(varying, "varies") | {
            "chosen": self.describe_choice(cell),
            "chosen_by": "mean validation" if is_pooled else "each trial's validation",
            "candidates": len(among),
        }

    def _cpu_seconds(self, cells: list[Cell]) -> float:
        return round(sum(t.cpu_seconds for cell in cells for t in self.tried[cell].values()), 1)

    def rows(self) -> list[dict[str, Any]]:
        """One summary for each cell with a finished trial; with tuning, for each choice."""
        return [
            {
                **self.labels(cell),
                **self._choice_columns(cell),
                "split": self.splits[cell],
                "not_used": " ".join(self.not_used(cell)),
                "metric": self.metrics[cell],
                "trials": len(self.trials[cell]),
                **_named("test", self.test(cell)),
                **_named("validation", self.validation(cell)),
                **dict(
                    zip(
                        ("difference", "difference_sem", "p_value"),
                        self.difference(cell) or [None] * 3,
                    )
                ),
                "cpu_seconds": self._cpu_seconds(self.choices[cell].among),
            }
            for cell in self.finished
        ]

    def trial_rows(self) -> list[dict[str, Any]]:
        """One for each trial that is reported, with the settings that it ran under."""
        return [
            {
                **self.labels(self.choices[cell].cells[seed]),
                "trial_seed": seed,
                "test": trial.test,
                "validation": trial.validation,
                "best_epoch": trial.best_epoch,
                "epochs_run": len(trial.validation_by_epoch),
                "seconds": round(trial.seconds, 2),
            }
            for cell in self.finished
            for seed, trial in self.trials[cell].items()
        ]

    def tuning_rows(self) -> list[dict[str, Any]]:
        """One for each cell that was chosen among, without test scores."""
        return [
            {
                **self.labels(cell),
                "metric": self.metrics[cell],
                "trials": len(self.tried[cell]),
                **_named(
                    "validation", Estimate.of([t.validation for t in self.tried[cell].values()])
                ),
                "times_chosen": list(choice.cells.values()).count(cell),
                "cpu_seconds": self._cpu_seconds([cell]),
            }
            for choice in (self.choices.values() if self.config.tune else ())
            for cell in choice.among
        ]
