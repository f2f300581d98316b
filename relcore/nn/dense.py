"""Linear maps with relu and batch norm, the building block of all layers.

In float32 on the CPU a stage is one fused kernel, and its batch norm is applied by whatever reads
it next. Elsewhere the same stage is composed from torch's own ops.
"""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from relcore._ops.autograd import applied
from relcore._ops.dense import ADDED, RELU_FIRST, DenseStage, Source, StageSettings
from relcore.nn.groups import Groups

_MOMENTUM, _EPS = 0.1, 1e-5
_NORM = ("running_mean", "running_var", "norm_weight", "norm_bias")
# On a CPU, torch's batch norm keeps one running sum in float32, which drifts over more rows.
_MOST_ROWS_FOR_TORCH = 1 << 13


class _Mode(threading.local):
    fuses = True


_mode = _Mode()


@contextmanager
def unfused() -> Iterator[None]:
    """Runs the layers' dense parts on torch's own ops, which have second derivatives."""
    before, _mode.fuses = _mode.fuses, False
    try:
        yield
    finally:
        _mode.fuses = before


def fuses(x: Tensor) -> bool:
    return (
        not torch.compiler.is_compiling()
        and x.dtype == torch.float32
        and x.is_cpu
        and _mode.fuses
        and not torch.is_autocast_enabled("cpu")
    )


def _plain_value(source: Source) -> Tensor:
    value = source.raw if source.epsilon is None else (1 + source.epsilon) * source.raw
    return value if source.reach is None else value * (source.reach != 0)[:, None]


def _fused_stage(
    sources: Sequence[Source],
    groups: Groups | None,
    parameters: Sequence[Tensor | None] = (None,) * 4,
    running: Sequence[Tensor] = (),
    bias_scale: Tensor | None = None,
    relu: bool = False,
    training: bool = False,
) -> tuple[Tensor, Tensor]:
    raw, affine, _, _, epsilon, reach = zip(*sources)
    flags = [RELU_FIRST * source.relu + ADDED * source.is_added for source in sources]
    _, offsets, rows, copies = groups or Groups()
    if offsets is not None:
        epsilon = tuple(e if e is None else e.expand(offsets.shape[0] - 1) for e in epsilon)
    settings = StageSettings(
        flags, reach, bias_scale, relu, offsets, rows, running, training, _MOMENTUM, _EPS, copies
    )
    return applied(DenseStage, settings, *parameters, *raw, *affine, *epsilon)


def value_of(source: Source, groups: Groups | None = None) -> Tensor:
    """Applies what a fused stage left pending."""
    if source.affine is None:
        return source.raw
    return _fused_stage([source.added()], groups)[0]


class Dense(nn.Module):
    """W · [mapped sources] + added sources + b, followed by `then`.

    `then` is None, "relu", "relu+norm" or "norm+relu". With `num_dims` over 1, each cell dimension
    has its own parameters, stacked along a first axis.
    """

    bias: Tensor | None
    norm_weight: Tensor | None
    norm_bias: Tensor | None
    running_mean: Tensor
    running_var: Tensor

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        then: str | None = None,
        bias: bool = True,
        num_dims: int = 1,
    ) -> None:
        super().__init__()
        self.then, self.has_norm = then, then in ("relu+norm", "norm+relu")
        shape = (out_channels,) if num_dims == 1 else (num_dims, out_channels)
        self.weight = nn.Parameter(torch.empty(*shape, in_channels))
        self.register_parameter("bias", nn.Parameter(torch.empty(shape)) if bias else None)
        for name in ("norm_weight", "norm_bias"):
            self.register_parameter(
                name, nn.Parameter(torch.empty(shape)) if self.has_norm else None
            )
        if self.has_norm:
            self.register_buffer("running_mean", torch.empty(shape))
            self.register_buffer("running_var", torch.empty(shape))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = 1 / math.sqrt(max(self.weight.shape[-1], 1))  # as torch.nn.Linear
        for parameter in (self.weight, self.bias):
            if isinstance(parameter, Tensor):
                nn.init.uniform_(parameter, -bound, bound)
        for name in (
            ("norm_weight", "running_var", "norm_bias", "running_mean") if self.has_norm else ()
        ):
            nn.init.constant_(getattr(self, name), name in ("norm_weight", "running_var"))

    def extra_repr(self) -> str:
        return f"{self.weight.shape[-1]} -> {self.weight.shape[-2]}, then={self.then}"

    def forward(
        self,
        sources: Sequence[Source],
        groups: Groups | None = None,
        bias_scale: Tensor | None = None,
    ) -> Source:
        """Mapped sources come first; without any, W goes unused. `bias_scale` multiplies the bias
        row by row."""
        weight, others = self.weight, (self.bias, self.norm_weight, self.norm_bias)
        learns_scale = bias_scale is not None and bias_scale.requires_grad
        is_fused = fuses(sources[0].raw) and weight.dtype == torch.float32 and not learns_scale
        used = None if sources[0].is_added else weight
        if not is_fused:
            return Source(self._composed(sources, used, groups, bias_scale))
        raw, affine = _fused_stage(
            sources,
            groups,
            (used, *others),
            (self.running_mean, self.running_var) if self.has_norm else (),
            bias_scale,
            self.then in ("relu", "relu+norm"),
            self.training,
        )
        return Source(raw, affine if self.has_norm else None, self.then == "norm+relu")

    def _composed(
        self,
        sources: Sequence[Source],
        weight: Tensor | None,
        groups: Groups | None,
        bias_scale: Tensor | None,
    ) -> Tensor:
        assert groups is None or groups.copies is None
        parts = [_plain_value(source) for source in sources if source.is_added]
        bias = self.bias
        if bias is not None and (groups is not None or bias_scale is not None or weight is None):
            by_row = bias if groups is None else bias[groups.of_row]
            parts.append(
                by_row if bias_scale is None else by_row * bias_scale[:, None].to(bias.dtype)
            )
            bias = None
        if weight is not None:
            mapped = [_plain_value(source) for source in sources if not source.is_added]
            x = mapped[0] if len(mapped) == 1 else torch.cat(mapped, dim=1)
            if x.shape[1] != weight.shape[-1]:
                raise ValueError(
                    f"this layer takes {weight.shape[-1]} input channels, got {x.shape[1]}"
                )
            z = F.linear(x, weight.flatten(end_dim=-2), bias)
            if groups is not None:  # every group's map, then a choice: no size depends on the data
                choice = groups.of_row[:, None, None].expand(-1, 1, weight.shape[1])
                z = z.unflatten(1, weight.shape[:2]).gather(1, choice).squeeze(1)
            parts.append(z)
        z = sum(parts[1:], parts[0])
        for step in self.then.split("+") if self.then else ():
            z = z.relu() if step == "relu" else self._normalised(z, groups)
        return z

    def _normalised_in_double(self, z: Tensor) -> Tensor:
        mean, variance, gamma, beta = (getattr(self, name).double() for name in _NORM)
        out = F.batch_norm(z.double(), mean, variance, gamma, beta, True, _MOMENTUM, _EPS)
        self.running_mean.copy_(mean)
        self.running_var.copy_(variance)
        return out.to(z.dtype)

    def _normalised(self, z: Tensor, groups: Groups | None) -> Tensor:
        """Batch norm. A group of fewer than two rows has no variance, and uses the running one."""
        mean, variance, gamma, beta = (getattr(self, name) for name in _NORM)
        if groups is None:
            measures = self.training if z.shape[0] > 1 else False
            drifts = measures and z.is_cpu and not torch.compiler.is_compiling()
            if drifts and z.shape[0] > _MOST_ROWS_FOR_TORCH and mean.dtype == torch.float32:
                return self._normalised_in_double(z)
            return F.batch_norm(z, mean, variance, gamma, beta, measures, _MOMENTUM, _EPS)
        wide = z.to(mean.dtype)
        with torch.autocast(z.device.type, enabled=False):
            member = (groups.of_row[:, None] == torch.arange(mean.shape[0], device=z.device)).to(
                mean.dtype
            )
            if self.training:
                count = member.sum(0)[:, None]
                batch_mean = member.T @ wide / count.clamp(min=1)
                batch_variance = (
                    member.T @ (wide - member @ batch_mean).square() / count.clamp(min=1)
                )
                mean, variance = (
                    torch.where(count > 1, batch_mean, mean),
                    torch.where(count > 1, batch_variance, variance),
                )
                with torch.no_grad():
                    unbiased = variance * torch.where(count > 1, count / (count - 1), 1)
                    self.running_mean.lerp_(mean, _MOMENTUM)
                    self.running_var.lerp_(unbiased, _MOMENTUM)
            scale = gamma * (variance + _EPS).rsqrt()
            return ((wide - member @ mean) * (member @ scale) + member @ beta).to(z.dtype)


class MLP(nn.Module):
    """Two dense stages with the same `then`."""

    def __init__(
        self, in_channels: int, out_channels: int, then: str = "relu+norm", num_dims: int = 1
    ) -> None:
        super().__init__()
        self.first = Dense(in_channels, out_channels, then, num_dims=num_dims)
        self.second = Dense(out_channels, out_channels, then, num_dims=num_dims)

    def forward(self, sources: Sequence[Source], groups: Groups | None = None) -> Source:
        return self.second([self.first(sources, groups)], groups)
