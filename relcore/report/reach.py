"""How strongly a network of a given depth can connect one vertex to another."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from relcore.influence import influence
from relcore.structure import Structure

_WORK = 4e9  # about how many matrix entries the sampled rows may visit
_NUMBERS_AT_ONCE = 1 << 23


class VertexPairs(NamedTuple):
    """Ordered pairs of one graph's vertices, numbered over the whole data set."""

    receiver: np.ndarray
    sender: np.ndarray
    distance: np.ndarray  # in the graph; infinite between components


def sample_pairs(graph: Structure, entries: int, depth: int, seed: int) -> VertexPairs:
    """All pairs if they are affordable, or else those into a random sample of vertices.

    `graph` has the vertices alone, and `entries` is the size of the lift's influence matrix.
    """
    from scipy.sparse.csgraph import shortest_path

    sizes = graph.ptr.diff()[graph.batch].double()
    mean_size = float(sizes.mean())
    entries_of_graph = entries * mean_size / graph.num_entities
    count = int(max(8, min(_NUMBERS_AT_ONCE / mean_size, _WORK / (depth * entries_of_graph + 1))))
    chosen = (
        torch.randperm(graph.num_entities, generator=torch.Generator().manual_seed(seed))[:count]
        .sort()
        .values
    )
    adjacency, ptr, parts = graph.to_scipy(), graph.ptr.tolist(), []
    for g, own in enumerate(chosen.split(graph.batch[chosen].bincount().tolist())):
        if len(own):
            first, last = ptr[g], ptr[g + 1]
            distance = shortest_path(
                adjacency[first:last, first:last], "D", unweighted=True, indices=own.numpy() - first
            )
            is_other = distance != 0
            senders = np.broadcast_to(np.arange(first, last, dtype=np.int32), distance.shape)
            receivers = own.int().numpy().repeat(last - first - 1)
            parts.append((receivers, senders[is_other], distance[is_other].astype(np.float32)))
    return VertexPairs(*map(np.concatenate, zip(*parts)))


def pair_influence(s: Structure, pairs: VertexPairs, depth: int) -> Tensor:
    """(B / 2γ)^depth with row-normalised relations: the most of a receiver's state that can come
    from the sender. 0 means out of reach."""
    entity = s.vertex_entities()
    index = torch.stack([entity[torch.from_numpy(part)] for part in pairs[:2]])
    return influence(s, normalize=True).power_at(depth, index, scaled=True)
