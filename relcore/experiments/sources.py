"""Keeps a trial of a user's model from being recorded under a source that it did not run."""

from typing import Any

from relcore.experiments.own_model import builder, is_own, source_hash

_IMPORTED_AS: dict[Any, str] = {}  # each builder's source, when it was first met


def source_of(model: Any) -> str | None:
    """A hash that does not depend on where the source lies; None for a built-in model."""
    if not is_own(model):
        return None
    if callable(model):
        raise ValueError(
            "checkpoints and sweeps cannot tell when a function has changed; name it as "
            "FILE.py:NAME"
        )
    source = source_hash(model)
    if _IMPORTED_AS.setdefault(builder(model), source) != source:
        raise ValueError(
            f"the source of {model} has changed since Python imported it; reload its module, or "
            "start a new process"
        )
    return source


def check_unchanged(model: Any, source: str | None) -> None:
    if source_of(model) != source:
        raise ValueError(f"the source of {model} changed during the sweep; run the sweep again")
