"""Splits a file of molecules into rows and cells.

Unlike an edge list's, its rows are counted: an empty one keeps its place, and a cell may span
lines. The header alone decides the delimiter, since SMILES and names hold many.
"""

import csv
import re
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pyarrow as pa

from relcore.data.tables.table import Table, comment_marks, delimiter_of, read_table
from relcore.data.text import SMILES_SUFFIXES, TextFormat, UnclearFile, read_text, suffix_of
from relcore.data.values import names_smiles

_WORD = re.compile(r'"([^"]*)"(?!\S)|(\S+(?:\s+\|[^|]*\|)?)')  # with the extension of a CXSMILES
Lines = list[tuple[int, str]]


def _without_comments(lines: Lines, form: TextFormat, is_smi: bool) -> Lines:
    """Below a table's header, `#12` may be a name, so only --comment makes it a comment."""
    marks = comment_marks(form)
    is_row = (bool(line.strip()) and not line.startswith(marks) for _, line in lines)
    first = next((i for i, each in enumerate(is_row) if each), len(lines))
    above, lines = lines[:first][-1:], lines[first:]
    if is_smi or form.comment:
        return [each for each in lines if not each[1].startswith(marks)]
    if above and lines and names_smiles(above[0][1]) and not names_smiles(lines[0][1]):
        number, header = above[0]  # as NumPy writes it
        return [(number, re.sub(r"^\S *", "", header)), *lines]
    return lines


def _cells(path: Path, lines: Lines, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    if delimiter == " ":
        yield from ((n, [a or b for a, b in _WORD.findall(line)]) for n, line in lines)
        return
    texts, start = (f"{line}\n" for _, line in lines), 0
    reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            yield lines[start][0], list(map(str.strip, row))
            start = reader.line_num
    except csv.Error as error:
        raise UnclearFile(path, f"check the quotation marks ({error})", lines[start][0]) from None


def read_rows(path: Path, form: TextFormat, column: str | None) -> Table:
    """With any header as the first row, unless the format has its own."""
    if suffix_of(path) == ".parquet":
        return read_table(path, form)
    text, given = read_text(path, form.encoding), form.delimiter
    lines, is_smi = list(enumerate(text.split("\n"), 1)), suffix_of(path) in SMILES_SUFFIXES
    if hint := re.match(r'"?sep=(.)"?[,;]*\n', text):  # Excel's own
        given, lines = given or hint[1], lines[1:]
    lines = _without_comments(lines, form, is_smi)
    while lines and not lines[-1][1].strip():
        lines.pop()
    if not lines:
        raise UnclearFile(path, "this holds no molecules")
    first = re.sub(r" +\|.*\|", "", lines[0][1]) if is_smi else lines[0][1]
    if is_smi and not given and re.fullmatch(r"[^\t,; ]+( [^\t]*)?", first):
        given = " "
    delimiter = delimiter_of(given or ("tab" if first.strip('" ') == column else None), [first])
    rows = list(_cells(path, lines, delimiter))
    if len(rows[0][1]) > 1 and not is_smi:  # a blank line is then no empty cell
        rows = [each for each in rows if each[1] not in ([], [""])]
    numbers, cells = zip(*rows)
    columns = [pa.array(each, pa.string()) for each in zip_longest(*cells, fillvalue="")]
    return Table(path, columns, np.array(list(map(len, cells))), np.array(numbers), delimiter)
