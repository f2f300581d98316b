"""Which examples go into each batch of an epoch, for this process."""

import torch
from torch import Tensor

from relcore.errors import check_integer


class Order:
    def __init__(
        self,
        examples: Tensor,
        batch_size: int,
        shuffle: bool,
        drop_last: bool,
        seed: int | None,
        shard: bool,
    ) -> None:
        self.examples, self.shuffle, self.drop_last = examples, shuffle, drop_last
        self.batch_size = check_integer("batch_size", batch_size, 1)
        self.rank, self._processes = 0, 1
        if shard:
            if not torch.distributed.is_initialized():
                raise ValueError("shard=True needs torch.distributed.init_process_group first")
            self.rank = torch.distributed.get_rank()
            self._processes = torch.distributed.get_world_size()
            seed = seed or 0  # all processes must shuffle alike
        self.generator = (
            None if seed is None else torch.Generator().manual_seed(check_integer("seed", seed))
        )

    def __len__(self) -> int:
        share = -(-len(self.examples) // self._processes)
        return share // self.batch_size if self.drop_last else -(-share // self.batch_size)

    def epoch(self) -> list[Tensor]:
        order, size = self.examples, self.batch_size
        if self.shuffle:
            order = order[torch.randperm(len(order), generator=self.generator)]
        if self._processes > 1 and len(order):
            padded = -(-len(order) // self._processes) * self._processes
            order = order[torch.arange(self.rank, padded, self._processes) % len(order)]
        return list(order.split(size)[: len(self)])
