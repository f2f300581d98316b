"""Finished trials on disk: one JSON file each, named by everything that decides its result."""

import hashlib
import json
import math
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import torch

from relcore import __version__
from relcore.atomic import check_writable, write_text
from relcore.experiments.sweep import migration
from relcore.experiments.sweep.config import Cell
from relcore.experiments.training import Trial
from relcore.graphs import read_edge_lists
from relcore.settings import TRAIN
from relcore.structure import Structure
from relcore.structure.flat import NAMES_IN_VERSION_1, flatten

FORMAT_VERSION = 1
# The release that last changed what every trial computes. Later ones go on using its records.
_TRAINING_RELEASE = "0.3.0"
_HASHED_TRAITS = ("relations", "max_dim", "pooling", "has_vertex_entities", "is_oriented")
_NOT_HASHED = ("cell/", "edge/", "other/", "sizes/", "edge_ends", "graph_edges")


class Identity(NamedTuple):
    """What decides a cell's results, besides the seed."""

    cell: Cell
    data_hash: str
    metric: str
    class_names: tuple[str, ...] | None
    earlier_settings: list[dict[str, Any]]  # see migration.py
    release: str | None = None  # a later one, if that changed this cell's model
    source: str | None = None  # the hash of a user's model, which stands for its name and place
    edge_order: str | None = None  # kept in the record, since earlier names did not cover it


def _digest(description: Any, tensors: dict[str, torch.Tensor]) -> str:
    digest = hashlib.sha256(json.dumps(description).encode())
    for key, tensor in sorted(tensors.items()):
        digest.update(f"{key} {tensor.dtype} {list(tensor.shape)}".encode())
        if tensor.numel():
            digest.update(
                tensor.detach().cpu().reshape(-1).contiguous().view(torch.uint8).numpy().data
            )
    return digest.hexdigest()


def whole_fingerprint(s: Structure) -> str:
    """For trials that read more than `fingerprint` covers: of molecules, or with edge targets."""
    whole, arrays = flatten(s)
    description = {key: whole[key] for key in (*_HASHED_TRAITS, "flows")} | {
        "smiles": [str(text) for text in s.graph_data.get("smiles", ())],
        "target_names": list(s.shared_data.get("target_names", ())),
    }
    return _digest(description, {k: v for k, v in arrays.items() if isinstance(v, torch.Tensor)})


def edge_order(graphs: Any, s: Structure) -> str | None:
    """Which edge each row of the edge features belongs to. A lift has settled that already."""
    if isinstance(graphs, Structure) or s.edge_ends is None or "edge_attr" not in s.edge_data:
        return None
    return _digest(None, {"edge_ends": s.edge_ends.long()})


def fingerprint(graphs: Any, s: Structure) -> str:
    """A hash of the graphs and their structure, so that an edited file never passes for the old."""
    # What a trial of format version 1 read, under its names, so that its records stay valid.
    whole, arrays = flatten(s)
    description = {key: whole[key] for key in _HASHED_TRAITS}
    renamed = {new: old for old, new in NAMES_IN_VERSION_1.items()} | {
        "cell/hyperedge_attr": "cell_attr"
    }
    tensors = {
        name: value
        for key, value in arrays.items()
        if not (name := renamed.get(key, key)).startswith(_NOT_HASHED)
        and isinstance(value, torch.Tensor)
    }
    if not isinstance(graphs, Structure):
        tensors |= {
            f"edge/{key}": value for key, value in read_edge_lists(graphs).edge_data.items()
        }
    return _digest(description, tensors)


class Records:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        check_writable(self._path())

    def _path(self, *identity: Any) -> Path:
        text = json.dumps(identity, sort_keys=True)
        return self._folder / f"{hashlib.sha256(text.encode()).hexdigest()[:32]}.json"

    def _own_path(self, of: Identity, seed: int) -> Path:
        settings = of.cell.settings.up_to(TRAIN) | ({"model": of.source} if of.source else {})
        return self._path(
            of.release or _TRAINING_RELEASE, of.data_hash, of.class_names, settings, seed
        )

    def checkpoint(self, of: Identity, seed: int) -> Path:
        return self._own_path(of, seed).with_suffix(".checkpoint")

    def forget_checkpoint(self, of: Identity, seed: int) -> None:
        self.checkpoint(of, seed).unlink(missing_ok=True)

    def read(self, of: Identity, seed: int) -> tuple[str, Trial] | None:
        """The metric and the trial, or None if it has yet to be run."""
        earlier = [
            self._path(migration.RELEASE, of.data_hash, s, seed) for s in of.earlier_settings
        ]
        for path in (self._own_path(of, seed), *earlier):
            with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
                record = json.loads(path.read_text(encoding="utf-8"))
                trial = Trial(**record["trial"])
                # Another metric means that its release took the targets for another kind.
                is_alike = record["metric"] == of.metric
                is_alike &= record.get("edge_order", of.edge_order) == of.edge_order
                if is_alike and math.isfinite(trial.test):
                    return of.metric, trial
        return None

    def write(self, of: Identity, metric: str, trial: Trial) -> None:
        record = {
            "format": FORMAT_VERSION,
            "relcore": __version__,
            "data": of.cell.data,
            "data_hash": of.data_hash,
            "settings": of.cell.settings.up_to(TRAIN),
            **{key: value for key in ("source", "edge_order") if (value := getattr(of, key))},
            "metric": metric,
            "trial": asdict(trial),
        }
        write_text(self._own_path(of, trial.seed), json.dumps(record))
        self.forget_checkpoint(of, trial.seed)
