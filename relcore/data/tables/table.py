"""A table of text cells, read by Arrow. No cell is ever converted to a number."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from relcore._ops import require_memory
from relcore.data.text import TextFormat, UnclearFile, read_text, suffix_of

_QUOTED = r'"[^"]*"'
# Rows that are split at white space, whatever else they hold: "a b 0,5" and "1 2 1<tab>1082040961".
_SPACED = re.compile(r"([^\s,;|]+ +[^\s,;|]+|\d+\s+\d+)(\s+[-+\d.,eE]+|\s+\{.*\})*")
_EMPTY = ' \t,;|"\xa0'  # all that an empty row holds
_SPELT_OUT = {"tab": "\t", "\\t": "\t", "space": " "}


class Comment(NamedTuple):
    line: int
    text: str
    cells: list[str]


@dataclass
class Table:
    path: Path
    columns: list[Any]  # Arrow arrays of text; a short row is filled with ""
    widths: np.ndarray  # each row's own number of cells
    lines: np.ndarray  # each row's line in the file
    delimiter: str = ","
    comments: Sequence[Comment] = ()
    names: list[str] | None = None

    def __len__(self) -> int:
        return len(self.lines)

    def row(self, i: int) -> list[str]:
        return [column[i].as_py() for column in self.columns[: self.widths[i]]]

    def error(self, message: str, row: int | None = None) -> UnclearFile:
        return UnclearFile(self.path, message, None if row is None else int(self.lines[row]))

    def with_header(self) -> "Table":
        """The first row as the columns' names."""
        names, columns = self.row(0), [column[1:] for column in self.columns]
        is_one_short = len(self) > 1 and (self.widths[1:] == len(names) + 1).all()
        if is_one_short and columns[0].to_pylist() == list(map(str, range(1, len(self)))):
            names = ["", *names]  # R's row numbers have no name
        rest = {"widths": self.widths[1:], "lines": self.lines[1:]}
        return replace(self, columns=columns, names=names, **rest)  # type: ignore[arg-type]

    def commented_names(self) -> list[str] | None:
        """The cells of the last comment above the rows, if there is one for each column."""
        above = [comment for comment in self.comments if comment.line < self.lines[0]]
        return above[-1].cells if above and len(above[-1].cells) == self.widths[0] else None

    def name_of(self, column: int) -> str:
        named = self.names is not None and column < len(self.names)
        return (self.names[column] if self.names and named else "") or str(column + 1)

    def choices(self) -> str:
        shown = [self.name_of(i) for i in range(min(len(self.columns), 12))]
        return ", ".join(map(repr, shown)) + ", ..." * (len(self.columns) > 12)

    def position(self, wanted: str, option: str) -> int:
        """Of a column given by its name, or by its number from 1."""
        if self.names and self.names.count(wanted) == 1:
            return self.names.index(wanted)
        if wanted.isdecimal() and 1 <= int(wanted) <= len(self.columns):
            return int(wanted) - 1
        raise self.error(
            f"{option} takes names, or numbers from 1, and no single column is {wanted!r}; "
            f"there are {self.choices()}"
        )

    def ragged(self, row: int, width: int, advice: str = "") -> UnclearFile:
        found = self.row(row)
        return self.error(
            f"expected {width} fields separated by {self.delimiter!r}, found {len(found)} in "
            f"{self.delimiter.join(found)[:60]!r}. Remove titles and notes, quote names, or set "
            f"--delimiter{advice}",
            row,
        )


def first_where(mask: Any) -> int | None:
    found = pc.index(mask, True).as_py()
    return None if found < 0 else found


def comment_marks(form: TextFormat) -> tuple[str, ...]:
    return ("#", "%") if form.comment is None else (form.comment,) if form.comment else ()


def delimiter_of(given: str | None, first_lines: list[str]) -> str:
    """Of tab, semicolon, comma, bar and space, the first that is in the most of these lines."""
    if given is not None:
        if len(delimiter := _SPELT_OUT.get(given, given)) != 1 or not delimiter.isascii():
            raise ValueError(f"--delimiter must be one character, 'tab' or 'space', got {given!r}")
        return delimiter
    lines = [re.sub(_QUOTED, "q", line).strip() for line in first_lines]
    if " " in "".join(lines) and all(map(_SPACED.fullmatch, lines)):
        return " "
    spaced = [line + " " * ("\t" in line) for line in lines]  # a tab is white space too
    return max("\t;,| ", key=lambda each: sum(each in line for line in spaced))


def _single_spaced(lines: Any, text: str) -> Any:
    if "{" in text:  # networkx ends each line with the edge's attributes
        lines = pc.replace_substring_regex(lines, r"\s\{.*\}\s*$", "")
    lines = pc.utf8_trim(lines, " \t")
    if "\t" in text or "  " in text:
        lines = pc.replace_substring_regex(lines, rf'((?:{_QUOTED}|[^ \t"])+)[ \t]+', r"\1 ")
    return lines


def _cells(lines: Any, delimiter: str, has_quotes: bool) -> tuple[list[Any], np.ndarray]:
    bare = lines
    if has_quotes:
        mark = f"\\x{ord(delimiter):02x}"
        lines = pc.replace_substring_regex(lines, f'(^|{mark}) +("[^"]+")', r"\1\2")
        bare = pc.replace_substring_regex(lines, f"(^|{mark})(?:{_QUOTED})+", r"\1")
    widths = pc.count_substring(bare, delimiter).to_numpy() + 1
    width = int(widths.max())
    require_memory(9.0 * width * len(lines), f"A table of {width} columns", "Name its --format")
    empty, newline = (pa.scalar(text, pa.large_string()) for text in ("", "\n"))
    ends = newline
    if widths.min() < width:
        filling = pc.binary_repeat(pa.scalar(delimiter, pa.large_string()), width - widths)
        ends = pc.binary_join_element_wise(filling, newline, empty)
    joined = pc.binary_join_element_wise(lines, ends, empty)
    size = pc.binary_length(joined)
    names = list(map(str, range(width)))
    table = arrow_csv.read_csv(
        pa.BufferReader(joined.buffers()[2].slice(0, pc.sum(size).as_py())),
        arrow_csv.ReadOptions(column_names=names, block_size=pc.max(size).as_py() + (1 << 20)),
        arrow_csv.ParseOptions(delimiter=delimiter),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    return table.columns, widths


def _rows_and_remarks(
    lines: Any, form: TextFormat
) -> tuple[np.ndarray, list[tuple[int, str, str]]]:
    """Which lines are rows, and each comment with its line and its mark."""
    marks = comment_marks(form)
    offsets = np.frombuffer(lines.buffers()[1], np.int64, len(lines) + 1)
    is_doubtful = np.zeros(256, bool)
    is_doubtful[[start.encode()[0] for start in (*_EMPTY, *marks)]] = True
    # Nearly all lines are rows by their first byte.
    first_bytes = np.frombuffer(lines.buffers()[2], np.uint8).take(offsets[:-1], mode="clip")
    is_row = offsets[1:] > offsets[:-1]
    doubtful = np.flatnonzero(is_row & is_doubtful[first_bytes])
    starts, remarks = pc.utf8_ltrim(lines.take(doubtful), " \t"), []
    is_row[doubtful] = pc.not_equal(pc.utf8_ltrim(starts, _EMPTY), "").to_numpy(False)
    for mark in marks:
        for i in pc.indices_nonzero(pc.starts_with(starts, mark)).to_pylist():
            remarks.append((int(doubtful[i]) + 1, starts[i].as_py(), mark))
            is_row[doubtful[i]] = False
    return is_row, remarks


def parse_table(path: Path, text: str, form: TextFormat) -> Table:
    """The rows of a text, without its comments and empty rows."""
    lines = pc.split_pattern(
        pa.array([text.rstrip("\n") or " "], pa.large_string()), "\n"
    ).flatten()
    is_row, remarks = _rows_and_remarks(lines, form)
    given = form.delimiter
    if hint := re.match(r'"?sep=(.)"?[,;]*\n', text):  # Excel's own
        given, is_row[0] = given or hint[1], False
    numbers, lines = np.flatnonzero(is_row) + 1, lines.filter(pa.array(is_row))
    if not len(lines):
        return Table(path, [], numbers, numbers)

    delimiter = delimiter_of(given, lines[:200].to_pylist())
    lines = _single_spaced(lines, text) if delimiter == " " else lines
    if has_quotes := '"' in text:
        opens = rf'(^|\x{ord(delimiter):02x}) *"([^"]|"")*$'
        is_odd = pc.equal(pc.bit_wise_and(pc.count_substring(lines, '"'), 1), 1)
        unclosed = first_where(pc.and_(is_odd, pc.match_substring_regex(lines, opens)))
        if unclosed is not None:
            line = int(numbers[unclosed])
            raise UnclearFile(path, "a quotation mark is not closed on its line", line)
    try:
        columns, widths = _cells(lines, delimiter, has_quotes)
    except pa.ArrowInvalid as error:
        raise UnclearFile(path, f"this is not a table ({error})") from None
    if has_quotes or not text.isascii() or any(c in text for c in " \t" if " " != delimiter != c):
        columns = list(map(pc.utf8_trim_whitespace, columns))

    def cells_of(remark: str, mark: str) -> list[str]:
        row = remark.removeprefix(mark).strip(" ")[:10_000]
        return list(map(str.strip, next(csv.reader([row], delimiter=delimiter), [])))

    comments = [Comment(n, remark, cells_of(remark, mark)) for n, remark, mark in sorted(remarks)]
    return Table(path, columns, widths, numbers, delimiter, comments)


def read_table(path: Path, form: TextFormat) -> Table:
    if suffix_of(path) != ".parquet":
        return parse_table(path, read_text(path, form.encoding), form)
    from pyarrow import parquet

    stored = parquet.ParquetFile(path).read()
    kept = [field.name for field in stored.schema if not pa.types.is_nested(field.type)]
    columns = [stored[name].cast(pa.string()).fill_null("") for name in kept]
    names = ["" if name.startswith("__index_level") else name for name in kept]
    rows = np.arange(stored.num_rows) + 1
    return Table(path, columns, np.full_like(rows, len(kept)), rows, names=names)
