"""From text to RDKit's molecules, or to the reason why there is none."""

import math
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any

# RDKit stops at a space or at a character that it does not know, and keeps what it has so far.
_WHOLE = re.compile(r"[!-~]+([ \t]+\|[ -~]*\|)?")
_HYDROGEN = re.compile(r"\[\d*(H(?![a-z])|#0*1(?!\d))")
_MAY_BE_METAL = re.compile(r"\[(?![CNOScno][@H+\]-])|\*")
_LOG_WORDS = re.compile(r"^\[[\d:]+\] |SMILES Parse Error: | (while parsing|for input):.*")
_BLOCK = 32  # molecules that take each step in a row, which is a fifth faster than one by one


def rdkit() -> Any:
    try:
        import rdkit.Chem
    except ImportError as error:
        raise ModuleNotFoundError(
            f"reading molecules needs RDKit ({error}); install relcore's extra `chem`, or run: "
            "pip install rdkit",
            name="rdkit",
        ) from None
    return rdkit


def as_texts(texts: Iterable[Any]) -> list[str]:
    """A gap, such as None or pandas' NaN, becomes an empty text."""
    if isinstance(texts, str):
        return [texts]
    if hasattr(texts, "columns") or isinstance(texts, dict | set) or not hasattr(texts, "__iter__"):
        raise TypeError(f"texts must be a list or a column of SMILES, got {type(texts).__name__}")
    listed = texts.to_pylist() if hasattr(texts, "to_pylist") else list(texts)
    missing = getattr(sys.modules.get("pandas"), "NA", None)
    for row, text in enumerate(listed):
        if isinstance(text, str):
            listed[row] = str(text)
        elif text is None or text is missing or (isinstance(text, float) and math.isnan(text)):
            listed[row] = ""
        else:
            raise TypeError(f"texts must hold SMILES, and row {row} is a {type(text).__name__}")
    return listed


def _parse_block(texts: list[str], chem: Any) -> list[Any]:
    every_step = int(chem.SANITIZE_ALL)
    fewer_steps = every_step & ~chem.SANITIZE_CLEANUP_ORGANOMETALLICS
    mols: list[Any] = [None] * len(texts)
    unfinished = []
    for i, text in enumerate(texts):
        if not _WHOLE.fullmatch(text):
            continue
        if "|" in text or _HYDROGEN.search(text):
            mols[i] = chem.MolFromSmiles(text)  # which removes hydrogens, and reads extensions
        elif (mol := chem.MolFromSmiles(text, False)) is not None:
            unfinished.append((i, mol, every_step if _MAY_BE_METAL.search(text) else fewer_steps))
    for i, mol, steps in unfinished:
        mols[i] = None if chem.SanitizeMol(mol, steps, True) else mol
    for i, mol, _ in unfinished:
        if mols[i] is not None and ("@" in texts[i] or "/" in texts[i] or "\\" in texts[i]):
            chem.AssignStereochemistry(mol, True)
    return mols


def parse(texts: list[str]) -> Iterator[Any]:
    """What `MolFromSmiles` gives for each, without the steps that it does not need; or None."""
    with rdkit().rdBase.BlockLogs():
        for start in range(0, len(texts), _BLOCK):
            yield from _parse_block(
                list(map(str.strip, texts[start : start + _BLOCK])), rdkit().Chem
            )


def why_unreadable(text: str) -> str:
    if not (text := text.strip()):
        return "it is empty"
    if not _WHOLE.fullmatch(text):
        return f"it holds {re.sub('[!-~]', '', text)[0]!r}, which is no part of a SMILES"
    with rdkit().rdBase.BlockLogs(), rdkit().rdBase.CaptureErrorLog() as log:
        rdkit().Chem.MolFromSmiles(text)
    reason = " ".join(_LOG_WORDS.sub("", log.messages.partition("\n")[0]).split())
    return reason[:200] or "RDKit cannot read it"
