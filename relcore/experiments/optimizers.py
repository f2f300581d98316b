"""The optimizers of a run."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from relcore.internals import add_each_, lerp_each, lerp_each_, multiply_each_

_MOMENTUM = 0.95
_LEAST_SIDE = 16  # a narrower map is an input or an output, whose rows have no common scale
_QUINTIC = 3.4445, -4.7750, 2.0315  # five steps of it take singular values to between 0.7 and 1.2


def orthogonalised(matrices: Tensor) -> Tensor:
    """About U Vᵀ for each U S Vᵀ of a stack, by Newton and Schulz's iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    x = matrices / torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True).clamp(min=1e-12)
    a, b, c = _QUINTIC
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.AdamW):
    """Moves each linear map along its orthogonalised momentum (Jordan et al. 2024), and all else
    as AdamW does. A step has the size of AdamW's, so one rate serves both (Liu et al. 2025).

    `torch.optim.Muon` takes no stack of maps, such as one for each cell dimension, and works on
    one matrix at a time in bfloat16, which most processors lack.
    """

    def __init__(self, model: nn.Module, lr: float, weight_decay: float) -> None:
        super().__init__(model.parameters(), lr, weight_decay=weight_decay, fused=True)
        # By name, as torch, PyG and relcore each have a Linear.
        maps = {id(m.weight) for m in model.modules() if type(m).__name__.endswith("Linear")}
        self._maps = [p for p in self.param_groups[0]["params"] if id(p) in maps]

    def step(self, closure: None = None) -> None:  # type: ignore[override]
        by_shape = defaultdict(list)
        for weight in self._maps:
            if weight.grad is not None and not is_lazy(weight):
                by_shape[weight.shape[-2:], weight.dtype].append(weight)
        for (shape, _), weights in by_shape.items():
            if min(shape) >= _LEAST_SIDE:
                self._move(weights, *shape)
        super().step()

    @torch.no_grad()
    def _move(self, weights: list[Any], rows: int, columns: int) -> None:
        gradients = [weight.grad for weight in weights]
        for weight in weights:
            if not self.state[weight]:  # AdamW asks for a step count when it loads a state
                self.state[weight] = {"step": torch.zeros(()), "momentum": torch.zeros_like(weight)}
            weight.grad = None  # so that AdamW leaves it alone
        momenta = [self.state[weight]["momentum"] for weight in weights]
        lerp_each_(momenta, gradients, 1 - _MOMENTUM)
        ahead = lerp_each(gradients, momenta, _MOMENTUM)
        stack = torch.cat([each.view(-1, rows, columns) for each in ahead])
        steps = orthogonalised(stack).contiguous().view(-1).split([w.numel() for w in weights])
        rate, decay = self.param_groups[0]["lr"], self.param_groups[0]["weight_decay"]
        if decay:
            multiply_each_(weights, 1 - rate * decay)
        add_each_(
            weights,
            [step.view_as(weight) for step, weight in zip(steps, weights)],
            alpha=-rate * 0.2 * math.sqrt(max(rows, columns)),
        )


def _of_torch(kind: Callable[..., torch.optim.Optimizer]) -> Callable[..., torch.optim.Optimizer]:
    return lambda model, lr, decay: kind(model.parameters(), lr, weight_decay=decay, fused=True)


# Each is a function of the model, the rate and the weight decay, and makes one parameter group.
OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adam": _of_torch(torch.optim.Adam),
    "adamw": _of_torch(torch.optim.AdamW),
    "muon": Muon,
}
