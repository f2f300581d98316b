"""Reads the atoms and bonds of many molecules at once from `Mol.ToBinary`.

Asking RDKit for each atom's properties costs more than parsing does. Its binary form is versioned,
and holds a header, the atoms, the bonds and the rings, each list between tags. A record's flags say
which fields it has. Only the usual records are read here; a molecule with any other, or whose tags
are not where they should be, is left to the caller.
"""

import struct
from typing import NamedTuple

import numpy as np

_VERSION = struct.pack("<Iii", 0xDEADBEEF, 0, 16)
_HEADER = 30
_BEFORE_ATOMS, _BEFORE_BONDS, _BEFORE_RINGS, _AFTER_RINGS = 0x01, 0x0B, 0x42, 0x17
_MOST_ATOMS_FOR_BYTES = 255  # a larger molecule numbers its atoms in four bytes

# An atom: its element, these flags, four bytes that list its fields, and a byte for each field.
_AROMATIC, _NO_IMPLICIT_HS = 0x40, 0x20
_CHARGE, _CHIRALITY, _HYBRIDIZATION, _EXPLICIT_HS, _VALENCE, _IMPLICIT_HS, _RADICALS = (
    1 << bit for bit in range(1, 8)
)
# A bond: its two atoms, these flags, and its fields. Its stereo is followed by a list of two atoms.
_CONJUGATED, _TYPE, _DIRECTION, _STEREO = 0x20, 0x08, 0x04, 0x02
_SP3, _SINGLE = 4, 1  # what a missing field stands for

# A record's size, by the width of an atom's number and by one of its own bytes.
_WIDTH, _BYTE = np.mgrid[:5, :256]
_ATOM_SIZES = 6 + np.bitwise_count(_BYTE).astype(np.int64)
_BOND_SIZES = 2 * _WIDTH + 1 + np.bitwise_count(_BYTE & (_TYPE | _DIRECTION))
_BOND_SIZES += (_BYTE & _STEREO > 0) * (2 + 2 * _WIDTH)
_RING_SIZES = _WIDTH * (1 + _BYTE)


class Decoded(NamedTuple):
    """In RDKit's own numbers. The rows of a molecule that is not understood hold anything."""

    atoms: np.ndarray  # [9, atoms], in the order of PyG's features
    bonds: np.ndarray  # [5, bonds]: the two atoms, type, stereo, and whether it is conjugated
    is_understood: np.ndarray


def _ranks(counts: np.ndarray) -> np.ndarray:
    """0, 1, ... for each count in turn."""
    return np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)


class _Reader:
    def __init__(self, pickles: list[bytes], num_atoms: np.ndarray) -> None:
        self.data = np.frombuffer(b"".join(pickles), np.uint8)
        self.sizes = np.fromiter(map(len, pickles), np.int64, len(pickles))
        self.at = self.sizes.cumsum() - self.sizes + _HEADER - 1
        self.width = np.where(num_atoms > _MOST_ATOMS_FOR_BYTES, 4, 1)
        self.is_understood = np.array([each.startswith(_VERSION) for each in pickles])

    def byte(self, places: np.ndarray) -> np.ndarray:
        return self.data.take(places, mode="clip")

    def number(self, places: np.ndarray, width: np.ndarray | int) -> np.ndarray:
        """Up to 65,535, which the caller sees to."""
        return self.byte(places) + (self.byte(places + 1) * (width > 1)).astype(np.int32) * 256

    def expect(self, tag: int) -> None:
        self.is_understood &= self.byte(self.at) == tag
        self.at = self.at + 1

    def reject(self, is_unusual: np.ndarray, counts: np.ndarray) -> None:
        molecules = np.searchsorted(counts.cumsum(), np.flatnonzero(is_unusual), side="right")
        self.is_understood[molecules] = False

    def records(self, counts: np.ndarray, key: np.ndarray | int, sizes: np.ndarray) -> np.ndarray:
        """Where each record has the byte that gives its size, which is `key` bytes into it.

        All molecules step from record to record together, those with the most in front.
        """
        order = np.argsort(-counts)
        left = np.searchsorted(-counts[order], -np.arange(counts.max()))
        at, rows, found = (self.at + key)[order], 256 * self.width[order], [counts[:0]]
        for count in left.tolist():
            found.append(now := at[:count].copy())
            at[:count] += sizes.take(rows[:count] + self.byte(now))
        self.at[order] = at
        self.at -= key
        places, first = np.empty(counts.sum(), np.int64), (counts.cumsum() - counts)[order]
        places[first[_ranks(left)] + np.arange(len(left)).repeat(left)] = np.concatenate(found)
        return places

    def fields(self, at: np.ndarray, flags: np.ndarray, *order: int) -> dict[int, np.ndarray]:
        """The bytes from `at` on, one for each flag that is set; 0 for the others."""
        values = {}
        for flag in order:
            is_set = flags & flag > 0
            values[flag], at = self.byte(at) * is_set, at + is_set
        return values


def _atoms(reader: _Reader, counts: np.ndarray) -> np.ndarray:
    """Degrees count only the hydrogens so far, and no atom is in a ring yet."""
    reader.expect(_BEFORE_ATOMS)
    at = reader.records(counts, 2, _ATOM_SIZES)
    flags, listed = reader.byte(at - 1), reader.byte(at)
    unknown = flags & (0xFF ^ _AROMATIC ^ _NO_IMPLICIT_HS) | listed & 1 | reader.byte(at + 1)
    reader.reject(unknown, counts)
    field = reader.fields(at + 4, listed, *(1 << bit for bit in range(1, 8)))
    hydrogens = field[_EXPLICIT_HS] + field[_IMPLICIT_HS] * (flags & _NO_IMPLICIT_HS == 0)
    columns = [
        reader.byte(at - 2),
        field[_CHIRALITY],
        hydrogens,
        field[_CHARGE].view(np.int8),
        hydrogens,
        field[_RADICALS],
        np.where(listed & _HYBRIDIZATION, field[_HYBRIDIZATION], _SP3),
        flags & _AROMATIC > 0,
        np.zeros_like(flags),
    ]
    return np.stack(columns, dtype=np.int32)


def _bonds(reader: _Reader, counts: np.ndarray) -> np.ndarray:
    reader.expect(_BEFORE_BONDS)
    at, width = reader.records(counts, 2 * reader.width, _BOND_SIZES), reader.width.repeat(counts)
    flags = reader.byte(at)
    reader.reject(flags & (0xFF ^ _AROMATIC ^ _CONJUGATED ^ _TYPE ^ _DIRECTION ^ _STEREO), counts)
    field = reader.fields(at + 1, flags, _TYPE, _DIRECTION, _STEREO)
    after_stereo = reader.byte(at + 2 + np.bitwise_count(flags & (_TYPE | _DIRECTION)))
    reader.reject((flags & _STEREO > 0) & (after_stereo != 2), counts)
    columns = [
        reader.number(at - 2 * width, width),
        reader.number(at - width, width),
        np.where(flags & _TYPE, field[_TYPE], _SINGLE),
        field[_STEREO],
        flags & _CONJUGATED > 0,
    ]
    return np.stack(columns, dtype=np.int32)


def _ring_atoms(reader: _Reader) -> tuple[np.ndarray, np.ndarray]:
    """Each ring's atoms, and their molecules."""
    reader.expect(_BEFORE_RINGS)
    counts = reader.number(reader.at, 4) * reader.is_understood
    reader.at += 4
    at, owner = reader.records(counts, 0, _RING_SIZES), np.arange(len(counts)).repeat(counts)
    reader.reject(reader.number(at, reader.width[owner]) > 255, counts)
    reader.expect(_AFTER_RINGS)
    sizes = reader.byte(at).astype(np.int64) * reader.is_understood[owner]
    owner = owner.repeat(sizes)
    width = reader.width[owner]
    return reader.number(at.repeat(sizes) + width * (1 + _ranks(sizes)), width), owner


def decode(pickles: list[bytes], num_atoms: np.ndarray, num_bonds: np.ndarray) -> Decoded:
    """Of one molecule or more."""
    reader, first = _Reader(pickles, num_atoms), num_atoms.cumsum() - num_atoms
    reader.is_understood &= num_atoms < 1 << 16
    atoms, bonds = _atoms(reader, num_atoms), _bonds(reader, num_bonds)
    members, owner = _ring_atoms(reader)
    atoms[8, first[owner] + members] = True
    ends = bonds[:2] + first.repeat(num_bonds)
    if not reader.is_understood.all():
        ends = ends[:, reader.is_understood.repeat(num_bonds)]
    atoms[2] += np.bincount(ends.ravel(), minlength=atoms.shape[1])
    return Decoded(atoms, bonds, reader.is_understood)
