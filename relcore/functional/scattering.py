"""Drop-ins for PyG's `scatter` and `softmax`."""

from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

from relcore._ops import ops
from relcore._ops.autograd import apply_function
from relcore._ops.nonlinear import REDUCTIONS
from relcore.errors import as_indices, check_choice

_NAMES = {"add": "sum", "amin": "min", "amax": "max"}
_SUM, _MEAN = 0, 3
_FEW = 1 << 14  # numbers, whose sum takes less time than a Python Function's call


def _is_recorded() -> bool:
    """Whether a backward pass must have a derivative itself."""
    return torch.is_grad_enabled() and not torch.compiler.is_compiling()


class _Scatter(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, src: Tensor, index: Tensor, size: int, reduce: int) -> Tensor:
        out, counts = ops.scatter_rows(src, index, size, reduce)
        ctx.reduce = reduce
        ctx.save_for_backward(index, counts, *((src, out) if reduce not in (_SUM, _MEAN) else ()))
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        index, counts, *extreme = ctx.saved_tensors
        if extreme:
            pulled = apply_function(_ToExtremes, gradient, *(t.detach() for t in extreme), index)
        elif _is_recorded():
            divisor = counts.clamp(min=1)[:, None] if ctx.reduce == _MEAN else 1
            pulled = (gradient / divisor).index_select(0, index)
        else:
            pulled = ops.gather_rows(gradient, index, counts if ctx.reduce == _MEAN else None)
        return pulled, None, None, None


class _ToExtremes(torch.autograd.Function):
    """Rows that tie share the gradient, as in torch.amax. It is linear in the gradient."""

    @staticmethod
    def forward(ctx: Any, gradient: Tensor, src: Tensor, out: Tensor, index: Tensor) -> Tensor:
        ctx.save_for_backward(src, out, index)
        return ops.scatter_rows_backward(gradient, src, out, index)

    @staticmethod
    def backward(ctx: Any, of_rows: Tensor) -> tuple[Tensor, None, None, None]:
        src, out, index = ctx.saved_tensors
        shares = ops.scatter_rows_backward(torch.ones_like(out), src, out, index)
        return (
            apply_function(_Scatter, of_rows * shares, index, out.shape[0], _SUM),
            None,
            None,
            None,
        )


class _Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, src: Tensor, index: Tensor, size: int) -> Tensor:
        out = ops.softmax_rows(src, index, size)
        ctx.size = size
        ctx.save_for_backward(out, index)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        out, index = ctx.saved_tensors
        if not _is_recorded():
            return ops.softmax_rows_backward(gradient, out, index, ctx.size), None, None
        weighted = gradient * out
        expected = apply_function(_Scatter, weighted, index, ctx.size, _SUM).index_select(0, index)
        return torch.addcmul(weighted, out, expected, value=-1), None, None


def _rows(src: Tensor, index: Any, dim: int, size: Any) -> tuple[Tensor, Tensor, int, int]:
    """`src` as a matrix with a row for each entry of the index."""
    if not isinstance(src, Tensor):
        raise TypeError(f"src must be a tensor, got {type(src).__name__}")
    index = (
        index
        if type(index) is Tensor and index.dtype == torch.int64
        else as_indices("index", index).as_subclass(Tensor)
    )
    if not -src.ndim <= dim < src.ndim:
        raise ValueError(f"dim must lie in [{-src.ndim}, {src.ndim}), got {dim}")
    if index.ndim != 1 or index.shape[0] != src.shape[dim]:
        raise ValueError(f"index must have shape [{src.shape[dim]}], got {list(index.shape)}")
    if size is None:
        size = int(index.max()) + 1 if index.numel() else 0
    dim %= src.ndim
    rows = src.movedim(dim, 0) if dim else src
    return (
        rows if rows.ndim == 2 else rows.flatten(1) if rows.ndim > 2 else rows[:, None],
        index,
        dim,
        size,
    )


def _shaped(rows: Tensor, src: Tensor, dim: int) -> Tensor:
    if src.ndim != 2:
        rows = rows.view(rows.shape[0], *src.shape[:dim], *src.shape[dim + 1 :])
    return rows.movedim(0, dim) if dim else rows


def scatter(
    src: Tensor, index: Tensor, dim: int = 0, dim_size: int | None = None, reduce: str = "sum"
) -> Tensor:
    """Reduces the slices of `src` along `dim` that have the same entry in `index`.

    out[i] = reduce(src[j] for each j with index[j] = i), where `index` is `[src.shape[dim]]`.

    Sums repeat bit for bit on both devices. A place that nothing reaches gets 0, or 1 under "mul".

    Args:
        dim_size: the result's size along `dim`; by default the largest index plus one.
        reduce: "sum" or "add", "mean", "min" or "amin", "max" or "amax", "mul", or "any".

    Example:
        >>> relcore.scatter(torch.tensor([1.0, 2.0, 4.0]), torch.tensor([0, 0, 2]))
        tensor([3., 0., 4.])
    """
    check_choice("reduce", reduce, ("sum", "mean", "min", "max", "mul", "any", *_NAMES))
    rows, index, dim, size = _rows(src, index, dim, dim_size)
    reduce = _NAMES.get(reduce, reduce)
    if reduce in ("mul", "any") or not src.is_floating_point():
        return _shaped(_by_torch(rows, index, size, reduce), src, dim)
    if (
        reduce == "sum"
        and not torch.compiler.is_compiling()
        and rows.is_cpu
        and rows.numel() <= _FEW
        and rows.dtype.itemsize > 2
    ):
        with suppress(RuntimeError):  # the kernel names what is wrong
            out = rows.new_zeros(size, rows.shape[1])
            return _shaped(out.scatter_add_(0, index[:, None].expand_as(rows), rows), src, dim)
    code = _MEAN if reduce == "mean" else REDUCTIONS.index(reduce)
    return _shaped(apply_function(_Scatter, rows, index, size, code), src, dim)


def _by_torch(rows: Tensor, index: Tensor, size: int, reduce: str) -> Tensor:
    """What the kernels, which sum floats, have no need of."""
    out, each = (
        rows.new_full((size, rows.shape[1]), reduce == "mul"),
        index[:, None].expand_as(rows),
    )
    if reduce == "any":
        return out.scatter_(0, each, rows)
    name = {"mul": "prod", "min": "amin", "max": "amax"}.get(reduce, "sum")
    out = out.scatter_reduce_(0, each, rows, name, include_self=False)
    return out / index.bincount(minlength=size).clamp(min=1)[:, None] if reduce == "mean" else out


def softmax(
    src: Tensor,
    index: Tensor | None = None,
    ptr: Tensor | None = None,
    num_nodes: int | None = None,
    dim: int = 0,
) -> Tensor:
    """A softmax along `dim` within each group of slices that have the same entry in `index`.

    out[j] = exp(src[j]) / Σ exp(src[k]), over the k with index[k] = index[j]. It has the shape of
    `src`.

    Args:
        ptr: in place of `index`, the bounds of consecutive groups.
        num_nodes: the number of groups; by default the largest index plus one.

    Example:
        >>> relcore.softmax(torch.zeros(3), torch.tensor([0, 0, 1]))
        tensor([0.5000, 0.5000, 1.0000])
    """
    if ptr is not None:
        index = torch.repeat_interleave(ptr.diff(), output_size=src.shape[dim])
        num_nodes = ptr.shape[0] - 1
    if index is None:
        raise ValueError("softmax needs index or ptr")
    rows, index, dim, size = _rows(src, index, dim, num_nodes)
    rows = rows if rows.is_floating_point() else rows.to(torch.get_default_dtype())
    return _shaped(apply_function(_Softmax, rows, index, size), src, dim)
