"""Relations as SciPy matrices, and values on the 1-cells as values on the user's edges."""

from typing import Any

import torch
from torch import Tensor

from relcore.errors import check_range
from relcore.relations import collapse
from relcore.structure.table import Table


def to_scipy(s: Table, name: str | None) -> Any:
    from scipy.sparse import csr_array

    relation = None if name is None else s.relation(name)
    rows, values = collapse(s) if relation is None else relation.matrix(min(1, relation.arity - 1))
    arrays = tuple(part.cpu().numpy() for part in (values, rows.columns, rows.offsets))
    matrix = csr_array(arrays, shape=(s.num_entities, s.num_entities))
    matrix.eliminate_zeros()  # where signs have cancelled
    return matrix


def edge_cells(s: Table, edge_index: Tensor) -> tuple[Tensor, Tensor]:
    """Each edge's 1-cell, and its sign: 1 along the cell, -1 against it, and 0 for a loop."""
    if s.face_rows is None or not s.is_oriented or not s.max_dim:
        raise ValueError("this needs edges among the entities, as the clique and ring lifts have")
    check_range("edge_index", edge_index, s.num_vertices)
    cells = s.complex()
    entities = (cells.dim == 1).nonzero().view(-1)
    starts = cells.cells.offsets[entities]
    u, v = (cells.cells.columns[starts + end].long() for end in (0, 1))
    keys = torch.cat([u * s.num_vertices + v, u.new_tensor([s.num_vertices**2])])
    wanted = edge_index.amin(0) * s.num_vertices + edge_index.amax(0)
    place, sign = torch.searchsorted(keys, wanted), (edge_index[1] - edge_index[0]).sign()
    if bool((strange := (keys[place] != wanted) & (sign != 0)).any()):
        raise ValueError(f"{edge_index[:, strange][:, 0].tolist()} is no edge of this structure")
    return torch.cat([entities, entities.new_zeros(1)])[place], sign
