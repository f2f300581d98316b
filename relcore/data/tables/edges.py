"""A graph from a table: an edge list, or a matrix with a cell for each pair."""

import re
import shlex
from itertools import filterfalse
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relcore.data.found import Found, bipartite, labelled
from relcore.data.tables.ends import find_ends
from relcore.data.tables.header import holds_numbers, named_ends, under_header
from relcore.data.tables.numbers import by_first_appearance
from relcore.data.tables.table import Table, first_where
from relcore.data.text import TextFormat, UnclearFile
from relcore.data.values import (
    as_numbers,
    canonical,
    is_missing,
    is_number,
    names_smiles,
    plain_name,
)

_TWO_SIDES = re.compile(r"(user|customer)(id)? (item|movie|product|book|song|artist|anime)(id)?")
_LIKE_SMILES = re.compile(
    r"(?=.*(?:[CNc][(=]|c1))(?:Cl|Br|\[[^]]+\]|[-BCNOPSFIcnos=#()/\\.%\d]){5,}"
)
_ADJACENCY_ADVICE = ". For a vertex and its neighbours on each line, pass --format adjlist or metis"


def _check_widths(table: Table, are_ends_known: bool) -> None:
    """A row of another length has a name that fell apart, or is no edge."""
    width = max(2, len(table.names) if table.names else int(np.bincount(table.widths).argmax()))
    if table.widths.min() < 2:
        raise table.ragged(int(table.widths.argmin()), width, _ADJACENCY_ADVICE)
    shortest = width if table.names else int(table.widths.min())
    for column in table.columns[shortest:]:
        # Weights may be left out. Whole numbers could as well be further neighbours.
        harmless = r"^$|^[-+]?\d*[.,]\d" + r"|^[-+]?\d+$" * are_ends_known
        pattern = harmless if table.delimiter == " " or not table.names else "^$"
        if (row := first_where(pc.invert(pc.match_substring_regex(column, pattern)))) is not None:
            row = row if table.widths[row] != width else int(table.widths.argmin())
            raise table.ragged(row, width, _ADJACENCY_ADVICE)


def _small_numbers(cells: Any) -> np.ndarray | None:
    """The cells as integers, if each is the only spelling of a small one. That spares hashing."""
    if not pc.all(pc.ascii_is_decimal(cells)).as_py():
        return None
    lengths = pc.binary_length(cells)
    is_padded = pc.and_(pc.starts_with(cells, "0"), pc.greater(lengths, 1))
    if pc.max(lengths).as_py() > 9 or pc.any(is_padded).as_py():
        return None
    numbers = cells.cast(pa.int32()).to_numpy()
    return numbers if numbers.max() < 4 * len(numbers) else None


def _codes(cells: Any) -> np.ndarray:
    """Equal for equal labels, however their accents are encoded."""
    if (numbers := _small_numbers(cells)) is not None:
        return numbers
    chunks = cells.dictionary_encode().chunks
    codes, spellings = np.concatenate([c.indices.to_numpy() for c in chunks]), chunks[-1].dictionary
    if pc.all(pc.string_is_ascii(spellings)).as_py():
        return codes
    merged = pa.array(map(canonical, spellings.to_pylist())).dictionary_encode()
    return merged.indices.to_numpy()[codes]


def _numbered(*columns: Any) -> tuple[list[str], np.ndarray]:
    """The labels in order of first appearance, and the columns as positions among them."""
    cells = pa.chunked_array([chunk for column in columns for chunk in column.chunks])
    places, index = by_first_appearance(_codes(cells).reshape(len(columns), -1))
    row, column = np.divmod(places, len(columns))
    return cells.take(column * index.shape[1] + row).to_numpy(False).tolist(), index


def _check_spellings(table: Table, labels: list[str]) -> None:
    """Among whole numbers, a gap and "2.0" are accidents of saving rather than vertices."""
    others = list(filterfalse(str.isdigit, labels))
    if len(others) == len(labels):
        return
    if others and all(re.fullmatch(r"\d+\.0", label) for label in others):
        raise table.error(
            f"some vertices are whole numbers and others are written like {others[0]}. Labels are "
            "text, so they would never match; save both columns as integers"
        )
    if others and len(labels) > 20 and all(is_missing(o) or o.endswith(".0") for o in others):
        gap = next(filter(is_missing, others), others[0])
        raise table.error(f"the vertices are numbers, except for {gap!r}; remove the rows with it")


def _check_first_row(table: Table, labels: list[str], index: np.ndarray) -> None:
    first = table.row(0)
    if table.names is None and len(first) == 2 < len(table) and first[1] == str(len(table) - 1):
        later = np.count_nonzero(np.bincount(index[:, 1:].reshape(-1)))
        if first[0] == str(later) and later < len(labels):
            raise table.error(
                "this line seems to count the vertices and edges. Pass --header to skip it, or "
                "--no-header if it is an edge",
                0,
            )


def _check_comments(table: Table, ends: tuple[int, int], form: TextFormat) -> None:
    """A line such as "#tag,ann" could be an edge."""
    for line, text, cells in table.comments if form.comment is None else ():
        if not re.match(r"[#%]\w", text) or len(cells) != table.widths[0] or named_ends(cells):
            continue
        is_over_numbers = holds_numbers(table.columns[ends[1]]) and not is_number(cells[ends[1]])
        if not (is_over_numbers or (form.columns and cells == table.names)):
            raise UnclearFile(
                table.path,
                f"cannot tell whether {text[0] + cells[0]!r} starts a comment or is a vertex. "
                f"Pass --comment '{text[0]}' or --comment ''",
                line,
            )


def _konect_kind(table: Table) -> str | None:
    found = table.comments and re.match(r"%\s*(sym|asym|bip)\b", table.comments[0].text)
    return found[1] if found else None


def _has_names_on_two_sides(table: Table) -> bool:
    """A corner that is no number, or none at all, beside the columns' names."""
    width, first = int(table.widths[-1]), table.row(0)
    is_even = len(table) > 2 and width > 2 and (table.widths[1:] == width).all()
    names = first[1 - width :]
    has_corner = len(first) == width - 1 or (len(first) == width and not is_number(first[0]))
    return bool(is_even) and has_corner and len(set(names)) == len(names)


def _is_evidently_matrix(table: Table) -> bool:
    first, size = table.row(0), len(table) - 1
    if size > 3 and first == list(map(str, range(size))) and (table.widths == size).all():
        return True  # from pandas, without its index
    if table.widths[-1] != size + 1 or not _has_names_on_two_sides(table):
        return False
    return first[-size:] == table.columns[0][1:].to_pylist() and (size > 2 or not first[0])


def from_matrix(table: Table, form: TextFormat) -> Found:
    """Numbers, with or without names above and at the left. Other names there are another side."""
    if not len(table):
        raise table.error("this holds no edges")
    size = int(table.widths[-1])
    left: Any = range(size)
    top = left
    if _has_names_on_two_sides(table):
        size, top, left = size - 1, table.row(0)[1 - size :], table.columns[0][1:].to_pylist()
        table = table.with_header()
    elif len(table) == size + 1:
        top = left = table.row(0)
        table = table.with_header()
    elif len(table) != size or (table.widths != size).any():
        raise table.error("a matrix needs as many columns as rows, or names above and at its left")
    rows, columns = [], []
    for j, column in enumerate(table.columns[-size:]):
        cells = [cell for cell in pc.unique(column).to_pylist() if cell]
        if (numbers := as_numbers(cells)) is None:
            raise table.error(f"a matrix holds numbers, and column {table.name_of(j)!r} does not")
        edges = pa.array([cell for cell, number in zip(cells, numbers) if number], pa.string())
        rows.append(pc.indices_nonzero(pc.is_in(column, edges)).to_numpy().astype(np.int64))
        columns.append(np.full(len(rows[-1]), j))
    index = np.stack([np.concatenate(rows), np.concatenate(columns)])
    if set(left) != set(top):
        return Found(bipartite(left, top, *index), "bipartite matrix")
    place = {name: i for i, name in enumerate(top)}
    index[0] = np.array([place[name] for name in left])[index[0]]
    return Found(labelled(top, index), "adjacency matrix")


def _refuse_molecules(table: Table, form: TextFormat) -> None:
    first = table.names or table.row(0)
    for i, name in enumerate(first if named_ends(first) is None else ()):
        cells = table.columns[i][:50].to_pylist()
        is_named = names_smiles(name) and form.header is not False
        if is_named or 2 * sum(bool(_LIKE_SMILES.fullmatch(cell)) for cell in cells) > len(cells):
            column = str(i + 1) if not name or _LIKE_SMILES.fullmatch(name) else name
            raise table.error(
                f"this seems to be a table of molecules. Pass --smiles {shlex.quote(column)}, or "
                "--format edges if its rows are edges"
            )


def from_edge_table(table: Table, form: TextFormat) -> Found:
    """Vertices are numbered in order of first appearance."""
    if len(table) and not (form.columns or form.format):
        _refuse_molecules(table, form)
    if (
        len(table)
        and not (form.columns or form.format or table.names)
        and _is_evidently_matrix(table)
    ):
        return from_matrix(table, form)
    konect = _konect_kind(table)
    if len(table) and not konect:
        table = under_header(table, form)
    if not len(table):
        raise table.error("this holds no edges")
    wanted = form.columns or (("1", "2") if konect else None)
    _check_widths(table, wanted is not None)
    ends = find_ends(table, wanted)
    _check_comments(table, ends, form)
    u, v = (table.columns[i] for i in ends)
    if (row := first_where(pc.or_(pc.equal(u, ""), pc.equal(v, "")))) is not None:
        raise table.error("an edge needs two vertices, and one is empty", row)
    used = tuple(map(table.name_of, ends))
    if konect == "bip" or form.format == "bipartite":
        (left, rows), (right, columns) = _numbered(u), _numbered(v)
        return Found(bipartite(left, right, rows[0], columns[0]), "bipartite edge list", used)
    if (
        not form.format
        and _TWO_SIDES.fullmatch(" ".join(map(plain_name, used)))
        and holds_numbers(v)
    ):
        raise table.error(
            f"{used[0]} and {used[1]} seem to number separate sides. Pass --format bipartite, or "
            "--format edges if equal numbers are one vertex"
        )
    labels, index = _numbered(u, v)
    _check_spellings(table, labels)
    if form.header is None and not konect:
        _check_first_row(table, labels, index)
    return Found(labelled(labels, index), "edge list", used)
