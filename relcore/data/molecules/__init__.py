"""Molecules from SMILES. RDKit is imported only when one is read."""

from relcore.data.molecules.graphs import Molecules, from_smiles
from relcore.data.molecules.murcko import scaffolds
from relcore.data.molecules.tables import read_smiles

__all__ = ["Molecules", "from_smiles", "read_smiles", "scaffolds"]
