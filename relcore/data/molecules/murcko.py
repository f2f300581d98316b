"""Bemis-Murcko scaffolds: a molecule's rings, and the chains between them."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from relcore.data.molecules.jobs import run_job
from relcore.data.molecules.parsing import as_texts, parse, rdkit


def _digest(mol: Any) -> bytes:
    """Of `MurckoScaffoldSmiles`, which raises where the cut leaves an atom an unusual valence."""
    chem = rdkit().Chem
    scaffold = chem.MurckoDecompose(mol)
    scaffold.ClearComputedProps()
    scaffold.UpdatePropertyCache(strict=False)
    chem.GetSymmSSSR(scaffold)
    text = chem.MolToSmiles(scaffold, isomericSmiles=False)
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


def _scaffold_digests(texts: list[str]) -> dict[str, np.ndarray]:
    return {"digests": np.array([_digest(mol) if mol else b"" for mol in parse(texts)], "S16")}


def scaffolds(texts: Iterable[str | None], progress: bool = False) -> Tensor:
    """A number for each molecule's scaffold, from 0 in order of appearance; -1 if it is unreadable.

    As in MoleculeNet's split, chirality is left out, and all molecules with no ring share one.

    Example:
        >>> relcore.data.molecules.scaffolds(["c1ccccc1O", "CCO", "c1ccccc1N"]).tolist()
        [0, 1, 0]
    """
    listed, number = as_texts(texts), {b"": -1}
    found: Any = (
        run_job(_scaffold_digests, listed, "Scaffolds", progress)["digests"] if listed else []
    )
    return torch.tensor([number.setdefault(d, len(number) - 1) for d in found], dtype=torch.long)
