"""The file that holds a structure or a model: safetensors, so data and never code, with a JSON
header and checksums."""

import json
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from relcore.atomic import replacing


class Kind(NamedTuple):
    name: str
    key: str  # of its header among the file's metadata
    version: int
    reader: str


STRUCTURE = Kind("structure", "relcore", 2, "relcore.load")
MODEL = Kind("model", "relcore_model", 1, "relcore.nn.load")


def _checksum(tensors: dict[str, Tensor]) -> int:
    checksum = 0
    for key in sorted(tensors):
        if tensors[key].numel():
            checksum = zlib.crc32(tensors[key].view(-1).view(torch.uint8).numpy().data, checksum)
    return checksum


def _header_checksum(header: str, tensors: dict[str, Tensor]) -> str:
    layout = [(key, str(tensors[key].dtype), tensors[key].shape) for key in sorted(tensors)]
    return str(zlib.crc32(json.dumps([header, layout]).encode()))


def write(
    path: str | os.PathLike[str], kind: Kind, header: dict[str, Any], tensors: dict[str, Tensor]
) -> None:
    from safetensors.torch import save_file

    stored, storages = {}, set()
    for key, value in tensors.items():
        tensor = value.detach().cpu().contiguous()
        storage = tensor.untyped_storage().data_ptr()
        stored[key] = tensor.clone() if storage in storages else tensor  # none may share memory
        storages.add(storage)
    text = json.dumps({"version": kind.version, "crc32": _checksum(stored), **header})
    metadata = {kind.key: text, f"{kind.key}_crc32": _header_checksum(text, stored)}
    with replacing(path) as temporary:
        save_file(stored, temporary, metadata=metadata)


@contextmanager
def _suspecting(path: str | os.PathLike[str], kind: Kind) -> Iterator[None]:
    from safetensors import SafetensorError

    try:
        yield
    except (SafetensorError, LookupError, ValueError, TypeError, RuntimeError) as error:
        raise ValueError(
            f"{path} is truncated, damaged or not a saved {kind.name} ({error})"
        ) from None


def read[T](
    path: str | os.PathLike[str],
    kind: Kind,
    build: Callable[[dict[str, Any], dict[str, Tensor]], T],
) -> T:
    """`build` gets the header and the tensors, and its errors are taken for damage."""
    from safetensors import safe_open

    Path(path).open("rb").close()  # for the usual errors, with the path in them
    with _suspecting(path, kind), safe_open(os.fspath(path), framework="pt") as file:
        metadata, keys = file.metadata() or {}, file.keys()
        other = MODEL if kind is STRUCTURE else STRUCTURE
        if other.key not in metadata:
            # Copies, so that the result does not depend on a file that may be overwritten.
            tensors = {key: file.get_tensor(key).clone() for key in keys}
            expected = _header_checksum(metadata[kind.key], tensors)
            # The first structures have no such checksum.
            if len(metadata) > 1 and metadata.get(f"{kind.key}_crc32") != expected:
                raise ValueError("its header's checksum does not match")
            header = json.loads(metadata[kind.key])
            if header["version"] <= kind.version:
                if _checksum(tensors) != header["crc32"]:
                    raise ValueError("its checksum does not match")
                return build(header, tensors)
    if other.key in metadata:
        raise ValueError(
            f"{path} is a saved {other.name}, not a {kind.name}; {other.reader} opens it"
        )
    raise ValueError(
        f"{path} has format version {header['version']}, and this relcore reads up to "
        f"{kind.version}; upgrade relcore"
    )
