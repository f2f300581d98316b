"""Reading SMILES, beside RDKit's parser alone and PyG's `from_smiles`.

The tables are RELCORE_DATA/molecules/NAME.csv.gz, each with a column `smiles`.
"""

import os
import tempfile
from argparse import Namespace
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from torch_geometric.utils import from_smiles

import relcore
from benchmarks.harness import Table, best_time, duration, ratio
from relcore.data.molecules import read_smiles
from relcore.data.named import data_root

ROWS = {"esol": None, "tox21": None, "hiv": 10_000, "peptides-func": 2_000}


def _in_pyg(text: str) -> Any:
    try:
        return from_smiles(text)
    except ValueError:  # a value that its lists lack
        return None


def _best_in_turns(*works: Callable[[], Any]) -> list[float]:
    return list(map(min, zip(*([best_time(work, 0) for work in works] for _ in range(3)))))


def _row(texts: list[str], cores: int, folder: str) -> list[str]:
    from rdkit import Chem

    def ours(threads: int, cache: str = "") -> Any:
        torch.set_num_threads(threads)
        with mock.patch.dict(os.environ, RELCORE_CACHE=cache):
            return relcore.from_smiles(texts, progress=False)

    expected: list[Any] = []
    pyg = best_time(lambda: expected.extend(map(_in_pyg, texts)), 0)
    for threads, cache in ((1, ""), (cores, folder), (cores, folder)):
        for data, other in zip(ours(threads, cache), expected):
            for key in ("x", "edge_index", "edge_attr") if other else ():
                assert torch.equal(data[key], other[key]), data.smiles
    expected.clear()
    parser, one, many, cached = _best_in_turns(
        lambda: [Chem.MolFromSmiles(text) is None for text in texts],
        lambda: ours(1),
        lambda: ours(cores),
        lambda: ours(cores, folder),
    )
    costs = [
        f"{cost:.2f}×" + " (missed)" * (cost > 1.2)
        for cost in (one / parser, many * cores / parser)
    ]
    return [*map(duration, (parser, pyg, one, many, cached)), *costs, ratio(pyg, many)]


def main(options: Namespace) -> None:
    cores = options.threads
    table = Table(
        "Reading SMILES",
        *("Table", "Molecules", "RDKit's parser", "PyG", "One core", f"{cores} cores", "Cached"),
        *("Cost over the parser", f"The same for each of {cores} cores", "Against PyG"),
    )
    with tempfile.TemporaryDirectory() as folder:
        for name in options.data or ROWS:
            path = data_root(None) / "molecules" / f"{name}.csv.gz"
            texts = read_smiles(path)[: ROWS.get(name)]
            table.row(name, f"{len(texts):,}", *_row(texts, cores, folder))
