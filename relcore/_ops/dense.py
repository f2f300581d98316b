"""The fused dense stage: linear maps, relu and batch norm in one pass, in float32 on the CPU."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from relcore._ops.autograd import below_autograd, refuse_second_derivative

RELU_FIRST, ADDED, NEEDS_GRADIENT = 1, 2, 4


class Source(NamedTuple):
    """An input of a stage: relu((raw - centre) · scale + shift), with each part optional.

    `affine` holds the batch norm that the stage before measured and left for this one to apply.
    An added source skips the weight, and is multiplied by 1 + ε. Rows where `reach` is 0 count
    as zeros and cost nothing.
    """

    raw: Tensor
    affine: Tensor | None = None
    relu: bool = False
    is_added: bool = False
    epsilon: Tensor | None = None
    reach: Tensor | None = None

    def added(self, epsilon: Tensor | None = None) -> "Source":
        return Source(self.raw, self.affine, self.relu, True, epsilon, self.reach)


class StageSettings(NamedTuple):
    flags: list[int]
    reach: Sequence[Tensor | None]
    bias_scale: Tensor | None
    relu: bool
    group_offsets: Tensor | None
    group_rows: Tensor | None
    running: Sequence[Tensor]  # mean and variance, or nothing
    training: bool
    momentum: float
    eps: float
    copies: Tensor | None = None


class DenseStage(torch.autograd.Function):
    """Takes settings, weight, bias, the norm's weight and bias, then all x, affines and ε."""

    @staticmethod
    def forward(ctx: Any, settings: StageSettings, *tensors: Any) -> tuple[Tensor, Tensor]:
        flags, reach, bias_scale, relu, offsets, rows, running, *norm_settings = settings
        weight, bias, gamma, beta = tensors[:4]
        n = len(flags)
        x, affine, epsilon = tensors[4 : 4 + n], tensors[4 + n : 4 + 2 * n], tensors[4 + 2 * n :]
        norm = [gamma, beta, *running] if running else []
        raw, own = below_autograd(
            "dense_stage",
            x,
            affine,
            reach,
            epsilon,
            flags,
            weight,
            bias,
            bias_scale,
            relu,
            offsets,
            rows,
            norm,
            *norm_settings,
        )
        ctx.settings = settings
        # An output that the gradient does not need stays free to be changed in place.
        ctx.save_for_backward(raw if relu or running else None, own, weight, *tensors[4:])
        return raw, own

    @staticmethod
    def backward(ctx: Any, gradient: Tensor, of_own: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_derivative("by the fused layers; call them inside relcore.nn.unfused()")
        flags, reach, bias_scale, relu, offsets, rows, running, training, _, _, copies = (
            ctx.settings
        )
        raw, own, weight, *inputs = ctx.saved_tensors
        n = len(flags)
        x, affine, epsilon = inputs[:n], inputs[n : 2 * n], inputs[2 * n :]
        wanted = ctx.needs_input_grad
        is_pulled = [wanted[5 + k] or wanted[5 + n + k] or wanted[5 + 2 * n + k] for k in range(n)]
        pulled = iter(
            below_autograd(
                "dense_stage_backward",
                gradient,
                gradient if raw is None else raw,
                x,
                affine,
                reach,
                epsilon,
                [flag | NEEDS_GRADIENT * p for flag, p in zip(flags, is_pulled)],
                weight,
                bias_scale,
                relu,
                offsets,
                rows,
                [own, of_own] if running else [],
                training,
                copies,
            )
        )
        out: list[Any] = [None] * len(wanted)
        if weight is not None:
            out[1] = next(pulled)
        of_bias = next(pulled)
        if wanted[2]:
            out[2] = of_bias
        if running:
            out[3], out[4] = next(pulled), next(pulled)
        for k in range(n):
            for place in (k, n + k, 2 * n + k) if is_pulled[k] else ():
                if inputs[place] is not None:
                    out[5 + place] = next(pulled)
        return tuple(out)
