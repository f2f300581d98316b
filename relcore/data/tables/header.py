"""Whether an edge table starts with a header, and which columns its names point to."""

import re
from dataclasses import replace
from typing import Any

import pyarrow.compute as pc

from relcore.data.tables.table import Table, first_where
from relcore.data.text import TextFormat
from relcore.data.values import is_missing, is_number, plain_name

_KIND = "(node|vertex|id|name|label)*"
_NAMES_OF_ENDS = [
    (f"{_KIND}(source|src){_KIND}", f"{_KIND}(target|tgt|dst|dest|destination){_KIND}"),
    ("(node|vertex|id)+(1|a)", "(node|vertex|id)+(2|b)"),
    (f"{_KIND}(from|origin){_KIND}", f"{_KIND}(to|dest|destination){_KIND}"),
    (f"{_KIND}(head|subject){_KIND}", f"{_KIND}(tail|object){_KIND}"),
    # Bare, these two are as often times.
    ("(node|vertex|id)+start|start(node|vertex|id)+", "(node|vertex|id)+end|end(node|vertex|id)+"),
]


def named_ends(names: list[str]) -> tuple[int, int] | None:
    plain = list(map(plain_name, names))
    for patterns in _NAMES_OF_ENDS:
        u, v = ([i for i, name in enumerate(plain) if re.fullmatch(p, name)] for p in patterns)
        if u and v:
            return u[0], v[0]
    return None


def holds_numbers(column: Any) -> bool:
    """Judged by its first thousand cells, gaps apart."""
    cells = [cell for cell in column[:1000].to_pylist() if not is_missing(cell)]
    return bool(cells) and all(map(is_number, cells))


def _starts_with_header(table: Table) -> bool:
    first, below = table.row(0), [column[1:] for column in table.columns]
    if re.fullmatch(r"[(\[][^)\]]*", first[0]) and re.search(r"[)\]]", "".join(first[1:])):
        raise table.error("the rows are in brackets; write plain pairs, such as 0,1", 0)
    if len(first) > 2 and not first[0]:  # the unnamed index of pandas and R
        return True
    if len(first) < 2 or not first[1]:
        if len(table) > 1 and table.widths[1] < 2:
            raise table.ragged(0, 2)
        raise table.error(f"{first[0][:60]!r} stands alone, like a title; remove that line", 0)
    is_named = named_ends(first) is not None
    if is_named and _repeat_of(first, table.with_header()) is not None:
        return True
    is_counting = table.delimiter != " " and first == list(map(str, range(len(first))))
    # pandas names columns 0, 1, 2 by default. Two such names over numbers cannot be told apart.
    if is_counting and len(table) > 1 and (len(first) > 2 or not holds_numbers(below[0])):
        return _ask(table)
    ends = named_ends(first) or (0, 1)
    if any(is_number(first[i]) for i in ends):
        return False
    recurs = any(pc.index(column, first[i]).as_py() >= 0 for i in ends for column in below)
    heads_numbers = any(
        not is_number(name) and not is_missing(name) and holds_numbers(column)
        for name, column in zip(first, below)
    )
    if not recurs and (is_named or heads_numbers):
        return True
    if not is_named and not heads_numbers and (recurs or len(table) == 1):
        return False
    return _ask(table)


def _ask(table: Table) -> bool:
    shown = ", ".join(map(repr, table.row(0)[:3]))
    raise table.error(
        f"cannot tell whether {shown} is a header or an edge. Pass --header or --no-header", 0
    )


def _repeat_of(names: list[str], table: Table) -> int | None:
    first, second = (pc.equal(column, name) for column, name in zip(table.columns[:2], names))
    return first_where(pc.and_(first, second))


def under_header(table: Table, form: TextFormat) -> Table:
    """The rows that are edges, with the names of their columns if the file has any."""
    if table.names is not None:
        return table
    by_name = [name for name in form.columns or () if not name.isdecimal()]
    commented = table.commented_names()
    if commented and by_name and set(by_name) <= set(commented):
        return replace(table, names=commented)
    if form.header or (form.header is None and (by_name or _starts_with_header(table))):
        table = table.with_header()
        names = table.names or []
        if len(table) and len(names) > 1 and (row := _repeat_of(names, table)) is not None:
            raise table.error("the header appears again; remove it there", row)
    elif commented and (table.delimiter != " " or named_ends(commented)):
        table = replace(table, names=commented)
    for row in range(min(len(table), 5)) if form.header is None else ():
        if named_ends(table.row(row)):
            raise table.error(
                "this looks like a header. Remove the lines above it, or pass --no-header", row
            )
    return table
