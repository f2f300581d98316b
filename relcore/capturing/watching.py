"""Notices changes on the host, which a replay would miss. It runs before every step."""

import dis
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import chain
from operator import attrgetter, is_
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import torch
from torch import Tensor, nn

from relcore.structure import Structure
from relcore.structure.slicing import contents_of

_PARTS = ("_parameters", "_buffers", "_modules")
_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_LIBRARIES = ("relcore", "torch", "torch_geometric", "numpy", "logging")
_DEPTH = 5  # references from a module or the loss; an attribute takes two
_FLAGS = attrgetter("requires_grad", "_backward_hooks", "_post_accumulate_grad_hooks")


def are_same(now: list[Any], before: list[Any]) -> bool:
    return len(now) == len(before) and all(map(is_, now, before))


def values_of(tables: Iterable[Any]) -> list[Any]:
    return [*chain.from_iterable(map(dict.values, tables))]


def _global_names(code: CodeType) -> set[str]:
    names = {each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"}
    return names.union(*(_global_names(c) for c in code.co_consts if isinstance(c, CodeType)))


def _variables(named: list[tuple[dict[str, Any], str]], cells: Iterable[CellType]) -> list[Any]:
    found = [table.get(name) for table, name in named]
    for cell in cells:
        with suppress(ValueError):  # it has no value yet
            found.append(cell.cell_contents)
    return found


def _is_ready(value: Any) -> bool:
    """A lazy module's tensors have no memory before its first call."""
    return isinstance(value, Tensor) and not nn.parameter.is_lazy(value)


def _is_users(what: Any) -> bool:
    """Of a function or a class."""
    return (getattr(what, "__module__", None) or "").partition(".")[0] not in _LIBRARIES


class Watch:
    """On the data, the modules' attributes and tensors, and what the user's code can name: the
    variables of the loss and of each `forward`, and the attributes and entries of those in turn."""

    def __init__(self, model: nn.Module, loss: Any, parameters: list[Tensor], s: Structure) -> None:
        self._s, self._parameters = s, [*filter(_is_ready, parameters)]
        self._tables: list[dict[Any, Any]] = [s.shared_data]
        self._lists: list[list[Any]] = []
        self._globals: list[tuple[dict[str, Any], str]] = []
        self._cells: list[CellType] = []
        self.modules: list[nn.Module] = []
        waiting, met = [(model, 0), (loss, 0)], set()
        for what, depth in waiting:
            if id(what) not in met and (depth <= _DEPTH or isinstance(what, nn.Module)):
                met.add(id(what))
                onward = 0 if isinstance(what, nn.Module) else depth + 1
                waiting += [(each, onward) for each in self._follow(what)]
        tensors = {t: None for t in self._held() if _is_ready(t) and not t.is_inference()}
        held = [t for t in tensors if not t.requires_grad and t.layout == torch.strided]
        # What a step may write to. A replay reads those on the device anew, and no others.
        self.buffers = [t for t in held if t.device == s.device and t.is_contiguous()]
        self._elsewhere = [t for t in held if t.device != s.device]
        self._objects, self._numbers = self._look()

    def _follow(self, what: Any) -> Iterable[Any]:
        """Watches it, and gives what it leads to."""
        if isinstance(what, nn.Module):
            own = vars(what)
            self.modules.append(what)
            if isinstance(what, torch.jit.ScriptModule):  # its state is not in Python
                return ()
            self._tables += [own, *(own[key] for key in _PARTS + _HOOKS)]
            public = [value for key, value in own.items() if not key.startswith("_")]
            return [*what.children(), *public, type(what).forward]
        if isinstance(what, partial):
            return what.func, what.args, what.keywords
        if isinstance(what, MethodType):
            return what.__func__, what.__self__
        if isinstance(what, FunctionType) and _is_users(what):
            named = [(what.__globals__, name) for name in _global_names(what.__code__)]
            self._globals += named
            self._cells += what.__closure__ or ()
            return [*_variables(named, what.__closure__ or ()), what.__defaults__]
        if isinstance(what, dict):
            self._tables.append(what)
            return what.values()
        if isinstance(what, list):
            self._lists.append(what)
        if isinstance(what, list | tuple):
            return what
        if isinstance(what, type | ModuleType | FunctionType) or not _is_users(type(what)):
            return ()
        return [getattr(what, "__dict__", None)]

    def _held(self) -> list[Any]:
        entries = chain.from_iterable(self._lists)
        return [*values_of(self._tables), *entries, *_variables(self._globals, self._cells)]

    def _look(self) -> tuple[list[Any], list[int]]:
        objects = self._held() + contents_of(self._s)
        objects += chain.from_iterable(map(_FLAGS, self._parameters))
        objects += torch.is_grad_enabled(), torch.is_autocast_enabled(self._s.device.type)
        objects.append(bool(nn.modules.module._has_any_global_hook()))
        addresses = [*map(Tensor.data_ptr, self._parameters + self.buffers)]
        return objects, addresses + [t._version for t in self._elsewhere]

    def is_unchanged(self) -> bool:
        objects, numbers = self._look()
        return numbers == self._numbers and are_same(objects, self._objects)
