"""What is to be learnt: the one place that decides a target's kind and whether it is labelled."""

import shlex
from typing import NamedTuple

import torch
from torch import Tensor

from relcore.data.values import DOUBTFUL_GAPS, as_numbers, is_number
from relcore.settings import Settings
from relcore.structure import Structure

_IGNORE_INDEX = -100  # cross_entropy's


class Targets(NamedTuple):
    values: Tensor  # [examples] classes from 0, or [examples, columns] numbers; 0 where unlabelled
    is_labelled: Tensor  # of the same shape
    classes: tuple[str, ...] | None  # their names; None for numbers
    is_per_vertex: bool

    @property
    def is_regression(self) -> bool:
        return self.classes is None

    @property
    def out_channels(self) -> int:
        return self.values.shape[1] if self.classes is None else len(self.classes)

    @property
    def has_label(self) -> Tensor:
        """For each example, whether any of its targets is known."""
        return self.is_labelled.any(1) if self.is_regression else self.is_labelled

    def describe(self) -> str:
        known, examples = self.has_label, "vertices" if self.is_per_vertex else "graphs"
        if self.classes is None:
            kind = "numbers" + f" in {self.out_channels} columns" * (self.out_channels > 1)
        else:
            shown = ", ".join(self.classes[:6]) + ", ..." * (len(self.classes) > 6)
            kind = f"{len(self.classes)} classes ({shown})"
        return f"{kind}, on {int(known.sum()):,} of {len(known):,} {examples}"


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


def _from_numbers(y: Tensor, are_whole: bool, settings: Settings, on_vertices: bool) -> Targets:
    """`y` is a float64 matrix, with NaN for gaps."""
    are_classes = are_whole if settings.task is None else settings.task == "classification"
    mark = settings.unlabelled
    gaps = (as_numbers([mark]) or []) if mark is not None else []
    if are_classes and mark is None:
        gaps = _gaps_among_classes(set(y[~y.isnan()].unique().tolist()))
    known = ~y.isnan() & ~torch.isin(y.float(), torch.tensor(gaps, dtype=torch.float32))
    if not known.any():
        raise ValueError("no target is labelled")
    if not y[known].float().isfinite().all():
        raise ValueError("the targets must be finite, or NaN where they are missing")
    if not are_classes:
        if y[known].min() == y[known].max():
            raise ValueError(f"all labelled targets are {y[known].min():g}; nothing can be learnt")
        return Targets(y.where(known, 0).float(), known, None, on_vertices)
    if y.shape[1] != 1:
        raise ValueError(
            f"classification needs one class for each example, got {y.shape[1]} columns of targets"
        )
    if not torch.equal(y[known], y[known].round()):
        raise ValueError("classes must be whole numbers or text, and these targets have fractions")
    classes, values = y[known].unique(), y[:, 0].where(known[:, 0], -torch.inf)
    names = list(map(_spelt, classes.tolist()))
    _check_classes(names, int(known.sum()), settings)
    return Targets(torch.searchsorted(classes, values), known[:, 0], tuple(names), on_vertices)


def _from_names(
    y: Tensor, all_names: tuple[str, ...], settings: Settings, on_vertices: bool
) -> Targets:
    """`y` holds positions among the names, and -1 for gaps."""
    if int(y.max()) >= len(all_names):
        raise ValueError(f"y holds {int(y.max())}, and there are {len(all_names)} class names")
    codes = [c for c in y.unique().tolist() if c >= 0 and all_names[c] != settings.unlabelled]
    names, known = [all_names[code] for code in codes], torch.isin(y, torch.tensor(codes).long())
    if not names:
        raise ValueError("no target is labelled")
    values = torch.searchsorted(torch.tensor(codes), y).where(known, 0)
    if numbers := as_numbers(names):
        are_whole = all(map(float.is_integer, numbers))
        y = torch.tensor(numbers, dtype=torch.float64)[values].where(known, torch.nan)
        return _from_numbers(y[:, None], are_whole, settings, on_vertices)
    words = [name for name in names if not is_number(name)]
    has_fractions = any(is_number(name) and not name.lstrip("+-").isdigit() for name in names)
    is_stray = has_fractions or (len(words) == 1 and len(names) > 2 and not settings.unlabelled)
    if settings.unlabelled is None and (doubtful := sorted(DOUBTFUL_GAPS.intersection(names))):
        raise _class_or_gap(doubtful[0])
    if settings.task == "regression" or (settings.task is None and is_stray):
        raise ValueError(
            f"the target {words[0]!r} is not a number. Correct it, or pass it to --unlabelled if "
            "it marks a missing one; classes of any kind need --task classification"
        )
    spellings: dict[str, str] = {}
    for name in names if settings.task is None else ():
        if len(name) > 1 and (other := spellings.setdefault(name.casefold(), name)) != name:
            raise ValueError(
                f"the classes {other!r} and {name!r} differ only in case. Spell them alike, or "
                "pass --task classification if they are two"
            )
    _check_classes(names, int(known.sum()), settings)
    return Targets(values, known, tuple(names), on_vertices)


def find_targets(s: Structure, settings: Settings) -> Targets:
    """Integers and text are classes, and floats are numbers, unless `task` says otherwise."""
    if s.y is None:
        raise ValueError(
            "the data has no targets (y) to learn; for a file, name them with --targets"
        )
    if "y" not in s.graph_data and "y" not in s.vertex_data:
        raise ValueError(
            "the targets (y) are on edges or cells, and a run learns those of graphs or vertices; "
            "give a graph's several targets the shape [1, targets]"
        )
    y, on_vertices = s.y.detach().cpu(), "y" not in s.graph_data
    if not y.numel():
        raise ValueError("no target is labelled")
    if s.class_names is not None:
        return _from_names(y, s.class_names, settings, on_vertices)
    if settings.unlabelled not in (None, "none") and not is_number(settings.unlabelled or ""):
        raise ValueError(
            f"unlabelled must be a number for these targets, not {settings.unlabelled!r}"
        )
    are_whole = not y.is_floating_point()
    return _from_numbers(y.double().reshape(len(y), -1), are_whole, settings, on_vertices)
