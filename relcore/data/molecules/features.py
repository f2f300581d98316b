"""The atom and bond features of PyG's `from_smiles`, as packed arrays.

A feature is a position in one of PyG's lists. A value that a list lacks gets the position after its
last, where PyG raises an error.
"""

from typing import Any

import numpy as np

from relcore.data.molecules import pickles
from relcore.data.molecules.parsing import parse, rdkit

# PyG's lists, in RDKit's numbers.
ATOM_VALUES = {
    "atomic_num": range(119),
    "chirality": range(9),
    "degree": range(11),
    "formal_charge": range(-5, 7),
    "num_hs": range(9),
    "num_radical_electrons": range(5),
    "hybridization": (0, 1, 2, 3, 4, 6, 7, 8),  # without SP2D
    "is_aromatic": range(2),
    "is_in_ring": range(2),
}
BOND_VALUES = {"bond_type": range(22), "stereo": range(6), "is_conjugated": range(2)}


def _codes(columns: np.ndarray, lists: dict[str, Any]) -> np.ndarray:
    out = np.empty(columns.shape[::-1], np.uint8)
    for i, values in enumerate(lists.values()):
        table = np.full(max(values) - min(values) + 3, len(values), np.uint8)
        table[np.array(values) - min(values) + 1] = range(len(values))
        out[:, i] = table.take(columns[i] - min(values) + 1, mode="clip")
    return out


def _one_by_one(mol: Any) -> tuple[np.ndarray, np.ndarray]:
    """What `pickles.decode` gives, through RDKit's documented calls."""
    atoms = [
        (
            atom.GetAtomicNum(),
            atom.GetChiralTag(),
            atom.GetTotalDegree(),
            atom.GetFormalCharge(),
            atom.GetTotalNumHs(),
            atom.GetNumRadicalElectrons(),
            atom.GetHybridization(),
            atom.GetIsAromatic(),
            atom.IsInRing(),
        )
        for atom in mol.GetAtoms()
    ]
    bonds = [
        (
            b.GetBeginAtomIdx(),
            b.GetEndAtomIdx(),
            b.GetBondType(),
            b.GetStereo(),
            b.GetIsConjugated(),
        )
        for b in mol.GetBonds()
    ]
    return np.array(atoms, np.int32).reshape(-1, 9).T, np.array(bonds, np.int32).reshape(-1, 5).T


def featurize(texts: list[str]) -> dict[str, np.ndarray]:
    """Of one text or more. An unreadable one has no atoms. Each molecule numbers its own."""
    nothing = rdkit().Chem.Mol()
    mols = (nothing if mol is None else mol for mol in parse(texts))
    stored, *counts = zip(*((m.ToBinary(0), m.GetNumAtoms(), m.GetNumBonds()) for m in mols))
    num_atoms, num_bonds = np.array(counts)
    atoms, bonds, is_understood = pickles.decode(list(stored), num_atoms, num_bonds)
    first_atom, first_bond = num_atoms.cumsum() - num_atoms, num_bonds.cumsum() - num_bonds
    rows = np.flatnonzero(~is_understood & (num_atoms > 0))
    for mol, row in zip(parse([texts[row] for row in rows]), rows):
        atoms[:, first_atom[row] :][:, : num_atoms[row]], own = _one_by_one(mol)
        bonds[:, first_bond[row] :][:, : num_bonds[row]] = own

    # Both directions of each bond, sorted as PyG has them.
    senders, receivers = bonds[:2].T.ravel(), bonds[1::-1].T.ravel()
    keys = (senders + first_atom.repeat(2 * num_bonds)) * num_atoms.max() + receivers
    order = np.argsort(keys, kind="stable")
    return {
        "num_atoms": num_atoms,
        "num_edges": 2 * num_bonds,
        "x": _codes(atoms, ATOM_VALUES),
        "senders": senders.take(order),
        "receivers": receivers.take(order),
        "edge_attr": _codes(bonds[2:], BOND_VALUES).take(order >> 1, axis=0),
    }
