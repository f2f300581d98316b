"""The saved form of a structure."""

import json
import os
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from relcore.structure import container
from relcore.structure.flat import Flat
from relcore.structure.values import decoded, encoded, plain_label, restored_label

_LISTS = "json/"  # a list is a tensor of UTF-8 bytes, since a header has a size limit
_LABELS = "labels.json"


def save(flat: Flat, path: str | os.PathLike[str]) -> None:
    stored = {}
    for key, value in flat.arrays.items():
        if not isinstance(value, Tensor):
            if key == "labels":
                key, plain = _LABELS, [names and list(map(plain_label, names)) for names in value]
            else:
                key, plain = _LISTS + key, encoded(key.partition("/")[2], value)
            value = torch.frombuffer(bytearray(json.dumps(plain).encode()), dtype=torch.uint8)
        stored[key] = value
    shared = {name: encoded(name, value) for name, value in flat.description["shared"].items()}
    container.write(path, container.STRUCTURE, flat.description | {"shared": shared}, stored)


def _flat(header: dict[str, Any], tensors: dict[str, Tensor]) -> Flat:
    arrays: dict[str, Any] = {}
    for key, tensor in tensors.items():
        if key == _LABELS:
            graphs = json.loads(tensor.numpy().tobytes())
            arrays["labels"] = [names and list(map(restored_label, names)) for names in graphs]
        elif key.startswith(_LISTS):
            arrays[key.removeprefix(_LISTS)] = decoded(json.loads(tensor.numpy().tobytes()))
        else:
            arrays[key] = tensor
    shared = {name: decoded(value) for name, value in header.get("shared", {}).items()}
    return Flat(header | {"shared": shared}, arrays)


def load[T](path: str | os.PathLike[str], build: Callable[[Flat], T]) -> T:
    return container.read(path, container.STRUCTURE, lambda *parts: build(_flat(*parts)))
