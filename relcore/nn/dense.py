"""The pieces of a layer that have parameters: `Linear`, `Dense` and `MLP`.

Each is called as `piece(x, s)`. `x` may be a list, read side by side. With `num_dims` over 1, cells
of each dimension have parameters of their own, and those past the last share its.
"""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from relcore import engine
from relcore.engine import Pending
from relcore.engine.trimming import Levels, Trimmed, on_rows
from relcore.errors import check_integer
from relcore.lifting import as_structure
from relcore.nn.layer import in_float32, reset_parts, widened
from relcore.nn.norms import NormChoice, check_is_by_row, make_norm, normalised
from relcore.relations import Relation

_NORM_IN_LAYOUT_1 = {
    "norm_weight": "weight",
    "norm_bias": "bias",
    "running_mean": "running_mean",
    "running_var": "running_var",
}


class _Piece(nn.Module):
    num_dims: int

    def __call__(self, x: Any, s: Any = None, **options: Any) -> Any:
        is_list = isinstance(x, list | tuple)
        if type(x) is Pending or (is_list and any(type(part) is Pending for part in x)):
            return self.forward(x, s, **options)
        if type(x) is Trimmed or (is_list and any(type(part) is Trimmed for part in x)):
            return self._on_sample(x if is_list else [x], **options)
        first, *beside = parts = [widened(part) for part in (x if is_list else [x])]
        s = None if s is None else as_structure(s)
        if self.num_dims > 1 and (s is None or s.num_entities != first.shape[0]):
            raise ValueError("with num_dims, call it as (x, s), with a row of x for each entity")
        with in_float32():
            if all(map(engine.fuses, parts)) and (
                program := engine.record(
                    self, first.shape, first.device, beside or None, s, **options
                )
            ):
                return program.run(first, s)
            return super().__call__(parts if is_list else first, s, **options)

    def _on_sample(self, parts: Any, bias_over: Any = None) -> Any:
        for part in self.modules():
            check_is_by_row(getattr(part, "norm", None))

        def run(rows: list[Tensor], levels: Levels, level: int) -> Tensor:
            options = {} if bias_over is None else {"bias_over": bias_over.received_at(level)}
            return self(rows if len(rows) > 1 else rows[0], levels.structure(level), **options)

        return on_rows(run, parts)


class Linear(_Piece):
    """W x + b.

    From `[rows, in_channels]`, or a list whose widths add up to that, to `[rows, out_channels]`.
    With `num_dims` over 1, each cell dimension has its own W and b, and the call is `(x, s)`.

    Args:
        fan_in: starts W as Glorot and Bengio do for so many inputs, not as `torch.nn.Linear` does.

    Example:
        >>> relcore.nn.Linear(5, 8)([torch.randn(10, 2), torch.randn(10, 3)]).shape
        torch.Size([10, 8])
    """

    bias: Tensor | None

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        num_dims: int = 1,
        bias: bool = True,
        *,
        fan_in: int | None = None,
    ) -> None:
        super().__init__()
        self.num_dims, self.fan_in = check_integer("num_dims", num_dims, 1), fan_in
        shape = *[num_dims] * (num_dims > 1), check_integer("out_channels", out_channels, 1)
        self.weight = nn.Parameter(torch.empty(*shape, check_integer("in_channels", in_channels)))
        self.register_parameter("bias", nn.Parameter(torch.empty(shape)) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = 1 / math.sqrt(max(self.weight.shape[-1], 1))
        for parameter in (self.weight, self.bias):
            if parameter is not None:
                nn.init.uniform_(parameter, -bound, bound)
        if self.fan_in is not None:
            bound = math.sqrt(6 / (self.fan_in + self.weight.shape[-2]))
            nn.init.uniform_(self.weight, -bound, bound)
        reset_parts(self)

    def extra_repr(self) -> str:
        dims = f", num_dims={self.num_dims}" * (self.num_dims > 1)
        return f"{self.weight.shape[-1]}, {self.weight.shape[-2]}{dims}"

    def forward(self, x: Any, s: Any = None, bias_over: Relation | None = None) -> Any:
        """With `bias_over`, b is added once for each tuple that a row receives, times its weight.
        That turns a map of sums over the relation into the sum of each message's map."""
        parts, weight, bias = x if isinstance(x, list | tuple) else [x], self.weight, self.bias
        for part in parts:
            if type(part) is Pending:
                return part.linear(parts, weight, bias, bias_over)
        x = parts[0] if len(parts) == 1 else torch.cat(parts, dim=-1)
        if x.shape[-1] != weight.shape[-1]:
            raise ValueError(
                f"this layer takes {weight.shape[-1]} input channels, got {x.shape[-1]}"
            )
        if self.num_dims == 1 and bias_over is None:
            return F.linear(x, weight, bias)
        z = F.linear(x, weight.flatten(end_dim=-2))
        if bias is not None:
            times = None if bias_over is None else bias_over.sized(len(x)).strength(bias.dtype)
            z = z + (bias.view(-1) if times is None else times[:, None] * bias.view(-1))
        if self.num_dims == 1:
            return z
        # Every dimension's map, and then a choice: no size depends on the data.
        choice = s.dim.clamp(max=self.num_dims - 1)[:, None, None].expand(-1, 1, weight.shape[1])
        return z.unflatten(1, weight.shape[:2]).gather(1, choice).squeeze(1)


class Dense(Linear):
    """norm(relu(W x + b)), or with `norm_first`, relu(norm(W x + b)).

    Args:
        norm: "batch", "layer", None, or a function from the width to a module. The attribute of
            this name is that module, or a list with one for each dimension, and may be replaced.

    Example:
        >>> relcore.nn.Dense(5, 8, norm="layer")(torch.randn(10, 5)).shape
        torch.Size([10, 8])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        num_dims: int = 1,
        norm: NormChoice = "batch",
        *,
        norm_first: bool = False,
    ) -> None:
        super().__init__(in_channels, out_channels, num_dims)
        self.norm, self.norm_first = make_norm(norm, out_channels, num_dims), norm_first

    def forward(self, x: Any, s: Any = None, bias_over: Relation | None = None) -> Any:
        z = super().forward(x, s, bias_over)
        if self.norm_first:
            return normalised(self.norm, z, s).relu()
        return normalised(self.norm, z.relu(), s)

    def _load_from_state_dict(self, state: Any, prefix: str, *rest: Any) -> None:
        """Layout 1 held the norm's tensors here, with the dimensions along their first axis."""
        for old, new in _NORM_IN_LAYOUT_1.items():
            if (value := state.pop(prefix + old, None)) is not None and value.ndim == 1:
                state[f"{prefix}norm.{new}"] = value
            elif value is not None:
                state |= {f"{prefix}norm.{dim}.{new}": own for dim, own in enumerate(value)}
        super()._load_from_state_dict(state, prefix, *rest)


class MLP(_Piece):
    """Linear, relu and norm, twice. The arguments are those of `Dense`.

    Example:
        >>> s = relcore.lift(nx.wheel_graph(6), "clique")
        >>> relcore.nn.MLP(1, 8, num_dims=3)(s.x, s).shape
        torch.Size([21, 8])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        num_dims: int = 1,
        norm: NormChoice = "batch",
        *,
        norm_first: bool = False,
    ) -> None:
        super().__init__()
        self.num_dims = num_dims
        self.first = Dense(in_channels, out_channels, num_dims, norm, norm_first=norm_first)
        self.second = Dense(out_channels, out_channels, num_dims, norm, norm_first=norm_first)

    def reset_parameters(self) -> None:
        reset_parts(self)

    def forward(self, x: Any, s: Any = None) -> Any:
        return self.second(self.first(x, s), s)
