"""From text to RDKit's molecules, or to the reason why there is none."""

import math
import re
import sys
from collections.abc import Iterable
from typing import Any

# RDKit stops at a space or at a character that it does not know, and keeps what it has so far.
_WHOLE = re.compile(r"[!-~]+([ \t]+\|[ -~]*\|)?")
_LOG_WORDS = re.compile(r"^\[[\d:]+\] |SMILES Parse Error: | (while parsing|for input):.*")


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


def parse(texts: list[str]) -> Iterable[Any]:
    """What `MolFromSmiles` gives for each, without the steps that it does not need; or None."""
    chem = rdkit().Chem
    with rdkit().rdBase.BlockLogs():
        for text in map(str.strip, texts):
            mol = chem.MolFromSmiles(text, False) if _WHOLE.fullmatch(text) else None
            if mol is None:
                yield None
            elif "|" in text or mol.GetNumHeavyAtoms() < mol.GetNumAtoms():
                yield chem.MolFromSmiles(text)  # which removes hydrogens, and reads extensions
            elif chem.SanitizeMol(mol, catchErrors=True):
                yield None
            else:
                if "@" in text or "/" in text or "\\" in text:
                    chem.AssignStereochemistry(mol, True)
                yield mol


def why_unreadable(text: str) -> str:
    if not (text := text.strip()):
        return "it is empty"
    if not _WHOLE.fullmatch(text):
        return f"it holds {re.sub('[!-~]', '', text)[0]!r}, which is no part of a SMILES"
    with rdkit().rdBase.BlockLogs(), rdkit().rdBase.CaptureErrorLog() as log:
        rdkit().Chem.MolFromSmiles(text)
    reason = " ".join(_LOG_WORDS.sub("", log.messages.partition("\n")[0]).split())
    return reason[:200] or "RDKit cannot read it"
