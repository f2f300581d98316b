"""A sweep's trials, summarised for each cell and compared in pairs."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from relcore.experiments.statistics import Difference, Estimate, paired_difference
from relcore.experiments.sweep.config import Cell, Config
from relcore.experiments.training import Trial
from relcore.experiments.usage import changed_settings


class Failure(NamedTuple):
    cell: Cell
    seed: int
    message: str


def shown(value: Any) -> str:
    return (
        "+".join(value) if isinstance(value, tuple) else "default" if value is None else str(value)
    )


@dataclass
class SweepResult:
    config: Config
    folder: Path
    trials: dict[Cell, dict[int, Trial]] = field(default_factory=dict)
    metrics: dict[Cell, str] = field(default_factory=dict)
    splits: dict[Cell, str] = field(default_factory=dict)  # "given" or "random"
    unused: dict[Cell, dict[str, str]] = field(default_factory=dict)  # settings, and why
    read: list[dict[str, Any]] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    newly_run: int = 0

    def __post_init__(self) -> None:
        self.axes = self.config.axes or ["data"]
        self._by_values = {self.values(cell): cell for cell in self.config.cells}

    def add(self, cell: Cell, metric: str, trial: Trial) -> None:
        self.metrics[cell] = metric
        self.trials.setdefault(cell, {})[trial.seed] = trial

    @property
    def finished(self) -> list[Cell]:
        return [cell for cell in self.config.cells if cell in self.trials]

    def values(self, cell: Cell, keys: Iterable[str] | None = None) -> tuple[Any, ...]:
        return tuple(cell.value(key) for key in (self.axes if keys is None else keys))

    def describe(self, cell: Cell, keys: Iterable[str] | None = None) -> str:
        values = {key: cell.value(key) for key in (self.axes if keys is None else keys)}
        return ", ".join(
            value if isinstance(value, str) and value != "none" else f"{key}={shown(value)}"
            for key, value in values.items()
        )

    def not_used(self, cell: Cell) -> list[str]:
        """The settings that the sweep varies or changes, and that had no effect on this cell."""
        asked = dict.fromkeys([*self.axes, *changed_settings(cell.settings)])
        return [key for key in asked if key in self.unused.get(cell, ())]

    def test(self, cell: Cell) -> Estimate:
        return Estimate.of([trial.test for trial in self.trials[cell].values()])

    def counterpart(self, cell: Cell, key: str | None) -> Cell | None:
        """The finished cell that differs only in having this key's first value."""
        if key is None or key not in self.axes:
            return None
        first = self.config.cells[0].value(key)
        other = self._by_values.get(
            tuple(first if axis == key else cell.value(axis) for axis in self.axes)
        )
        return other if other in self.trials and other != cell else None

    def difference(self, cell: Cell) -> Difference | None:
        baseline = self.counterpart(cell, self.config.compare)
        if baseline is None:
            return None
        return paired_difference(
            *({seed: t.test for seed, t in self.trials[each].items()} for each in (cell, baseline))
        )

    def rows(self) -> list[dict[str, Any]]:
        """One summary for each cell with a finished trial."""
        rows = []
        for cell in self.finished:
            trials = self.trials[cell].values()
            rows.append(
                {
                    **{key: cell.value(key) for key in ("data", *self.axes)},
                    "split": self.splits[cell],
                    "not_used": " ".join(self.not_used(cell)),
                    "metric": self.metrics[cell],
                    "trials": len(trials),
                    **dict(zip(("test_mean", "test_sem"), self.test(cell))),
                    "validation_mean": Estimate.of([trial.validation for trial in trials]).mean,
                    **dict(
                        zip(
                            ("difference", "difference_sem", "p_value"),
                            self.difference(cell) or [None] * 3,
                        )
                    ),
                    "cpu_seconds": round(sum(trial.cpu_seconds for trial in trials), 1),
                }
            )
        return rows

    def write(self) -> None:
        from relcore.experiments.sweep import plots, tables

        tables.write_all(self)
        plots.write_all(self)
