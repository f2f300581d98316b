"""Runs a command, and turns a user's mistake into one line and a status."""

import importlib
import json
import math
import os
import sys
import traceback
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

from relcore.cli.arguments import build_parser
from relcore.settings import OWN_MODULE_PREFIX


class Outcome(NamedTuple):
    """What each command's `main(arguments)` returns."""

    summary: str
    json: dict[str, Any]
    status: int = 0


def printable(text: str) -> str:
    """Users' labels must not steer the terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else repr(c)[1:-1] for c in text)


def _strict_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _strict_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict_json(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _one_line(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    return " ".join(str(error).split()) or type(error).__name__


def _place_in_own_code(error: BaseException) -> str:
    """Where a user's model file went wrong."""
    frames = traceback.walk_tb(error.__traceback__)
    own = [
        (f, line)
        for f, line in frames
        if f.f_globals.get("__name__", "").startswith(OWN_MODULE_PREFIX)
    ]
    return f" ({own[-1][0].f_code.co_filename}, line {own[-1][1]})" if own else ""


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    # What the libraries say to each other is not the user's business.
    warnings.filterwarnings("ignore", category=FutureWarning, module="torch")
    try:
        outcome = importlib.import_module(f"relcore.cli.{arguments.command}").main(arguments)
        text = (
            json.dumps(_strict_json(outcome.json)) if arguments.json else printable(outcome.summary)
        )
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
        return int(outcome.status)
    except KeyboardInterrupt:
        print("relcore: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (
        ValueError,
        TypeError,
        IndexError,
        OSError,
        ImportError,
        MemoryError,
        ArithmeticError,
        RuntimeError,
    ) as error:
        if os.environ.get("RELCORE_DEBUG"):
            raise
        print(
            f"relcore: error: {printable(_one_line(error) + _place_in_own_code(error))}",
            file=sys.stderr,
        )
        return 1
