"""SIF and METIS: a line for each vertex. No library that relcore uses reads them."""

from pathlib import Path

import numpy as np

from relcore.data.found import Found, from_pairs, labelled
from relcore.data.text import TextFormat, UnclearFile


def sif(path: Path, text: str, form: TextFormat) -> Found:
    """A source, a type and any number of targets; or a vertex alone."""
    delimiter = "\t" if "\t" in text else None  # as in Cytoscape
    vertices: list[str] = []
    ends = []
    for number, line in enumerate(text.split("\n"), 1):
        cells = list(filter(None, map(str.strip, line.split(delimiter))))
        if not cells or (form.comment and cells[0].startswith(form.comment)):
            continue
        if len(cells) == 2 or (cells[0].startswith("#") and form.comment is None):
            advice = "; for comments, pass --comment '#'" * cells[0].startswith("#")
            raise UnclearFile(path, f"expected a source, a type and targets{advice}", number)
        if not vertices and [cell.lower() for cell in cells[::2]] == ["source", "target"]:
            raise UnclearFile(path, "SIF has no header; pass --format edges", number)
        vertices += [cells[0], *cells[2:]]
        ends += [end for target in cells[2:] for end in (cells[0], target)]
    return Found(from_pairs(vertices, ends), "SIF")


def metis(path: Path, text: str, form: TextFormat) -> Found:
    """The sizes and a code for the weights, then a line of neighbours for each vertex from 1."""
    head, *rows = (line.split() for line in text.strip().split("\n") if not line.startswith("%"))
    size, num_edges, code, weights = [*map(int, head), *(0, 0, 0, 1)[len(head) :]]
    skipped, step = code // 100 + code // 10 % 10 * weights, 1 + code % 10
    neighbours = [row[skipped::step] for row in rows]
    columns = np.array([v for row in neighbours for v in row], np.int64) - 1
    is_inside = not len(columns) or 0 <= columns.min() <= columns.max() < size
    if len(rows) > size or len(columns) != 2 * num_edges or not is_inside:
        raise ValueError(
            f"its lines do not list the {size} vertices and {num_edges} edges that the first "
            "announces; for an edge list, pass --format edges"
        )
    sources = np.repeat(np.arange(len(rows)), list(map(len, neighbours)))
    return Found(labelled(range(1, size + 1), np.stack([sources, columns])), "METIS")
