"""Splits a text file of rows into fields, as SNAP, networkx and spreadsheets write them."""

import bz2
import csv
import gzip
import lzma
import re
from collections import Counter
from collections.abc import Callable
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


class Table(NamedTuple):
    rows: list[list[str]]
    line_numbers: list[int]
    unclear_comments: list[tuple[int, list[str]]]  # lines such as "#a,#b", which could be rows


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def open_binary(path: Path) -> Any:
    return OPENERS.get(path.suffix.lower(), open)(path, "rb")


def _read_text(path: Path, encoding: str) -> str:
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


def _split(lines: list[str], delimiter: str) -> list[list[str]]:
    if delimiter == " ":
        # networkx ends each line with the edge's attributes, as a dictionary.
        lines = [line.partition(" {")[0] if line.endswith("}") else line for line in lines]
        if not any('"' in line for line in lines):
            return [line.split() for line in lines]
        lines = [line.replace("\t", " ").strip() for line in lines]
    return [
        [field.strip() for field in row]
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    ]


def _find_delimiter(lines: list[str]) -> str:
    sample = [line.strip() for line in lines[:_SAMPLE]]
    if all(re.fullmatch(r"[^\s,;]+ +[^\s,;]+ +(-?\d+,\d+|\{.*\}|\d+)", line) for line in sample):
        return " "  # any commas are in the third column
    # The one that splits most lines; on a tie, the one least likely to be part of a name.
    return max(
        _DELIMITERS, key=lambda delimiter: sum(len(row) > 1 for row in _split(sample, delimiter))
    )


def _is_harmless(row: list[str], width: int, delimiter: str) -> bool:
    """Whether a row of unusual length still has its names in one piece."""
    return all(map(is_number, row[2:])) if delimiter == " " else not any(row[width:])


def read_table(path: Path, form: TextFormat) -> Table:
    """Rows of equal length, without comments and empty rows."""
    marks = ("#", "%") if form.comment is None else (form.comment,) if form.comment else ()
    numbered = [
        (n, line)
        for n, line in enumerate(_read_text(path, form.encoding).split("\n"), 1)
        if line.strip(' \t,;"')
    ]
    comments = [(n, line.lstrip()) for n, line in numbered if line.lstrip().startswith(marks)]
    if comments:
        skipped = {n for n, _ in comments}
        numbered = [(n, line) for n, line in numbered if n not in skipped]
    delimiter = {"tab": "\t", "\\t": "\t", "space": " "}.get(form.delimiter or "", form.delimiter)
    if numbered and re.fullmatch(r"sep=.", numbered[0][1]):  # Excel's own hint
        delimiter = numbered.pop(0)[1][-1]
    if delimiter is not None and len(delimiter) != 1:
        raise ValueError(f"--delimiter must be one character, 'tab' or 'space', got {delimiter!r}")
    numbers, lines = [n for n, _ in numbered], [line for _, line in numbered]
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
    if len(rows) != len(lines) or (delimiter == " " and any(line.count('"') % 2 for line in lines)):
        broken = next((n for n, line in numbered if line.count('"') % 2), numbers[0])
        raise ValueError(f"{path}, line {broken}: a quotation mark is not closed on its line")
    width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 2
    for number, row in zip(numbers, rows):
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
