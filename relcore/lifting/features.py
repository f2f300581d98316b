"""Carries the input's features and targets onto the entities."""

import torch
from torch import Tensor

from relcore._ops import Product, Term, admit, linear_sum
from relcore.structure import Structure

NO_CODE = -1  # the category of an entity that the attribute does not describe


def as_matrix(name: str, values: Tensor) -> Tensor:
    """Floating features, or int64 category codes, with one column or more."""
    values = values.flatten(1) if values.ndim > 1 else values[:, None]
    if values.is_complex():
        raise TypeError(f"{name} must be real, got {values.dtype}")
    if values.dtype == torch.bool:
        return values.to(torch.get_default_dtype())
    if values.is_floating_point():
        return values
    values = values.long()
    if values.numel() and int(values.min()) < 0:
        raise ValueError(
            f"integer {name} holds categories, which cannot be negative; pass {name}.float() "
            "for numbers"
        )
    return values


def pool_vertices(s: Structure, x: Tensor, pooling: str) -> Tensor:
    """Each entity's mean or sum of `x` over its vertices."""
    cells = s.cell_rows
    if cells is None:
        return x
    # The transpose only serves the gradient.
    back = (
        s.cached("cells_by_vertex", lambda: cells.transpose(s.num_vertices))
        if x.requires_grad
        else cells
    )
    scale = (
        cells.sizes().to(torch.promote_types(x.dtype, torch.float32)).reciprocal_()
        if pooling == "mean"
        else None
    )
    return linear_sum([Product(Term(cells, back, row_scale=scale), x)])


def on_dimension(s: Structure, values: Tensor, dim: int) -> Tensor:
    """A row for each entity: `values` on the cells of this dimension, and nothing elsewhere."""
    if s.small_dim is None:
        return values
    out = values.new_full(
        (s.num_entities, *values.shape[1:]), 0 if values.is_floating_point() else NO_CODE
    )
    rows = s.vertex_entities() if dim == 0 else (s.small_dim == dim).nonzero().view(-1)
    return out.index_copy_(0, rows, values)


def entity_features(s: Structure, x: Tensor | None) -> Tensor:
    if x is None:
        if s.pooling == "sum":
            return pool_vertices(s, torch.ones(s.num_vertices, 1, device=s.device), "sum")
        return torch.ones(s.num_entities, 1, device=s.device)
    if x.is_floating_point():
        return pool_vertices(s, x, s.pooling)
    if s.has_vertex_entities:
        return on_dimension(s, x, 0)  # a model embeds these codes, then pools them
    widths = [int(column.max()) + 1 if len(column) else 1 for column in x.T]
    admit(12.0 * len(x) * sum(widths), "One-hot categories", "Embed them before the lift")
    one_hot = torch.cat([torch.nn.functional.one_hot(c, w) for c, w in zip(x.T, widths)], dim=1)
    return pool_vertices(s, one_hot.to(torch.get_default_dtype()), s.pooling)
