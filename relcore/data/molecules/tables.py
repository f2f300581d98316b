"""A table of molecules: its SMILES, its targets and its split."""

import csv
import math
import os
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from relcore.data.attributes import masks_in
from relcore.data.files import check_readable
from relcore.data.molecules.graphs import Molecules, read_molecules
from relcore.data.molecules.parsing import parse, why_unreadable
from relcore.data.text import SMILES_SUFFIXES, TextFormat, UnclearFile, suffix_of
from relcore.data.values import as_numbers, encode_targets, is_missing, is_number, names_smiles
from relcore.graphs.masks import PARTS, mask_name, masks_of_words

if TYPE_CHECKING:
    from relcore.data.tables.table import Table

_TRUTH = {"true": 1.0, "false": 0.0}
_MOST_PARTS = 10  # a column with more words holds names, not a split


def _has_header(table: "Table", column: str | None, form: TextFormat) -> bool:
    first = table.row(0)
    if form.header is not None:
        return form.header
    is_number_given = column is not None and column.isdecimal()
    if any(map(names_smiles, first)) or (column in first and not is_number_given):
        return True
    if suffix_of(table.path) in SMILES_SUFFIXES:
        return False
    if len(first) > 1 and not is_number_given:
        return True
    cell = table.columns[table.position(column or "", "--smiles") if is_number_given else 0][0]
    if None in list(parse([cell.as_py()])):
        raise table.error(
            f"cannot tell whether {cell.as_py()[:60]!r} is a header or a molecule that cannot be "
            "read. Pass --header or --no-header",
            0,
        )
    return False


def _smiles_column(table: "Table", column: str | None) -> int:
    names = table.names or []
    is_bare = not names and (len(table.columns) == 1 or suffix_of(table.path) in SMILES_SUFFIXES)
    if is_bare and not (column or "").isdecimal():
        return 0
    if column is not None:
        alike = [i for i, name in enumerate(names) if name.casefold() == column.casefold()]
        return alike[0] if len(alike) == 1 else table.position(column, "--smiles")
    likely = [i for i, name in enumerate(names) if names_smiles(name) or len(names) == 1]
    if len(likely) != 1:
        raise table.error(f"name the column of SMILES with --smiles; there are {table.choices()}")
    return likely[0]


def _open(path: Path, column: str | None, form: TextFormat, is_alone: bool) -> tuple["Table", int]:
    """The rows, and the place of their SMILES. With `is_alone`, no other column is wanted."""
    from relcore.data.molecules.rows import read_rows  # Arrow loads only when it is needed

    for option in ("format", "columns", "target_columns"):
        if getattr(form, option) is not None:
            raise ValueError(f"--{option.replace('_', '-')} is not for a table of molecules")
    check_readable(path)
    table = read_rows(path, form, column)
    if table.names is None and table.columns and _has_header(table, column, form):
        table = table.with_header()
    if not len(table) or not table.columns:
        raise table.error("this holds no molecules")
    place, width = _smiles_column(table, column), len(table.names or table.row(0))
    may_have_titles = is_alone and place == 0 and suffix_of(path) in SMILES_SUFFIXES
    for row in () if may_have_titles else np.flatnonzero(table.widths > width).tolist():
        if any(table.row(row)[width:]):
            raise table.ragged(row, width)
    return table, place


def read_smiles(
    path: str | os.PathLike[str], column: str | None = None, form: TextFormat | None = None
) -> list[str]:
    r"""The text of each row of a table or a .smi file, be it a molecule or not.

    `column` is a name, or a number from 1; by default the one that is named like "smiles". A list
    of SMILES with no header needs none, and is read whatever name is asked for.

    Example:
        >>> _ = Path("new.csv").write_text("name,smiles\nethanol,CCO\n")
        >>> relcore.data.molecules.read_smiles("new.csv")
        ['CCO']
    """
    table, place = _open(Path(path).expanduser(), column, form or TextFormat(), is_alone=True)
    return table.columns[place].to_pylist()


def _numbers(cells: list[str]) -> np.ndarray | None:
    """With NaN for gaps, or None if there are words."""
    used = [cell for cell in set(cells) if not is_missing(cell)]
    are_truths = all(cell.lower() in _TRUTH for cell in used)
    numbers = [_TRUTH[cell.lower()] for cell in used] if are_truths else as_numbers(used)
    if numbers is None:
        return None
    value = dict(zip(used, numbers))
    return np.array([value.get(cell, math.nan) for cell in cells])


def _target_columns(table: "Table", targets: str, smiles: int) -> list[int]:
    is_one = targets in (table.names or ())  # a name may hold a comma
    wanted = [targets] if is_one else next(csv.reader([targets], skipinitialspace=True)) or [""]
    places = [table.position(name.strip(), "--targets") for name in wanted]
    if len({smiles, *places}) <= len(places):
        raise table.error("--targets names a column twice, or that of the SMILES")
    return places


def _targets(table: "Table", places: list[int]) -> tuple[Tensor, tuple[str, ...] | None]:
    columns = []
    for place in places:
        cells, name = table.columns[place].to_pylist(), table.name_of(place)
        if (numbers := _numbers(cells)) is None:
            if len(places) == 1:
                return encode_targets(cells)
            row = next(i for i, c in enumerate(cells) if not is_missing(c) and not is_number(c))
            raise table.error(
                f"the target {cells[row][:60]!r} in {name!r} is not a number. Several targets must "
                "all be numbers, with empty cells for gaps",
                row,
            )
        if np.isnan(numbers).all():
            raise table.error(f"every target in {name!r} is empty")
        columns.append(numbers)
    return torch.from_numpy(np.stack(columns, axis=1)), None


def _split(table: "Table", column: str | None, taken: list[int]) -> dict[str, Tensor]:
    if column is not None:
        if (place := table.position(column, "--split-column")) in taken:
            raise table.error("--split-column names a target, or the SMILES")
        cells = table.columns[place].to_pylist()
        masks = masks_of_words(column, [None if is_missing(cell) else cell for cell in cells])
        if not any(mask.any() for mask in masks.values()):
            raise table.error(f"no row of {column!r} says train, valid or test")
        return masks
    # A split that went unnoticed would be replaced by one that trains on its test rows.
    likely = {
        table.name_of(i): cells.to_pylist()
        for i, cells in enumerate(table.columns)
        if i not in taken
        and (
            mask_name(table.name_of(i).lower())
            or any(cell.lower() in PARTS for cell in cells.unique()[:_MOST_PARTS].to_pylist())
        )
    }
    masks = masks_in(likely)
    for name, cells in () if masks else likely.items():
        words = {cell.lower() for cell in cells if not is_missing(cell)}
        if 1 < len(words) <= _MOST_PARTS and (others := sorted(words - PARTS.keys())):
            raise table.error(
                f"{name!r} looks like a split, but {others[0]!r} is not train, valid or test; "
                "spell it so, or remove the column"
            )
    return masks


def read_table_of_molecules(
    path: Path,
    form: TextFormat,
    smiles: str,
    targets: str | None,
    split_column: str | None,
    progress: bool,
) -> tuple[Molecules, str]:
    """The molecules, and the name of their column."""
    table, place = _open(path, smiles, form, targets is None and split_column is None)
    places = [] if targets is None else _target_columns(table, targets, place)
    # Mistakes in the other columns should not wait for RDKit.
    data, class_names = _split(table, split_column, [place, *places]), None
    if places:
        data["y"], class_names = _targets(table, places)
    texts, name = table.columns[place].to_pylist(), table.name_of(place)
    molecules = read_molecules(texts, progress)
    if not molecules.num_vertices:
        raise UnclearFile(
            path,
            f"no row of the column {name!r} can be read as SMILES; the first is "
            f"{texts[0][:60]!r} ({why_unreadable(texts[0])})",
        )
    molecules.graph_data |= data
    molecules.class_names = class_names
    if places:
        molecules.shared_data["target_names"] = tuple(map(table.name_of, places))
    return molecules, name
