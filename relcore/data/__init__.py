"""Data sets by name, users' files, and the synthetic tasks."""

from relcore.data.loading import Dataset, load_dataset
from relcore.data.molecules import Molecules
from relcore.data.synthetic import neighbors_match, ring_transfer, tree_match
from relcore.data.text import TextFormat

__all__ = [
    "Dataset",
    "Molecules",
    "TextFormat",
    "load_dataset",
    "neighbors_match",
    "ring_transfer",
    "tree_match",
]
