"""Finds what a name or a path stands for."""

import errno
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from relcore.data.files import is_saved_structure, read_file
from relcore.data.named import NAMES, data_root, load_named
from relcore.data.synthetic import SYNTHETIC
from relcore.data.text import TextFormat
from relcore.structure import load


class Dataset(NamedTuple):
    name: str
    graphs: Any  # anything that relcore.lift takes, or a structure
    format: str = "given in Python"
    columns: tuple[str, ...] = ()  # of an edge list, those that hold the ends
    targets: str | None = None  # where they came from, if not from the data itself


def refuse_file_options(what: str, form: TextFormat, targets: str | None) -> None:
    if targets is not None:
        raise ValueError(f"{what} keeps its own targets; --targets is for files of graphs")
    for option in ("format", "columns"):
        if getattr(form, option) is not None:
            raise ValueError(f"--{option} is for files of graphs, not for {what}")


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
    text, path, form = os.fspath(name), Path(name).expanduser(), form or TextFormat()
    if form.target_columns is not None and targets is None:
        raise ValueError("--target-columns needs a file in --targets")
    for known, generate in SYNTHETIC.items():
        if known.lower() == text.lower():
            refuse_file_options(known, form, targets)
            return Dataset(known, generate() if size is None else generate(size), "generated")
    if size is not None:
        raise ValueError(
            f"size belongs to the synthetic tasks ({', '.join(SYNTHETIC)}), not to {text}"
        )
    is_known = text.lower() in map(str.lower, NAMES) and not path.is_file()
    if text and path.exists() and not is_known:
        if is_saved_structure(path):
            refuse_file_options("a saved structure", form, targets)
            return Dataset(path.name, load(path), "saved structure")
        found, source = read_file(path, form, targets)
        return Dataset(path.name or text, found.graphs, found.format, found.columns, source)
    if not re.fullmatch(r"[\w-]+", text):
        raise FileNotFoundError(errno.ENOENT, "no such file or folder", text)
    refuse_file_options(text, form, targets)
    return Dataset(text, load_named(text, data_root(root), list(SYNTHETIC)), "PyG data set")
