"""Finished trials on disk: one JSON file each, named by everything that decides its result."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from relcore import __version__
from relcore.atomic import write_text
from relcore.experiments.sweep.config import Cell
from relcore.experiments.training import Trial
from relcore.graphs import read_edge_lists
from relcore.lifting import structure_of
from relcore.settings import TRAIN
from relcore.structure import Structure
from relcore.structure.flat import flatten

FORMAT_VERSION = 1
# The release that last changed what a trial computes. Later ones go on using its records.
_TRAINING_RELEASE = "0.1.0"


def fingerprint(graphs: Any) -> str:
    """A hash of the data itself, so that an edited file never passes for the old one."""
    description, tensors = flatten(structure_of(graphs))
    if not isinstance(graphs, Structure):
        tensors |= {
            f"edge/{key}": value for key, value in read_edge_lists(graphs).edge_data.items()
        }
    digest = hashlib.sha256(json.dumps(description).encode())
    for key, tensor in sorted(tensors.items()):
        digest.update(f"{key} {tensor.dtype} {list(tensor.shape)}".encode())
        if tensor.numel():
            digest.update(
                tensor.detach().cpu().reshape(-1).contiguous().view(torch.uint8).numpy().data
            )
    return digest.hexdigest()


class Records:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def _path(self, cell: Cell, data_hash: str, seed: int) -> Path:
        identity = json.dumps(
            [_TRAINING_RELEASE, data_hash, cell.settings.up_to(TRAIN), seed], sort_keys=True
        )
        return self._folder / f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}.json"

    def read(self, cell: Cell, data_hash: str, seed: int) -> tuple[str, Trial] | None:
        """The metric and the trial, or None if it has yet to be run."""
        try:
            record = json.loads(self._path(cell, data_hash, seed).read_text(encoding="utf-8"))
            return record["metric"], Trial(**record["trial"])
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    def write(self, cell: Cell, data_hash: str, metric: str, trial: Trial) -> None:
        record = {
            "format": FORMAT_VERSION,
            "relcore": __version__,
            "data": cell.data,
            "data_hash": data_hash,
            "settings": cell.settings.up_to(TRAIN),
            "metric": metric,
            "trial": asdict(trial),
        }
        write_text(self._path(cell, data_hash, trial.seed), json.dumps(record))
