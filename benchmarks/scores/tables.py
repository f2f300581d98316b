"""The tables of the results page, each as rows of text with its header first."""

from benchmarks.scores.published import IN_THE_PAPER, PUBLISHED, Published
from benchmarks.scores.records import recorded
from relcore.experiments.metrics import METRICS
from relcore.experiments.statistics import Estimate, format_score
from relcore.experiments.sweep.config import Cell
from relcore.experiments.sweep.results import SweepResult, shown

Rows = list[list[str]]


def _minutes(result: SweepResult, cell: Cell) -> str:
    return f"{sum(trial.cpu_seconds for trial in result.trials[cell].values()) / 60:.1f}"


def _score(estimate: Estimate, result: SweepResult, cell: Cell) -> str:
    return format_score(estimate, result.metrics[cell], len(result.trials[cell]))


def _beside(entry: Published, result: SweepResult, cell: Cell) -> list[str]:
    trials, name, test = result.trials[cell].values(), result.metrics[cell], result.test(cell)
    metric, ours = METRICS[name], _score(test, result, cell)
    sign, theirs = -1 if metric.is_error else 1, entry.scores.values()
    if theirs and all(sign * test.mean >= sign * score for score in theirs):
        ours = f"**{ours}**"
    return [
        entry.task,
        metric.label,
        f"{cell.settings.model}, {cell.settings.lift if '.relcore' not in cell.data else 'given'}",
        ours,
        ", ".join(f"{score:.{metric.digits}f} ({whose})" for whose, score in entry.scores.items()),
        format_score(result.validation(cell), name, 1),
        f"{max(trial.parameters for trial in trials):,}",
        str(len(trials)),
        _minutes(result, cell),
    ]


def beside_published() -> Rows:
    header = "task|metric|model, lift|relcore|published|validation|parameters|seeds|CPU minutes"
    rows = [header.split("|")]
    for entry in PUBLISHED:
        result = recorded(entry.sweep)
        rows += [_beside(entry, result, c) for c in result.finished if c.data == entry.data]
    return rows


def of_sweep(name: str) -> Rows:
    """A row for each cell, with its paired difference and the paper's score where there are any."""
    result, rows = recorded(name), []
    for cell in result.finished:
        gain, digits = result.difference(cell), METRICS[result.metrics[cell]].digits
        row = {axis: shown(cell.value(axis)) for axis in result.axes}
        rows.append(
            row
            | {
                "test": _score(result.test(cell), result, cell),
                "the paper": IN_THE_PAPER.get((name, *row.values()), ""),
                "difference": f"{gain.mean:+.{digits}f} (p = {gain.p_value:.2g})" if gain else "",
                "validation": _score(result.validation(cell), result, cell),
                "seeds": str(len(result.trials[cell])),
                "CPU minutes": _minutes(result, cell),
            }
        )
    if not rows:
        raise ValueError(f"{name} has no records")
    columns = [column for column in rows[0] if any(row[column] for row in rows)]
    return [columns, *([row[column] for column in columns] for row in rows)]
