"""The package's own exception, and the argument checks that its functions share."""

import operator
from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor


class SizeLimitError(MemoryError):
    """A result would be too large to hold. Raised before its memory is taken.

    Example:
        >>> try:
        ...     relcore.lift(nx.empty_graph(100_000), "ksets", k=3)
        ... except relcore.SizeLimitError:
        ...     print("refused")
        refused
    """


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if not (value is None or isinstance(value, str)) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{name} must be one of {listed}, got {value!r}")


def check_integer(name: str, value: Any, least: int = 0) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    number = operator.index(value)
    if number < least:
        raise ValueError(f"{name} must be at least {least}, got {number}")
    if number >= 2**63:
        raise ValueError(f"{name} must be under 2**63, got {number}")
    return number


def as_tensor(name: str, value: Any) -> Tensor:
    if isinstance(value, Tensor):
        return value
    try:
        # A copy, since arrays may be read-only or have negative strides.
        return torch.as_tensor(value.copy() if hasattr(value, "strides") else value)
    except (TypeError, ValueError, RuntimeError):
        raise TypeError(f"{name} must be a tensor of numbers, got {type(value).__name__}") from None


def as_indices(name: str, value: Any) -> Tensor:
    """An int64 tensor, from integers of any width."""
    tensor = as_tensor(name, value)
    if tensor.dtype == torch.int64:
        return tensor
    is_integer = not (
        tensor.is_floating_point() or tensor.is_complex() or tensor.dtype == torch.bool
    )
    if not is_integer and tensor.numel():
        raise TypeError(f"{name} must hold integers, got {tensor.dtype}")
    return tensor.long()


def check_range(name: str, indices: Tensor, bound: int) -> None:
    if indices.numel():
        low, high = map(int, torch.aminmax(indices))
        if low < 0 or high >= bound:
            raise IndexError(f"{name} must lie in [0, {bound}), got {low if low < 0 else high}")


def check_within_graphs(name: str, index: Tensor, batch: Tensor) -> None:
    """Each column of `index`, which is in range, must stay in one graph."""
    first, *others = (batch.index_select(0, row) for row in index)
    if not all(torch.equal(first, other) for other in others):
        raise ValueError(f"{name} joins two graphs")
