"""relcore beside its fastest peers. Run `python -m benchmarks --help` in the source folder."""

import importlib
import os
import sys
from pathlib import Path

if "RELCORE_EMULATOR" in os.environ:  # here, since the emulator must load before torch does
    sys.path.append(str(Path(__file__).parents[1] / "python_tests"))
    importlib.import_module("emulator.plugin")
