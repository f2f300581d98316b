"""Runs a layer in one native call, and once for each set of cells that it cannot tell apart.

A layer's `forward` runs on a stand-in for x, which notes each use of the public pieces
(recording.py) as a program (program.py). A layer that does anything else runs as written, with each
of its pieces as a program of its own. Nothing here changes a result by more than rounding.
"""

from relcore.engine.entry import fuses, record, unfused
from relcore.engine.recording import Pending, Unrecordable

__all__ = ["Pending", "Unrecordable", "fuses", "record", "unfused"]
