"""A model as a file: its arguments, what it remembers of its data, and its tensors."""

import os
from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from relcore.nn.inputs import Inputs
from relcore.nn.outputs import Outputs
from relcore.nn.replaying import own_functions
from relcore.structure import container
from relcore.structure.values import CODE, described

_STATE, _BUFFER = "state/", "buffer/"  # the second for those that a state_dict leaves out
_PASSED_AS = {"name": "layer", "norm": "norm"}  # Model's arguments that may be code


def _parts(model: nn.Module) -> dict[str, Any]:
    """Each module's class, and each parameter's shape unless it is lazy."""
    parts: dict[str, Any] = {}
    for name, module in model.named_modules():
        kind = getattr(module, "cls_to_become", None) or type(module)
        parts[name] = nn.BatchNorm1d.__name__ if kind is nn.SyncBatchNorm else kind.__name__
    for name, tensor in model.named_parameters():
        parts[name] = None if nn.parameter.is_lazy(tensor) else list(tensor.shape)
    return parts


def _settings(model: nn.Module) -> dict[str, Any]:
    """The modules' plain attributes, such as a norm's eps."""
    return {
        f"{path}.{name}": value
        for path, module in model.named_modules()
        for name, value in vars(module).items()
        if type(value) in (bool, int, float, str, type(None))
        and name != "training"
        and not name.startswith("_")
    }


class Blueprint(NamedTuple):
    """A model as it was built. It holds no function, so that the model can still be pickled."""

    arguments: dict[str, Any]
    inputs: Inputs
    parts: dict[str, Any]
    settings: dict[str, Any]

    @staticmethod
    def of(model: nn.Module, arguments: dict[str, Any], inputs: Inputs) -> "Blueprint":
        plain = {k: v for k, v in described("", arguments).items() if k != "step"}
        return Blueprint(plain, inputs, _parts(model), _settings(model))


def _check_unchanged(model: Any) -> None:
    built, now = model.blueprint.parts, _parts(model)
    for name in built | now:
        if name not in built or name not in now or built[name] not in (None, now[name]):
            raise ValueError(
                f"the model's {name} was changed after it was built, so a file could not build it "
                "again; keep model.state_dict() instead"
            )


def _plain_outputs(outputs: Outputs) -> dict[str, Any]:
    return {
        name: value.tolist() if isinstance(value, Tensor | np.ndarray) else value
        for name, value in outputs._asdict().items()
    }


def save(model: Any, path: str | os.PathLike[str]) -> None:
    _check_unchanged(model)
    model.outputs.check(model.out_channels)
    blueprint, state = model.blueprint, model.state_dict()
    for name, value in state.items():
        if not isinstance(value, Tensor):
            raise TypeError(f"a model file holds tensors, and {name} is a {type(value).__name__}")
        if nn.parameter.is_lazy(value):
            raise ValueError(f"{name} has no shape yet; call the model once before saving it")
    tensors = {_STATE + name: value for name, value in state.items()}
    tensors |= {_BUFFER + name: b for name, b in model.named_buffers() if name not in state}
    built = blueprint.settings
    header = {
        "arguments": blueprint.arguments,
        "inputs": blueprint.inputs._asdict(),
        "settings": {k: v for k, v in _settings(model).items() if k not in built or built[k] != v},
        # torch's modules read these to tell the layout of their state.
        "layouts": {name: each.get("version") for name, each in state._metadata.items()},
        "outputs": _plain_outputs(model.outputs),
        "source": model.source,
    }
    container.write(path, container.MODEL, header, tensors)


class _Stored(NamedTuple):
    arguments: dict[str, Any]
    inputs: Inputs
    settings: dict[str, Any]
    outputs: Outputs
    source: dict[str, str] | None
    state: Any
    buffers: dict[str, Tensor]


def _stored(header: dict[str, Any], tensors: dict[str, Tensor]) -> _Stored:
    state, buffers = (
        {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}
        for start in (_STATE, _BUFFER)
    )
    versioned: Any = OrderedDict(state)
    versioned._metadata = {name: {"version": v} for name, v in header["layouts"].items()}
    outputs = {k: tuple(v) if isinstance(v, list) else v for k, v in header["outputs"].items()}
    return _Stored(
        dict(header["arguments"]),
        Inputs(**header["inputs"]),
        dict(header["settings"]),
        Outputs(**outputs),  # type: ignore[arg-type]
        header["source"],
        versioned,
        buffers,
    )


def _check_functions(path: Any, needed: dict[str, str], given: Mapping[str, Any]) -> None:
    for name, function in given.items():
        if name not in needed:
            raise ValueError(f"{path} needs no {name}=, as it has no such function of your own")
        if not callable(function):
            raise TypeError(f"{name} must be the function {needed[name]}, got {function!r}")
    if missing := [f"{name}={needed[name]}" for name in needed if name not in given]:
        raise ValueError(
            f"{path} was made with code of your own, which a file does not hold; open it in Python "
            f"with relcore.nn.load(path, {', '.join(missing)})"
        )


def _restore(model: Any, stored: _Stored) -> None:
    first = next(name for name, _ in model.head.named_parameters())
    model.to(stored.state[f"head.{first}"].dtype)
    model.load_state_dict(stored.state)
    for name, buffer in model.named_buffers():
        if name in stored.buffers and stored.buffers[name].shape == buffer.shape:
            buffer.copy_(stored.buffers[name])
    for name, value in stored.settings.items():
        path, _, attribute = name.rpartition(".")
        setattr(model.get_submodule(path), attribute, value)


def load[T: nn.Module](
    build: Callable[..., T], path: str | os.PathLike[str], functions: Mapping[str, Any]
) -> T:
    stored = container.read(path, container.MODEL, _stored)
    arguments, given = stored.arguments, {k: f for k, f in functions.items() if f is not None}
    own = [name for name in arguments.pop(CODE, ()) if name in _PASSED_AS]
    steps = own_functions(stored.inputs.recipe)
    _check_functions(path, {_PASSED_AS[name]: arguments[name] for name in own} | steps, given)
    arguments |= {name: given[_PASSED_AS[name]] for name in own}
    try:
        with torch.random.fork_rng([]), torch.device("cpu"), torch.inference_mode(False):
            model: Any = build(s=stored.inputs.stand_in(), **arguments)
            _restore(model, stored)
    except (LookupError, AttributeError, ValueError, TypeError, RuntimeError) as error:
        hint = "; pass the functions that it was built with" if own else ""
        raise ValueError(f"the model in {path} cannot be built again ({error}){hint}") from error
    model.blueprint = model.blueprint._replace(inputs=stored.inputs)
    model.outputs, model.source = stored.outputs, stored.source
    model.functions = {name: given[name] for name in steps}
    return model.eval()
