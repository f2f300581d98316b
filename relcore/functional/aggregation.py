"""Fused aggregation over a relation of any arity."""

from collections.abc import Sequence
from functools import reduce as fold
from typing import Any

import torch
from torch import Tensor

from relcore._ops import Summand, linear_sum, sum_type
from relcore._ops.nonlinear import ACTIVATIONS, REDUCTIONS, shared_sum, tuple_reduce
from relcore.engine import Pending, Unrecordable
from relcore.engine.trimming import SampledRelation
from relcore.errors import check_choice
from relcore.relations import Relation


def _recorded(relation: Relation, x: Any, reduce: str, activation: str | None) -> Pending:
    parts = [None, x, *[None] * (relation.arity - 2)] if type(x) is Pending else x
    if len(parts) != relation.arity or reduce not in ("sum", "mean"):
        raise Unrecordable
    recorder = next(part.recorder for part in parts if type(part) is Pending)
    if activation is None:
        values = [(j, recorder.value(part)) for j, part in enumerate(parts) if part is not None]
        return sum([value.aggregated(relation, j, reduce == "mean") for j, value in values])  # type: ignore[return-value]
    if (activation, reduce) != ("relu", "sum") or parts[0] is not None or len(parts) > 3:
        raise Unrecordable
    return recorder.value(parts[1]).shared_relu(relation, parts[2] if len(parts) > 2 else None)


def _of_sample(
    relation: SampledRelation, x: Any, reduce: str, activation: str | None, weight: Any
) -> Tensor:
    if weight is not None:
        raise ValueError("each layer of a sampled batch has its own tuples, so none takes weight=")
    is_listed = isinstance(x, tuple | list)

    def on_block(block: Relation, rows: list[Any]) -> Tensor:
        return aggregate(block, rows if is_listed else rows[0], reduce, activation)

    parts, positions = (x, range(len(x))) if is_listed else ([x], [1])
    return relation.reduced(on_block, parts, positions, reduce == "sum", activation is None)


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
    weight: Tensor | None = None,
) -> Tensor:
    """For each receiver, reduces weight · activation(x₀[row 0] + x₁[row 1] + ...) over its tuples.

    No tensor of tuples × channels is ever formed, and results repeat bit for bit.

    Args:
        x: one `[entities, ...]` tensor or None for each position, or one tensor for row 1 alone.
            Row 0 of a relation receives, and the result has a row for each receiver.
        reduce: "sum", "mean", "min" or "max". An entity that receives nothing gets 0.
        activation: None, "relu", "tanh", "sigmoid", "elu", "silu", "gelu" or "leaky_relu".
        weight: multiplies the relation's own weights, in the order of `relation.index`. It is
            `[tuples]`, or `[tuples, heads]` for `x` of `[entities, heads, ...]`.

    Returns:
        `[receivers, ...]`, with the other sizes of `x`.

    Example:
        >>> s = relcore.lift(nx.complete_graph(3), "clique")
        >>> x = torch.arange(7.0)  # three vertices, three edges and a triangle
        >>> relcore.aggregate(s.relation("boundary"), x).tolist()  # the sum of each cell's faces
        [0.0, 0.0, 0.0, 1.0, 2.0, 3.0, 12.0]
        >>> relcore.aggregate(s.relation("upper"), (None, x, x))[0]  # neighbours and shared edges
        tensor(10.)
    """
    if not isinstance(relation, Relation):
        raise TypeError(f"relation must be a Relation, got {type(relation).__name__}")
    check_choice("reduce", reduce, ("sum", "mean", "min", "max"))
    check_choice("activation", activation, ACTIVATIONS)
    if isinstance(relation, SampledRelation):
        return _of_sample(relation, x, reduce, activation, weight)
    if type(x) is Pending or (type(x) in (tuple, list) and any(type(t) is Pending for t in x)):
        if weight is not None:
            raise Unrecordable
        return _recorded(relation, x, reduce, activation)  # type: ignore[return-value]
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
    receivers = relation.count_of(0)
    if weight is not None:
        relation, weight, given = _with_weight(relation, weight, given, shape)
    out = _aggregate(relation, positions, given, reduce, ACTIVATIONS.index(activation), weight)
    return out if len(shape) == 2 and weight is None else out.view(receivers, *shape[1:])


def _with_weight(
    relation: Relation, weight: Any, x: list[Tensor], shape: torch.Size
) -> tuple[Relation, Tensor, list[Tensor]]:
    """Each head of an entity becomes an entity of its own."""
    count = relation.tuples().shape[1]
    if not isinstance(weight, Tensor) or not weight.is_floating_point():
        got = weight.dtype if isinstance(weight, Tensor) else type(weight).__name__
        raise TypeError(f"weight must be a floating tensor, got {got}")
    if weight.shape not in ((count,), (count, 1), (count, *shape[1:2])):
        shapes = f"[{count}]" + (f" or [{count}, {shape[1]}]" if len(shape) > 1 else "")
        raise ValueError(f"weight must have shape {shapes}, got {list(weight.shape)}")
    if (own := relation.weight) is not None:
        weight = weight * (own if weight.ndim == 1 else own[:, None])
    heads = 1 if weight.ndim == 1 else weight.shape[1]
    if heads == 1:
        return relation, weight.reshape(-1), x

    def by_head() -> Relation:
        index = relation.stored_index[:, :, None] * heads + torch.arange(
            heads, device=weight.device
        )
        other = Relation.of_tuples(index.flatten(1), None, 0)
        other.shape = relation.count_of(0) * heads, relation.count_of(1) * heads
        return other

    x = [each.reshape(each.shape[0] * heads, each.shape[1] // heads) for each in x]
    return relation.cached(("heads", heads), by_head), weight.reshape(-1), x


def _aggregate(
    relation: Relation,
    positions: list[int],
    x: list[Tensor],
    reduce: str,
    activation: int,
    weight: Tensor | None,
) -> Tensor:
    dtype, is_mean = x[0].dtype, reduce == "mean"
    summed = sum_type(x[0])
    is_additive = is_mean or reduce == "sum"
    if is_additive and not activation and weight is None:
        terms = [
            relation.mean_term(j, summed) if is_mean else relation.term(j, summed)
            for j in positions
        ]
        return linear_sum([Summand(term, each) for term, each in zip(terms, x)])
    if is_mean:
        x = [
            each.to(summed) for each in x
        ]  # the sum may overflow a half type where the mean does not
    plain = (
        relation.plain_rows() if is_additive and relation.arity == 3 and weight is None else None
    )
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
            relation.weight if weight is None else weight,
            [relation.grouping(0), *groupings],
            code,
            activation,
        )
    return (out * relation.inverse_counts(summed)[:, None]).to(dtype) if is_mean else out
