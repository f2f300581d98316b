"""Encodings of each vertex's position in its graph."""

from relcore.encoding.encode import ENCODINGS, checked_options, encode, encodings_of

__all__ = ["ENCODINGS", "checked_options", "encode", "encodings_of"]
