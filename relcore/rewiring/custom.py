"""Algorithm 1 with the user's own graph method."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from relcore.errors import as_indices, check_range
from relcore.relations import Collapsed
from relcore.structure import Structure


def _new_pairs(returned: Any, edge_index: Tensor, size: int, budget: int) -> Tensor:
    pairs = as_indices("the method's result", returned).to(edge_index.device)
    if not pairs.numel():
        return edge_index[:, :0]
    if isinstance(returned, list | tuple) and pairs.ndim == 2:
        pairs = pairs.T
    if pairs.ndim != 2 or len(pairs) != 2:
        raise ValueError(
            "the method must return a [2, pairs] tensor or a list of pairs, got shape "
            f"{list(pairs.shape)}"
        )
    check_range("the method's pairs", pairs, size)
    low, high = pairs.amin(0), pairs.amax(0)
    keys = low * size + high
    keys = keys[(low != high) & ~torch.isin(keys, edge_index[0] * size + edge_index[1])]
    keys = keys.new_tensor(list(dict.fromkeys(keys.tolist()))[:budget])
    return torch.stack([keys // size, keys % size])


def with_callable(
    method: Callable[..., Any], s: Structure, graph: Collapsed, budget: int, **options: Any
) -> Tensor:
    """Calls method(data, num_edges) on each graph's collapsed graph, as a PyG `Data`."""
    from torch_geometric.data import Data

    index = graph.adjacency.entries()
    ptr, slots = s.ptr.tolist(), graph.adjacency.offsets[s.ptr].tolist()
    found = [index[:, :0]]
    for first, last, start, stop in zip(ptr, ptr[1:], slots, slots[1:]):
        own = index[:, start:stop] - first
        data = Data(
            edge_index=own.clone(), edge_weight=graph.weight[start:stop], num_nodes=last - first
        )
        found.append(_new_pairs(method(data, budget, **options), own, last - first, budget) + first)
    return torch.cat(found, dim=1)
