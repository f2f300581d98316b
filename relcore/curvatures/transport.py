"""Optimal transport over shortest-path distances, by SciPy and POT."""

from collections import OrderedDict
from typing import Any

import numpy as np


class Distances:
    """Shortest directed paths in one graph, with the most recent sources kept."""

    _KEPT_NUMBERS = 1 << 26

    def __init__(self, lengths: Any) -> None:
        """lengths[a, b] is the length of the arc from a to b, in a SciPy CSR array."""
        self._lengths = lengths
        self._limit = 3 * lengths.data.max(initial=0) * (1 + 1e-9)  # neighbour, edge, neighbour
        self._rows: OrderedDict[int, np.ndarray] = OrderedDict()

    def between(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        from scipy.sparse.csgraph import dijkstra

        size, rows = self._lengths.shape[0], self._rows
        out = np.empty((len(sources), len(targets)))
        for i, source in enumerate(sources.tolist()):
            if source not in rows:
                wanted = np.arange(size) if size * size <= 1 << 22 else np.array([source])
                rows.update(
                    zip(wanted.tolist(), dijkstra(self._lengths, indices=wanted, limit=self._limit))
                )
            rows.move_to_end(source)
            out[i] = rows[source][targets]
            if len(rows) * size > self._KEPT_NUMBERS:
                rows.popitem(last=False)
        return out


def transport_cost(supply: np.ndarray, demand: np.ndarray, cost: np.ndarray) -> float:
    from ot.lp.emd_wrap import emd_c

    # POT's solver itself: its wrapper's checks take longer than these small problems do.
    scale = cost.max() or 1.0
    solved = emd_c(supply / supply.sum(), demand / demand.sum(), cost / scale, 10**9, 1)
    if solved[-1] != 1:
        raise ArithmeticError(f"POT found no optimal transport (status {solved[-1]})")
    return float(solved[1] * scale)
