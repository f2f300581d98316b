"""Writes files so that a failure never leaves half of one, or harms the one before."""

import errno
import itertools
import os
import re
import shutil
import socket
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_HOST = f"{zlib.crc32(socket.gethostname().encode()):08x}"
_SCRATCH = re.compile(r"\.relcore-partial-(?P<host>\w{8})-(?P<process>\d{1,9})-\w+")
_MOST_ENTRIES = 2000  # that are searched for leftovers, so that a write costs little in any folder
_DAY = 24 * 3600


def _scratch_in(folder: Path) -> tempfile.TemporaryDirectory[str]:
    """A folder, since some writers make temporary files of their own beside their output."""
    return tempfile.TemporaryDirectory(
        prefix=f".relcore-partial-{_HOST}-{os.getpid()}-", dir=folder
    )


def _is_abandoned(entry: os.DirEntry[str]) -> bool:
    if (name := _SCRATCH.fullmatch(entry.name)) is None:
        return False
    if name["host"] == _HOST:
        try:
            os.kill(int(name["process"]), 0)
        except ProcessLookupError:
            return True
    return time.time() - entry.stat().st_mtime > _DAY


def _remove_leftovers(folder: Path) -> None:
    """What writers that were killed left behind."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in itertools.islice(entries, _MOST_ENTRIES):
            with suppress(OSError):
                if _is_abandoned(entry):
                    shutil.rmtree(entry)


def _regular_file(path: str | os.PathLike[str]) -> Path:
    target = Path(path).resolve()
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, "this is a folder, not a file", str(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "its folder does not exist", str(path))
    if target.exists() and not target.is_file():
        raise OSError(errno.EINVAL, "this is not a regular file", str(path))
    return target


@contextmanager
def _staged(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    """The file that `path` names, and a temporary place of the same name."""
    target = _regular_file(path)
    _remove_leftovers(target.parent)
    try:
        scratch = _scratch_in(target.parent)
    except OSError as error:
        reason = f"its folder cannot be written to ({error.strerror})"
        raise OSError(error.errno, reason, str(path)) from None
    with scratch as folder:
        yield target, Path(folder, target.name)


def check_writable(path: str | os.PathLike[str]) -> Path:
    """The file that `path` names, after trying its folder out."""
    with _staged(path) as (target, _):
        return target


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a temporary path, which takes the place of `path` if the block ends well."""
    with _staged(path) as (target, temporary):
        temporary.touch()
        mode = (target if target.exists() else temporary).stat().st_mode
        yield temporary
        with temporary.open("rb") as file:
            os.fsync(file.fileno())
        temporary.chmod(mode)  # some writers make their files private
        temporary.replace(target)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")
