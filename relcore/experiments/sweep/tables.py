"""A sweep's results as CSV, Markdown and LaTeX. Users' text is escaped for each."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from relcore.atomic import write_text
from relcore.experiments.metrics import METRICS
from relcore.experiments.statistics import format_score
from relcore.experiments.sweep.config import Cell, grouped
from relcore.experiments.sweep.results import SweepResult, shown
from relcore.settings import Settings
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


class _Table(NamedTuple):
    lines: list[list[str]]  # the header first
    caption: str


def _validation(result: SweepResult, cell: Cell) -> str:
    return format_score(result.validation(cell), result.metrics[cell], len(result.trials[cell]))


def _test(result: SweepResult, cell: Cell) -> str:
    count, difference = len(result.trials[cell]), result.difference(cell)
    text = format_score(result.test(cell), result.metrics[cell], count)
    if difference is not None and difference.p_value < _LEVEL:
        text += " ↑" if difference.mean > 0 else " ↓"
    if len(set(result.metrics.values())) > 1:
        text += f" ({METRICS[result.metrics[cell]].label})"
    if unused := [key for key in result.not_used(cell) if key in result.labels(cell)]:
        text += f" ({', '.join(unused)} not used)"
    return text if count == len(result.config.seeds(cell)) else f"{text} (n={count})"


def _grid(
    result: SweepResult, name: str, entry: Callable[[SweepResult, Cell], str]
) -> list[list[str]]:
    def text(cell: Cell | None) -> str:
        if cell is None:
            return ""
        return "failed" if (reported := result.reported(cell)) is None else entry(result, reported)

    across = [key for key in result.config.columns if key in result.axes or key == "data"]
    down = [key for key in result.axes if key not in across]
    cells = {(result.values(c, down), result.values(c, across)): c for c in result.config.cells}
    columns = {column: result.describe(cell, across) or name for (_, column), cell in cells.items()}
    lines = [[*down, *columns.values()]]
    for row in dict.fromkeys(row for row, _ in cells):
        lines.append([*map(shown, row), *(text(cells.get((row, column))) for column in columns)])
    return lines


def _scores_in_words(result: SweepResult) -> str:
    metrics = [metric for name, metric in METRICS.items() if name in result.metrics.values()]
    words = [
        m.label + f" in {m.unit}" * bool(m.unit) + " (lower is better)" * m.is_error
        for m in metrics
    ]
    return " or ".join(words) or "score"


def _split_in_words(name: str, settings: Settings) -> str:
    if name == "given":
        return "The data's own split"
    if settings.folds:
        return f"{name.capitalize()} {settings.folds}-fold cross-validation"
    held_out = settings.validation_share, settings.test_share
    shares = "/".join(f"{100 * share:.3g}" for share in (1 - sum(held_out), *held_out))
    return f"{name.capitalize()} {shares} splits"


def _for_each_data_set(result: SweepResult, words: Callable[[Cell], str]) -> str:
    return "".join(
        f" {words(cells[0])}: {', '.join(dict.fromkeys(cell.data for cell in cells))}."
        for cells in grouped(result.finished, words)
    )


def _test_caption(result: SweepResult) -> str:
    config = result.config
    counts = sorted({len(config.seeds(cell)) for cell in config.cells})
    tuned = f", with {', '.join(config.tune)} chosen by validation" * bool(config.tune)
    text = (
        f"Test {_scores_in_words(result)} at the best validation epoch{tuned}: mean ± standard "
        f"error over {' or '.join(map(str, counts))} trial{'s' * (counts != [1])}."
    )
    text += _for_each_data_set(result, lambda c: _split_in_words(result.splits[c], c.settings))
    unused = dict.fromkeys(key for cell in result.finished for key in result.not_used(cell))
    if unused:
        text += f" Not used in every cell: {', '.join(unused)}."
    if (key := config.compare) in result.axes and counts != [1]:
        text += (
            f" ↑ and ↓: higher or lower than with {key} "
            f"{shown(config.cells[0].value(key))}, by a t-test paired by seed"
            f" (p under {_LEVEL}, not corrected for the number of cells)."
        )
    return text


def _tables(result: SweepResult) -> list[_Table]:
    def how_chosen(cell: Cell) -> str:
        if result.choices[cell].is_pooled:
            return "By the mean validation score of all trials"
        return "In each trial, by its own validation score"

    tables = [
        _Table(_grid(result, "test score", _test), _test_caption(result)),
        _Table(
            _grid(result, "validation score", _validation),
            f"Validation {_scores_in_words(result)} of the same trials.",
        ),
    ]
    if result.config.tune:
        caption = f"The settings chosen.{_for_each_data_set(result, how_chosen)}"
        tables.append(_Table(_grid(result, "chosen", SweepResult.describe_choice), caption))
    return tables


def markdown(result: SweepResult) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", text).replace("\n", " ")

    lines = []
    for (header, *rows), caption in _tables(result):
        lines += [escape(caption), ""]
        for line in (header, ["---"] * len(header), *rows):
            lines.append("| " + " | ".join(map(escape, line)) + " |")
        lines.append("")
    return "\n".join(lines)


def latex(result: SweepResult) -> str:
    def escape(text: str) -> str:
        return text.translate(str.maketrans(_LATEX))

    lines = []
    for grid, caption in _tables(result):
        header, *rows = (" & ".join(map(escape, line)) + r" \\" for line in grid)
        lines += [r"\begin{table}", r"\centering", r"\begin{tabular}{" + "l" * len(grid[0]) + "}"]
        lines += [r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"]
        lines += [rf"\caption{{{escape(caption)}}}", r"\end{table}", ""]
    return "\n".join(lines)


def write_all(result: SweepResult) -> None:
    texts = {
        "results.csv": _csv(result.rows()),
        "trials.csv": _csv(result.trial_rows()),
        "results.md": markdown(result),
        "results.tex": latex(result),
    }
    for name, text in texts.items():
        write_text(result.folder / name, text)
    failures = [
        result.labels(f.cell) | {"trial_seed": f.seed, "error": f.message} for f in result.failures
    ]
    for name, rows in {"tuning.csv": result.tuning_rows(), "failures.csv": failures}.items():
        if rows:
            write_text(result.folder / name, _csv(rows))
        else:
            (result.folder / name).unlink(missing_ok=True)
