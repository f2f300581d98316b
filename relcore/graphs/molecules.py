"""Tells molecules, as relcore's or PyG's `from_smiles` gives them, in edge lists and structures."""

from typing import Any

from torch import Tensor

from relcore.errors import as_tensor
from relcore.graphs.edge_lists import VERTEX


def are_molecules(graphs: Any) -> bool:
    return isinstance(graphs.graph_data.get("smiles"), list)


def are_read(graphs: Any) -> Tensor | None:
    """False on the graphs that stand for unreadable rows, which PyG leaves without atoms."""
    if (marks := graphs.graph_data.get("is_read")) is not None:
        return as_tensor("is_read", marks).cpu().bool().view(-1)
    return graphs.bounds(VERTEX).cpu().diff() > 0 if are_molecules(graphs) else None
