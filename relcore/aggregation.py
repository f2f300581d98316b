"""Fused aggregation over a relation of any arity."""

from collections.abc import Sequence
from functools import reduce as fold
from typing import Any

import torch
from torch import Tensor

from relcore._ops import Summand, Term, linear_sum
from relcore._ops.nonlinear import ACTIVATIONS, REDUCTIONS, shared_sum, tuple_reduce
from relcore.errors import check_choice
from relcore.relations import Relation


def sum_type(x: Tensor) -> torch.dtype:
    """The type in which the kernels sum `x`."""
    return torch.float64 if x.dtype == torch.float64 else torch.float32


def inverse_counts(relation: Relation, dtype: torch.dtype) -> Tensor:
    return relation.cached(
        ("inverse_counts", dtype), lambda: relation.counts(dtype).clamp(min=1).reciprocal()
    )


def mean_term(relation: Relation, position: int, dtype: torch.dtype) -> Term:
    return relation.term(position, dtype).scaled(inverse_counts(relation, dtype))


def _arguments(relation: Relation, x: Any) -> tuple[list[int], list[Tensor]]:
    if isinstance(x, Tensor):
        if relation.arity < 2:
            raise ValueError("a relation of arity 1 has no row 1 to read; pass x as the tuple (x,)")
        x = (None, x)
    elif not isinstance(x, tuple | list):
        raise TypeError(f"x must be a tensor or a tuple of tensors, got {type(x).__name__}")
    elif len(x) != relation.arity:
        raise ValueError(
            f"x must have an entry for each of the relation's {relation.arity} positions, got "
            f"{len(x)}"
        )
    positions = [j for j in range(len(x)) if x[j] is not None]
    if not positions:
        raise ValueError("x must hold at least one tensor")
    given = [x[j] for j in positions]
    for each in given:
        if not isinstance(each, Tensor) or not each.is_floating_point():
            raise TypeError(
                f"x must hold floating tensors, got {getattr(each, 'dtype', type(each).__name__)}"
            )
        if each.ndim == 0 or each.shape[1:] != given[0].shape[1:]:
            raise ValueError(
                "x must have shape [entities, ...] throughout, got "
                f"{[list(t.shape) for t in given]}"
            )
    return positions, given


def aggregate(
    relation: Relation,
    x: Tensor | Sequence[Tensor | None],
    reduce: str = "sum",
    activation: str | None = None,
) -> Tensor:
    """For each receiver, reduces weight · activation(x₀[row 0] + x₁[row 1] + ...) over its tuples.

    No tensor of tuples × channels is ever formed, and results repeat bit for bit.

    Args:
        x: one `[entities, ...]` tensor or None for each position, or one tensor for row 1 alone.
            Row 0 of a relation receives, and the result has a row for each receiver.
        reduce: "sum", "mean", "min" or "max". An entity that receives nothing gets 0.
        activation: None, "relu", "tanh", "sigmoid", "elu", "silu", "gelu" or "leaky_relu".
    """
    if not isinstance(relation, Relation):
        raise TypeError(f"relation must be a Relation, got {type(relation).__name__}")
    check_choice("reduce", reduce, ("sum", "mean", "min", "max"))
    check_choice("activation", activation, ACTIVATIONS)
    positions, given = _arguments(relation, x)
    shape, dtype = given[0].shape, given[0].dtype
    if len(given) > 1:
        dtype = fold(torch.promote_types, [each.dtype for each in given])
        given = [each.to(dtype) for each in given]
    if len(shape) != 2:
        given = [each.flatten(1) if each.ndim > 1 else each[:, None] for each in given]
    relation = relation.sized(shape[0])
    for position, each in zip(positions, given):
        if each.shape[0] != relation.count_of(position):
            raise ValueError(
                f"x must have a row for each of {relation.count_of(position)} entities at "
                f"position {position}, got {each.shape[0]}"
            )
    out = _aggregate(relation, positions, given, reduce, ACTIVATIONS.index(activation))
    return out if len(shape) == 2 else out.view(out.shape[0], *shape[1:])


def _aggregate(
    relation: Relation, positions: list[int], x: list[Tensor], reduce: str, activation: int
) -> Tensor:
    dtype, is_mean = x[0].dtype, reduce == "mean"
    summed = sum_type(x[0])
    is_additive = is_mean or reduce == "sum"
    if is_additive and not activation:
        terms = [
            mean_term(relation, j, summed) if is_mean else relation.term(j, summed)
            for j in positions
        ]
        return linear_sum([Summand(term, each) for term, each in zip(terms, x)])
    if is_mean:
        x = [
            each.to(summed) for each in x
        ]  # the sum may overflow a half type where the mean does not
    plain = relation.plain_rows() if is_additive and relation.arity == 3 else None
    if plain is not None and plain[1] is not None and positions[0] == 1:
        out = shared_sum(x[0], x[1] if len(x) > 1 else None, plain[0], plain[1], activation)
    else:
        # Only a gradient needs the tuples grouped by its position.
        groupings = [
            relation.grouping(j if each.requires_grad else 0) for j, each in zip(positions, x)
        ]
        code = 0 if is_additive else REDUCTIONS.index(reduce)
        out = tuple_reduce(
            x,
            positions,
            relation.tuples(),
            relation.weight,
            [relation.grouping(0), *groupings],
            code,
            activation,
        )
    return (out * inverse_counts(relation, summed)[:, None]).to(dtype) if is_mean else out
