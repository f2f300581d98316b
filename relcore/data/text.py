"""Opens users' files, and holds what they may say about one."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".graphmlz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
SMILES_SUFFIXES = (".smi", ".smiles", ".ism", ".cxsmiles")


class TextFormat(NamedTuple):
    """What a user may settle when a file leaves it unclear."""

    header: bool | None = None
    delimiter: str | None = None
    comment: str | None = None
    encoding: str = "utf-8-sig"
    format: str | None = None
    columns: tuple[str, ...] | None = None
    target_columns: tuple[str, ...] | None = None


class UnclearFile(ValueError):
    """A mistake whose message names the file and the remedy."""

    def __init__(self, path: Path, message: str, line: int | None = None) -> None:
        super().__init__(f"{path}{f', line {line}' if line else ''}: {message}")


def suffix_of(path: Path) -> str:
    """The ending under any compression."""
    if path.suffix.lower() == ".graphmlz":
        return ".graphml"
    return (path.with_suffix("") if path.suffix.lower() in OPENERS else path).suffix.lower()


def open_file(path: Path, mode: str, **options: Any) -> Any:
    return OPENERS.get(path.suffix.lower(), open)(path, mode, **options)


def read_text(path: Path, encoding: str) -> str:
    advice = "save it as UTF-8, or name its encoding with --encoding (such as utf-16 or cp1252)"
    try:
        with open_file(path, "rt", encoding=encoding) as file:
            text = file.read()
    except UnicodeError:
        name = encoding.removesuffix("-sig")
        raise UnclearFile(path, f"this is not {name} text; {advice}") from None
    except LookupError:
        raise ValueError(f"--encoding names no known encoding: {encoding!r}") from None
    except (EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error) as error:
        raise UnclearFile(path, f"this is not a complete {path.suffix} file ({error})") from None
    if "\0" in text:
        raise UnclearFile(path, f"this holds NUL characters; {advice}")
    return text
