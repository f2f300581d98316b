"""Iterates over a packed structure in batches."""

from collections.abc import Iterator
from typing import Any

import torch

from relcore.errors import check_range
from relcore.sampling.order import Order
from relcore.structure import Structure
from relcore.structure.slicing import selection_of, take_graphs


class Loader:
    """Yields structures of `batch_size` graphs, each cut out by one native call.

    Args:
        indices: the graphs to use, such as a training split; by default all.
        seed: makes the shuffles repeat. Without it they follow `torch.manual_seed`.
        shard: gives each process of `torch.distributed` its own share. All get equally many
            graphs, so that none waits for another; a few graphs may repeat for that.

    Example:
        >>> s = relcore.lift([nx.cycle_graph(n) for n in range(3, 8)], "ring")
        >>> [len(batch) for batch in relcore.Loader(s, batch_size=2, shuffle=True)]
        [2, 2, 1]
    """

    def __init__(
        self,
        s: Structure,
        batch_size: int = 1,
        shuffle: bool = False,
        *,
        indices: Any = None,
        drop_last: bool = False,
        seed: int | None = None,
        shard: bool = False,
    ) -> None:
        if not isinstance(s, Structure):
            raise TypeError(
                f"s must be a Structure, as relcore.lift returns, got {type(s).__name__}"
            )
        graphs = torch.arange(len(s)) if indices is None else selection_of(indices, len(s))
        check_range("indices", graphs, len(s))
        self.structure, self._order = s, Order(graphs, batch_size, shuffle, drop_last, seed, shard)

    @property
    def batch_size(self) -> int:
        return self._order.batch_size

    def __len__(self) -> int:
        return len(self._order)

    def __iter__(self) -> Iterator[Structure]:
        for graphs in self._order.epoch():
            yield take_graphs(self.structure, graphs)
