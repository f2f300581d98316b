"""Structures from graphs whose edges have types."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from relcore.errors import as_indices, check_range
from relcore.graphs import read_edge_lists
from relcore.lifting.cells import Lifted
from relcore.lifting.features import carry_data
from relcore.relations import Relation
from relcore.structure import Structure


def from_edge_types(
    graphs: Any, edge_type: Any = None, *, names: Sequence[str] | None = None, num_nodes: Any = None
) -> Structure:
    """One directed binary relation for each edge type. As in PyG, row 0 of `edge_index` sends.

    `edge_type` defaults to the graphs' attribute of that name, and `names` to "0", "1", ...

    Example:
        >>> edges, types = torch.tensor([[0, 1], [1, 2]]), torch.tensor([0, 1])
        >>> s = relcore.from_edge_types(edges, types, names=["cites", "wrote"])
        >>> s.relations["wrote"].index.tolist()  # 2 hears 1
        [[2], [1]]
    """
    given = read_edge_lists(graphs, num_nodes)
    if edge_type is None and "edge_type" not in given.edge_data:
        raise ValueError("edge_type must be given, or be an attribute of the graphs")
    types: Tensor = as_indices(
        "edge_type", given.edge_data["edge_type"] if edge_type is None else edge_type
    )
    if edge_type is not None and given.is_regrouped:
        raise ValueError("this batch's edges are not in order of their graphs; set batch.edge_type")
    if types.shape != given.edge_index.shape[1:]:
        raise ValueError(
            f"edge_type must have shape [{given.edge_index.shape[1]}], got {list(types.shape)}"
        )
    count = (
        len(names) if names is not None else min(int(types.max()) + 1, 2**20) if len(types) else 0
    )
    check_range("edge_type", types, count)
    order = types.argsort(stable=True)
    sizes = types.bincount(minlength=count).tolist()
    indices = given.packed_edge_index().flip(0)[:, order].split(sizes, dim=1) if count else ()
    weights = (
        given.edge_data["edge_weight"][order].split(sizes)
        if count and "edge_weight" in given.edge_data
        else [None] * count
    )
    relations = dict(zip(names or map(str, range(count)), map(Relation, indices, weights)))
    if len(relations) < count:
        raise ValueError(f"names must be distinct, got {names}")
    s = Structure(given.num_vertices, relations, ptr=given.ptr)
    s.recipe = ({"step": "from_edge_types", "names": list(relations)},)
    return carry_data(Lifted(s), given, "mean")
