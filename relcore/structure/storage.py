"""The saved form of a structure: a safetensors file, which holds data and never code."""

import json
import os
import zlib
from numbers import Integral
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from relcore.atomic import replacing
from relcore.structure.flat import Flat, flatten, unflatten
from relcore.structure.structure import Structure

FORMAT_VERSION = 1
_LABELS = "labels.json"  # a tensor of UTF-8 bytes, since a header has a size limit
_HEADER, _HEADER_CHECKSUM = "relcore", "relcore_crc32"  # the first files have no such checksum


def _plain_label(label: Any) -> Any:
    if isinstance(label, tuple):
        return [_plain_label(part) for part in label]
    if isinstance(label, str | float | bool):
        return label
    return int(label) if isinstance(label, Integral) else str(label)


def _restored_label(label: Any) -> Any:
    return tuple(map(_restored_label, label)) if isinstance(label, list) else label


def _checksum(tensors: dict[str, Tensor]) -> int:
    checksum = 0
    for key in sorted(tensors):
        if tensors[key].numel():
            checksum = zlib.crc32(tensors[key].view(-1).view(torch.uint8).numpy().data, checksum)
    return checksum


def _header_checksum(header: str, tensors: dict[str, Tensor]) -> str:
    layout = [(key, str(tensors[key].dtype), tensors[key].shape) for key in sorted(tensors)]
    return str(zlib.crc32(json.dumps([header, layout]).encode()))


def save(s: Structure, path: str | os.PathLike[str]) -> None:
    from safetensors.torch import save_file

    description, tensors = flatten(s)
    stored, storages = {}, set()
    for key, tensor in tensors.items():
        tensor = tensor.detach().cpu().contiguous()
        storage = tensor.untyped_storage().data_ptr()
        stored[key] = (
            tensor.clone() if storage in storages else tensor
        )  # the format forbids sharing
        storages.add(storage)
    if s.labels is not None:
        labels = [None if names is None else list(map(_plain_label, names)) for names in s.labels]
        stored[_LABELS] = torch.frombuffer(
            bytearray(json.dumps(labels).encode()), dtype=torch.uint8
        )
    header = json.dumps({"version": FORMAT_VERSION, "crc32": _checksum(stored), **description})
    metadata = {_HEADER: header, _HEADER_CHECKSUM: _header_checksum(header, stored)}
    with replacing(path) as temporary:
        save_file(stored, temporary, metadata=metadata)


def load(path: str | os.PathLike[str]) -> Structure:
    """Reads a structure that `Structure.save` wrote, onto the CPU."""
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
            labels = tensors.pop(_LABELS, None)
            s = unflatten(Flat(header, tensors))
            if labels is not None:
                graphs = json.loads(labels.numpy().tobytes())
                s.labels = [
                    None if names is None else list(map(_restored_label, names)) for names in graphs
                ]
            return s
    except (SafetensorError, LookupError, ValueError, TypeError, RuntimeError) as error:
        raise ValueError(
            f"{path} is truncated, damaged or not a saved structure ({error})"
        ) from None
    raise ValueError(
        f"{path} has format version {header['version']}, and this relcore reads up to "
        f"{FORMAT_VERSION}; upgrade relcore"
    )
