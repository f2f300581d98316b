"""Reads an edge list. Labels are text, and a header is never guessed at."""

import io
import re
import unicodedata
from collections import defaultdict
from itertools import chain, count
from operator import itemgetter
from pathlib import Path

import numpy as np
import torch

from relcore.data.tables import Row, Table, TextFormat, is_number, read_table, read_text
from relcore.graphs import EdgeLists
from relcore.structure.colours import colouring_by

_END = r"(node|vertex|id|name|label)*"
_SOURCE = re.compile(rf"{_END}(source|src|from|start|head|origin){_END}|(node|vertex|id)+(1|a)")
_TARGET = re.compile(
    rf"{_END}(target|tgt|dst|dest|destination|to|end|tail){_END}|(node|vertex|id)+(2|b)"
)


def _named_columns(row: Row) -> tuple[int, int] | None:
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


def _ends(path: Path, rows: list[Row], numbers: list[int], u: int, v: int) -> list[str]:
    """Each row's two vertices, in turn."""
    is_wide = min(map(len, rows)) > max(u, v)
    ends = list(chain.from_iterable(map(itemgetter(u, v), rows))) if is_wide else [""]
    if all(ends):
        return ends
    number = next(
        n for n, row in zip(numbers, rows) if len(row) <= max(u, v) or not (row[u] and row[v])
    )
    raise ValueError(f"{path}, line {number}: an edge needs two vertices, and one is empty")


def _numbered(names: list[str]) -> tuple[list[str], np.ndarray]:
    numbers = defaultdict[str, int](count().__next__)
    index = np.fromiter(map(numbers.__getitem__, names), np.int64, len(names))
    return list(numbers), index


def _number_labels(ends: list[str]) -> tuple[list[str], np.ndarray]:
    """Spellings that differ only in how an accent is encoded are one vertex, named by the first."""
    spellings, index = _numbered(ends)
    if unicodedata.is_normalized("NFC", "\n".join(spellings)):
        return spellings, index
    vertex = _numbered([unicodedata.normalize("NFC", each) for each in spellings])[1]
    return [spellings[i] for i in np.unique(vertex, return_index=True)[1]], vertex[index]


def _whole_numbers(text: str) -> tuple[list[str], np.ndarray] | None:
    """Labels and ends, if the rows are just pairs of plainly written whole numbers.

    The largest files are like that, and NumPy reads them without a Python object for each field.
    """
    start = re.match(r"(?:[#%](?!\w).*\n)*+(?=\d+([ \t,])\d)", text)
    if start is None:
        return None
    body = text[start.end() :].encode()
    others = body.translate(None, b"0123456789")
    if others.translate(None, f"\n{start[1]}".encode()):
        return None
    try:
        pairs = np.loadtxt(io.BytesIO(body), np.int64, delimiter=start[1], ndmin=2)
    except ValueError:
        return None
    ends = pairs.reshape(-1)
    index, firsts = (part.numpy() for part in colouring_by([torch.from_numpy(ends)]))
    labels = list(map(str, ends[firsts].tolist()))
    digits = np.fromiter(map(len, labels), np.int64, len(labels)) @ np.bincount(index)
    is_plain = digits == len(body) - len(others)  # or else some have leading zeros
    return (labels, index.astype(np.int64)) if is_plain and pairs.shape[1] == 2 else None


def _any_labels(path: Path, text: str, form: TextFormat) -> tuple[list[str], np.ndarray]:
    table = read_table(path, form, text)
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
    ends = _ends(path, rows, numbers, u, v)
    if (
        late := next((n for n, row in zip(numbers[1:5], rows[1:5]) if _named_columns(row)), None)
    ) and form.header is None:
        raise ValueError(
            f"{path}, line {late}: this looks like a header. Remove the lines above it, or "
            "pass --no-header"
        )
    for whole, floating in ((ends[::2], ends[1::2]), (ends[1::2], ends[::2])):
        if all(re.fullmatch(r"\d+\.0", end) for end in floating) and all(map(str.isdigit, whole)):
            raise ValueError(
                f"{path}: one column has whole numbers and the other numbers like {floating[0]}. "
                "Labels are text, so they would never match; save both columns as integers"
            )
    return _number_labels(ends)


def read_edge_list(path: Path, form: TextFormat) -> EdgeLists:
    """Vertices are numbered in order of first appearance. Further columns are ignored."""
    text = read_text(path, form.encoding)
    is_default = not form.header and form.delimiter is None and form.comment is None
    labels, index = (is_default and _whole_numbers(text)) or _any_labels(path, text, form)
    graph = EdgeLists.single(torch.from_numpy(index.reshape(-1, 2).T), len(labels))
    graph.labels = [labels]
    return graph
