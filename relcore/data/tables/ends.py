"""Which two columns of a table are an edge's ends. Where that is not evident, the user is asked."""

import re
from functools import cache
from itertools import combinations
from typing import Any

import pyarrow.compute as pc

from relcore.data.tables.header import holds_numbers, named_ends
from relcore.data.tables.table import Table
from relcore.data.values import is_number, plain_name

_ATTRIBUTE = re.compile(
    "(edge)?(weight|time(stamp|set)?|date|year|type|label|class|value|score|rating|sign|count"
    "|interaction|relation|predicate)s?|unnamed0"
)
_MOST_COMPARED = 12


def _has_fractions(column: Any) -> bool:
    cells = column[:1000].to_pylist()
    return holds_numbers(column) and any(
        is_number(cell) and not float(cell.replace(",", ".").replace("−", "-")).is_integer()
        for cell in cells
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

    def is_rival(self, i: int, j: int, best: float) -> bool:
        """Whether these two look far more like the ends: alike in labels, and with few loops."""
        few, many = sorted((self.count(i), self.count(j)))
        if few < 2 or 3 * few < many or self.overlap(i, j) <= 2 * best:
            return False
        return self.repeats(i, j) <= self.rows / 20

    def holds_more_vertices(self, other: int, u: int, v: int) -> bool:
        """As in a list of neighbours or of faces, where no row names a vertex twice."""
        labels = self.distinct(other)
        if 2 * len(labels) < self.count(v) or len(labels) < 2:
            return False
        is_vertex = pc.or_(*(pc.is_in(labels, self.distinct(i)) for i in (u, v)))
        repeats = self.repeats(other, u) + self.repeats(other, v)
        return pc.mean(is_vertex.cast("int8")).as_py() > 0.7 and not repeats

    def counts_rows(self, i: int) -> bool:
        if self.count(i) < self.rows or self.rows < 4:
            return False
        cells = self.columns[i][:1000].to_pylist()
        return any(cells == [str(start + k) for k in range(len(cells))] for start in (0, 1))


def _evident_ends(table: Table, candidates: list[int]) -> tuple[int, int] | None:
    seen, (u, v, *others) = _Evidence(table), candidates[:_MOST_COMPARED]
    is_numeric = {i: holds_numbers(table.columns[i]) for i in (u, v, *others)}
    if (
        all(map(str.isdigit, table.names or ()))
        and len(candidates) >= max(len(table), 4)
        and len(table) > 1
    ):
        return None  # a matrix, or edges that run across
    if any(_has_fractions(table.columns[i]) for i in (u, v)):
        return None
    if len(table) > 2 and seen.count(u) + seen.count(v) - seen.shared(u, v) <= 2:
        return None
    others = [i for i in others if not _has_fractions(table.columns[i])]
    best = seen.overlap(u, v) if others else 1
    # Without shared labels, a column of varied text may be the second end.
    if not best and any(not is_numeric[i] and 2 * seen.count(i) > seen.count(v) for i in others):
        is_triple = len(candidates) == 3 and not any(is_numeric.values())
        if is_triple and seen.shared(u, others[0]) and not seen.shared(v, others[0]):
            return u, others[0]
        return None
    if not best and seen.count(u) == seen.count(v) == len(table) > 2:
        return None  # a table of vertices
    rivals = [(v, i) for i in others] + list(combinations(others, 2))
    rivals += [(u, i) for i in others if seen.count(i) >= seen.count(v) or not is_numeric[v]]
    if any(seen.is_rival(*pair, best) for pair in rivals):
        return None
    if others and seen.counts_rows(u) and seen.is_rival(v, others[0], best / 4):
        return None
    return None if any(seen.holds_more_vertices(i, u, v) for i in others) else (u, v)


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
