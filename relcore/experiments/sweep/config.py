"""Reads a sweep's TOML file into the cells of its grid."""

import itertools
import os
import tomllib
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from relcore.data.files import is_saved_structure
from relcore.data.named import data_root
from relcore.errors import check_choice, check_integer
from relcore.experiments.preparation import check_names
from relcore.graphs.molecules import are_molecules
from relcore.settings import DATA, Settings, check_keys
from relcore.structure import load

_KEYS = ["data", *(each.name for each in fields(Settings))]
_TAKE_LISTS = ("relations", "columns", "target_columns", "encode", "neighbors")
# These decide what is scored, how, and on which examples, so scores across them do not compare.
_POSE_THE_PROBLEM = (
    "data",
    *(each.name for each in fields(Settings) if each.metadata["stage"] == DATA),
    *("task", "metric", "unlabelled", "split", "validation_share", "test_share", "folds", "seed"),
)


def grouped[T](items: Iterable[T], key: Callable[[T], Any]) -> list[list[T]]:
    groups: dict[str, list[T]] = {}
    for item in items:
        groups.setdefault(repr(key(item)), []).append(item)
    return list(groups.values())


class Cell(NamedTuple):
    data: str
    settings: Settings

    def value(self, key: str) -> Any:
        return self.data if key == "data" else getattr(self.settings, key)

    def problem(self) -> tuple[Any, ...]:
        """Cells that agree in this have the same targets, splits and metric."""
        return tuple(map(self.value, _POSE_THE_PROBLEM))

    def changed_keys(self) -> list[str]:
        """Those that are not at their default, which for molecules is another."""
        usual = Settings.of({}, are_molecules=self.settings.smiles is not None)
        return [key for key, value in vars(usual).items() if self.value(key) != value]


@dataclass
class Config:
    name: str
    folder: Path  # relative paths in the file start here
    trials: int | None  # by default one for each fold, or 10
    cells: list[Cell]
    columns: list[str]  # the keys that run across the tables
    x: str | None  # the key along a line plot's axis
    compare: str | None  # each cell is tested against the one with this key's first value
    scatter: str | None  # cells with this key's second value are plotted against its first
    tune: list[str] = field(default_factory=list)  # the keys that validation chooses a value of

    @property
    def axes(self) -> list[str]:
        """The keys that vary."""
        return [key for key in _KEYS if len({cell.value(key) for cell in self.cells}) > 1]

    @property
    def reported_axes(self) -> list[str]:
        return [key for key in self.axes if key not in self.tune]

    def rivals(self) -> list[list[Cell]]:
        """The cells, in groups that differ only in what is tuned."""
        axes = self.reported_axes
        return grouped(self.cells, lambda cell: [cell.value(key) for key in axes])

    def seeds(self, cell: Cell) -> range:
        first = cell.settings.seed
        return range(first, first + (self.trials or cell.settings.folds or 10))

    def located(self, cell: Cell) -> Settings:
        """With a model's file as an absolute path. The cell keeps it as written, for the tables."""
        model = cell.settings.model
        place, _, name = model.rpartition(":") if isinstance(model, str) else ("", "", "")
        if not place.endswith(".py"):
            return cell.settings
        path = (self.folder / Path(place).expanduser()).absolute()
        return replace(cell.settings, model=f"{path}:{name}")

    def path_or_name(self, text: str) -> str:
        is_path = "." in text or "/" in text or (self.folder / text).is_file()
        return (
            str(self.folder / Path(text).expanduser())
            if is_path and (self.folder / Path(text).expanduser()).exists()
            else text
        )


def _choices(key: str, value: Any) -> list[Any]:
    if not isinstance(value, list) or (
        key in _TAKE_LISTS and not any(isinstance(v, list) for v in value)
    ):
        return [value]
    if not value:
        raise ValueError(f"{key} is an empty list")
    return value


def _is_saved_molecules(path: Path) -> bool:
    """A file that cannot be opened is reported when its trials are prepared."""
    with suppress(OSError, ValueError):
        return path.is_file() and is_saved_structure(path) and are_molecules(load(path))
    return False


def _cells(grid: dict[str, Any], folder: Path) -> list[Cell]:
    check_keys(grid, _KEYS)
    if "data" not in grid:
        raise ValueError("the grid needs the key 'data'")
    cells, is_saved_molecules = [], cache(_is_saved_molecules)
    for values in itertools.product(*(_choices(key, value) for key, value in grid.items())):
        chosen = dict(zip(grid, values))
        if not isinstance(data := chosen.pop("data"), str):
            raise TypeError(f"data must be a name or a path, got {data!r}")
        cells.append(
            Cell(data, Settings.of(chosen, is_saved_molecules(folder / Path(data).expanduser())))
        )
    return cells


def _tuned(names: Any) -> list[str]:
    names = [names] if isinstance(names, str) else names
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise TypeError(f'tune must be a list of keys, such as ["lr", "hidden"], got {names!r}')
    check_keys(names, _KEYS)
    return list(dict.fromkeys(names))


def _check_tuning(config: Config) -> None:
    in_report = [*config.columns, config.x, config.compare, config.scatter]
    for key in config.tune:
        if key in _POSE_THE_PROBLEM:
            raise ValueError(
                f"{key} cannot be tuned: it changes what is scored, so its validation scores "
                "cannot be compared. Leave it out of tune"
            )
        if key in in_report:
            raise ValueError(
                f"{key} is tuned, so only its chosen value has a test score; leave it out of "
                "[report] or of tune"
            )
        if all(len({cell.value(key) for cell in rivals}) == 1 for rivals in config.rivals()):
            lists = ", which here is a list of lists" * (key in _TAKE_LISTS)
            raise ValueError(
                f"{key} is tuned, but there is nothing to choose among. Give it a list of "
                f"values{lists}; if [[cases]] vary it, tune the keys that vary with it too"
            )


def _parse(name: str, folder: Path, table: dict[str, Any], overrides: dict[str, Any]) -> Config:
    check_keys(table, ["trials", "tune", "cases", "report", *_KEYS])
    trials, tune, cases, report = (
        table.pop("trials", None),
        _tuned(table.pop("tune", [])),
        table.pop("cases", [{}]),
        table.pop("report", {}),
    )
    if (
        not isinstance(report, dict)
        or not isinstance(cases, list)
        or not cases
        or not all(isinstance(c, dict) for c in cases)
    ):
        raise TypeError("write the tables as [report] and [[cases]]")
    if any("tune" in each for each in (report, *cases)):
        raise ValueError("tune holds for the whole sweep; write it above [report] and [[cases]]")
    check_keys(report, ["columns", "x", "compare", "scatter"])
    cells = list(
        dict.fromkeys(cell for case in cases for cell in _cells(table | case | overrides, folder))
    )
    columns = (
        _choices("the report's columns", report["columns"])
        if report.get("columns")
        else []
        if "columns" in report
        else ["data"]
    )
    check_keys(
        [*columns, *(report[key] for key in ("x", "compare", "scatter") if key in report)], _KEYS
    )
    config = Config(
        name,
        folder,
        None if trials is None else check_integer("trials", trials, 1),
        cells,
        columns,
        report.get("x"),
        report.get("compare"),
        report.get("scatter"),
        tune,
    )
    for cell in cells:
        check_names(config.located(cell))
    _check_tuning(config)
    config.compare = config.compare or next(
        (key for key in ("rewire", "num_edges") if key in config.reported_axes), None
    )
    return config


def shipped_configs() -> dict[str, Path]:
    folders = (Path(__file__).parents[1] / name for name in ("paper", "leaderboards"))
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.toml"))}


def read_config(
    file: str | os.PathLike[str],
    *,
    data_dir: str | os.PathLike[str] | None = None,
    device: str | None = None,
) -> Config:
    """From a path, or the name of a configuration that ships, such as "table1".

    Args:
        data_dir: where a configuration that ships finds its files.
        device: instead of the file's.

    Example:
        >>> len(relcore.experiments.read_config("cocitation").cells)
        2
    """
    path, shipped = Path(file), shipped_configs()
    folder = path.parent
    if not path.is_file() and not path.suffix:
        check_choice("a sweep that is not a .toml file", os.fspath(file), shipped)
        path, folder = shipped[os.fspath(file)], data_root(data_dir)
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return _parse(path.stem, folder, table, {} if device is None else {"device": device})
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path}: {error}") from None
