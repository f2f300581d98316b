"""A sweep's plots: validation score by epoch, and final scores by setting."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import cycle, product
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from relcore.atomic import replacing
from relcore.experiments.metrics import METRICS
from relcore.experiments.sweep.config import Cell, grouped
from relcore.experiments.sweep.results import SweepResult, shown

_VALIDATION: dict[str, Any] = {"marker": "x", "linestyle": "none", "alpha": 0.7}


def _name(result: SweepResult, cell: Cell) -> str:
    metric = METRICS[result.metrics[cell]]
    return metric.label + f" ({metric.unit})" * bool(metric.unit)


def _by(result: SweepResult, cells: Iterable[Cell], keys: list[str]) -> list[list[Cell]]:
    """Two metrics never share a group."""
    return grouped(cells, lambda cell: (result.values(cell, keys), result.metrics[cell]))


def _panels(
    figure: Figure, result: SweepResult, cells: list[Cell], keys: list[str], height: float = 3.6
) -> Iterator[tuple[Axes, list[Cell]]]:
    groups = _by(result, cells, keys)
    across = min(len(groups), 3)
    down = math.ceil(len(groups) / across)
    figure.set_size_inches((8.0 if result.config.tune else 6.4) * across, height * down)
    for i, group in enumerate(groups):
        axes = figure.add_subplot(down, across, i + 1)
        axes.set_title(result.describe(group[0], keys))
        axes.grid(alpha=0.3)
        yield axes, group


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
    tried, tune = list(result.tried), result.config.tune
    chosen = {cell for choice in result.choices.values() for cell in choice.cells.values()}
    for key in [*result.axes, *tune]:  # split into panels until the lines can be told apart
        if max(map(len, _by(result, tried, keys))) > 12 and key not in keys:
            keys.append(key)
    for axes, cells in _panels(figure, result, tried, keys):
        for cell, style in zip(cells, _styles()):
            curves = [trial.validation_by_epoch for trial in result.tried[cell].values()]
            longest = max(map(len, curves))
            mean = np.mean(
                [np.pad(curve, (0, longest - len(curve)), mode="edge") for curve in curves], axis=0
            )
            label = result.describe(cell, [key for key in (*result.axes, *tune) if key not in keys])
            axes.plot(
                np.arange(1, longest + 1),
                mean,
                label=f" {label}" + " (chosen)" * (bool(tune) and cell in chosen),
                marker="." if longest < 5 else None,
                **style,
            )
        axes.set(xlabel="epoch", ylabel=f"validation {_name(result, cells[0])}")
        _legend(axes)
    return figure


def _choice(result: SweepResult, cell: Cell) -> str:
    """The most frequent one, since all of them would not fit."""
    counts = Counter(result.choices[cell].cells.values())
    share = f" ({counts[cell]} of {counts.total()})" * (len(counts) > 1)
    return result.describe(cell, result.config.tune) + share


def _points(axes: Axes, result: SweepResult, cells: list[Cell], others: list[str]) -> None:
    mean, sem = zip(*map(result.test, cells))
    places = range(len(cells))
    axes.errorbar(mean, places, xerr=sem, fmt="o", capsize=2, label="test")
    validation = [result.validation(cell).mean for cell in cells]
    axes.plot(validation, places, color="C1", label="validation", **_VALIDATION)
    labels = [
        ": ".join(filter(None, [result.describe(c, others), _choice(result, c)])) for c in cells
    ]
    axes.set_yticks(places, labels, fontsize="small")
    axes.set(xlabel=_name(result, cells[0]), ylim=(len(cells) - 0.5, -0.5))


def _lines(axes: Axes, result: SweepResult, cells: list[Cell], others: list[str], x: str) -> None:
    is_numeric = all(isinstance(cell.value(x), int | float) for cell in cells)
    for line, style in zip(_by(result, cells, others), _styles()):
        mean, sem = zip(*map(result.test, line))
        places = [cell.value(x) if is_numeric else shown(cell.value(x)) for cell in line]
        label = f" {result.describe(line[0], others) or 'test'}"
        axes.errorbar(places, mean, sem, marker="o", capsize=2, label=label, **style)
        axes.plot(places, [result.validation(cell).mean for cell in line], **style | _VALIDATION)
        for cell, place, score in zip(line if result.config.tune else [], places, mean):
            axes.annotate(
                _choice(result, cell),
                (place, score),
                (0, 5),
                textcoords="offset points",
                ha="center",
                fontsize="xx-small",
                color=style["color"],
            )
    if result.config.tune:
        axes.margins(x=0.2)  # for the outermost labels
    axes.plot([], [], color="grey", label=" validation", **_VALIDATION)
    axes.set(xlabel=x, ylabel=f"test {_name(result, cells[0])}")


def score_by_setting(result: SweepResult) -> Figure:
    """Lines along the report's `x`, or else one point for each cell, with standard errors."""
    figure, x, finished = Figure(layout="constrained"), result.config.x, result.finished
    others = [key for key in result.axes if key not in ("data", x)]
    height = 3.6 if x else 1.2 + 0.2 * max(map(len, _by(result, finished, ["data"])))
    for axes, cells in _panels(figure, result, finished, [] if x == "data" else ["data"], height):
        if x is None:
            _points(axes, result, cells, others)
        else:
            _lines(axes, result, cells, others, x)
        _legend(axes)
    return figure


def score_against_counterpart(result: SweepResult) -> Figure:
    """Each cell against the one with the first value of the report's `scatter` (Figure 10)."""
    figure, key = Figure(layout="constrained"), result.config.scatter or "lift"
    for axes, cells in _panels(figure, result, result.finished, ["data"], 4.8):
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
        first = shown(result.config.cells[0].value(key))
        axes.set(
            xlabel=f"test {_name(result, cells[0])} with {key} {first}",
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
