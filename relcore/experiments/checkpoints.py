"""A trial's state between two epochs, on disk."""

import hashlib
import json
import os
import time
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from relcore import __version__
from relcore.atomic import replacing
from relcore.experiments.sources import source_of
from relcore.settings import TRAIN, Settings
from relcore.structure import Structure
from relcore.structure.flat import flatten

SECONDS_APART = float(os.environ.get("RELCORE_CHECKPOINT_SECONDS", 60))


class Checkpoint:
    def __init__(self, path: Path | None, device: torch.device) -> None:
        self._path, self._device, self._written = path, device, time.monotonic()

    @property
    def is_due(self) -> bool:
        return self._path is not None and time.monotonic() - self._written >= SECONDS_APART

    def write(self, state: dict[str, Any]) -> None:
        if self._path is None:
            return
        random = [torch.get_rng_state()]
        random += [torch.cuda.get_rng_state(self._device)] if self._device.type == "cuda" else []
        with replacing(self._path) as temporary:
            torch.save({"relcore": __version__, "random": random, "state": state}, temporary)
        self._written = time.monotonic()

    def resume(self) -> dict[str, Any] | None:
        """Also puts the random generators back. A file that cannot be used only costs time."""
        if self._path is None or not self._path.exists():
            return None
        try:
            found = torch.load(self._path, map_location="cpu", weights_only=True)
        except Exception:  # damage shows as any of several errors
            return None
        if found.get("relcore") != __version__:
            return None
        torch.set_rng_state(found["random"][0])
        for state in found["random"][1:]:
            torch.cuda.set_rng_state(state, self._device)
        return found["state"]


def paths_in(
    folder: str | os.PathLike[str], s: Structure, settings: Settings, seeds: range
) -> list[Path]:
    """Named by all that decides each trial, so that no other resumes from them."""
    description, arrays = flatten(s)
    named = [settings.up_to(TRAIN), source_of(settings.model), description]
    digest = hashlib.sha256(json.dumps(named, sort_keys=True, default=str).encode())
    for key, value in sorted(arrays.items()):
        digest.update(key.encode())
        if not isinstance(value, Tensor):
            digest.update(repr(list(value)).encode())
        elif value.numel():
            digest.update(value.detach().cpu().flatten().contiguous().view(torch.uint8).numpy())
    Path(folder).mkdir(parents=True, exist_ok=True)
    return [Path(folder, f"{digest.hexdigest()[:32]}-{seed}.checkpoint") for seed in seeds]
