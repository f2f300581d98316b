"""Batches for training."""

from relcore.sampling.loader import Loader

__all__ = ["Loader"]
