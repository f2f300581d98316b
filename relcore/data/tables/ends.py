"""Which two columns of a table are an edge's ends. Where that is not evident, the user is asked."""

import re
from functools import cache
from typing import Any

import pyarrow.compute as pc

from relcore.data.tables.header import holds_numbers, named_ends
from relcore.data.tables.table import Table
from relcore.data.values import is_number, plain_name, to_number

_ATTRIBUTE = re.compile(
    "(edge)?(weight|time(stamp|set)?|date|year|type|label|class|value|score|rating|sign|count"
    "|interaction|relation|predicate)s?|unnamed0"
)
_MOST_COMPARED = 12


def _has_fractions(column: Any) -> bool:
    cells = column[:1000].to_pylist()
    return holds_numbers(column) and any(
        is_number(cell) and not to_number(cell).is_integer() for cell in cells
    )


class _Evidence:
    """The two ends of an edge draw on the same labels, and its attributes do not."""

    def __init__(self, table: Table) -> None:
        self.columns, self.rows = table.columns, len(table)
        self.distinct = cache(lambda i: pc.unique(self.columns[i]))

    def count(self, i: int) -> int:
        return len(self.distinct(i))

    def shared(self, i: int, j: int) -> int:
        return pc.sum(pc.is_in(self.distinct(i), self.distinct(j))).as_py()

    def overlap(self, i: int, j: int) -> float:
        shared = self.shared(i, j)
        return shared / (self.count(i) + self.count(j) - shared)

    def repeats(self, i: int, j: int) -> int:
        return pc.sum(pc.equal(self.columns[i], self.columns[j])).as_py()

    def spelling(self, i: int) -> str:
        if not holds_numbers(self.columns[i]):
            return "words"
        return "times" if len(self.columns[i][0].as_py()) > 8 else "numbers"

    def is_attribute(self, other: int, u: int, v: int) -> bool:
        """Whether a further column can be neither an end in place of u or v, nor one more."""
        count, best = self.count(other), self.overlap(u, v)
        rival = max(self.overlap(u, other), self.overlap(v, other))
        if count == 1 or self.spelling(u) == self.spelling(v) != self.spelling(other):
            return True
        # A weight may equal a label by chance. The two ends of an edge seldom do.
        with_u, with_v = (self.repeats(other, end) > 0 for end in (u, v))
        if self.repeats(u, v) and not (with_u and with_v) and 3 * count > self.count(v):
            return False
        if 2 * count <= self.count(v) or (best and not rival) or (with_v and count < self.count(v)):
            return True
        is_like_ends = max(self.shared(other, u), self.shared(other, v)) > 0.6 * count
        if is_like_ends and not with_v and (not with_u or self.count(u) == self.rows):
            return False
        return best >= max(0.25, rival / 2)


def _evident_ends(table: Table, candidates: list[int]) -> tuple[int, int] | None:
    seen, (u, v, *others) = _Evidence(table), candidates[:_MOST_COMPARED]
    is_unnamed = all(map(str.isdigit, table.names or ()))
    if is_unnamed and len(candidates) >= max(len(table), 4) and len(table) > 1:
        return None  # a matrix, or edges that run across
    if any(_has_fractions(table.columns[i]) for i in (u, v)):
        return None
    if len(table) > 2 and seen.count(u) + seen.count(v) - seen.shared(u, v) <= 2:
        return None
    is_apart = not seen.shared(u, v)
    is_wordy = len(others) == 1 and not any(holds_numbers(table.columns[i]) for i in (v, *others))
    if is_apart and is_wordy and seen.shared(u, others[0]) and not seen.shared(v, others[0]):
        return u, others[0]  # triples, such as "A binds B"
    if is_apart and seen.count(u) == seen.count(v) == len(table) > 2:
        return None  # a table of vertices
    others = [i for i in others if not _has_fractions(table.columns[i])]
    return (u, v) if all(seen.is_attribute(i, u, v) for i in others) else None


def find_ends(table: Table, wanted: tuple[str, ...] | None) -> tuple[int, int]:
    if wanted is not None:
        found = [table.position(name, "--columns") for name in wanted]
        if len(found) != 2 or found[0] == found[1]:
            raise ValueError(f"--columns takes an edge's two ends, got {','.join(wanted)!r}")
        return found[0], found[1]
    if named := named_ends(table.names or []):
        return named
    names = [*(table.names or []), *["?"] * len(table.columns)]
    if re.fullmatch(r"([a-z]+)1 (?:\1)2|i j|u v", " ".join(map(plain_name, names[:2]))):
        return 0, 1
    candidates = [
        i
        for i, column in enumerate(table.columns)
        if (i or names[i])
        and not _ATTRIBUTE.fullmatch(plain_name(names[i]))
        and (i < 2 or pc.any(pc.not_equal(column, "")).as_py())
    ]
    if len(candidates) == 2 and [plain_name(names[i]) for i in candidates] != ["id", "name"]:
        return candidates[0], candidates[1]
    if len(candidates) > 2 and (ends := _evident_ends(table, candidates)):
        return ends
    raise table.error(
        f"cannot tell which two of the columns {table.choices()} are an edge's ends. Name them "
        "with --columns A,B. If its rows are not edges, pass --format adjlist or matrix, or "
        "transpose it"
    )
