"""The forward and backward pass, on a plain batch and on a padded one."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from torch import Tensor, nn

from relcore.capturing.modes import WithoutPadding
from relcore.structure import Structure


class Result(NamedTuple):
    out: Any
    loss: Tensor
    gradients: list[Tensor | None]


class Passes(NamedTuple):
    model: nn.Module
    loss: Callable[..., Tensor]
    targets: Sequence[str]
    parameters: list[Tensor]

    def plain(self, s: Structure, *modes: Any) -> Result:
        return self._backward(self._forward(s, modes), [getattr(s, k) for k in self.targets])

    def padded(self, s: Structure, *modes: Any) -> Result:
        out = self._forward(s, (WithoutPadding(s), *modes))
        if not isinstance(out, Tensor) or out.shape[:1] != (len(s),):
            raise ValueError("the model's output is not a tensor with a row for each graph")
        return self._backward(out[:-1], [s.graph_data[k][:-1] for k in self.targets])

    def _forward(self, s: Structure, modes: Sequence[Any]) -> Any:
        if not modes:
            return self.model(s)
        with modes[0]:
            return self._forward(s, modes[1:])

    def _backward(self, out: Any, targets: list[Any]) -> Result:
        for parameter in self.parameters:
            parameter.grad = None
        loss = self.loss(out, *targets)
        loss.backward(inputs=[p for p in self.parameters if p.requires_grad])
        kept = out.detach() if isinstance(out, Tensor) else None
        return Result(kept, loss.detach(), [p.grad for p in self.parameters])
