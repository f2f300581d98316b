"""Runs layers on a sampled batch, each on only the cells that later ones need.

A batch is a stack of levels (levels.py). Each aggregation leads from one level's cells to the next
one's, which are the first of them, and the last level holds the seeds. A value knows its level
(trimmed.py), so no row that lacks its neighbours is ever computed, and none can be read.
"""

from relcore.engine.trimming.levels import NOTHING, Block, Levels, Plan, Step, Use
from relcore.engine.trimming.relation import SampledRelation
from relcore.engine.trimming.trimmed import Trimmed, on_rows, own_rows, trimmed

__all__ = [
    "NOTHING",
    "Block",
    "Levels",
    "Plan",
    "SampledRelation",
    "Step",
    "Trimmed",
    "Use",
    "on_rows",
    "own_rows",
    "trimmed",
]
