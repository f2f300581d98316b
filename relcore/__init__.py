"""Fast topological and relational message passing for PyTorch."""

import importlib
import os
import sys

__version__ = "0.4.0"

# The command imports what it needs after it has read its arguments, so --help waits for no torch.
if os.path.basename((sys.argv or [""])[0]) != "relcore":
    from relcore._public import *  # noqa: F403
    from relcore._public import __all__ as __all__


def __getattr__(name: str) -> object:
    # These bring in PyG or matplotlib, so they load on first use.
    if name in ("data", "experiments", "report", "transforms"):
        return importlib.import_module(f"relcore.{name}")
    raise AttributeError(f"module 'relcore' has no attribute {name!r}")
