"""Complexes and their relations by brute force. A cell is (dimension, frozenset of vertices)."""

from collections import Counter
from itertools import permutations

import numpy as np


def cells_of(s):
    return [(dim, frozenset(cell)) for dim, cell in zip(s.dim.tolist(), s.cells())]


def faces(cells):
    """The maximal cells of lower dimension inside each."""
    found = {}
    for dim, own in cells:
        inside = [(d, c) for d, c in cells if d < dim and c <= own]
        found[dim, own] = [
            (d, c) for d, c in inside if not any(c < o or (c == o and d < e) for e, o in inside)
        ]
    return found


def tuples(s, name):
    cells = cells_of(s)
    return Counter(tuple(cells[e] for e in row) for row in s.relation(name).index.T.tolist())


def derived(cells, direction, kind, k, steps):
    other = k + steps if direction == "up" else k - steps

    def meeting(middle):
        return [
            c
            for c in cells
            if c[0] == k and (c[1] <= middle[1] if other > k else middle[1] <= c[1])
        ]

    middles = [cell for cell in cells if cell[0] == other]
    if kind == "incidence":
        return Counter((middle, cell) for middle in middles for cell in meeting(middle))
    return Counter(
        (*pair, middle) for middle in middles for pair in permutations(meeting(middle), 2)
    )


def boundary(s, k):
    """Bₖ on entity numbers, from the order of each cell's vertices, for one graph."""
    cells, dims = s.cells(), s.dim.tolist()
    number = {(d, frozenset(cell)): i for i, (d, cell) in enumerate(zip(dims, cells))}
    matrix = np.zeros((len(cells), len(cells)))
    for i, cell in enumerate(cells):
        if dims[i] != k or k == 0:
            continue
        sides = [(1, pair) for pair in zip(cell, (*cell[1:], cell[0]))]
        facets = [((-1) ** j, cell[:j] + cell[j + 1 :]) for j in range(len(cell))]
        for sign, face in sides if k == 2 else facets:
            j = number[k - 1, frozenset(face)]
            swaps = np.eye(len(face))[[cells[j].index(v) for v in face]]
            matrix[j, i] = sign * np.linalg.det(swaps)
    return matrix


def laplacian(s, kind, k):
    down, up = boundary(s, k).T @ boundary(s, k), boundary(s, k + 1) @ boundary(s, k + 1).T
    return {"down": down, "up": up, "hodge": down + up}[kind]
