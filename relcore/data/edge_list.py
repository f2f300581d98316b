"""Reads an edge list. Labels are text, and a header is never guessed at."""

import re
import unicodedata
from itertools import chain
from pathlib import Path

import numpy as np
import torch

from relcore.data.tables import Table, TextFormat, is_number, read_table
from relcore.graphs import EdgeLists

_END = r"(node|vertex|id|name|label)*"
_SOURCE = re.compile(rf"{_END}(source|src|from|start|head|origin){_END}|(node|vertex|id)+(1|a)")
_TARGET = re.compile(
    rf"{_END}(target|tgt|dst|dest|destination|to|end|tail){_END}|(node|vertex|id)+(2|b)"
)


def _named_columns(row: list[str]) -> tuple[int, int] | None:
    names = [re.sub(r"[\W_]", "", name.lower()) for name in row]
    found = [
        [i for i, name in enumerate(names) if pattern.fullmatch(name)]
        for pattern in (_SOURCE, _TARGET)
    ]
    return (found[0][0], found[1][0]) if all(found) else None


def _has_header(path: Path, table: Table) -> bool:
    first, *rest = table.rows
    if len(first) > 2 and not first[0]:  # the unnamed index column of pandas and R
        return True
    if not first[1]:
        raise ValueError(
            f"{path}, line {table.line_numbers[0]}: {first[0]!r} stands alone, like a title; "
            "remove that line"
        )
    if any(map(is_number, first[:2])):
        return False
    if rest and any(
        name
        and not is_number(name)
        and all(is_number(row[i]) for row in rest if len(row) > i and row[i])
        and any(len(row) > i and row[i] for row in rest)
        for i, name in enumerate(first)
        if i >= 2 and name.lower() not in ("na", "nan", "null", "none", "inf")
    ):
        return True  # a word above a column of numbers
    recurs = not set(first[:2]).isdisjoint(chain.from_iterable(row[:2] for row in rest))
    is_named = _named_columns(first) is not None
    if is_named and first in rest:  # files joined end to end, which the caller reports
        return True
    if not recurs and (
        is_named or (rest and all(is_number(row[0]) and is_number(row[1]) for row in rest))
    ):
        return True
    if not is_named and (recurs or not rest):
        return False
    raise ValueError(
        f"{path}, line {table.line_numbers[0]}: cannot tell whether {first[0]!r}, {first[1]!r} "
        "is a header or an "
        "edge. Pass --header or --no-header"
    )


def _number_labels(ends: list[str]) -> tuple[list[str], dict[str, int]]:
    """Spellings that differ only in how an accent is encoded are one vertex, named by the first."""
    labels: list[str] = []
    numbers: dict[str, int] = {}
    vertex = {}
    for label in dict.fromkeys(ends):
        vertex[label] = numbers.setdefault(unicodedata.normalize("NFC", label), len(labels))
        if vertex[label] == len(labels):
            labels.append(label)
    return labels, vertex


def read_edge_list(path: Path, form: TextFormat) -> EdgeLists:
    """Vertices are numbered in order of first appearance. Further columns are ignored."""
    table = read_table(path, form)
    for number, row in table.unclear_comments:
        if _named_columns(row) is None:
            raise ValueError(
                f"{path}, line {number}: cannot tell whether {row[0]!r} starts a comment or is "
                "a vertex. "
                f"Pass --comment '{row[0][0]}' or --comment ''"
            )
    rows, numbers, columns = table.rows, table.line_numbers, (0, 1)
    if rows and (_has_header(path, table) if form.header is None else form.header):
        header, rows, numbers = rows[0], rows[1:], numbers[1:]
        columns = _named_columns(header) or (
            (1, 2) if len(header) > 2 and not header[0] else columns
        )
        if (
            rows
            and len(rows[0]) == len(header) + 1
            and all(row[0] == str(i) for i, row in enumerate(rows, 1))
        ):
            columns = columns[0] + 1, columns[1] + 1  # R's row numbers, which have no header cell
        if header in rows:
            raise ValueError(
                f"{path}, line {numbers[rows.index(header)]}: the header appears again; "
                "remove it there"
            )
    if not rows:
        raise ValueError(f"{path} holds no edges")
    u, v = columns
    for number, row in zip(numbers, rows):
        if len(row) <= max(u, v) or not row[u] or not row[v]:
            raise ValueError(f"{path}, line {number}: an edge needs two vertices, and one is empty")
    if (
        late := next((n for n, row in zip(numbers[1:5], rows[1:5]) if _named_columns(row)), None)
    ) and form.header is None:
        raise ValueError(
            f"{path}, line {late}: this looks like a header. Remove the lines above it, or "
            "pass --no-header"
        )
    ends = [end for row in rows for end in (row[u], row[v])]
    for whole, floating in ((ends[::2], ends[1::2]), (ends[1::2], ends[::2])):
        if all(map(str.isdigit, whole)) and all(re.fullmatch(r"\d+\.0", end) for end in floating):
            raise ValueError(
                f"{path}: one column has whole numbers and the other numbers like {floating[0]}. "
                "Labels are text, so they would never match; save both columns as integers"
            )
    labels, vertex = _number_labels(ends)
    index = np.fromiter(map(vertex.__getitem__, ends), np.int64, len(ends)).reshape(-1, 2).T
    graph = EdgeLists.single(torch.from_numpy(index), len(labels))
    graph.labels = [labels]
    return graph
