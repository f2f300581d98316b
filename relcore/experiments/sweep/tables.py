"""A sweep's results as CSV, Markdown and LaTeX. Users' text is escaped for each."""

import re
from collections.abc import Callable
from typing import Any

from relcore.atomic import write_text
from relcore.experiments.statistics import format_score
from relcore.experiments.sweep.config import Cell
from relcore.experiments.sweep.results import SweepResult, shown
from relcore.spreadsheet import csv_text

_LEVEL = 0.05
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    "\n": " ",
    **{c: "\\" + c for c in "&%$#_{}"},
}


def _csv(rows: list[dict[str, Any]]) -> str:
    values = ([shown(v) if isinstance(v, tuple) else v for v in row.values()] for row in rows)
    return csv_text([*map(list, rows[:1]), *values])


def _entry(result: SweepResult, cell: Cell | None) -> str:
    if cell is None or cell not in result.trials:
        return "" if cell is None else "failed"
    count, difference = len(result.trials[cell]), result.difference(cell)
    text = format_score(result.test(cell), result.metrics[cell], count)
    if difference is not None and difference.p_value < _LEVEL:
        text += " ↑" if difference.mean > 0 else " ↓"
    if unused := [key for key in result.not_used(cell) if key in result.axes]:
        text += f" ({', '.join(unused)} not used)"
    return text if count == result.config.trials else f"{text} (n={count})"


def grid(result: SweepResult, escape: Callable[[str], str]) -> list[list[str]]:
    across = [key for key in result.config.columns if key in result.axes or key == "data"]
    down = [key for key in result.axes if key not in across]
    cells = {(result.values(c, down), result.values(c, across)): c for c in result.config.cells}
    columns = {
        column: result.describe(cell, across) or "test score" for (_, column), cell in cells.items()
    }
    lines = [[*down, *columns.values()]]
    for row in dict.fromkeys(row for row, _ in cells):
        lines.append(
            [*map(shown, row), *(_entry(result, cells.get((row, column))) for column in columns)]
        )
    return [[escape(text) for text in line] for line in lines]


def _caption(result: SweepResult) -> str:
    metrics = " or ".join(
        {"accuracy": "accuracy in percent", "mae": "MAE"}[m]
        for m in sorted(set(result.metrics.values()))
    )
    text = (
        f"Test {metrics or 'score'} at the best validation epoch: mean ± standard error over "
        f"{result.config.trials} trials."
    )
    for split, words in (("random", "Random 80/10/10 splits"), ("given", "The data's own masks")):
        if names := dict.fromkeys(c.data for c in result.finished if result.splits[c] == split):
            text += f" {words}: {', '.join(names)}."
    unused = dict.fromkeys(key for cell in result.finished for key in result.not_used(cell))
    if unused:
        text += f" Not used in every cell: {', '.join(unused)}."
    if (key := result.config.compare) in result.axes and result.config.trials > 1:
        text += (
            f" ↑ and ↓: higher or lower than with {key} "
            f"{shown(result.config.cells[0].value(key))}, by a t-test paired by seed"
            f" (p under {_LEVEL}, not corrected for the number of cells)."
        )
    return text


def markdown(result: SweepResult) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", text).replace("\n", " ")

    header, *rows = grid(result, escape)
    lines = ["| " + " | ".join(line) + " |" for line in (header, ["---"] * len(header), *rows)]
    return "\n".join([*lines, "", escape(_caption(result)), ""])


def latex(result: SweepResult) -> str:
    def escape(text: str) -> str:
        return text.translate(str.maketrans(_LATEX))

    header, *rows = (" & ".join(line) + r" \\" for line in grid(result, escape))
    start = r"\begin{tabular}{" + "l" * len(grid(result, escape)[0]) + "}"
    body = [start, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"]
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering",
            *body,
            rf"\caption{{{escape(_caption(result))}}}",
            r"\end{table}",
            "",
        ]
    )


def write_all(result: SweepResult) -> None:
    def labels(cell: Cell) -> dict[str, Any]:
        return {key: cell.value(key) for key in ("data", *result.axes)}

    trials = [
        labels(cell)
        | {
            "trial_seed": seed,
            "test": t.test,
            "validation": t.validation,
            "best_epoch": t.best_epoch,
            "epochs_run": len(t.validation_by_epoch),
            "seconds": round(t.seconds, 2),
        }
        for cell in result.finished
        for seed, t in sorted(result.trials[cell].items())
    ]
    texts = {
        "results.csv": _csv(result.rows()),
        "trials.csv": _csv(trials),
        "results.md": markdown(result),
        "results.tex": latex(result),
    }
    for name, text in texts.items():
        write_text(result.folder / name, text)
    if result.failures:
        failures = [
            labels(f.cell) | {"trial_seed": f.seed, "error": f.message} for f in result.failures
        ]
        write_text(result.folder / "failures.csv", _csv(failures))
    else:
        (result.folder / "failures.csv").unlink(missing_ok=True)
