"""Matrix Market through SciPy, with a header that is put right as Network Repository needs."""

import io
import re
from pathlib import Path

from relcore.data.found import Found, bipartite
from relcore.data.text import TextFormat
from relcore.graphs import read_edge_lists

_BANNER = re.compile(r"\s*%+ ?MatrixMarket\s+matrix\s+(\w+)\s+(\w+)\s+([\w-]+).*", re.IGNORECASE)
_SIZES = re.compile(r"[%\s]*(\d+\s+\d+\s+(\d+))\s*")


def _standard(text: str) -> str:
    if not (banner := _BANNER.match(text)):
        raise ValueError("it lacks the line %%MatrixMarket; for an edge list, pass --format edges")
    layout, field, symmetry = map(str.lower, banner.groups())
    rest = text[banner.end() :]
    comments = re.match(r"(?:\s*%.*)*+\s*", rest)
    assert comments is not None
    body = rest[comments.end() :].rstrip() + "\n"
    if layout == "coordinate":
        if "\n\n" in body:
            body = re.sub(r"\n+", "\n", body)
        count, first = body.count("\n"), _SIZES.fullmatch(body[: body.find("\n")])
        if not (first and int(first[2]) == count - 1):
            commented = map(_SIZES.fullmatch, comments[0].split("\n"))
            body = next((f"{m[1]}\n" for m in commented if m and int(m[2]) == count), "") + body
    return f"%%MatrixMarket matrix {layout} {field} {symmetry}\n{body}"


def parse(path: Path, text: str, form: TextFormat) -> Found:
    """A stored zero is no edge. The rows and columns of a rectangular matrix are two sides."""
    from scipy.io import mmread
    from scipy.sparse import coo_array

    matrix = coo_array(mmread(io.BytesIO(_standard(text).encode()), spmatrix=False))
    left, right = (range(1, size + 1) for size in matrix.shape)
    if len(left) != len(right):
        return Found(bipartite(left, right, *matrix.nonzero()), "Matrix Market, bipartite")
    graphs = read_edge_lists(matrix)
    graphs.labels = [left]
    return Found(graphs, "Matrix Market")
