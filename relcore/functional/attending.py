"""Attention over a relation's tuples."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from relcore._ops import ops
from relcore._ops.autograd import apply_function, refuse_second_derivative
from relcore.engine.trimming import SampledRelation
from relcore.errors import check_choice
from relcore.functional.aggregation import aggregate
from relcore.functional.scattering import softmax
from relcore.relations import Relation


class _Walk(NamedTuple):
    back: tuple[Tensor, ...]
    lists: tuple[Tensor | None, ...]
    is_dot: bool


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, query: Tensor, key: Tensor, value: Tensor, walk: _Walk) -> Tensor:
        out, totals = ops.attention(query, key, value, *walk.lists, walk.is_dot)
        ctx.walk = walk
        ctx.save_for_backward(out, totals, query, key, value)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_derivative("by attention; build it from softmax and scatter for that")
        out, totals, *given = ctx.saved_tensors
        back, lists, is_dot = ctx.walk
        return *ops.attention_backward(gradient, out, totals, *back, *given, *lists, is_dot), None


def _checked(relation: Any, query: Any, key: Any, value: Any, is_dot: bool) -> Relation:
    if not isinstance(relation, Relation) or relation.arity < 2:
        raise TypeError(f"relation must be a Relation of arity 2 or more, got {relation!r}")
    for name, each in (("query", query), ("key", key), ("value", value)):
        if not isinstance(each, Tensor) or not each.is_floating_point():
            got = each.dtype if isinstance(each, Tensor) else type(each).__name__
            raise TypeError(f"{name} must be a floating tensor, got {got}")
    if value.ndim != 3:
        raise ValueError(
            f"value must have shape [senders, heads, channels], got {list(value.shape)}"
        )
    relation = relation.sized(value.shape[0])
    receivers, senders = relation.count_of(0), relation.count_of(1)
    each_head = (value.shape[1], *query.shape[-1:]) if is_dot else (value.shape[1],)
    expected = [(receivers, *each_head), (senders, *each_head), (senders, *value.shape[1:])]
    if [query.shape, key.shape, value.shape] != expected:
        raise ValueError(
            f"query, key and value must have the shapes {[*map(list, expected)]}, got "
            f"{[list(each.shape) for each in (query, key, value)]}"
        )
    return relation


def attention(
    relation: Relation, query: Tensor, key: Tensor, value: Tensor, kind: str = "dot"
) -> Tensor:
    """For each receiver and head, Σ softmax(score) · value[row 1] over its tuples, or 0 if none.

    Lower and upper adjacency are walked without being listed, and nothing is kept for each tuple.
    A weighted relation is listed, and each weight multiplies its tuple's term.

    Args:
        value: `[senders, heads, channels]`.
        kind: with "dot", `query` and `key` are `[entities, heads, channels]`, and the score is
            query[row 0] · key[row 1] / √channels. With "additive" they are `[entities, heads]`, and
            it is leaky_relu(query[row 0] + key[row 1], 0.2).

    Returns:
        `[receivers, heads, channels]`.

    Example:
        >>> s = relcore.lift(nx.complete_graph(3), "clique")
        >>> query, key, value = torch.randn(3, 7, 2, 8)
        >>> relcore.attention(s.relation("upper"), query, key, value).shape
        torch.Size([7, 2, 8])
    """
    check_choice("kind", kind, ("dot", "additive"))
    if isinstance(relation, SampledRelation):
        parts = query, key, value
        return relation.reduced(lambda r, rows: attention(r, *rows, kind), parts, (0, 1, 1), False)  # type: ignore[call-arg]
    is_dot = kind == "dot"
    relation = _checked(relation, query, key, value, is_dot)
    dtype = torch.promote_types(torch.promote_types(query.dtype, key.dtype), value.dtype)
    if relation.is_weighted:
        receiver, sender = relation.stored_index[:2]
        own, other = query.index_select(0, receiver), key.index_select(0, sender)
        scores = (
            (own * other).sum(2) / own.shape[2] ** 0.5 if is_dot else F.leaky_relu(own + other, 0.2)
        )
        shares = softmax(scores, receiver, num_nodes=relation.count_of(0))
        return aggregate(relation, value.to(dtype), weight=shares)
    rows, members = relation.plain_rows() or (relation.rows(1), None)
    back = rows if members is not None else relation.back(1)
    # Views, since torch.compile refuses one tensor as two inputs.
    query, key = (t.view_as(t) if is_dot else t[:, :, None] for t in (query, key))
    walk = _Walk((*back,), (*rows, *(members or (None, None))), is_dot)
    return apply_function(_Attention, query, key, value.to(dtype), walk).to(dtype)
