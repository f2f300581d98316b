"""Stand-ins for two kinds of torch function, while a model runs on a padded batch."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from relcore.structure import Structure

_DROPOUTS = {F.dropout, F.dropout1d, F.dropout2d, F.alpha_dropout, torch.dropout}


class WithoutDropout(TorchFunctionMode):
    """For comparing two passes, whose masks would differ with their shapes."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func in _DROPOUTS and isinstance(args[0], Tensor):
            return args[0].clone()
        return func(*args, **(kwargs or {}))


class WithoutPadding(TorchFunctionMode):
    """Keeps the last graph out of torch's batch norm, over entities, vertices or graphs."""

    def __init__(self, s: Structure) -> None:
        super().__init__()
        self._s = s

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        is_measured = func is F.batch_norm and kwargs["training"] and isinstance(args[0], Tensor)
        if is_measured and args[0].ndim == 2 and (real := self._real(len(args[0]))) is not None:
            return _batch_norm(real, *args, **kwargs)
        return func(*args, **(kwargs or {}))

    def _real(self, rows: int) -> Tensor | None:
        """How many of so many rows are no padding."""
        s = self._s
        if rows in (s.num_entities, s.num_vertices):
            return (s.ptr if rows == s.num_entities else s.vertex_ptr)[-2]
        return s.ptr.new_full((), rows - 1) if rows == len(s) else None


def _batch_norm(
    real: Tensor,
    x: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> Tensor:
    is_real = (torch.arange(len(x), device=x.device) < real)[:, None]
    wide = x.to(torch.promote_types(x.dtype, torch.float32)).where(is_real, 0)
    mean = wide.sum(0) / real
    centred = (wide - mean).where(is_real, 0)
    squares = centred.square().sum(0)
    if running_mean is not None and running_var is not None:
        with torch.no_grad():
            running_mean.lerp_(mean.to(running_mean.dtype), momentum)
            running_var.lerp_((squares / (real - 1)).to(running_var.dtype), momentum)
    scale = (squares / real + eps).rsqrt()
    out = centred * (scale if weight is None else scale * weight)
    return (out if bias is None else out + bias).to(x.dtype)
