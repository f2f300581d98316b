"""What a cell of text stands for: nothing, a number, or a class."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

_MISSING = {"", "na", "n/a", "nan", "null", "#n/a", "<na>", "n.a.", "\\n"}
# Gaps among numbers. Among words they may be classes.
DOUBTFUL_GAPS = {"None", "?", "-", "."}
_NUMBER = re.compile(r"[+-]?(([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?|[iI]nf)")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}")


def is_missing(text: str | None) -> bool:
    return text is None or text in DOUBTFUL_GAPS or text.lower() in _MISSING


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text.replace("−", "-")) is not None


def to_number(text: str) -> float:
    return float(text.replace(",", ".").replace("−", "-"))


def canonical(text: str) -> str:
    """One spelling for texts that differ only in how an accent is encoded."""
    return unicodedata.normalize("NFC", text)


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def names_smiles(name: str) -> bool:
    return "smiles" in name.lower() or name.lower() in ("smi", "smile")


def as_numbers(texts: Sequence[str]) -> list[float] | None:
    """None unless all are numbers. A decimal comma is read where it can be nothing else."""
    if not all(map(is_number, texts)):
        return None
    commas = [text for text in texts if "," in text]
    if commas and (all(map(_GROUPED.fullmatch, commas)) or any("." in text for text in texts)):
        raise ValueError(
            f"cannot tell whether the comma in the target {commas[0]!r} marks decimals or "
            "thousands; write the numbers with a decimal point and no grouping"
        )
    return list(map(to_number, texts))


def encode_targets(cells: Iterable[str | None]) -> tuple[Tensor, tuple[str, ...] | None]:
    """Fractions come back as floats, with NaN for a gap. Anything else comes back as positions
    among the sorted names, which are returned too, with -1 for a gap."""
    texts = [None if text is None else canonical(text) for text in cells]
    used = {text for text in texts if text is not None}
    names = sorted(text for text in used if not is_missing(text))
    if (numbers := as_numbers(names)) is None:
        names = sorted({*names, *(used & DOUBTFUL_GAPS)})
    if numbers and not all(map(float.is_integer, numbers)):
        value: dict[str | None, float] = dict(zip(names, numbers))
        return torch.tensor([value.get(text, math.nan) for text in texts]), None
    code: dict[str | None, int] = {name: i for i, name in enumerate(names)}
    return torch.tensor([code.get(text, -1) for text in texts], dtype=torch.long), tuple(names)
