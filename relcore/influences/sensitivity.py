"""Measured sensitivity: the Jacobian norms that the bounds are about."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from relcore._ops import require_memory
from relcore.errors import as_indices, check_range
from relcore.lifting import as_structure
from relcore.structure import Structure


def sensitivity(model: Any, s: Any, rows: Any = None, x: Tensor | None = None) -> Tensor:
    """‖∂h_σ / ∂x_τ‖₁, the largest column sum of the Jacobian, as `[rows, entities]`.

    Args:
        model: a `relcore.nn.Model`, or any callable `model(x, s)` that gives one row for each
            entity. A module is measured in eval mode, since batch statistics tie all rows together.
        rows: the receivers σ; by default all entities.
        x: the input at which to differentiate; by default `s.x`, embedded if it is categorical.

    Example:
        >>> s = relcore.lift(nx.path_graph(4), "none")
        >>> relcore.sensitivity(relcore.nn.SGCConv(), s, rows=[1]).tolist()
        [[1.0, 0.0, 1.0, 0.0]]
    """
    s = as_structure(s)
    receivers = (
        torch.arange(s.num_entities) if rows is None else as_indices("rows", rows).reshape(-1)
    )
    check_range("rows", receivers, s.num_entities)
    require_memory(
        8.0 * len(receivers) * s.num_entities, "These sensitivities", "Ask for fewer with rows="
    )
    modes = {m: m.training for m in model.modules()} if isinstance(model, torch.nn.Module) else {}
    try:
        for module in modes:
            module.training = False
        if x is None:
            x = model.encoder(s) if hasattr(model, "propagate") else s.x
        if x is None or not x.is_floating_point() or x.ndim != 2:
            raise ValueError(
                "x must be given, or be in s.x, as a floating [entities, channels] tensor"
            )
        with torch.enable_grad():
            return _norms(
                getattr(model, "propagate", model), s, x.detach().requires_grad_(), receivers
            )
    finally:
        for module, was_training in modes.items():
            module.training = was_training


def _norms(
    forward: Callable[[Tensor, Structure], Tensor], s: Structure, x: Tensor, receivers: Tensor
) -> Tensor:
    h = forward(x, s)
    if h.ndim != 2 or len(h) != s.num_entities:
        raise ValueError(
            f"model must give a row for each of {s.num_entities} entities, got shape "
            f"{list(h.shape)}"
        )
    out = x.new_zeros(len(receivers), s.num_entities)
    for i, receiver in enumerate(receivers.tolist()):
        column_sums = torch.zeros_like(x)
        for value in h[receiver]:
            column_sums += torch.autograd.grad(value, x, retain_graph=True, materialize_grads=True)[
                0
            ].abs()
        out[i] = column_sums.amax(1)
    return out
