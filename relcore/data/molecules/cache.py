"""Arrays that were computed before, on disk. Whatever goes wrong here only costs time."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from relcore.atomic import replacing

_MOST_BYTES = 2 << 30


def _path(key: str) -> Path | None:
    if (folder := os.environ.get("RELCORE_CACHE")) is None:
        folder = os.path.join(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "relcore")
    return Path(folder).expanduser() / "molecules" / f"{key}.npz" if folder else None


def fetch(key: str) -> dict[str, np.ndarray] | None:
    with suppress(Exception):  # a damaged file raises all kinds
        if (path := _path(key)) is None:
            return None
        with path.open("rb") as file, np.load(file) as stored:
            arrays = dict(stored)
            # Checksums do not cover the list of arrays, nor tell one file from another.
            if stored.zip.testzip() or arrays.pop("contents").tolist() != [key, *arrays]:
                return None
        with suppress(OSError):
            os.utime(path)
        return arrays
    return None


def _make_room(folder: Path) -> None:
    """Removes the files that were used longest ago, but never the last."""
    files = [(path.stat(), path) for path in folder.glob(f"{'[0-9a-f]' * 64}.npz")]
    total = sum(status.st_size for status, _ in files)
    for status, path in sorted(files, key=lambda file: file[0].st_mtime)[:-1]:
        if total > _MOST_BYTES:
            total -= status.st_size
            path.unlink()


def store(key: str, arrays: dict[str, np.ndarray]) -> None:
    with suppress(OSError, RuntimeError):  # the latter if there is no home
        if (path := _path(key)) is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as temporary:
                np.savez(temporary, allow_pickle=False, contents=[key, *arrays], **arrays)
            _make_room(path.parent)
