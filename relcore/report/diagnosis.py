"""Where a structure squashes messages, before and after rewiring."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from relcore._ops import ops
from relcore.curvature import CURVATURES, Curvature
from relcore.errors import check_choice, check_integer
from relcore.lifting import structure_of
from relcore.relations import Collapsed, collapse, symmetric_relation
from relcore.report.naming import added_pairs, entity_names
from relcore.report.reach import VertexPairs, pair_influence, sample_pairs
from relcore.rewiring import REWIRED
from relcore.structure import Structure


def curvature_among(collapsed: Collapsed, kind: str, entities: Tensor) -> Curvature:
    """The whole collapsed graph's curvature, on the edges between these entities alone."""
    among = torch.zeros(len(collapsed.adjacency.offsets) - 1, dtype=torch.bool).index_fill_(
        0, entities, True
    )
    edges, values = CURVATURES[kind](collapsed.adjacency, 0.0, among)
    wanted = among[edges[0]] & among[edges[1]]
    return Curvature(edges[:, wanted], values[wanted])


def underlying_graph(s: Structure) -> Structure:
    """The vertices alone, with the edges that the structure had before any rewiring."""
    size, ends = s.num_vertices, s.input_edge_index
    if s.is_oriented or ends is None or not ends.numel():  # the k-hop lift's edges are its input's
        own = {name: r for name, r in s.relations.items() if name != REWIRED}
        upper = s.shallow_copy(relations={"upper": s.derived("upper")} if s.face_rows else own)
        vertex = torch.full((s.num_entities,), -1)
        vertex.index_copy_(0, s.vertex_entities(), torch.arange(size))
        ends = vertex[collapse(upper).adjacency.entries()]
    relations = {"upper": symmetric_relation(ends[:, (ends >= 0).all(0)], size)}
    return Structure.blank(
        s.vertex_ptr, size, s.vertex_ptr, size, relations=relations, labels=s.labels
    )


def largest_component_gap(collapsed: Collapsed) -> float:
    """The gap of a disconnected graph is 0, which says nothing about its main part."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    (offsets, columns), weight = collapsed
    matrix = csr_array(
        (weight.numpy(), columns.numpy(), offsets.numpy()), shape=(len(offsets) - 1,) * 2
    )
    component = connected_components(matrix, directed=False)[1]
    inside = component == np.bincount(component).argmax()
    part = matrix[inside][:, inside].sorted_indices()
    rows = torch.from_numpy(part.indptr).long(), torch.from_numpy(part.indices).int()
    return float(
        ops.spectral_gap(*rows, torch.from_numpy(part.data), torch.tensor([0, part.shape[0]]))
    )


@dataclass
class Measures:
    """Of one structure. Edges and pairs are the diagnosis's, so that two can be compared."""

    structure: Structure
    collapsed: Collapsed
    curvature: Tensor  # NaN where pruning has removed the edge
    influence: Tensor
    gaps: Tensor


class Diagnosis:
    """The worst bottlenecks, the weakest and the unreachable vertex pairs, and the spectral gap."""

    def __init__(
        self, s: Structure, rewired: Structure | None, layers: int, kind: str, top: int, seed: int
    ) -> None:
        self.layers, self.kind, self.top, self.seed = layers, kind, top, seed
        self.graph = underlying_graph(s)
        both_ways = self.graph.relations["upper"].index
        self.edges = both_ways[:, both_ways[0] < both_ways[1]]
        collapsed = collapse(s)
        self.pairs: VertexPairs = sample_pairs(self.graph, len(collapsed.weight), layers, seed)
        self.before = self._measure(s, collapsed)
        self.after = None if rewired is None else self._measure(rewired, collapse(rewired))

    def _measure(self, s: Structure, collapsed: Collapsed) -> Measures:
        entity = s.vertex_entities()
        (u, v), values = curvature_among(collapsed, self.kind, entity)
        keys = torch.cat([u * s.num_entities + v, u.new_tensor([s.num_entities**2])])
        wanted = entity[self.edges[0]] * s.num_entities + entity[self.edges[1]]
        place = torch.searchsorted(keys, wanted)
        on_edges = torch.where(
            keys[place] == wanted, torch.cat([values, values.new_zeros(1)])[place], torch.nan
        )
        gaps = ops.spectral_gap(*collapsed.adjacency, collapsed.weight, s.ptr)
        return Measures(s, collapsed, on_edges, pair_influence(s, self.pairs, self.layers), gaps)

    def worst_edges(self, measures: Measures) -> Tensor:
        order = measures.curvature.nan_to_num(torch.inf).argsort(stable=True)[: self.top]
        return order[~measures.curvature[order].isnan()]

    def _named(self, first: Any, second: Any) -> tuple[list[list[str]], list[int]]:
        first, second = torch.as_tensor(first).long(), torch.as_tensor(second).long()
        names = entity_names(self.graph, torch.cat([first, second]))
        return [list(pair) for pair in zip(names, names[len(first) :])], self.graph.batch[
            first
        ].tolist()

    def _listed_pairs(self, keys: np.ndarray, influence: np.ndarray) -> list[dict[str, Any]]:
        """The pairs of least finite key, each once whatever its direction."""
        few = (
            np.argpartition(keys, 2 * self.top)[: 2 * self.top]
            if len(keys) > 2 * self.top
            else np.arange(len(keys))
        )
        receiver, sender, distance = self.pairs
        order = [i for i in few[np.lexsort((few, keys[few]))] if keys[i] < np.inf]
        first_of_pair = {frozenset((receiver[i], sender[i])): i for i in reversed(order)}.values()
        chosen = [i for i in order if i in first_of_pair][: self.top]
        return [
            {
                "from": names[0],
                "to": names[1],
                "graph": g,
                "distance": int(distance[i]) if distance[i] < np.inf else None,
                "influence": float(influence[i]),
            }
            for i, names, g in zip(chosen, *self._named(sender[chosen], receiver[chosen]))
        ]

    def _summary(self, measures: Measures) -> dict[str, Any]:
        worst, influence = self.worst_edges(measures), measures.influence.numpy()
        names, graphs = self._named(*self.edges[:, worst])
        is_lost = influence == 0
        # The farthest pairs that a path does join come first, then those in two components.
        by_distance = np.where(is_lost, -np.nan_to_num(self.pairs.distance, posinf=0), np.inf)
        is_split = len(measures.gaps) == 1 and measures.gaps[0] == 0
        return {
            "largest_component_gap": largest_component_gap(measures.collapsed)
            if is_split
            else None,
            "bottlenecks": names,
            "bottleneck_graphs": graphs,
            "bottleneck_curvatures": measures.curvature[worst].tolist(),
            "spectral_gap": float(measures.gaps.mean()),
            "disconnected_graphs": int(
                ((measures.gaps == 0) & (measures.structure.ptr.diff() > 1)).sum()
            ),
            "unreachable_share": float(is_lost.mean()) if len(is_lost) else 0.0,
            "unreachable_pairs": self._listed_pairs(by_distance, influence),
            "weakest_pairs": self._listed_pairs(np.where(is_lost, np.inf, influence), influence),
        }

    def to_dict(self) -> dict[str, Any]:
        sizes = self.graph.ptr.diff()
        report = {
            "num_graphs": len(self.graph),
            "num_vertices": self.graph.num_entities,
            "num_edges": self.edges.shape[1],
            "num_entities": self.before.structure.num_entities,
            "layers": self.layers,
            "curvature": self.kind,
            "pairs_measured": len(self.pairs.distance),
            "pairs_in_all": int((sizes * (sizes - 1)).sum()),
            **self._summary(self.before),
        }
        if self.after is not None:
            now = self.after.curvature[self.worst_edges(self.before)].tolist()
            report["after_rewiring"] = {
                "added_pairs": added_pairs(self.before.structure, self.after.structure).shape[1],
                "former_bottleneck_curvatures": [
                    None if np.isnan(value) else value for value in now
                ],
                **self._summary(self.after),
            }
        return report


def diagnose(
    s: Any,
    rewired: Structure | None = None,
    *,
    layers: int = 4,
    curvature: str = "ollivier",
    top: int = 10,
    seed: int = 0,
) -> Diagnosis:
    """Diagnoses a structure, and with `rewired`, the same structure after rewiring or pruning.

    Bottlenecks are the graph's own edges, ranked by their curvature in the collapsed structure.
    """
    check_choice("curvature", curvature, CURVATURES)
    s = structure_of(s).to("cpu")
    if not s.num_vertices:
        raise ValueError("the data has no vertices to diagnose")
    if rewired is not None and not torch.equal(rewired.ptr.cpu(), s.ptr):
        raise ValueError("rewired must have the same entities as s")
    other = None if rewired is None else rewired.to("cpu")
    return Diagnosis(
        s, other, check_integer("layers", layers, 1), curvature, check_integer("top", top, 1), seed
    )
