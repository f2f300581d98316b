"""Finds what a name or a path stands for."""

import errno
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from relcore.data.files import is_saved_structure, read_file
from relcore.data.molecules.tables import read_table_of_molecules
from relcore.data.named import NAMES, data_root, load_named
from relcore.data.synthetic import SYNTHETIC
from relcore.data.text import TextFormat
from relcore.structure import load


class Dataset(NamedTuple):
    """What `load_dataset` read. `graphs` goes to `relcore.lift`."""

    name: str
    graphs: Any  # anything that relcore.lift takes, or a structure
    format: str = "given in Python"
    columns: tuple[str, ...] = ()  # of an edge list, those that hold the ends; or the SMILES
    targets: str | None = None  # where they came from, if not from the data itself


def refuse_file_options(what: str, form: TextFormat, targets: str | None) -> None:
    if targets is not None:
        raise ValueError(f"{what} keeps its own targets; --targets is for files of graphs")
    for option in ("format", "columns"):
        if getattr(form, option) is not None:
            raise ValueError(f"--{option} is for files of graphs, not for {what}")


def _load_molecules(path: Path, form: TextFormat, *options: Any) -> Dataset:
    if not path.exists() and path.suffix:
        raise FileNotFoundError(errno.ENOENT, "no such file", str(path))
    if not path.exists() or path.is_dir() or is_saved_structure(path):
        raise ValueError(f"--smiles is for a table of molecules, and {path} is none")
    molecules, column = read_table_of_molecules(path, form, *options)
    names = molecules.shared_data.get("target_names", ())
    shown = ", ".join(map(repr, names[:6])) + ", ..." * (len(names) > 6)
    source = f"the column{'s' * (len(names) > 1)} {shown}" if names else None
    return Dataset(path.name, molecules, "table of molecules", (column,), source)


def load_dataset(
    name: str | os.PathLike[str],
    root: str | os.PathLike[str] | None = None,
    *,
    size: int | None = None,
    form: TextFormat | None = None,
    targets: str | None = None,
    smiles: str | None = None,
    split_column: str | None = None,
    progress: bool = False,
) -> Dataset:
    """A synthetic task, a public data set under `root` (by default RELCORE_DATA, or ./data), or
    a file or TU folder. A known name wins over a folder of that name, unless written as ./NAME.

    With `smiles`, the file is a table of molecules, and `targets` ("A,B") and `split_column` name
    its other columns.

    Example:
        >>> nx.write_edgelist(nx.path_graph(4), "path.txt", data=False)
        >>> relcore.lift(relcore.data.load_dataset("path.txt").graphs, "none").num_vertices
        4
    """
    text, path, form = os.fspath(name), Path(name).expanduser(), form or TextFormat()
    if smiles is not None and size is None:
        return _load_molecules(path, form, smiles, targets, split_column, progress)
    if smiles is not None or split_column is not None:
        raise ValueError(
            "size belongs to the synthetic tasks, not to molecules"
            if smiles is not None
            else "--split-column is for a table of molecules; name its SMILES with --smiles"
        )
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
