"""Public data sets, through PyTorch Geometric."""

import contextlib
import difflib
import os
import sys
from pathlib import Path
from typing import Any

import torch

from relcore.data.formats import tu
from relcore.graphs import read_edge_lists

_TU = ["MUTAG", "ENZYMES", "PROTEINS", "NCI1", "IMDB-BINARY"]
_PLANETOID = ["Cora", "CiteSeer", "PubMed"]
_WEBKB = ["texas", "wisconsin", "cornell"]
_HETEROPHILOUS = ["minesweeper", "tolokers"]
NAMES = [*_TU, "ZINC", *_PLANETOID, *_WEBKB, *_HETEROPHILOUS]
SPLITS = ("train", "val", "test")


def data_root(root: str | os.PathLike[str] | None) -> Path:
    return Path(root or os.environ.get("RELCORE_DATA") or "data").expanduser()


def _zinc(root: Path) -> Any:
    """The 12,000-molecule subset, with its standard split as masks."""
    from torch_geometric.datasets import ZINC

    graphs = read_edge_lists(
        [ZINC(str(root / "ZINC"), subset=True, split=split) for split in SPLITS]
    )
    part = torch.bucketize(
        torch.arange(len(graphs.ptr) - 1), torch.tensor([10_000, 11_000]), right=True
    )
    graphs.graph_data |= {f"{split}_mask": part == i for i, split in enumerate(SPLITS)}
    return graphs


def _source(name: str) -> tuple[Any, str]:
    """How to load the data set, and where its files come from."""
    from torch_geometric.datasets import (
        ZINC,
        HeterophilousGraphDataset,
        Planetoid,
        TUDataset,
        WebKB,
    )

    if name == "ZINC":
        return _zinc, f"{ZINC.url} and {ZINC.split_url.format('{train,val,test}')}"
    families = {Planetoid: _PLANETOID, WebKB: _WEBKB, HeterophilousGraphDataset: _HETEROPHILOUS}
    kind = next((kind for kind, names in families.items() if name in names), TUDataset)
    return (
        lambda root: kind(str(root), name)
    ), f"{kind.url}/{name}.zip" if kind is TUDataset else kind.url


def load_named(name: str, root: Path, other_names: list[str]) -> Any:
    """Any other name is tried as a TU data set."""
    name = next((known for known in NAMES if known.lower() == name.lower()), name)
    load, url = _source(name)
    raw = root / name / "raw"
    missing = [folder for folder in (raw, raw.parent, root) if not folder.exists()]
    if tu.loses_lines_in_pyg(raw, name):
        return tu.read_folder(raw).graphs
    try:
        with contextlib.redirect_stdout(sys.stderr):
            return load(root)
    except Exception as error:  # each download library has exceptions of its own
        if raw.is_dir() and any(raw.iterdir()):
            raise OSError(
                f"cannot load {name} from {raw} ({type(error).__name__}: {error}). The folder "
                "must hold all the "
                f"files from {url}, and {raw.parent} must be writable"
            ) from error
        for folder in missing:
            with contextlib.suppress(OSError):
                folder.rmdir()
        close = [] if name in NAMES else difflib.get_close_matches(name, NAMES + other_names, 1)
        raise FileNotFoundError(
            f"{name} is not a file or a data set in {root}, and it could not be downloaded "
            f"({type(error).__name__}). "
            + (f"Did you mean {close[0]}? Otherwise put" if close else "Put")
            + f" the files from {url} in {raw}, or name another root with --data-dir or "
            "RELCORE_DATA"
        ) from error
