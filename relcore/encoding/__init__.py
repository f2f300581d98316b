"""Encodings of each vertex's position in its graph."""

ENCODINGS = ("rwse", "laplacian")  # also their names among a structure's vertex data
