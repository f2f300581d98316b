"""The optimiser's step, replayed for as long as nothing but its learning rates changes."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim import SGD, Adam, AdamW, Optimizer
from torch.optim import optimizer as hooks

from relcore.capturing import graphs
from relcore.capturing.watching import are_same, values_of


class Update:
    """For gradients that stay at one address. Any optimiser that is not known to be safe in a
    graph, or that has a hook, makes its own step."""

    def __init__(self, optimizer: Optimizer, device: torch.device) -> None:
        self._optimizer, self._device = optimizer, device
        self._seen: list[Any] = []
        self._replay: Callable[[], None] | None = None
        self._rates: list[Tensor] = []
        self._sent: list[Any] = []
        self._may_capture = type(optimizer) in (Adam, AdamW, SGD)

    def __call__(self) -> None:
        optimizer = self._optimizer
        if not self._may_capture or self._is_hooked():
            optimizer.step()
        elif not are_same(now := self._look(), self._seen):
            self._seen, self._replay = now, None
            optimizer.step()  # which also makes any state that is missing
        elif replay := self._replay or self._capture():
            for i, group in enumerate(optimizer.param_groups):
                if isinstance(rate := group["lr"], Tensor):
                    self._rates[i].copy_(rate.reshape(()))
                elif rate is not self._sent[i]:
                    self._rates[i].fill_(rate)
                self._sent[i] = rate
            replay()
        else:
            optimizer.step()

    def _is_hooked(self) -> bool:
        own = self._optimizer
        step = vars(own).get("step")  # a scheduler wraps it, to see that it was called
        return bool(
            own._optimizer_step_pre_hooks
            or own._optimizer_step_post_hooks
            or hooks._global_optimizer_pre_hooks
            or hooks._global_optimizer_post_hooks
            or (step is not None and not hasattr(step, "_wrapped_by_lr_sched"))
        )

    def _look(self) -> list[Any]:
        groups = self._optimizer.param_groups
        settings = [value for group in groups for key, value in group.items() if key != "lr"]
        return settings + values_of(self._optimizer.state.values())

    def _can_fuse(self, group: dict[str, Any]) -> bool:
        tensors = [t for p in group["params"] for t in (p, p.grad) if t is not None]
        settings = [group["weight_decay"], *group.get("betas", ())]
        return (
            not group["differentiable"]
            and not any(isinstance(setting, Tensor) for setting in settings)
            and all(t.device == self._device and t.is_floating_point() for t in tensors)
            and all(t.layout == torch.strided and t.is_contiguous() for t in tensors)
        )

    def _capture(self) -> Callable[[], None] | None:
        optimizer, groups = self._optimizer, self._optimizer.param_groups
        self._may_capture = all(map(self._can_fuse, groups))
        if not self._may_capture:
            return None
        if type(optimizer) is not SGD:  # only the fused Adam counts its steps on the device
            for group in groups:
                group.update(fused=True, foreach=None)
                for p in group["params"]:
                    if state := optimizer.state.get(p):
                        state["step"] = state["step"].to(p.device, torch.float32)
        self._rates = [torch.zeros((), dtype=torch.float32, device=self._device) for _ in groups]
        self._sent, self._seen = [None] * len(groups), self._look()
        try:
            self._replay = graphs.capture(_Step(optimizer, self._rates), self._device)
        except RuntimeError:
            self._may_capture = False
        return self._replay


class _Step:
    """Reads the rates from the device. The groups are put back, as schedulers expect them."""

    def __init__(self, optimizer: Optimizer, rates: list[Tensor]) -> None:
        self._optimizer, self._rates = optimizer, rates

    def __call__(self) -> None:
        optimizer, groups = self._optimizer, self._optimizer.param_groups
        optimizer.param_groups = [
            group | {"lr": rate, "fused": True, "foreach": None, "capturable": True}
            for group, rate in zip(groups, self._rates)
        ]
        try:
            optimizer.step()
        finally:
            optimizer.param_groups = groups
