"""A sampled run under torchrun. Each process trains on its share of the seeds, and all take the
same steps. Alone, every function here does nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, distributed, nn

from relcore.settings import Settings

_is_joined = False


def _are_launched() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1


def are_several() -> bool:
    return _is_joined


def is_follower(settings: Settings) -> bool:
    """Whether another process reports this run."""
    return bool(settings.neighbors) and _are_launched() and os.environ["RANK"] != "0"


@contextmanager
def together(settings: Settings) -> Iterator[Settings]:
    """With "cuda", each process takes its own card."""
    global _is_joined
    if not settings.neighbors or not _are_launched():
        yield settings
        return
    if settings.device == "cuda":
        settings = replace(settings, device=f"cuda:{os.environ['LOCAL_RANK']}")
        torch.cuda.set_device(settings.device)
    is_ours = not distributed.is_initialized()
    if is_ours:
        distributed.init_process_group("gloo" if settings.device == "cpu" else "nccl")
    _is_joined = True
    try:
        yield settings
    finally:
        _is_joined = False
        if is_ours:
            distributed.destroy_process_group()


def of_first[T](value: T) -> T:
    values = [value]
    if _is_joined:
        distributed.broadcast_object_list(values)
    return values[0]


def joined[T](own: list[T]) -> list[T]:
    if not _is_joined:
        return own
    lists: list[Any] = [None] * distributed.get_world_size()
    distributed.all_gather_object(lists, own)
    return [item for each in lists for item in each]


def share_of(examples: Tensor) -> Tensor:
    """With no repeats, so some shares may be shorter."""
    return (
        examples[distributed.get_rank() :: distributed.get_world_size()] if _is_joined else examples
    )


def seed_apart() -> None:
    """Once all have built the same model, so that their dropout differs."""
    if _is_joined:
        torch.manual_seed(int(torch.randint(2**62, ())) + distributed.get_rank())


def average_gradients(model: nn.Module) -> None:
    if not _is_joined:
        return
    gradients = [p.grad for p in model.parameters() if p.grad is not None]
    flat = torch.cat([each.reshape(-1) for each in gradients]) / distributed.get_world_size()
    distributed.all_reduce(flat)
    for each, mean in zip(gradients, flat.split([each.numel() for each in gradients])):
        each.copy_(mean.view_as(each))


def copy_first_buffers(model: nn.Module) -> None:
    """Batch norms' statistics follow each process's own batches."""
    for buffer in model.buffers() if _is_joined else ():
        distributed.broadcast(buffer, 0)
