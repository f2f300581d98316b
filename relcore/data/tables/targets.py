"""Targets from a table with a row for each vertex, or for each graph."""

import re
from dataclasses import replace
from pathlib import Path

import pyarrow.compute as pc

from relcore.data.attributes import masks_in
from relcore.data.found import Attributes
from relcore.data.tables.table import Table, first_where, read_table
from relcore.data.text import TextFormat
from relcore.data.values import canonical, is_missing, is_number, plain_name

_KEY = re.compile("(node|vertex|graph)?(id|index|number|name)|node|vertex|graph")
_TARGET = re.compile("class|target|y")


def _with_names(table: Table, keys: set[str], wanted: tuple[str, ...]) -> Table:
    if table.names is not None:
        return table
    commented, first = table.commented_names(), table.row(0)
    below = [column[1:].to_pylist() for column in table.columns]
    has_words = any(
        not is_number(cell) and not is_missing(cell) and cell not in column
        for cell, column in list(zip(first, below))[len(first) > 1 :]
    )
    is_unknown = canonical(first[0]) not in keys
    if is_unknown and (has_words or not first[0] or _KEY.fullmatch(plain_name(first[0]))):
        return table.with_header()
    if any(not name.isdecimal() and name in first for name in wanted):
        return table.with_header()
    return replace(table, names=commented) if table.delimiter != " " else table


def _key_column(table: Table, keys: set[str], among: list[int]) -> int:
    """The column of labels. If none fits, the likeliest, so that its first stranger is named."""
    cells = {i: list(map(canonical, table.columns[i].to_pylist())) for i in among}
    named = [i for i in among if _KEY.fullmatch(plain_name(table.name_of(i)))]
    has_index = table.names is not None and not table.names[0] and len(table.columns) > 2
    if not named and not has_index:
        return among[0]
    # The row numbers of pandas and R may pass for labels too.
    fitting = [i for i in named or among if 2 * len(keys.intersection(cells[i])) > len(table)]
    fitting = [i for i in fitting if i or keys.issuperset(cells[i])]
    if any(cells[i] != cells[fitting[0]] for i in fitting):
        raise table.error(
            f"both {table.name_of(fitting[0])!r} and {table.name_of(fitting[1])!r} could hold "
            "the labels. Name that column and the target's with --target-columns KEY,TARGET"
        )
    return (fitting or named or among)[0]


def _key_and_target(
    table: Table, keys: set[str], wanted: tuple[str, ...], others: set[int]
) -> tuple[int, int]:
    chosen = [table.position(name, "--target-columns") for name in wanted]
    if len(chosen) > 2 or len(set(chosen)) < len(chosen):
        raise ValueError("--target-columns takes the target's column, or the key's and then that")
    if len(chosen) == 2:
        return chosen[0], chosen[1]
    filled = [i for i, c in enumerate(table.columns) if pc.any(pc.not_equal(c, "")).as_py()]
    filled = [i for i in filled if i not in others]
    named = [i for i in filled if _TARGET.fullmatch(plain_name(table.name_of(i)))]
    names = {plain_name(table.name_of(i)) for i in filled}
    if not chosen and len(named) == 1 and not {"x", "y"} <= names:  # or it is a position
        chosen = named
    if len(filled) < 2:
        raise table.error("every target is empty")
    key = _key_column(table, keys, [i for i in filled if i not in chosen])
    left = chosen or [i for i in filled if i != key and (i or table.name_of(0) != "1")]
    left = left or [i for i in filled if i != key]
    if len(left) != 1:
        raise table.error(
            f"cannot tell which of the columns {table.choices()} is the target. Name it with "
            "--target-columns"
        )
    return key, left[0]


def _by_attribute(table: Table, attributes: Attributes) -> list[str] | None:
    """The vertices' own attribute `name` or `label`, if the table has that column and no id."""
    first = table.row(0) if len(table) else []
    for name, column in zip(first, table.columns) if "id" not in map(plain_name, first) else ():
        values = [value or "" for value in attributes.get(name, ())]
        is_key = plain_name(name) in ("name", "label") and len(set(values)) == len(values) > 0
        if is_key and set(values).issuperset(column[1:].to_pylist()):
            return values
    return None


def _check_rows(table: Table) -> None:
    width = len(table.names or ()) or int(table.widths[0])
    if table.widths[0] < 2 <= table.widths.max() and table.names is None:
        raise table.ragged(0, int(table.widths.max()))
    for column in table.columns[width:]:
        if (row := first_where(pc.not_equal(column, ""))) is not None:
            raise table.ragged(row, width)


def read_targets(
    path: Path, form: TextFormat, keys: list[str], what: str, attributes: Attributes
) -> tuple[Attributes, str, str | None]:
    """The table's columns in the order of `keys`, and the names of the target's and the key's.

    The keys are the labels of each `what`, vertex or graph. One that has no row gets None.
    """
    table = read_table(path, TextFormat(comment=form.comment, encoding=form.encoding))
    keys = _by_attribute(table, attributes) or keys
    known, wanted = set(map(canonical, keys)), form.target_columns or ()
    title, *rest = table.row(0) if len(table.columns) > 1 and table.names is None else [""]
    if title and not any(rest) and canonical(title) not in known:
        raise table.error(f"{title[:60]!r} stands alone, like a title; remove that line", 0)
    if len(table):
        table = _with_names(table, known, wanted)
    if not len(table):
        raise table.error("this holds no targets")
    _check_rows(table)
    cells = [column.to_pylist() for column in table.columns]
    if len(cells) == 1:
        if what != "graph" or len(table) != len(keys):
            each = f", or a row for each of {len(keys)} graphs" * (what == "graph")
            raise table.error(
                f"this needs two columns, {what} and target{each}; vertices have no order here"
            )
        return {table.name_of(0): cells[0]}, table.name_of(0), None

    splits = {i for i, column in enumerate(cells) if masks_in({table.name_of(i): column})}
    key, target = _key_and_target(table, known, wanted, splits)
    row_of: dict[str, int] = {}
    for row, label in enumerate(map(canonical, cells[key])):
        if label not in known:
            counted = (
                ", counted from 0" if what == "graph" else f"; its labels are like {keys[0]!r}"
            )
            raise table.error(f"the data has no {what} {label!r}{counted}", row)
        if any(cells[i][row_of.setdefault(label, row)] != cells[i][row] for i in (target, *splits)):
            raise table.error(f"{label!r} has a second, different target", row)
    rows = [row_of.get(canonical(label)) for label in keys]
    return (
        {
            table.name_of(i): [None if row is None else cells[i][row] for row in rows]
            for i in (*splits, target)
        },
        table.name_of(target),
        table.name_of(key),
    )
