"""Which entities share parameters and batch statistics."""

from typing import Any, NamedTuple

from torch import Tensor

from relcore._ops import ops
from relcore.structure import Structure


class Groups(NamedTuple):
    """Entities by cell dimension, each group with parameters of its own; or one group of all."""

    of_row: Any = None
    offsets: Any = None
    rows: Any = None
    copies: Tensor | None = None  # how often batch norm counts each row; in fused stages only


def dimension_groups(s: Structure, num_dims: int) -> Groups | None:
    """Cells past the last dimension share its parameters."""
    if num_dims == 1:
        return None if s.copies is None else Groups(copies=s.copies)

    def compute() -> Groups:
        dim = s.dim.clamp(max=num_dims - 1)
        offsets, rows = ops.group(dim.int(), num_dims)
        return Groups(dim, offsets, rows, s.copies)

    return s.cached(("dimension_groups", num_dims), compute)
