"""Batches for training: of whole graphs, or of neighbourhoods in one large complex."""

from relcore.sampling.loader import Loader
from relcore.sampling.neighbourhoods import NeighborLoader

__all__ = ["Loader", "NeighborLoader"]
