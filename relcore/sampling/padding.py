"""Batches of one shape: the chosen graphs, and a last graph that takes up the rest of each array.

The last graph is joined to no other. Its entities have `copies` 0, so batch norm leaves them out.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from relcore._ops import ops
from relcore.graphs.edge_lists import GRAPH, VERTEX
from relcore.structure import Structure
from relcore.structure.slicing import DATA, Cut, Plan
from relcore.structure.table import CELL

_FIRST_ROW, _ZEROS, _COLUMNS, _OFFSETS = range(4)
_DEVIATIONS = 3  # of a batch's size, by which a capacity exceeds the mean


def _capacities(sizes: np.ndarray, count: int) -> np.ndarray:
    """For each row of sizes, a total that few sets of `count` exceed."""
    likely = count * sizes.mean(1) + _DEVIATIONS * count**0.5 * sizes.std(1)
    largest = np.sort(sizes, 1)[:, -count:].sum(1)
    return np.minimum(np.ceil(likely).astype(np.int64), largest)


class Padding:
    """Cuts batches of `count` graphs, with room for nearly any such batch from `among`.

    Args:
        derived: the names of derived relations to cut too. Deriving them from a batch would wait
            for the device, and give sizes that differ.
    """

    def __init__(
        self, s: Structure, count: int, among: Tensor, derived: Sequence[str] = ()
    ) -> None:
        self.count, self._derived = count, [name for name in derived if name not in s.relations]
        # Lists have no place on a device.
        self._s = s = s.shallow_copy(labels=None)
        s.graph_data = {k: v for k, v in s.graph_data.items() if isinstance(v, Tensor)}
        s.relations |= {name: s.relation(name) for name in self._derived}
        self._plan = plan = Plan(s)
        self._arrays = [array.contiguous() for array in plan.arrays]
        if any(array.requires_grad for array in self._arrays):
            raise ValueError("padded batches pass no gradient to the structure's own tensors")
        self._cell, self._vertex = plan.spaces[CELL], plan.spaces[VERTEX]
        self._starts = plan.extents.numpy()
        self._sizes = np.diff(self._starts)
        self._bounds = {row: plan.extents[row].to(s.device) for row in plan.kept.values()}
        self._choose_capacities(self._sizes[:, among.numpy()])

    def _choose_capacities(self, sizes: np.ndarray) -> None:
        cell, vertex, means = self._cell, self._vertex, sizes.mean(1)
        self._most = most = _capacities(sizes, self.count)
        self.capacities = most.copy()
        if self._s.has_vertex_entities:  # then the last graph's vertices are among its entities
            others = _capacities(sizes[[cell]] - sizes[[vertex]], self.count)[0]
            self.capacities[cell] = most[cell] = most[vertex] + others
        # Enough spare entities that those of the last graph hear about as much as real ones do.
        slots = [
            row for key, row in self._plan.spaces.items() if not isinstance(key, str) and means[row]
        ]
        degrees = np.maximum(means[slots] / max(means[cell], 1), 1)
        margins = (most[slots] - self.count * means[slots]) / degrees
        self.capacities[[cell, vertex]] += 1 + int(margins.max(initial=0) / 2)
        self.capacities[self._plan.spaces[GRAPH]] += 1
        self.mean_added = float(self.capacities[cell] - self.count * means[cell])  # entities

    def places(self, selection: Tensor) -> Tensor | None:
        """On the host, where these graphs start in each space, before and after the cut. None if
        they do not fit."""
        chosen = selection.numpy()
        places = np.zeros((len(self._starts), 2, self.count + 1), np.int64)
        places[:, 0, :-1] = self._starts[:, chosen]
        np.cumsum(self._sizes[:, chosen], 1, out=places[:, 1, 1:])
        spare = self._most - places[:, 1, -1]
        lacks_entities = self._s.has_vertex_entities and spare[self._cell] < spare[self._vertex]
        return None if spare.min() < 0 or lacks_entities else torch.from_numpy(places)

    def _fill(self, array: Tensor, span: int, target: int) -> int:
        if target != DATA:
            return _OFFSETS if len(array) > self._starts[span, -1] else _COLUMNS
        # A real row brings in no new category, but a vertex's number may lie past the last graph.
        is_index = array.dtype in (torch.int32, torch.int64)
        return _ZEROS if is_index and span not in (self._cell, self._vertex) else _FIRST_ROW

    def batch(self, places: Tensor) -> Structure:
        """From `places` on the structure's device. No shape and no launch depends on them."""
        plan, sizes, spaces = self._plan, self.capacities.tolist(), places.unbind()
        graph = plan.spaces[GRAPH]

        def cut(array: Tensor, span: int, target: int) -> Tensor:
            values, bound = (None, 0) if target == DATA else (spaces[target], sizes[target])
            fill = self._fill(array, span, target)
            return ops.pad_graphs(array, spaces[span], values, sizes[span], bound, fill)

        arrays = [*map(cut, self._arrays, plan.spans, plan.targets)]
        is_added = (
            torch.arange(sizes[self._cell], device=places.device) >= places[self._cell, 1, -1]
        )
        s = self._s.mapped(
            Cut(map(arrays.__getitem__, plan.visits), places),
            num_entities=sizes[self._cell],
            num_vertices=sizes[self._vertex],
            space_bounds={k: cut(self._bounds[row], graph, row) for k, row in plan.kept.items()},
            copies=is_added.logical_not().float(),
            padding_rows=is_added[:, None],
        )
        for name in self._derived:
            s.complex().cached(name, lambda: s.relations.pop(name))  # noqa: B023
        return s
