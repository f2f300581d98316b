"""Sums of sparse matrices times features. The gradient is such a sum too, to any order."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from relcore._ops.autograd import apply_function, below_autograd, needs_autograd, refuse_functorch
from relcore._ops.calls import ops
from relcore._ops.nonlinear import tuple_reduce
from relcore._ops.rows import Rows, Term, term_lists

_MAX_TERMS = 8  # of one kernel


def sum_type(x: Tensor) -> torch.dtype:
    """The type in which the kernels sum `x`."""
    return torch.float64 if x.dtype == torch.float64 else torch.float32


class Summand(NamedTuple):
    """term · x, plus (1 + ε) x if there is an ε."""

    term: Term
    x: Tensor
    epsilon: Tensor | None = None


# For each sum, its summands, with x and ε as places among the Function's tensors (-1 for no ε).
_Plan = list[list[tuple[Term, int, int]]]


def _compute(summands: Sequence[Summand]) -> Tensor:
    terms, x, epsilon = zip(*summands[:_MAX_TERMS])
    out = below_autograd("linear_sum", list(x), *term_lists(terms), list(epsilon))
    return out + _compute(summands[_MAX_TERMS:]) if len(summands) > _MAX_TERMS else out


class _LinearSums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, plan: _Plan, *tensors: Tensor) -> tuple[Tensor, ...]:
        ctx.plan = plan
        with_epsilon = {i for uses in plan for _, x, e in uses if e >= 0 for i in (x, e)}
        ctx.save_for_backward(*[t if i in with_epsilon else None for i, t in enumerate(tensors)])
        return tuple(
            _compute(
                [Summand(term, tensors[x], tensors[e] if e >= 0 else None) for term, x, e in uses]
            )
            for uses in plan
        )

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        saved, wanted = ctx.saved_tensors, ctx.needs_input_grad[1:]
        pulled: list[Any] = [None] * len(saved)
        summands: list[list[Summand]] = [[] for _ in saved]
        for uses, gradient in zip(ctx.plan, gradients):
            for term, x, e in uses:
                if wanted[x]:
                    summands[x].append(
                        Summand(term.transpose(), gradient, saved[e] if e >= 0 else None)
                    )
                if e >= 0 and wanted[e]:
                    share = torch.dot(gradient.reshape(-1), saved[x].reshape(-1)).view(1)
                    pulled[e] = share if pulled[e] is None else pulled[e] + share
        is_recorded = torch.is_grad_enabled() and not torch.compiler.is_compiling()
        for place, own in enumerate(summands):
            if own:
                pulled[place] = linear_sum(own) if is_recorded else _compute(own)
        return None, *pulled


class _OneSummand(torch.autograd.Function):
    """The commonest sum. On small inputs, a plan would cost more than the kernel."""

    @staticmethod
    def forward(ctx: Any, term: Term, x: Tensor) -> Tensor:
        ctx.term = term
        return below_autograd("linear_sum", [x], *term_lists([term]), [None])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:
        term = ctx.term.transpose()
        if torch.is_grad_enabled() and not torch.compiler.is_compiling():
            return None, _OneSummand.apply(term, gradient)
        return None, below_autograd("linear_sum", [gradient], *term_lists([term]), [None])


def _learns(term: Term) -> bool:
    _, _, _, weight, _, by_row, by_column, _ = term
    return (
        (weight is not None and weight.requires_grad)
        or (by_row is not None and by_row.requires_grad)
        or (by_column is not None and by_column.requires_grad)
    )


def _with_learnt_values(summand: Summand) -> Tensor:
    """One summand, by ops that also differentiate the matrix's values."""
    term, x, epsilon = summand
    scaled = x if term.column_scale is None else x * term.column_scale[:, None]
    if term.weight is None:
        out = linear_sum([Summand(Term(term.rows, term.back, term.is_factored), scaled)])
    else:
        offsets, columns = term.rows
        index = torch.stack([term.rows.row_of_slots().int(), columns])
        by_receiver = Rows(offsets, Rows.identity(columns.shape[0], columns.device).columns)
        groupings = [by_receiver, Rows(*ops.group(columns, x.shape[0]))]
        out = tuple_reduce([scaled], [1], index, term.weight, groupings)
    out = out if term.row_scale is None else out * term.row_scale[:, None]
    return (out if epsilon is None else out + (1 + epsilon) * x).to(x.dtype)


def _without_inner_terms(summands: Sequence[Summand]) -> list[Summand]:
    """Computes the inner products, which stay in float32 for the half types."""
    outer = []
    for term, x, epsilon in summands:
        if term.inner is None:
            outer.append(Summand(term, x, epsilon))
            continue
        middle = linear_sum([Summand(term.inner, x.float() if x.dtype.itemsize < 4 else x)])
        outer.append(Summand(Term(*term[:-1]), middle))
        if epsilon is not None:
            nothing = Rows(torch.zeros_like(term.rows.offsets), term.rows.columns[:0])
            outer.append(Summand(Term(nothing, nothing), x, epsilon))
    return outer


def linear_sums(sums: Sequence[Sequence[Summand]]) -> Sequence[Tensor]:
    """Several sums. An x that they share gets its whole gradient from one kernel."""
    refuse_functorch()
    if any(term.inner is not None for summands in sums for term, _, _ in summands):
        totals = linear_sums([_without_inner_terms(summands) for summands in sums])
        return [total.to(summands[0].x.dtype) for total, summands in zip(totals, sums)]
    tensors: list[Tensor] = []

    def place(tensor: Tensor) -> int:
        for i, known in enumerate(tensors):
            if known is tensor:
                return i
        tensors.append(tensor)
        return len(tensors) - 1

    if any(_learns(term) for summands in sums for term, _, _ in summands):
        return [torch.stack([_with_learnt_values(p) for p in summands]).sum(0) for summands in sums]
    plan = [
        [(term, place(x), -1 if e is None else place(e)) for term, x, e in summands]
        for summands in sums
    ]
    return apply_function(_LinearSums, plan, *tensors) if plan else ()


def linear_sum(summands: Sequence[Summand]) -> Tensor:
    term, x, epsilon = summands[0]
    if len(summands) > 1 or epsilon is not None or term.inner is not None or _learns(term):
        return linear_sums([summands])[0]
    return apply_function(_OneSummand, term, x) if needs_autograd(x) else _compute(summands)
