"""What is to be learnt: the one place that decides a target's kind and whether it is labelled."""

import re
import shlex
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from relcore.data.values import DOUBTFUL_GAPS, as_numbers, is_number
from relcore.errors import check_choice
from relcore.experiments.metrics import METRICS
from relcore.graphs.edge_lists import EDGE, GRAPH, VERTEX
from relcore.graphs.molecules import are_read
from relcore.settings import Settings
from relcore.structure import Structure

CLASSES, LABELS, NUMBERS = "classes", "labels", "numbers"  # the kinds of `Outputs`
TASKS = {"classification": CLASSES, "multilabel": LABELS, "regression": NUMBERS}
PLURALS = {GRAPH: "graphs", VERTEX: "vertices", EDGE: "edges"}
_USUAL_METRICS = {CLASSES: "accuracy", LABELS: "auc", NUMBERS: "mae"}
_MEASURED = re.compile(r"[<>≤≥~].*\d.*|.*\d ?%")  # as in >100 and 12%
_IGNORE_INDEX = -100  # cross_entropy's


class Targets(NamedTuple):
    kind: str
    values: Tensor  # [examples] classes from 0, or float64 [examples, columns]; 0 where unlabelled
    is_labelled: Tensor  # of the same shape
    classes: tuple[str, ...] | None = None  # their names
    names: tuple[str, ...] | None = None  # of a table's columns
    level: str = GRAPH  # what an example is: GRAPH, VERTEX, or EDGE for the input's edges
    metric: str = ""
    pairs: Tensor | None = None  # for each edge, a number that all listings of it share
    is_flow: bool = False  # whether they change sign with an edge's direction

    @property
    def is_regression(self) -> bool:
        return self.kind == NUMBERS

    @property
    def is_per_vertex(self) -> bool:
        return self.level == VERTEX

    @property
    def out_channels(self) -> int:
        return self.values.shape[1] if self.classes is None else len(self.classes)

    @property
    def has_label(self) -> Tensor:
        """For each example, whether any of its targets is known."""
        return self.is_labelled if self.kind == CLASSES else self.is_labelled.any(1)

    def as_answers(self, values: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
        """Rows of classes or labels as columns of yes and no, and where those are known. Each class
        stands against the rest; of two classes, only the second does."""
        if self.kind != CLASSES:
            return values, known
        answers = F.one_hot(values, self.out_channels)[:, int(self.out_channels == 2) :]
        return answers, known[:, None].expand_as(answers)

    def describe(self) -> str:
        known, count = self.has_label, self.out_channels
        if self.classes is not None:
            kind = f"{count} classes"
        elif self.kind == LABELS:
            kind = f"{count} yes-or-no label{'s' * (count > 1)}"
        else:
            kind = "numbers" + f" in {count} columns" * (count > 1)
        if names := self.classes or self.names:
            kind += f" ({', '.join(names[:6])}{', ...' * (len(names) > 6)})"
        return f"{kind}, on {int(known.sum()):,} of {len(known):,} {PLURALS[self.level]}"


def _spelt(number: float) -> str:
    return str(int(number)) if number.is_integer() else str(number)


def _class_or_gap(target: str) -> ValueError:
    return ValueError(
        f"cannot tell whether the target {target} is a class or marks a missing one. Pass "
        f"--unlabelled={shlex.quote(target)} or --unlabelled none"
    )


def _gaps_among_classes(present: set[float]) -> list[float]:
    """PyG marks a missing class by -1, and torch by -100. Other negative ones could be anything."""
    negative = sorted(value for value in present - {_IGNORE_INDEX} if value < 0)
    others = {value for value in present if value >= 0}
    if not negative or (negative == [-1] and others == {1}):
        return [_IGNORE_INDEX]
    if negative == [-1] and not others <= {0, 1}:
        return [-1, _IGNORE_INDEX]
    raise _class_or_gap(_spelt(negative[0]))


def _check_classes(names: list[str], labelled: int, settings: Settings) -> None:
    if len(names) < 2:
        raise ValueError(f"all labelled targets are the class {names[0]!r}; a task needs two")
    if settings.task is None and len(names) > max(labelled / 2, 5):
        raise ValueError(
            f"the {labelled} targets have {len(names)} different values, such as {names[0]!r}, "
            "which is too many for classes. Check the column, or pass --task regression or "
            "--task classification"
        )


def _asked_kind(settings: Settings) -> str | None:
    if settings.task is not None:
        return TASKS[settings.task]
    return NUMBERS if settings.metric is not None and METRICS[settings.metric].is_error else None


def _column(names: tuple[str, ...] | None, flags: Tensor) -> str:
    """The first that is flagged, in words."""
    first = int(flags.nonzero()[0])
    return f"the column {names[first]!r}" if names else f"column {first} of y"


def _are_answers(y: Tensor) -> Tensor:
    """For each entry, whether it is a yes, a no or a gap. A no is 0, or -1 if nothing is 0."""
    return y.isnan() | (y == 1) | (y == (0 if (y == 0).any() else -1))


def _kind_of(y: Tensor, are_whole: bool, settings: Settings, names: tuple[str, ...] | None) -> str:
    if kind := _asked_kind(settings):
        return kind
    if are_whole:
        is_small = y.isnan() | (y.abs() <= 1) | (y == _IGNORE_INDEX)
        return LABELS if y.shape[1] > 1 and is_small.all() else CLASSES
    are_labels = _are_answers(y).all(0)
    if settings.metric is not None:  # one that scores choices
        are_classes = y.shape[1] == 1 and not (y.frac().abs() > 0).any()
        return CLASSES if are_classes and not are_labels.all() else LABELS
    if names is None:
        return NUMBERS
    # A table's columns have no type, so their values decide.
    if are_labels.all():
        return LABELS
    if settings.unlabelled is None and set(y[~y.isnan()].unique().tolist()) == {-1, 0, 1}:
        raise _class_or_gap("-1")
    if are_labels.any():
        raise ValueError(
            f"{_column(names, are_labels)} holds yes-or-no labels, and "
            f"{_column(names, ~are_labels)} other numbers. Learn them in separate runs, or pass "
            "--task regression to learn all as numbers"
        )
    return NUMBERS


def _labels(y: Tensor, known: Tensor, names: tuple[str, ...] | None) -> Targets:
    if (is_strange := known & ~_are_answers(y)).any():
        columns = is_strange.any(0)
        value = y.T[is_strange.T][0].item()
        raise ValueError(
            f"yes-or-no labels must be 0 or 1, and {_column(names, columns)} holds {value:g}. Pass "
            f"--unlabelled={value:g} if that marks a missing one; numbers need --task regression "
            "and the metric mae or rmse"
        )
    values = (y == 1).double()
    if not (values.any(0) & (known & (values == 0)).any(0)).any():
        raise ValueError("no target has both a yes and a no; nothing can be learnt")
    return Targets(LABELS, values, known)


def _classes(y: Tensor, known: Tensor, settings: Settings) -> Targets:
    if y.shape[1] != 1:
        raise ValueError(
            f"classification needs one class for each example, got {y.shape[1]} columns of "
            "targets. Pass --task multilabel for columns of 0 and 1, or --task regression"
        )
    if not torch.equal(y[known], y[known].round()):
        raise ValueError("classes must be whole numbers or text, and these targets have fractions")
    classes, values = y[known].unique(), y[:, 0].where(known[:, 0], -torch.inf)
    names = list(map(_spelt, classes.tolist()))
    _check_classes(names, int(known.sum()), settings)
    return Targets(CLASSES, torch.searchsorted(classes, values), known[:, 0], tuple(names))


def _without(y: Tensor, gaps: list[float]) -> Tensor:
    return y.masked_fill(torch.isin(y.float(), torch.tensor(gaps, dtype=torch.float32)), torch.nan)


def _from_numbers(
    y: Tensor, are_whole: bool, settings: Settings, names: tuple[str, ...] | None = None
) -> Targets:
    """`y` is a float64 matrix, with NaN for gaps."""
    if (mark := settings.unlabelled) is not None:
        y = _without(y, as_numbers([mark]) or [])
    if names is not None and (is_empty := y.isnan().all(0)).any():
        raise ValueError(f"no target is labelled in {_column(names, is_empty)}")
    kind = _kind_of(y, are_whole, settings, names)
    if mark is None and (kind == CLASSES or (kind == LABELS and are_whole)):
        y = _without(y, _gaps_among_classes(set(y[~y.isnan()].unique().tolist())))
    known = ~y.isnan()
    if not known.any():
        raise ValueError("no target is labelled")
    if not y[known].float().isfinite().all():
        raise ValueError("the targets must be finite, or NaN where they are missing")
    if kind != NUMBERS:
        return _labels(y, known, names) if kind == LABELS else _classes(y, known, settings)
    if y[known].min() == y[known].max():
        raise ValueError(f"all labelled targets are {y[known].min():g}; nothing can be learnt")
    return Targets(NUMBERS, y.where(known, 0), known)


def _from_names(
    y: Tensor, all_names: tuple[str, ...], settings: Settings, column: tuple[str, ...] | None
) -> Targets:
    """`y` holds positions among the names, and -1 for gaps. Only a table's has a `column`."""
    if int(y.max()) >= len(all_names):
        raise ValueError(f"y holds {int(y.max())}, and there are {len(all_names)} class names")
    mark = settings.unlabelled
    gaps = [mark] if mark is None or mark in all_names else [*map(str.strip, mark.split(","))]
    codes = [c for c in y.unique().tolist() if c >= 0 and all_names[c] not in gaps]
    names, known = [all_names[code] for code in codes], torch.isin(y, torch.tensor(codes).long())
    if not names:
        raise ValueError("no target is labelled")
    values = torch.searchsorted(torch.tensor(codes), y).where(known, 0)
    if numbers := as_numbers(names):
        are_whole = column is None and all(map(float.is_integer, numbers))
        y = torch.tensor(numbers, dtype=torch.float64)[values].where(known, torch.nan)
        return _from_numbers(y[:, None], are_whole, settings, column)
    words = [name for name in names if not is_number(name)]
    has_fractions = any(is_number(name) and not name.lstrip("+-").isdigit() for name in names)
    is_stray = has_fractions or (len(words) == 1 and len(names) > 2 and not settings.unlabelled)
    if column is not None:  # assays hold numbers, among which no word is a class
        is_stray = len(words) < len(names) or any(map(_MEASURED.fullmatch, words))
    if settings.unlabelled is None and (doubtful := sorted(DOUBTFUL_GAPS.intersection(names))):
        raise _class_or_gap(doubtful[0])
    if _asked_kind(settings) in (NUMBERS, LABELS) or (settings.task is None and is_stray):
        raise ValueError(
            f"the target {words[0]!r} is not a number. Correct it, or pass --unlabelled A,B with "
            "the words that mark a missing one; classes of any kind need --task classification"
        )
    spellings: dict[str, str] = {}
    for name in names if settings.task is None else ():
        if len(name) > 1 and (other := spellings.setdefault(name.casefold(), name)) != name:
            raise ValueError(
                f"the classes {other!r} and {name!r} differ only in case. Spell them alike, or "
                "pass --task classification if they are two"
            )
    _check_classes(names, int(known.sum()), settings)
    return Targets(CLASSES, values, known, tuple(names))


def _metric_for(targets: Targets, settings: Settings) -> str:
    metric = settings.metric or _USUAL_METRICS[targets.kind]
    if METRICS[metric].is_error != targets.is_regression:
        fitting = [name for name, each in METRICS.items() if each.is_error == targets.is_regression]
        raise ValueError(f"{metric} cannot score {targets.kind}; choose {' or '.join(fitting)}")
    classes = [name.casefold() for name in targets.classes or ()]
    has_yes = all(map(is_number, classes)) or classes in (["no", "yes"], ["false", "true"])
    if metric == "ap" and len(classes) == 2 and not has_yes:
        raise ValueError(
            f"ap depends on which of the classes {targets.classes} is the yes; write it as 1 and "
            "the other as 0"
        )
    return metric


def locate_targets(s: Structure) -> tuple[str, str]:
    """Their table, and their name in it."""
    for level, name in ((GRAPH, "y"), (VERTEX, "y"), (EDGE, "y"), (EDGE, "edge_label")):
        if name in s.data_tables[level]:
            return level, name
    if s.y is not None:
        raise ValueError(
            "the targets (y) are on cells, and a run learns those of graphs, vertices or the "
            "input's edges; give a graph's several targets the shape [1, targets]"
        )
    raise ValueError("the data has no targets (y) to learn; for a file, name them with --targets")


def _on_edges(targets: Targets, s: Structure, is_flow: bool) -> Targets:
    """The edge readout gives all listings of an edge one output, up to a flow's sign."""
    index = s.input_edge_index
    assert index is not None
    ends = index.cpu().long()
    pairs = (ends.amin(0) * s.num_vertices + ends.amax(0)).unique(return_inverse=True)[1]
    if is_flow and not targets.is_regression:
        raise ValueError("the targets are a flow, which needs --task regression")
    if not is_flow:  # the lift has compared a flow's listings
        values = targets.values.double().view(len(pairs), -1)
        known = targets.is_labelled.view_as(values)
        least = torch.full_like(values, torch.inf).scatter_reduce_(
            0, pairs[:, None].expand_as(values), values.where(known, torch.inf), "amin"
        )
        if (differs := (known & (values != least[pairs])).any(1)).any():
            raise ValueError(
                f"the edge {ends[:, differs][:, 0].tolist()} is listed with different targets, and "
                "a model gives both directions one output. Keep one of them, or lift with "
                "flows=['y'] if they change sign with direction"
            )
    return targets._replace(pairs=pairs, is_flow=is_flow)


def find_targets(s: Structure, settings: Settings) -> Targets:
    """Integers and text are classes, and floats are numbers, unless `task` or `metric` says
    otherwise. Columns of 0 and 1 are labels, if they are a table's or several of integers."""
    check_choice("task", settings.task, (None, *TASKS))
    check_choice("metric", settings.metric, (None, *METRICS))
    level, name = locate_targets(s)
    y = s.data_tables[level][name].detach().cpu()
    if not y.numel():
        raise ValueError("no target is labelled")
    is_read = torch.ones(len(y), dtype=torch.bool)
    if (of_graphs := are_read(s)) is not None:
        is_read = of_graphs.repeat_interleave(s.sizes(level).cpu())
    names = tuple(s.shared_data.get("target_names", ())) or None
    if names is not None and len(names) != y[0].numel():
        raise ValueError(f"target_names has {len(names)} names for {y[0].numel()} columns of y")
    is_flow = level == EDGE and name in s.flows
    if s.class_names is not None:
        targets = _from_names(y.view(len(y)).where(is_read, -1), s.class_names, settings, names)
    elif settings.unlabelled not in (None, "none") and not is_number(settings.unlabelled or ""):
        raise ValueError(
            f"unlabelled must be a number for these targets, not {settings.unlabelled!r}"
        )
    else:
        numbers = y.double().reshape(len(y), -1).where(is_read[:, None], torch.nan)
        targets = _from_numbers(numbers, not (y.is_floating_point() or is_flow), settings, names)
    targets = targets._replace(names=names, level=level, metric=_metric_for(targets, settings))
    return _on_edges(targets, s, is_flow) if level == EDGE else targets
