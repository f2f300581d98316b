"""Finds what a name or a path stands for."""

import errno
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from relcore.data.files import read_file
from relcore.data.named import NAMES, data_root, load_named
from relcore.data.synthetic import SYNTHETIC
from relcore.data.tables import TextFormat


class Dataset(NamedTuple):
    name: str
    graphs: Any  # anything that relcore.lift takes, or a structure


def load_dataset(
    name: str | os.PathLike[str],
    root: str | os.PathLike[str] | None = None,
    *,
    size: int | None = None,
    form: TextFormat | None = None,
    targets: str | None = None,
) -> Dataset:
    """A synthetic task, a public data set under `root` (by default RELCORE_DATA, or ./data), or
    a file or TU folder. A known name wins over a folder of that name, unless written as ./NAME."""
    text, path = os.fspath(name), Path(name).expanduser()
    for known, generate in SYNTHETIC.items():
        if known.lower() == text.lower():
            return Dataset(known, generate() if size is None else generate(size))
    if size is not None:
        raise ValueError(
            f"size belongs to the synthetic tasks ({', '.join(SYNTHETIC)}), not to {text}"
        )
    is_known = text.lower() in map(str.lower, NAMES) and not path.is_file()
    if text and path.exists() and not is_known:
        return Dataset(path.name or text, read_file(path, form, targets))
    if not re.fullmatch(r"[\w-]+", text):
        raise FileNotFoundError(errno.ENOENT, "no such file or folder", text)
    if targets is not None:
        raise ValueError(f"targets belongs to files, and {text} has its own")
    return Dataset(text, load_named(text, data_root(root), list(SYNTHETIC)))
