"""Builds a run's model, which may come from a user's function or class.

One with a parameter named `s` builds the whole model, as `build(s, out_channels)`. Any other
builds a layer, as `relcore.nn.Model` asks.
"""

import hashlib
import importlib
import inspect
import sys
from collections import UserDict
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import nn

from relcore.lifting.finding import is_added
from relcore.nn import Model
from relcore.sampling.planning import evaluating
from relcore.settings import OWN_MODULE_PREFIX, Settings
from relcore.structure import Structure

MODEL_SETTINGS = (
    "hidden",
    "layers",
    "dropout",
    "per_dimension",
    "norm",
    "residual",
    "feed_forward",
    "layer_dropout",
    "input_dropout",
    "linear_head",
    "head_width",
)


def is_own(model: Any) -> bool:
    return callable(model) or ":" in model


def name_of(model: Any) -> str:
    return model if isinstance(model, str) else getattr(model, "__name__", type(model).__name__)


@cache
def _from_file(path: Path, _source: bytes) -> ModuleType:
    name = f"{OWN_MODULE_PREFIX}{hashlib.sha256(bytes(path)).hexdigest()[:16]}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    sys.path.append(str(path.parent))  # as a script does, it finds the files beside it
    exec(compile(_source, path, "exec"), vars(module))
    return module


def _module(model: str) -> ModuleType:
    place = model.rpartition(":")[0]
    if place.endswith(".py"):
        path = Path(place).expanduser().resolve()
        return _from_file(path, path.read_bytes())
    try:
        return importlib.import_module(place)
    except ModuleNotFoundError as error:
        raise ValueError(f"model {model!r}: {error}; name a file as FILE.py:NAME") from None


def builder(model: Any) -> Callable[..., nn.Module]:
    if isinstance(model, nn.Module):
        raise TypeError(
            "model must build a new module for each trial; pass its class or a function"
        )
    found = model if callable(model) else getattr(_module(model), model.rpartition(":")[2], None)
    if not callable(found) or isinstance(found, nn.Module):
        raise ValueError(f"model {model!r} names no function or class")
    return found


def source_hash(model: str) -> str:
    """Of the file that is named, and of the one that defines the builder."""
    files = [_module(model).__file__, getattr(inspect.getmodule(builder(model)), "__file__", None)]
    texts = [Path(file).read_bytes() for file in dict.fromkeys(files) if file]
    return hashlib.sha256(b"\0".join([model.rpartition(":")[2].encode(), *texts])).hexdigest()


def builds_whole_models(model: Any) -> bool:
    return is_own(model) and "s" in inspect.signature(builder(model)).parameters


def settings_not_taken(model: Any) -> list[str]:
    """Those that a builder of whole models has no parameter for."""
    if not builds_whole_models(model):
        return []
    takes = inspect.signature(builder(model)).parameters
    return [name for name in (*MODEL_SETTINGS, "readout") if name not in takes]


def build_model(
    settings: Settings, s: Structure, out_channels: int, readout: str | None
) -> nn.Module:
    options = {name: getattr(settings, name) for name in MODEL_SETTINGS}
    options["readout"] = readout
    name = settings.model
    if not builds_whole_models(name):
        return Model(builder(name) if is_own(name) else name, s, out_channels, **options)
    left_out = settings_not_taken(name)
    taken = {k: v for k, v in options.items() if k not in left_out and v is not None}
    model = builder(name)(s, out_channels, **taken)
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must build a torch.nn.Module, got {type(model).__name__}")
    return model


class _Noting(UserDict[str, Any]):
    """Notes the keys whose values are asked for."""

    def __init__(self, items: dict[str, Any]) -> None:
        super().__init__(items)
        self.read: set[str] = set()

    def __getitem__(self, key: str) -> Any:
        self.read.add(key)
        return super().__getitem__(key)


def check_reads_rewiring(model: nn.Module, s: Structure) -> None:
    """Otherwise a run would seem to show that rewiring makes no difference."""
    added = [name for name in s.relations if is_added(name)]
    if not added:  # as after pruning
        return
    relations = _Noting(s.relations)
    devices = [s.device] if s.device.type == "cuda" else []
    with torch.random.fork_rng(devices), evaluating(model):
        model(s.shallow_copy(relations=relations))
    if relations.read.isdisjoint(added):
        raise ValueError(
            f"your model never reads the relation {added[0]!r}, so rewiring would change nothing; "
            f"aggregate over s.relation({added[0]!r}), or leave the rewiring out"
        )
