"""Relational structures: one table of fields, and all that is done to it as a whole."""

from relcore.structure.structure import Structure, load, pack

__all__ = ["Structure", "load", "pack"]
