"""Gives the raw ops in torch.ops.relcore the gradients that the package's own calls have.

These are Autograd kernels rather than register_autograd formulas, under which forward-mode
derivatives come out as zeros with no error.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from relcore._ops import nonlinear
from relcore._ops.autograd import refuse_functorch
from relcore._ops.calls import WITHOUT_DERIVATIVE, library, ops
from relcore._ops.linear import Summand, linear_sum
from relcore._ops.rows import Rows, Term
from relcore.internals import skipping_autograd, tree_leaves


def _linear_sum(*lists: Any) -> Tensor:
    products = []
    for x, offsets, columns, *members, weight, by_row, by_column, epsilon in zip(
        *lists, strict=True
    ):
        rows = Rows(offsets, columns)
        is_factored = members[0] is not None
        back = Rows(*members) if is_factored else rows.transpose(x.shape[0])
        back_weight = None if weight is None else weight[ops.group(columns, x.shape[0])[1]]
        term = Term(rows, back, is_factored, weight, back_weight, by_row, by_column)
        products.append(Summand(term, x, epsilon))
    return linear_sum(products)


def _shared_sum(sender: Tensor, shared: Tensor | None, *rest: Any) -> Tensor:
    return nonlinear.shared_sum(sender, shared, Rows(*rest[:2]), Rows(*rest[2:4]), rest[4])


def _tuple_reduce(
    x: list[Tensor], positions: list[int], index: Tensor, weight: Any, *rest: Any
) -> Tensor:
    groupings = [
        Rows(*rest[:2]),
        *(Rows(*ops.group(index[j], each.shape[0])) for j, each in zip(positions, x)),
    ]
    return nonlinear.tuple_reduce(x, positions, index, weight, groupings, *rest[2:])


def _register(name: str, differentiable: Callable[..., Any] | None) -> None:
    op = getattr(torch.ops.relcore, name).default

    def kernel(*arguments: Any) -> Any:
        refuse_functorch()
        is_tracked = any(
            (leaf.requires_grad and torch.is_grad_enabled())
            or forward_ad.unpack_dual(leaf)[1] is not None
            for leaf in tree_leaves(arguments)
            if isinstance(leaf, Tensor) and leaf.is_floating_point()
        )
        if not is_tracked:
            with skipping_autograd():
                return op(*arguments)
        if differentiable is None:
            raise NotImplementedError(f"relcore::{name} has no derivative; detach its inputs")
        return differentiable(*arguments)

    library.impl(name, kernel, "Autograd")


_register("linear_sum", _linear_sum)
_register("shared_sum", _shared_sum)
_register("tuple_reduce", _tuple_reduce)
for _name in (
    "shared_sum_backward",
    "tuple_reduce_backward",
    *WITHOUT_DERIVATIVE,
    "power_rows",
    "power_entries",
    "extended_forman",
    "spectral_gap",
):
    _register(_name, None)
