"""Signed boundaries.

An edge points from its lower vertex to its higher. A 2-cell runs along its vertices, and its face
i joins vertices i and i + 1. Face i of a higher simplex omits vertex i.
"""

import torch
from torch import Tensor

from relcore._ops import Term, ops
from relcore.errors import check_integer
from relcore.structure.structure import Structure


def signed_boundary(s: Structure) -> Term:
    """All Bₖᵀ in one matrix of entities: each cell's row holds ±1 at its faces."""
    if s.incidence is None or s.cell_rows is None or not s.is_oriented:
        raise ValueError(
            "signed boundaries need a simplicial or cell complex, such as the clique or ring lift"
        )
    (faces, cofaces), cells = s.incidence, s.cell_rows

    def compute() -> Term:
        cell = faces.row_of_slots()
        place = torch.arange(cell.shape[0], device=s.device) - faces.offsets[cell]
        start, dim = cells.offsets[cell], s.dim[cell]
        rises = (
            cells.columns[start + place] < cells.columns[start + (place + 1) % cells.sizes()[cell]]
        )
        is_positive = torch.where(dim == 2, rises, (place % 2 == 0) == (dim > 2))
        sign = is_positive.float() * 2 - 1
        return Term(faces, cofaces, False, sign, sign[ops.group(faces.columns, s.num_entities)[1]])

    return s.cached("signed_boundary", compute)


def boundary_matrix(s: Structure, k: int) -> Tensor:
    k = check_integer("k", k)
    term = signed_boundary(s)
    assert term.weight is not None
    cell, face = term.rows.entries()
    is_row, is_column = s.dim == k - 1, s.dim == k
    wanted = is_column[cell]
    index = torch.stack([is_row.cumsum(0)[face[wanted]] - 1, is_column.cumsum(0)[cell[wanted]] - 1])
    shape = int(is_row.sum()), int(is_column.sum())
    return torch.sparse_coo_tensor(
        index, term.weight[wanted], shape, check_invariants=False
    ).coalesce()
