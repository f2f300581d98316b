"""Decides whether a module's call can be a program, and records it."""

import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from relcore.engine.program import Program
from relcore.engine.recording import Pending, Recorder, Unrecordable


class _Mode(threading.local):
    fuses = True


_mode = _Mode()


@contextmanager
def unfused() -> Iterator[None]:
    """Runs layers as they are written, on torch's own dense ops, which have second derivatives."""
    before, _mode.fuses = _mode.fuses, False
    try:
        yield
    finally:
        _mode.fuses = before


def fuses(x: Any) -> bool:
    return (
        not torch.compiler.is_compiling()
        and isinstance(x, Tensor)
        and x.dtype == torch.float32
        and x.is_cpu
        and x.ndim == 2
        and _mode.fuses
    )


def is_watched(module: nn.Module) -> bool:
    """Whether it or a part has a hook, which expects real tensors with a row for each entity."""
    waiting: list[Any] = [module]
    for each in waiting:
        if each is not None:
            own = each.__dict__
            if (
                own["_forward_hooks"]
                or own["_forward_pre_hooks"]
                or own["_backward_hooks"]
                or own["_backward_pre_hooks"]
                or own.get("_compiled_call_impl")
            ):
                return True
            waiting += own["_modules"].values()
    return nn.modules.module._has_any_global_hook()


def _may_ask_type(forward: Any) -> bool:
    """type(x) would tell a stand-in from a tensor, and leave no trace of that."""
    code = getattr(forward, "__code__", None)
    is_ours = (getattr(forward, "__module__", None) or "").startswith("relcore.")
    return code is not None and "type" in code.co_names and not is_ours


def record(
    module: nn.Module, shape: Sequence[int], beside: Any, *arguments: Any, **options: Any
) -> Program | None:
    """`module.forward(x, *arguments)` for an x of this shape, or None if that is no program.

    With a list in `beside`, x is the first of a list that goes on with those tensors.
    """
    refused = module.__dict__.setdefault("_unrecordable_modes", set())
    if module.training in refused or is_watched(module) or _may_ask_type(module.forward):
        return None
    recorder = Recorder(*shape)
    program, is_alive = recorder.program, weakref.ref(recorder)
    try:
        x = recorder.start()
        out = module.forward(x if beside is None else [x, *beside], *arguments, **options)
        if type(out) is not Pending:
            raise Unrecordable
        out.finish()
        del x, out, recorder
        if is_alive() is None:  # or else the module has kept a stand-in, where it wants a tensor
            return program
    except (Unrecordable, TypeError):
        pass
    refused.add(module.training)
    return None
