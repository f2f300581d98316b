"""A layer's steps in the form that csrc/ops/engine/program.h reads, and their run."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from relcore._ops import ops
from relcore._ops.autograd import apply_function, refuse_second_derivative
from relcore.engine.wide import mapped_by_each
from relcore.relations import Relation

NONE, INPUT, COPIES = -1, 0, 1  # slots
SUM, STAGE, SHARED_RELU = 0, 1, 2
NORMED, RELU_FIRST, ADDED = 1, 2, 4
MAX_SUMMANDS = 8
_F32 = torch.float32


class Use(NamedTuple):
    """diag(row_scale) · a relation's sum or mean at one position · diag(column_scale)."""

    relation: Relation | None  # without one, the identity
    position: int = 1
    is_mean: bool = False
    row_scale: Tensor | None = None
    column_scale: Tensor | None = None


# These give a step's tensors once the structure is known, since merging may put another in its
# place. Those for a relation end with whether it is factored.


def matrix(relation: Relation | None, use: Use, is_inner: bool) -> list[Any]:
    if relation is None:
        return [*[None] * 6, use.row_scale, None, False]
    term = (relation.mean_term if use.is_mean else relation.term)(use.position, _F32)
    if use.row_scale is not None or use.column_scale is not None:
        term = term.scaled(use.row_scale, use.column_scale)
    rows, back, is_factored, *numbers, _ = term.inner if is_inner else term
    return [*rows, *back, *numbers, is_factored]


def tuples(relation: Relation) -> list[Any]:
    groups, members = relation.plain_rows() or (None, None)
    if groups is not None and members is not None:
        return [*groups, *members, None, None, None, None, True]
    groupings = [part for j in (0, 1, min(2, relation.arity - 1)) for part in relation.grouping(j)]
    return [*groupings, relation.tuples(), None, False]


def live_rows(relation: Relation, position: int) -> list[Any]:
    return [relation.appearances(position) if position else relation.counts(_F32)]


def strength(relation: Relation) -> list[Any]:
    return [relation.strength(_F32)]


class Program:
    def __init__(self, rows: int) -> None:
        self.code: list[int] = [rows, 0, COPIES]
        self.tensors: list[Any] = [None, None]
        self.numbers: list[float] = []
        self.statistics: list[Tensor] = []
        self.learnt: list[int] = [INPUT]  # the slots that may want a gradient
        # For each (function, relation, *arguments), its first slot and the places of its flag.
        self.late: dict[tuple[Any, ...], tuple[int, list[int]]] = {}
        self.groups: dict[int, int] = {}  # the first slot for each number of dimensions
        self.wide: dict[int, Tensor] = {}  # slots that hold the input times a weight
        self.ends_in_relu = False
        self.afterwards: Callable[[Tensor], Tensor] | None = None  # an activation of torch's
        self.is_mergeable = True  # whether a row depends only on its colour
        self.is_for_gemm = False  # whether the layer is faster as it is written
        self.num_weights = 0  # that act on one row

    @property
    def width(self) -> int:
        return self.code[1]

    @property
    def relations(self) -> list[Relation]:
        return list({key[1]: None for key in self.late if key[1] is not None})

    def run(self, x: Tensor, s: Any, instead: Mapping[Relation, Relation] | None = None) -> Tensor:
        """On `s`, where `instead` may give its relations in place of the recorded ones."""
        tensors, code = self.tensors, self.code
        tensors[INPUT], code[0] = x, x.shape[0]
        tensors[COPIES] = None if s is None else s.copies
        for (bind, relation, *arguments), (first, flags) in self.late.items():
            found = bind(relation if instead is None else instead[relation], *arguments)
            if flags:
                is_factored = int(found.pop())
                for place in flags:
                    code[place] = is_factored
            tensors[first : first + len(found)] = found
        for num_dims, first in self.groups.items():
            tensors[first : first + 2] = s.dimension_groups(num_dims)
        if self.wide:
            for slot, mapped in zip(self.wide, mapped_by_each(x, s, [*self.wide.values()])):
                tensors[slot] = mapped
        out = apply_function(_Run, self, *[tensors[slot] for slot in self.learnt])
        return out if self.afterwards is None else self.afterwards(out)


class _Run(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, program: Program, *learnt: Tensor) -> Tensor:
        out, workspace = ops.run_program(
            program.tensors, program.code, program.numbers, program.statistics
        )
        ctx.program = program
        # An output that the gradient does not need stays free to be changed in place.
        ctx.save_for_backward(out if program.ends_in_relu else None, workspace, *learnt)
        for slot in program.learnt:  # autograd alone holds them, and frees them when it is done
            program.tensors[slot] = None
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_derivative("by the fused layers; call them inside relcore.nn.unfused()")
        program, (out, workspace, *learnt) = ctx.program, ctx.saved_tensors
        tensors, is_wanted = program.tensors.copy(), ctx.needs_input_grad[1:]
        for slot, tensor in zip(program.learnt, learnt):
            tensors[slot] = tensor
        wanted = [slot for slot, wants in zip(program.learnt, is_wanted) if wants]
        given = tensors, program.code, program.numbers, wanted
        pulled = iter(
            ops.run_program_backward(gradient, gradient if out is None else out, workspace, *given)
        )
        return None, *[next(pulled) if wants else None for wants in is_wanted]
