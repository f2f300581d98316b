"""Fast topological and relational message passing for PyTorch."""

import importlib.util
import os
import sys

__version__ = "0.4.0"

# The command reads its arguments first, so that --help waits for no torch. There the same names
# load on first use.
if os.path.basename((sys.argv or [""])[0]) != "relcore":
    from relcore._public import *  # noqa: F403
    from relcore._public import __all__ as __all__


def __getattr__(name: str) -> object:
    if name == "__all__" or (name.isidentifier() and not name.startswith("_")):
        # Those that bring in PyG or matplotlib always load on first use.
        if importlib.util.find_spec(f"relcore.{name}"):
            return importlib.import_module(f"relcore.{name}")
        public = importlib.import_module("relcore._public")
        if name in ("__all__", *public.__all__):
            return globals().setdefault(name, getattr(public, name))
    raise AttributeError(f"module 'relcore' has no attribute {name!r}")
