"""Where a structure is narrow: the curvature of its graph's edges, and its spectral gap."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from relcore._ops import ops
from relcore.curvatures import CURVATURES, Curvature, spectral_gap
from relcore.relations import Collapsed, collapse
from relcore.structure import Structure

_QUICK_GAP = 20_000  # entities of one graph; a larger one's gap can take thousands of steps


def curvature_among(collapsed: Collapsed, kind: str, entities: Tensor) -> Curvature:
    """The whole collapsed graph's curvature, on the edges between these entities alone."""
    among = torch.zeros(len(collapsed.adjacency.offsets) - 1, dtype=torch.bool).index_fill_(
        0, entities, True
    )
    edges, values = CURVATURES[kind](collapsed.adjacency, 0.0, among)
    wanted = among[edges[0]] & among[edges[1]]
    return Curvature(edges[:, wanted], values[wanted])


@dataclass
class Bottlenecks:
    """Of one structure, on the edges of the graph that it was lifted from."""

    structure: Structure
    edges: Tensor
    kind: str

    @cached_property
    def collapsed(self) -> Collapsed:
        return collapse(self.structure)

    @cached_property
    def curvature(self) -> Tensor:
        """NaN where pruning has removed the edge."""
        entity, size = self.structure.vertex_entities(), self.structure.num_entities
        (u, v), values = curvature_among(self.collapsed, self.kind, entity)
        keys = torch.cat([u * size + v, u.new_tensor([size**2])])
        wanted = entity[self.edges[0]] * size + entity[self.edges[1]]
        place = torch.searchsorted(keys, wanted)
        found = torch.cat([values, values.new_zeros(1)])[place]
        return found.where(keys[place] == wanted, torch.nan)

    def worst(self, count: int) -> Tensor:
        order = self.curvature.nan_to_num(torch.inf).argsort(stable=True)[:count]
        return order[~self.curvature[order].isnan()]

    @property
    def has_quick_gap(self) -> bool:
        return int(self.structure.ptr.diff().max()) <= _QUICK_GAP

    @cached_property
    def gap(self) -> float:
        """The mean over the graphs."""
        return float(spectral_gap(self.structure).mean())

    @cached_property
    def largest_component_gap(self) -> float | None:
        """The gap of a disconnected graph is 0, which says nothing about its main part."""
        from scipy.sparse.csgraph import connected_components

        if len(self.structure) > 1 or self.gap:
            return None
        matrix = self.structure.to_scipy()
        component = connected_components(matrix, directed=False)[1]
        inside = component == np.bincount(component).argmax()
        part = matrix[inside][:, inside].sorted_indices()
        rows = torch.from_numpy(part.indptr).long(), torch.from_numpy(part.indices).int()
        bounds = torch.tensor([0, part.shape[0]])
        return float(ops.spectral_gap(*rows, torch.from_numpy(part.data), bounds))
