"""Aggregation with an activation, a minimum or a maximum, or with weights that learn."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from relcore._ops.autograd import below_autograd, refuse_functorch, refuse_second_derivative
from relcore._ops.rows import Rows

# In the order of the kernels' enums.
ACTIVATIONS = (None, "relu", "tanh", "sigmoid", "elu", "silu", "gelu", "leaky_relu")
REDUCTIONS = ("sum", "min", "max")

_NO_SECOND = "with an activation, min, max or learnt weights; RelationalConv supports it"


class _SharedSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, sender: Tensor, shared: Tensor | None, *rest: Any) -> Tensor:
        ctx.save_for_backward(sender, shared)
        ctx.rest = rest
        return below_autograd("shared_sum", sender, shared, *rest)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_derivative(_NO_SECOND)
        sender, shared = ctx.saved_tensors
        pulled = below_autograd("shared_sum_backward", gradient, sender, shared, *ctx.rest)
        return pulled[0], None if shared is None else pulled[1], None, None, None, None, None


def shared_sum(
    sender: Tensor, shared: Tensor | None, groups: Rows, members: Rows, activation: int
) -> Tensor:
    refuse_functorch()
    if shared is sender:
        shared = sender.view_as(sender)  # torch.compile refuses one tensor as two inputs
    return _SharedSum.apply(sender, shared, *groups, *members, activation)


class _TupleReduce(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        index: Tensor,
        positions: list[int],
        groupings: list[Rows],
        reduce: int,
        activation: int,
        weight: Tensor | None,
        *x: Tensor,
    ) -> Tensor:
        out = below_autograd(
            "tuple_reduce", list(x), positions, index, weight, *groupings[0], reduce, activation
        )
        ctx.save_for_backward(out if reduce else None, weight, *x)
        ctx.rest = index, positions, groupings, activation
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_derivative(_NO_SECOND)
        extreme, weight, *x = ctx.saved_tensors
        index, positions, groupings, activation = ctx.rest

        def pull(arriving: Tensor | None, grouping: Sequence[Tensor | None]) -> Tensor:
            return below_autograd(
                "tuple_reduce_backward",
                arriving,
                extreme,
                x,
                positions,
                index,
                weight,
                *grouping,
                activation,
            )

        if extreme is not None:  # tuples that tie share the gradient, as in torch.amax
            gradient = gradient / pull(None, groupings[0]).clamp(min=1)
        wanted = ctx.needs_input_grad[5:]
        by = [(None, None), *groupings[1:]]
        pulled = [pull(gradient, by[k]) if wanted[k] else None for k in range(len(x) + 1)]
        return None, None, None, None, None, *pulled


def tuple_reduce(
    x: Sequence[Tensor],
    positions: list[int],
    index: Tensor,
    weight: Tensor | None,
    groupings: list[Rows],
    reduce: int = 0,
    activation: int = 0,
) -> Tensor:
    """`groupings` orders the tuples by receiver, then by the position of each x."""
    refuse_functorch()
    dtype = x[0].dtype
    # The backward pass finds the extreme again by equality, so it must not have been rounded.
    is_widened = reduce != 0 and dtype.itemsize < 4
    x = [each.float() if is_widened else each.view_as(each) for each in x]
    return _TupleReduce.apply(index, positions, groupings, reduce, activation, weight, *x).to(dtype)
