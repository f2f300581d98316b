"""A sweep's plots: validation score by epoch, and test score by setting."""

import math
from collections.abc import Iterable, Iterator
from itertools import cycle, product
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from relcore.atomic import replacing
from relcore.experiments.sweep.config import Cell
from relcore.experiments.sweep.results import SweepResult, shown

_NAMES = {"accuracy": "accuracy (%)", "mae": "MAE"}


def _by(result: SweepResult, cells: Iterable[Cell], keys: list[str]) -> list[list[Cell]]:
    groups: dict[tuple[object, ...], list[Cell]] = {}
    for cell in cells:
        groups.setdefault(result.values(cell, keys), []).append(cell)
    return list(groups.values())


def _panels(
    figure: Figure, result: SweepResult, keys: list[str], height: float = 3.6
) -> Iterator[tuple[Axes, list[Cell]]]:
    groups = _by(result, result.finished, keys)
    across = min(len(groups), 3)
    down = math.ceil(len(groups) / across)
    figure.set_size_inches(6.4 * across, height * down)
    for i, cells in enumerate(groups):
        axes = figure.add_subplot(down, across, i + 1)
        axes.set_title(result.describe(cells[0], keys))
        axes.grid(alpha=0.3)
        yield axes, cells


def _styles() -> Iterator[dict[str, Any]]:
    return cycle(
        {"linestyle": line, "color": f"C{colour}"}
        for line, colour in product(["-", "--", ":"], range(10))
    )


def _legend(axes: Axes) -> None:
    if len(axes.get_legend_handles_labels()[0]) > 1:
        axes.legend(fontsize="x-small", loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)


def validation_by_epoch(result: SweepResult) -> Figure:
    """Each cell's mean over its trials. A trial that has stopped keeps its last score."""
    figure, keys = Figure(layout="constrained"), ["data"]
    for key in result.axes:  # split into panels until the lines can be told apart
        if max(map(len, _by(result, result.finished, keys))) > 12 and key not in keys:
            keys.append(key)
    for axes, cells in _panels(figure, result, keys):
        for cell, style in zip(cells, _styles()):
            curves = [trial.validation_by_epoch for trial in result.trials[cell].values()]
            longest = max(map(len, curves))
            mean = np.mean(
                [np.pad(curve, (0, longest - len(curve)), mode="edge") for curve in curves], axis=0
            )
            label = result.describe(cell, [key for key in result.axes if key not in keys])
            axes.plot(
                np.arange(1, longest + 1),
                mean,
                label=f" {label}",
                marker="." if longest < 5 else None,
                **style,
            )
        axes.set(xlabel="epoch", ylabel=f"validation {_NAMES[result.metrics[cells[0]]]}")
        _legend(axes)
    return figure


def score_by_setting(result: SweepResult) -> Figure:
    """Lines along the report's `x`, or else one point for each cell, with standard errors."""
    figure, x = Figure(layout="constrained"), result.config.x
    others = [key for key in result.axes if key not in ("data", x)]
    height = 3.6 if x else 1.2 + 0.2 * max(map(len, _by(result, result.finished, ["data"])))
    for axes, cells in _panels(figure, result, [] if x == "data" else ["data"], height):
        name = f"test {_NAMES[result.metrics[cells[0]]]}"
        if x is None:
            mean, sem = zip(*map(result.test, cells))
            axes.errorbar(mean, range(len(cells)), xerr=sem, fmt="o", capsize=2)
            axes.set_yticks(
                range(len(cells)),
                [result.describe(cell, others) for cell in cells],
                fontsize="small",
            )
            axes.set(xlabel=name, ylim=(len(cells) - 0.5, -0.5))
            continue
        is_numeric = all(isinstance(cell.value(x), int | float) for cell in cells)
        for line, style in zip(_by(result, cells, others), _styles()):
            mean, sem = zip(*map(result.test, line))
            places = [cell.value(x) if is_numeric else shown(cell.value(x)) for cell in line]
            axes.errorbar(
                places,
                mean,
                sem,
                marker="o",
                capsize=2,
                label=f" {result.describe(line[0], others)}",
                **style,
            )
        axes.set(xlabel=x, ylabel=name)
        _legend(axes)
    return figure


def score_against_counterpart(result: SweepResult) -> Figure:
    """Each cell against the one with the first value of the report's `scatter` (Figure 10)."""
    figure, key = Figure(layout="constrained"), result.config.scatter or "lift"
    for axes, cells in _panels(figure, result, ["data"], 4.8):
        for group in _by(result, cells, [key, result.config.compare or key]):
            points = [
                (result.test(other).mean, result.test(c).mean)
                for c in group
                if (other := result.counterpart(c, key))
            ]
            if points:
                axes.scatter(
                    *zip(*points),
                    label=f" {result.describe(group[0], [key, result.config.compare or key])}",
                )
        middle = result.test(cells[0]).mean
        axes.axline((middle, middle), slope=1, color="grey", linewidth=0.8)
        axes.set(
            xlabel=f"test score with {key} {shown(result.config.cells[0].value(key))}",
            ylabel=f"with another {key}",
        )
        _legend(axes)
    return figure


def write_all(result: SweepResult) -> None:
    plots = {"validation.png": validation_by_epoch, "scores.png": score_by_setting}
    if result.config.scatter:
        plots["scatter.png"] = score_against_counterpart
    with mpl.rc_context({"text.parse_math": False}):  # a $ in a file's name is not mathematics
        for name, plot in plots.items():
            if not result.finished:
                (result.folder / name).unlink(missing_ok=True)
                continue
            figure = plot(result)
            with replacing(result.folder / name) as temporary:
                figure.savefig(temporary, dpi=min(110, 20_000 / max(figure.get_size_inches())))
