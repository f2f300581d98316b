"""A value on one level of a sampled batch. It allows what treats each row on its own."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from relcore.engine.trimming.levels import Levels, Use

_OPERATORS = (
    "add", "sub", "mul", "truediv", "pow", "radd", "rsub", "rmul", "rtruediv", "rpow", "neg", "abs",
    "eq", "ne", "lt", "le", "gt", "ge",
)  # fmt: skip
# Of these, any argument may have a row for each cell.
_ELEMENTWISE = {
    *_OPERATORS, "div", "rdiv", "sign", "square", "sqrt", "rsqrt", "exp", "log", "log1p",
    "sin", "cos", "reciprocal", "clamp", "clamp_min", "clamp_max", "maximum", "minimum", "where",
    "masked_fill", "lerp", "nan_to_num", "relu", "relu6", "leaky_relu", "elu", "selu", "celu",
    "gelu", "silu", "mish", "softplus", "tanh", "hardtanh", "sigmoid", "dropout", "alpha_dropout",
    "zeros_like", "ones_like", "rand_like", "randn_like", "clone", "detach", "contiguous", "float",
    "double", "half", "bfloat16",
}  # fmt: skip
# Of these only the first does, and the others are parameters or shapes.
_ON_CHANNELS = {
    "linear", "matmul", "mm", "prelu", "layer_norm", "rms_norm", "group_norm", "batch_norm", "view",
    "reshape", "to", "type_as",
}  # fmt: skip
_WITH_DIM_SECOND = (
    "sum", "mean", "amax", "amin", "max", "min", "prod", "var", "std", "logsumexp", "softmax",
    "log_softmax", "cat", "concat", "stack", "squeeze", "unsqueeze", "flatten", "unflatten",
    "unbind",
)  # fmt: skip
# Among its arguments, the place of the dimension that each of these works along, and its default.
_ALONG = dict.fromkeys(_WITH_DIM_SECOND, (1, 0)) | dict.fromkeys(("chunk", "split", "norm"), (2, 0))
_ALONG["normalize"] = 2, 1


def _refuse(what: str) -> Any:
    raise ValueError(
        f"{what} cannot be used on a sampled batch, where most cells lack their neighbours. Layers "
        "may use aggregate, attention and what treats each row on its own; out[:batch.batch_size] "
        "is a plain tensor for the seeds"
    )


class Trimmed:
    """The rows of one level's cells. `[:batch.batch_size]` gives the seeds' as a plain tensor."""

    def __init__(
        self, rows: Tensor, levels: Levels, level: int, read: frozenset[Use] = frozenset()
    ) -> None:
        self.rows, self.levels, self.level = rows, levels, level
        self.read = read  # the last aggregations that it comes from
        self._shorter: dict[int, Tensor] = {}  # since each slice's gradient is as long as `rows`

    def at(self, level: int) -> Tensor:
        size = self.levels.size(level)
        if size == self.rows.shape[0]:
            return self.rows
        if not torch.is_grad_enabled():
            return self.rows[:size]
        if size not in self._shorter:
            self._shorter[size] = self.rows[:size]
        return self._shorter[size]

    @property
    def seeds(self) -> Tensor:
        return self.at(-1)

    def __getitem__(self, index: Any) -> Any:
        first, *rest = index if isinstance(index, tuple) and index else (index,)
        are_basic = all(each in (None, ...) or type(each) in (int, slice) for each in rest)
        if are_basic and (first is ... or (type(first) is slice and first == slice(None))):
            return _apply(lambda x: x[index], [self], {}, 1)
        last = first.stop if type(first) is slice else first + 1 if type(first) is int else None
        starts_inside = type(first) is not slice or (first.start or 0) >= 0
        if last is None or not starts_inside or not 0 < last <= self.levels.size(-1):
            _refuse("indexing by rows other than the seeds'")
        return self.seeds[index]

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "ndim", "dtype", "device", "dim", "size", "is_cpu", "is_cuda"):
            return getattr(self.rows, name)
        if name in ("requires_grad", "is_floating_point"):
            return getattr(self.rows, name)
        if name.startswith("_") or not hasattr(Tensor, name):
            raise AttributeError(name)
        if not callable(method := getattr(Tensor, name)):
            _refuse(f".{name}")
        return partial(_call, name, method, self)

    @classmethod
    def __torch_function__(cls, function: Any, _: Any, given: Any = (), options: Any = None) -> Any:
        name = function.__name__
        return _call(name[2:-2] if name[:2] == "__" else name, function, *given, **(options or {}))

    def __bool__(self) -> bool:
        return _refuse("a truth value")

    def __repr__(self) -> str:
        return f"Trimmed({list(self.rows.shape)}; the first {self.levels.size(-1)} are the seeds')"

    __hash__ = object.__hash__


def _operator(name: str) -> Callable[..., Any]:
    method = getattr(Tensor, f"__{name}__")
    return lambda *given: _call(name, method, *given)


for _name in (*_OPERATORS, "matmul"):
    setattr(Trimmed, f"__{_name}__", _operator(_name))


def _call(name: str, function: Callable[..., Any], /, *given: Any, **options: Any) -> Any:
    if options.get("inplace"):  # the stand-in changes, but not the rows, which others may share
        out = _call(name, function, *given, **options | {"inplace": False})
        given[0].rows, given[0]._shorter = out.rows, {}
        return given[0]
    if name in _ELEMENTWISE:
        return _apply(function, given, options)
    first = given[0] if given else None
    if name in _ON_CHANNELS and type(first) is Trimmed:
        if name in ("to", "type_as"):
            given = (first, *(each.rows if type(each) is Trimmed else each for each in given[1:]))
        mixes_rows = (
            (name in ("linear", "matmul", "mm") and (first.ndim < 2 or given[1].ndim > 2))
            or (name in ("layer_norm", "rms_norm") and len(given[1]) >= first.ndim)
            or (name == "batch_norm" and given[1] is None)  # it has no running statistics
        )
        if not mixes_rows and not any(type(each) is Trimmed for each in given[1:]):
            return _apply(function, given, options, 1)
    if name in _ALONG and first is not None:
        place, dims = _ALONG[name]
        dims = given[place] if len(given) > place else options.get("dim", dims)
        dims = options.get("start_dim", dims)
        ndim = (first[0] if isinstance(first, Sequence) else first).ndim
        ndim += name in ("stack", "unsqueeze")
        listed = dims if isinstance(dims, Sequence) else [dims]
        if listed and all(type(dim) is int and dim % ndim for dim in listed):
            return _apply(function, given, options, 1)
    return _refuse(f"{name}, as it is called here,")


def _apply(
    function: Callable[..., Any], given: Sequence[Any], options: Any, with_rows: int | None = None
) -> Any:
    """On the highest level among the arguments, of which the first `with_rows` may have rows."""
    searched = [*given[:with_rows], *(options.values() if with_rows is None else ())]
    flat = [t for each in searched for t in (each if type(each) in (list, tuple) else [each])]
    values = [each for each in flat if type(each) is Trimmed]
    if not values:
        _refuse(f"{function.__name__}, as it is called here,")
    top = max(values, key=lambda value: value.level)

    def rows(each: Any) -> Any:
        if type(each) in (list, tuple):
            return type(each)(map(rows, each))
        if type(each) is Trimmed:
            if each.ndim != top.ndim:
                _refuse(f"a shape of {list(each.shape)} beside {list(top.shape)}")
            return trimmed(each, top.levels).at(top.level)
        if not isinstance(each, Tensor) or each.ndim < top.ndim:
            return each
        if each.ndim != top.ndim or each.shape[0] not in (1, top.levels.num_entities):
            _refuse(f"a shape of {list(each.shape)} beside {list(top.shape)}")
        return each if each.shape[0] == 1 else top.levels.rows_of(each, top.level)

    count = len(given) if with_rows is None else with_rows
    options = options if with_rows else {key: rows(each) for key, each in options.items()}
    out = function(*map(rows, given[:count]), *given[count:], **options)
    read = frozenset[Use]().union(*(value.read for value in values))

    def result(each: Tensor) -> Trimmed:
        if each.shape[:1] != (top.levels.size(top.level),):
            _refuse("a change in the number of rows")
        return Trimmed(each, top.levels, top.level, read)

    return tuple(map(result, out)) if isinstance(out, tuple | list) else result(out)


def trimmed(x: Any, levels: Levels) -> Trimmed:
    """A tensor with a row for each of the batch's entities is an input."""
    if type(x) is Trimmed:
        if x.levels is not levels:
            raise ValueError("x was computed on another batch")
        return x
    if not isinstance(x, Tensor):
        raise TypeError(f"x must be a tensor, got {type(x).__name__}")
    if x.shape[:1] != (levels.num_entities,):
        raise ValueError(
            f"x must have a row for each of {levels.num_entities} entities, got {list(x.shape)}"
        )
    return Trimmed(levels.rows_of(x, levels.first), levels, levels.first)


def on_rows(function: Callable[[list[Tensor], Levels, int], Tensor], parts: Sequence[Any]) -> Any:
    """`function(plain parts, levels, level)`, which is known to treat each row on its own."""
    top = max((part for part in parts if type(part) is Trimmed), key=lambda part: part.level)
    return _apply(lambda rows: function(rows, top.levels, top.level), [list(parts)], {}, 1)


def own_rows(x: Any) -> Any:
    """x, for a layer's use beside what it aggregates. On a sampled batch, that leaves out the cells
    that only send, so that no work is spent on them."""
    if type(x) is not Trimmed:
        return x
    level = x.levels.above(x.level)
    return Trimmed(x.at(level), x.levels, level, x.read)
