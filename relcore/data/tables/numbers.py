"""Edge lists of plain whole numbers, as the largest are. NumPy reads those without making text."""

import io
import re

import numpy as np

from relcore.data.found import Found, labelled

_COMMENTS_AND_FIRST_PAIR = re.compile(r"(?:#(?!\w).*\n)*+(?=\d+([ \t,])\d)")


def by_first_appearance(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For small codes of shape [columns, rows]: where each is first met, counting along the rows,
    and the codes renumbered in that order."""
    first = np.full(codes.max() + 1, codes.size)
    for i, column in enumerate(codes):
        np.minimum.at(first, column, np.arange(i, codes.size, len(codes)))
    used = np.flatnonzero(first < codes.size)
    used = used[np.argsort(first[used])]
    places, first[used] = first[used], np.arange(len(used))
    return places, first.take(codes)


def from_plain_pairs(text: str) -> Found | None:
    """What `from_edge_table` would find, or None wherever it has more to check."""
    if not (start := _COMMENTS_AND_FIRST_PAIR.match(text)):
        return None
    body = text[start.end() :].encode()
    others = body.translate(None, b"0123456789")
    if others.translate(None, f"\n{start[1]}".encode()):
        return None
    try:
        pairs = np.loadtxt(io.BytesIO(body), np.int32, delimiter=start[1], ndmin=2)
    except (ValueError, OverflowError):
        return None
    may_count_edges = pairs[0, -1] == len(pairs) - 1
    if (
        pairs.shape[1] != 2
        or may_count_edges
        or not 0 <= pairs.min() <= pairs.max() < 8 * pairs.size
    ):
        return None
    places, index = by_first_appearance(pairs.T)
    labels = list(map(str, pairs.reshape(-1)[places].tolist()))
    digits = np.fromiter(map(len, labels), np.int64, len(labels)) @ np.bincount(index.reshape(-1))
    if digits != len(body) - len(others):  # leading zeros, or a number that did not fit
        return None
    return Found(labelled(labels, index), "edge list", ("1", "2"))
