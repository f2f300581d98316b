"""The saved form of a structure: a safetensors file, which holds data and never code."""

import json
import os
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from relcore.atomic import replacing
from relcore.structure.flat import Flat
from relcore.structure.values import decoded, encoded, plain_label, restored_label

FORMAT_VERSION = 2
_LISTS = "json/"  # a list is a tensor of UTF-8 bytes, since a header has a size limit
_LABELS = "labels.json"
_HEADER, _HEADER_CHECKSUM = "relcore", "relcore_crc32"  # the first files have no such checksum


def _checksum(tensors: dict[str, Tensor]) -> int:
    checksum = 0
    for key in sorted(tensors):
        if tensors[key].numel():
            checksum = zlib.crc32(tensors[key].view(-1).view(torch.uint8).numpy().data, checksum)
    return checksum


def _header_checksum(header: str, tensors: dict[str, Tensor]) -> str:
    layout = [(key, str(tensors[key].dtype), tensors[key].shape) for key in sorted(tensors)]
    return str(zlib.crc32(json.dumps([header, layout]).encode()))


def save(flat: Flat, path: str | os.PathLike[str]) -> None:
    from safetensors.torch import save_file

    stored, storages = {}, set()
    for key, value in flat.arrays.items():
        if not isinstance(value, Tensor):
            if key == "labels":
                key, plain = _LABELS, [names and list(map(plain_label, names)) for names in value]
            else:
                key, plain = _LISTS + key, encoded(key.partition("/")[2], value)
            value = torch.frombuffer(bytearray(json.dumps(plain).encode()), dtype=torch.uint8)
        tensor = value.detach().cpu().contiguous()
        storage = tensor.untyped_storage().data_ptr()
        stored[key] = tensor.clone() if storage in storages else tensor  # none may share memory
        storages.add(storage)
    shared = {name: encoded(name, value) for name, value in flat.description["shared"].items()}
    header = json.dumps(
        {
            "version": FORMAT_VERSION,
            "crc32": _checksum(stored),
            **flat.description,
            "shared": shared,
        }
    )
    metadata = {_HEADER: header, _HEADER_CHECKSUM: _header_checksum(header, stored)}
    with replacing(path) as temporary:
        save_file(stored, temporary, metadata=metadata)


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
    from safetensors import SafetensorError, safe_open

    Path(path).open("rb").close()  # for the usual errors, with the path in them
    try:
        with safe_open(os.fspath(path), framework="pt") as file:
            metadata, keys = file.metadata() or {}, file.keys()
            # Copies, so that the structure does not depend on a file that may be overwritten.
            tensors = {key: file.get_tensor(key).clone() for key in keys}
        expected = _header_checksum(metadata[_HEADER], tensors)
        if len(metadata) > 1 and metadata.get(_HEADER_CHECKSUM) != expected:
            raise ValueError("its header's checksum does not match")
        header = json.loads(metadata[_HEADER])
        if header["version"] <= FORMAT_VERSION:
            if _checksum(tensors) != header["crc32"]:
                raise ValueError("its checksum does not match")
            return build(_flat(header, tensors))
    except (SafetensorError, LookupError, ValueError, TypeError, RuntimeError) as error:
        raise ValueError(
            f"{path} is truncated, damaged or not a saved structure ({error})"
        ) from None
    raise ValueError(
        f"{path} has format version {header['version']}, and this relcore reads up to "
        f"{FORMAT_VERSION}; upgrade relcore"
    )
