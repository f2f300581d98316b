"""Decides whether a module's call can be a program, and records it."""

import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any

import torch
from torch import Tensor, nn

from relcore.engine.program import Program
from relcore.engine.recording import Pending, Recorder, Unrecordable
from relcore.engine.steps import is_narrowed
from relcore.internals import is_watched

_TRUSTED = frozenset({"relcore", "torch", *sys.stdlib_module_names})


class _Mode(threading.local):
    fuses = True


_mode = _Mode()


@contextmanager
def unfused() -> Iterator[None]:
    """Runs layers as they are written, on torch's own dense ops, which have second derivatives.

    Example:
        >>> s = relcore.lift(nx.wheel_graph(6), "ring")
        >>> x = torch.randn(s.num_entities, 4, requires_grad=True)
        >>> with relcore.nn.unfused():
        ...     energy = relcore.nn.GCNConv(4, 4)(x, s).square().sum()
        >>> (force,) = torch.autograd.grad(energy, x, create_graph=True)
        >>> force.square().sum().backward()
    """
    before, _mode.fuses = _mode.fuses, False
    try:
        yield
    finally:
        _mode.fuses = before


def fuses(x: Any) -> bool:
    if torch.compiler.is_compiling() or not (isinstance(x, Tensor) and x.ndim == 2 and _mode.fuses):
        return False
    return (x.dtype == torch.float32 and (x.is_cpu or x.is_cuda)) or is_narrowed(x)


def _asks_type(run: Callable[[], Any]) -> bool:
    """Whether a user's function in this run names `type`, which would tell a stand-in from a
    tensor and leave no trace of that."""
    asking = []

    def note(frame: FrameType, event: str, _: Any) -> None:
        if event == "call" and "type" in frame.f_code.co_names:
            asking.append(frame.f_globals.get("__name__", "").partition(".")[0])

    # A profiler or a debugger may hold one of the two hooks.
    hook: Any = sys.settrace if sys.getprofile() else sys.setprofile
    before = sys.gettrace() if sys.getprofile() else None
    hook(note)
    try:
        run()
    finally:
        hook(before)
    return not _TRUSTED.issuperset(asking)


def _recorded(
    forward: Callable[[Pending], Any], shape: Sequence[int], device: torch.device
) -> Program | None:
    recorder = Recorder(shape[0], shape[1], device)
    program, is_alive = recorder.program, weakref.ref(recorder)
    try:
        out = forward(recorder.start())
        if type(out) is not Pending:
            return None
        out.finish()
    except (Unrecordable, TypeError):
        return None
    del out, recorder
    # Or else the module has kept a stand-in, where it wants a tensor.
    return program if is_alive() is None else None


def record(
    module: nn.Module,
    shape: Sequence[int],
    device: torch.device,
    beside: Any,
    *arguments: Any,
    **options: Any,
) -> Program | None:
    """`module.forward(x, *arguments)` for an x of this shape, or None if that is no program.

    With a list in `beside`, x is the first of a list that goes on with those tensors.
    """

    def forward(x: Pending) -> Any:
        return module.forward(x if beside is None else [x, *beside], *arguments, **options)

    # For each mode, the code that was last checked, or None once the module has been refused.
    known = module.__dict__.setdefault("_recorded_code", {})
    if known.get(module.training, ()) is None or is_watched(module):
        return None
    program = _recorded(forward, shape, device)
    code = program and program.code[1:]
    if code and code != known.get(module.training):
        code = None if _asks_type(lambda: _recorded(forward, shape, device)) else code
    known[module.training] = code
    return program if program and code and not program.is_for_gemm else None
