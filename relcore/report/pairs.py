"""The pairs of vertices that a diagnosis judges, and how well a structure connects them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from relcore.influences.shares import Shares
from relcore.lifting.input_graph import input_graph
from relcore.rewiring.by_influence import vertex_mask
from relcore.structure import Structure

FAINT = 1e-3  # of an even share
_FEWEST_RECEIVERS = 16


class Pairs:
    """Every sender with every receiver of its graph, or with a seeded sample of them.

    A value for each pair is a `[vertices, columns]` tensor: a row is a sender, and a column one of
    its graph's `receivers`.
    """

    def __init__(
        self, s: Structure, aims: dict[str, Any], seed: int, numbers: int = 1 << 22
    ) -> None:
        """`numbers` bounds the entities times the columns."""
        self.graph = graph = s.batch[s.vertex_entities()]
        self.adjacency = input_graph(s)
        is_receiver, is_sender = (
            vertex_mask(s, end, aims[end])
            if end in aims
            else torch.ones_like(graph, dtype=torch.bool)
            for end in ("receivers", "senders")
        )
        counts, senders, both = (
            graph[mask].bincount(minlength=len(s))
            for mask in (is_receiver, is_sender, is_receiver & is_sender)
        )
        self.in_all = int((counts * senders - both).sum())
        if aims and not self.in_all:
            raise ValueError(f"{' and '.join(aims)} leave no pair of vertices in any graph")
        columns = int(counts.max())
        if columns * s.num_entities > numbers:
            columns = min(columns, max(_FEWEST_RECEIVERS, numbers // 2 // s.num_entities))
        drawn = torch.randperm(len(graph), generator=torch.Generator().manual_seed(seed))
        drawn = drawn[is_receiver[drawn]]
        drawn = drawn[graph[drawn].argsort(stable=True)]
        place = torch.arange(len(drawn)) - (counts.cumsum(0) - counts)[graph[drawn]]
        drawn = drawn[place < columns].sort().values
        self.receivers = torch.full((len(s), columns), -1)
        self.receivers[graph[drawn], place[place < columns]] = drawn

        self.receiver = own = self.receivers.int()[graph]
        self.is_pair = (own >= 0) & (own != torch.arange(len(graph))[:, None]) & is_sender[:, None]
        self.measured = int(self.is_pair.sum())
        self._stands_for = (counts / counts.clamp(1, columns).double())[graph]
        self._total = float(self.is_pair.sum(1).double() @ self._stands_for)
        self.even = 1 / s.vertex_ptr.diff().double()[graph, None]  # if all had one share
        self.faint = FAINT * self.even

    def fraction(self, marks: Tensor) -> float:
        """Of all pairs, of which these are the marked ones in the sample."""
        count = (marks & self.is_pair).sum(1).double() @ self._stands_for
        return float(count) / (self._total or 1)

    @cached_property
    def distance(self) -> Tensor:
        """In the graph on the vertices; infinite between components."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import dijkstra

        offsets, columns = (part.numpy() for part in self.adjacency)
        size = len(offsets) - 1
        matrix = csr_array((np.ones(len(columns)), columns, offsets), (size, size))
        if len(self.receivers) == 1:
            found = dijkstra(matrix, indices=self.receivers[0].numpy())
        else:
            starts = [column[column >= 0] for column in self.receivers.T.numpy()]
            found = np.stack([dijkstra(matrix, indices=own, min_only=True) for own in starts])
        return torch.from_numpy(found).T.float().contiguous()

    def least(self, keys: Tensor, count: int) -> list[tuple[int, int]]:
        """The places of the pairs of least finite key, each once whatever its direction."""
        flat = keys.where(self.is_pair, torch.inf).view(-1)
        bound = flat.topk(min(2 * count, len(flat)), largest=False).values[-1]
        below, level = ((flat < bound).nonzero().view(-1), (flat == bound).nonzero().view(-1))
        chosen = torch.cat([below[flat[below].argsort(stable=True)], level[: 2 * count]])
        places: dict[frozenset[int], tuple[int, int]] = {}
        for place in chosen[flat[chosen].isfinite()].tolist():
            sender, column = divmod(place, keys.shape[1])
            ends = frozenset((sender, int(self.receiver[sender, column])))
            places.setdefault(ends, (sender, column))
        return [*places.values()][:count]


@dataclass
class Reach:
    """What so many layers on one structure carry between the pairs."""

    structure: Structure
    layers: int
    pairs: Pairs

    @cached_property
    def _shares(self) -> Shares:
        return Shares(self.structure)

    @cached_property
    def influence(self) -> Tensor:
        """For each pair, the sender's share of what the receiver hears; 0 if it is out of reach."""
        return self._shares.of(self.pairs.receivers, self.layers)

    @cached_property
    def _component(self) -> Tensor:
        return self._shares.components()

    @cached_property
    def num_components(self) -> int:
        return len(self._component.unique())

    @property
    def disconnected_graphs(self) -> int:
        component, graph = self._component, self.pairs.graph
        is_apart = component != component[self.structure.vertex_ptr[graph]]
        return len(graph[is_apart].unique())

    @cached_property
    def is_linked(self) -> Tensor:
        """Whether the pair lies in one component."""
        component, pairs = self._component, self.pairs
        return (component[pairs.receivers][pairs.graph] == component[:, None]) & pairs.is_pair

    def unreachable(self, among: Tensor | bool = True) -> float:
        return self.pairs.fraction((self.influence == 0) & among)

    def squashed(self, among: Tensor | bool = True) -> float:
        """The fraction of pairs that are out of reach, or faint."""
        return self.pairs.fraction((self.influence < self.pairs.faint) & among)

    def weakest_against_even(self) -> float:
        return float((self.influence / self.pairs.even).where(self.pairs.is_pair, torch.inf).min())

    def farthest_lost(self, count: int) -> list[tuple[int, int]]:
        """Of the pairs out of reach; those that no path joins come last."""
        keys = -self.pairs.distance.nan_to_num(posinf=0)
        return self.pairs.least(keys.where(self.influence == 0, torch.inf), count)

    def weakest(self, count: int) -> list[tuple[int, int]]:
        """Of the pairs within reach."""
        return self.pairs.least(self.influence.where(self.influence > 0, torch.inf), count)

    def to_dict(self) -> dict[str, Any]:
        weakest = self.influence.where(self.pairs.is_pair, 1).min()
        return {
            "num_components": self.num_components,
            "disconnected_graphs": self.disconnected_graphs,
            "unreachable_share": self.unreachable(),
            "squashed_share": self.squashed(),
            "weakest_influence": float(weakest) if self.pairs.measured else None,
        }
