"""Writes the first table of docs/results.md from the records. With --check it only compares."""

import argparse
import re
from pathlib import Path

from benchmarks.scores.published import PUBLISHED, Published
from benchmarks.scores.records import recorded
from relcore.experiments.metrics import METRICS
from relcore.experiments.statistics import format_score
from relcore.experiments.sweep.config import Cell
from relcore.experiments.sweep.results import SweepResult

PAGE = Path(__file__).parents[2] / "docs" / "results.md"
_TABLE = re.compile(r"(?<=<!-- python -m benchmarks.scores -->\n).*?(?=<!-- end -->)", re.DOTALL)
_COLUMNS = (
    "task", "metric", "model, lift", "relcore", "published", "validation", "parameters", "seeds",
    "CPU minutes",
)  # fmt: skip


def _row(entry: Published, result: SweepResult, cell: Cell) -> list[str]:
    trials, name, test = result.trials[cell].values(), result.metrics[cell], result.test(cell)
    metric, ours, theirs = METRICS[name], format_score(test, name, len(trials)), ""
    if entry.score is not None:
        theirs = f"{entry.score:.{metric.digits}f} ({entry.whose})"
        is_ahead = test.mean <= entry.score if metric.is_error else test.mean >= entry.score
        ours = f"**{ours}**" if is_ahead else ours
    return [
        entry.task,
        metric.label,
        f"{cell.settings.model}, {cell.settings.lift if '.relcore' not in cell.data else 'given'}",
        ours,
        theirs,
        format_score(result.validation(cell), name, 1),
        f"{max(trial.parameters for trial in trials):,}",
        str(len(trials)),
        f"{sum(trial.cpu_seconds for trial in trials) / 60:.1f}",
    ]


def table() -> str:
    rows = [_COLUMNS, ["---"] * len(_COLUMNS)]
    for entry in PUBLISHED:
        result = recorded(entry.sweep)
        rows += [_row(entry, result, cell) for cell in result.finished if cell.data == entry.data]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.scores", description=__doc__)
    parser.add_argument("--check", action="store_true")
    checks, page = parser.parse_args().check, PAGE.read_text(encoding="utf-8")
    written, count = _TABLE.subn(lambda _: table(), page)
    if count != 1 or (checks and written != page):
        raise SystemExit(f"{PAGE} does not show the records; run python -m benchmarks.scores")
    if not checks:
        PAGE.write_text(written, encoding="utf-8")


if __name__ == "__main__":
    main()
