"""Finds a torch to build against, without importing it."""

import os
import subprocess
import sys

OLDEST = (2, 11)
_QUESTION = (
    "from importlib import metadata, util;"
    "print(metadata.version('torch'));"
    "print(util.find_spec('torch').submodule_search_locations[0])"
)


def folder() -> str | None:
    """The build environment's torch, or else the one in the environment being installed into."""
    # pip hides the latter from a build through these variables.
    unhidden = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PYTHONNOUSERSITE")}
    for environment in (dict(os.environ), unhidden):
        answer = subprocess.run(
            [sys.executable, "-c", _QUESTION], env=environment, capture_output=True, text=True
        )
        if answer.returncode == 0:
            version, path = answer.stdout.splitlines()[-2:]
            if tuple(map(int, version.split(".")[:2])) >= OLDEST:
                return path
    return None
