"""Iterates over a packed structure in batches."""

from collections.abc import Iterator
from typing import Any

import torch

from relcore.errors import check_integer, check_range
from relcore.structure import Structure
from relcore.structure.slicing import selection_of, take_graphs


class Loader:
    """Yields structures of `batch_size` graphs, each cut out by one native call.

    Args:
        indices: the graphs to use, such as a training split; by default all.
        seed: makes the shuffles repeat. Without it they follow `torch.manual_seed`.
        shard: gives each process of `torch.distributed` its own share. All get equally many
            graphs, so that none waits for another; a few graphs may repeat for that.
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
        self.structure, self.shuffle, self.drop_last = s, shuffle, drop_last
        self.batch_size = check_integer("batch_size", batch_size, 1)
        self._indices = torch.arange(len(s)) if indices is None else selection_of(indices, len(s))
        check_range("indices", self._indices, len(s))
        self._rank, self._processes = 0, 1
        if shard:
            if not torch.distributed.is_initialized():
                raise ValueError("shard=True needs torch.distributed.init_process_group first")
            self._rank, self._processes = (
                torch.distributed.get_rank(),
                torch.distributed.get_world_size(),
            )
            seed = seed or 0  # all processes must shuffle alike
        self._generator = (
            None if seed is None else torch.Generator().manual_seed(check_integer("seed", seed))
        )

    def __len__(self) -> int:
        share = -(-len(self._indices) // self._processes)
        return share // self.batch_size if self.drop_last else -(-share // self.batch_size)

    def __iter__(self) -> Iterator[Structure]:
        order = self._indices
        if self.shuffle:
            order = order[torch.randperm(len(order), generator=self._generator)]
        if self._processes > 1 and len(order):
            padded = -(-len(order) // self._processes) * self._processes
            order = order[torch.arange(self._rank, padded, self._processes) % len(order)]
        for start in range(0, len(self) * self.batch_size, self.batch_size):
            yield take_graphs(self.structure, order[start : start + self.batch_size])
