"""The user's text and other plain values as JSON, which never runs code when it is read."""

from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor

_SCALARS = {str, int, float, bool, type(None)}
CODE = "code"  # in a step of a recipe, the arguments of which it has only a name
_CONTAINERS = {"tuple": tuple, "set": set, "frozenset": frozenset}


def encoded(name: str, value: Any) -> Any:
    if type(value) in _SCALARS:
        return value
    if isinstance(value, list):
        return [encoded(name, each) for each in value]
    if isinstance(value, dict):
        return {"dict": [[encoded(name, k), encoded(name, v)] for k, v in value.items()]}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        return value.item()
    if isinstance(value, Tensor | np.ndarray):
        kind = "tensor" if isinstance(value, Tensor) else "array"
        items = encoded(name, value.reshape(-1).tolist())
        return {kind: [items, str(value.dtype).removeprefix("torch."), list(value.shape)]}
    for kind, container in _CONTAINERS.items():
        if isinstance(value, container):
            return {kind: encoded(name, list(value))}
    raise TypeError(
        f"{name} holds a {type(value).__name__}, which cannot be stored as plain data; convert it, "
        f"or remove it with `del s.{name}`"
    )


def decoded(value: Any) -> Any:
    if not isinstance(value, dict):
        return list(map(decoded, value)) if isinstance(value, list) else value
    ((kind, content),) = value.items()
    if kind in ("tensor", "array"):
        items, dtype, shape = decoded(content)
        if kind == "tensor":
            return torch.tensor(items, dtype=getattr(torch, dtype)).reshape(shape)
        return np.fromiter(items, dtype, len(items)).reshape(shape)
    return (
        bytes.fromhex(content)
        if kind == "bytes"
        else {**_CONTAINERS, "dict": dict}[kind](decoded(content))
    )


def plain_label(label: Any) -> Any:
    if isinstance(label, tuple):
        return [plain_label(part) for part in label]
    if isinstance(label, str | float | bool):
        return label
    return int(label) if isinstance(label, Integral) else str(label)


def restored_label(label: Any) -> Any:
    return tuple(map(restored_label, label)) if isinstance(label, list) else label


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if _is_plain(value):
        return value.item() if isinstance(value, np.generic) else value
    return getattr(value, "__qualname__", type(value).__qualname__)


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | int | float | np.generic)


def described(step: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """A step of a recipe, with a name in place of each argument that JSON cannot hold."""
    plain = {name: v if type(v) in _SCALARS else _plain(v) for name, v in arguments.items()}
    code = [name for name, v in arguments.items() if not _is_plain(v)]
    return {"step": step, **plain, **({CODE: code} if code else {})}
