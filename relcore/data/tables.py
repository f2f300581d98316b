"""Splits a text file of rows into fields, as SNAP, networkx and spreadsheets write them."""

import bz2
import csv
import gzip
import lzma
import re
from collections import Counter
from collections.abc import Callable
from itertools import chain, compress, count, repeat
from pathlib import Path
from typing import Any, NamedTuple

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DELIMITERS = ("\t", ";", ",", "|", " ")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_SAMPLE = 200  # lines that the delimiter is judged on


class TextFormat(NamedTuple):
    """What a user may settle when a file leaves it unclear."""

    header: bool | None = None
    delimiter: str | None = None
    comment: str | None = None
    encoding: str = "utf-8-sig"


# The garbage collector soon stops tracking a tuple of text, but would scan each list many times.
Row = tuple[str, ...]


class Table(NamedTuple):
    rows: list[Row]
    line_numbers: list[int]
    unclear_comments: list[tuple[int, Row]]  # lines such as "#a,#b", which could be rows


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def open_binary(path: Path) -> Any:
    return OPENERS.get(path.suffix.lower(), open)(path, "rb")


def read_text(path: Path, encoding: str) -> str:
    advice = (
        "save it as UTF-8 text, or name its encoding with --encoding (such as utf-16 or cp1252)"
    )
    try:
        with OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding=encoding) as file:
            text = file.read()
    except UnicodeError:
        raise ValueError(f"{path} is not {encoding.removesuffix('-sig')} text; {advice}") from None
    except LookupError:
        raise ValueError(f"--encoding names no known encoding: {encoding!r}") from None
    except (EOFError, gzip.BadGzipFile, lzma.LZMAError) as error:
        raise ValueError(f"{path} is not a complete {path.suffix} file ({error})") from None
    if "\0" in text:
        raise ValueError(f"{path} holds NUL characters; {advice}")
    return text


def _lines(text: str, marks: Row) -> tuple[list[int], list[str], list[tuple[int, str]]]:
    """The numbers of the lines that hold rows, those lines, and the numbered comments."""
    lines = text.split("\n")
    contents = list(map(str.strip, lines, repeat(' \t,;"')))
    comments = []
    if any(mark in text for mark in marks):
        is_marked = map(str.startswith, map(str.lstrip, lines), repeat(marks))
        comments = [
            (n, lines[n - 1].lstrip()) for n in compress(count(1), is_marked) if contents[n - 1]
        ]
    for number, _ in comments:
        contents[number - 1] = ""
    return list(compress(count(1), contents)), list(compress(lines, contents)), comments


def _split(lines: list[str], delimiter: str) -> list[Row]:
    if delimiter == " ":
        if "}" in "".join(lines):  # networkx ends each line with the edge's attributes
            lines = [line.partition(" {")[0] if line.endswith("}") else line for line in lines]
        if '"' not in "".join(lines):
            return list(map(tuple, map(str.split, lines)))
        lines = [line.replace("\t", " ").strip() for line in lines]
    rows = list(map(tuple, csv.reader(lines, delimiter=delimiter, skipinitialspace=True)))
    fields = "".join(chain.from_iterable(rows))
    return rows if fields.split() == [fields] else [tuple(map(str.strip, row)) for row in rows]


def _find_delimiter(lines: list[str]) -> str:
    sample = [line.strip() for line in lines[:_SAMPLE]]
    if all(re.fullmatch(r"[^\s,;]+ +[^\s,;]+ +(-?\d+,\d+|\{.*\}|\d+)", line) for line in sample):
        return " "  # any commas are in the third column
    # The one that splits most lines; on a tie, the one least likely to be part of a name.
    text = "".join(sample)
    possible = [each for each in _DELIMITERS if each in text or each in "\t "]
    return max(possible, key=lambda each: sum(len(row) > 1 for row in _split(sample, each)))


def _is_harmless(row: Row, width: int, delimiter: str) -> bool:
    """Whether a row of unusual length still has its names in one piece."""
    return all(map(is_number, row[2:])) if delimiter == " " else not any(row[width:])


def read_table(path: Path, form: TextFormat, text: str | None = None) -> Table:
    """Rows of equal length, without comments and empty rows."""
    marks = ("#", "%") if form.comment is None else (form.comment,) if form.comment else ()
    text = read_text(path, form.encoding) if text is None else text
    numbers, lines, comments = _lines(text, marks)
    delimiter = {"tab": "\t", "\\t": "\t", "space": " "}.get(form.delimiter or "", form.delimiter)
    if lines and re.fullmatch(r"sep=.", lines[0]):  # Excel's own hint
        delimiter, numbers, lines = lines[0][-1], numbers[1:], lines[1:]
    if delimiter is not None and len(delimiter) != 1:
        raise ValueError(f"--delimiter must be one character, 'tab' or 'space', got {delimiter!r}")
    try:
        delimiter = delimiter or _find_delimiter(lines or [line for _, line in comments])
        rows = _split(lines, delimiter)
        glued = [
            (n, _split([line], delimiter)[0])
            for n, line in comments
            if form.comment is None and re.match(r"[#%]\w", line)
        ]
    except csv.Error as error:
        raise ValueError(f"{path} is not a table: {error}") from None
    quoted = zip(numbers, lines) if '"' in "".join(lines) else ()
    unclosed = next((n for n, line in quoted if line.count('"') % 2), None)
    if len(rows) != len(lines) or (delimiter == " " and unclosed):
        raise ValueError(
            f"{path}, line {unclosed or numbers[0]}: a quotation mark is not closed on its line"
        )
    widths = Counter(map(len, rows))
    width = widths.most_common(1)[0][0] if rows else 2
    for number, row in zip(numbers, rows) if len(widths) > 1 or width < 2 else ():
        if len(row) < 2 or (
            len(row) != width and not _is_harmless(row, max(width, len(rows[0])), delimiter)
        ):
            raise ValueError(
                f"{path}, line {number}: expected {max(width, 2)} fields separated by "
                f"{delimiter!r}, found {len(row)} in "
                f"{delimiter.join(row)[:60]!r}. Remove titles and notes, quote names, or set "
                "--delimiter"
            )
    return Table(rows, numbers, [(n, row) for n, row in glued if len(row) == width])
