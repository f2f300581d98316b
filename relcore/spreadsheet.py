"""Writes CSV in which users' text stays text."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

_FORMULA = re.compile(r"[\t\r]|\s*[=+@-]")
_PLAIN_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")


def _cell(value: Any) -> Any:
    if isinstance(value, str) and _FORMULA.match(value) and not _PLAIN_NUMBER.fullmatch(value):
        return f"'{value}"
    return value


def csv_text(rows: Iterable[Iterable[Any]], delimiter: str = ",") -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    lines = []
    for row in rows:
        line = io.StringIO()
        # The default line ending makes the writer quote both kinds of line break in a cell.
        csv.writer(line, delimiter=delimiter).writerow(map(_cell, row))
        lines.append(line.getvalue().removesuffix("\r\n") + "\n")
    return "".join(lines)
