"""What the differentiable ops share. No derivative is ever silently zero."""

from typing import Any

import torch

from relcore._ops.calls import ops
from relcore.internals import is_forward_mode, is_under_torch_func, skipping_autograd


def below_autograd(name: str, *arguments: Any) -> Any:
    """Calls a kernel from inside the Function that supplies its gradient."""
    if torch.compiler.is_dynamo_compiling():
        return getattr(torch.ops.relcore, name)(*arguments)
    with skipping_autograd():
        return getattr(ops, name)(*arguments)


def apply_function(function: Any, *arguments: Any) -> Any:
    """`function.apply`, without its slow search for torch.func's wrappers, which are refused."""
    if torch.compiler.is_compiling():
        return function.apply(*arguments)
    refuse_functorch()
    return super(torch.autograd.Function, function).apply(*arguments)


def needs_autograd(x: torch.Tensor) -> bool:
    """Forward mode and torch.func do too, if only to be refused."""
    return (
        torch.compiler.is_compiling()
        or (x.requires_grad and torch.is_grad_enabled())
        or is_forward_mode()
        or is_under_torch_func()
    )


def refuse_functorch() -> None:
    if not torch.compiler.is_compiling() and is_under_torch_func():
        raise NotImplementedError(
            "relcore's kernels do not run under torch.func transforms; use torch.autograd"
        )


def refuse_second_derivative(what: str) -> None:
    """For the start of a backward pass that cannot itself be differentiated."""
    if torch.is_grad_enabled() and not torch.compiler.is_compiling():
        raise NotImplementedError(f"create_graph=True (second derivatives) is not supported {what}")
