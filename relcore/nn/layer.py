"""What all layers share."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from relcore._ops import Rows, Summand, Term, linear_sums, offsets_of, ops
from relcore.errors import check_integer
from relcore.lifting import as_structure
from relcore.nn.groups import Groups, dimension_groups
from relcore.structure import Structure


def checked_input(x: Any, s: Any) -> Structure:
    s = as_structure(s)
    if not isinstance(x, Tensor) or not x.is_floating_point():
        raise TypeError(
            "x must be a floating tensor (embed categories first), got "
            f"{getattr(x, 'dtype', type(x).__name__)}"
        )
    if x.ndim != 2 or x.shape[0] != s.num_entities:
        raise ValueError(f"x must have shape [{s.num_entities}, channels], got {list(x.shape)}")
    return s


def relation_names(relations: Any) -> list[str]:
    """From a structure or a list of names."""
    names = list(relations.relations if isinstance(relations, Structure) else relations)
    if isinstance(relations, str) or not all(isinstance(name, str) for name in names):
        raise TypeError(
            f"relations must be a structure or a list of relation names, got {relations!r}"
        )
    return names


class Layer(nn.Module):
    """Called as `layer(x, s)`, on a structure or on PyG data from `transforms.Lift`.

    With `num_dims` over 1, cells of each dimension have their own weights.

    A class declared with `mergeable=True` may run on one cell of each colour (see merging.py). It
    must be free of noise, hear only what a cell receives, and take batch statistics through `Dense`
    alone. Its subclasses make no such promise unless they say so too.
    """

    is_mergeable = False

    def __init_subclass__(cls, mergeable: bool = False, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.is_mergeable = mergeable

    def __init__(self, in_channels: int, out_channels: int, num_dims: int = 1) -> None:
        super().__init__()
        self.in_channels = check_integer("in_channels", in_channels, 1)
        self.out_channels = check_integer("out_channels", out_channels, 1)
        self.num_dims = check_integer("num_dims", num_dims, 1)
        # Sums commute with linear maps, so a wide input is narrowed before it is summed.
        self.maps_first = in_channels > 2 * out_channels and num_dims == 1

    @cached_property
    def num_weights(self) -> int:
        """How many act on one entity."""
        return sum(parameter.numel() for parameter in self.parameters()) // self.num_dims

    def forward(self, x: Tensor, s: Any) -> Tensor:
        s = checked_input(x, s)
        if x.shape[1] != self.in_channels:
            raise ValueError(f"x must have {self.in_channels} channels, got {x.shape[1]}")
        return self.compute(x, s, dimension_groups(s, self.num_dims))

    def compute(self, x: Tensor, s: Structure, groups: Groups | None) -> Tensor:
        raise NotImplementedError


def _sparse_features(x: Tensor, s: Structure) -> Term | None:
    """A single graph's own features as a sparse matrix, if they are mostly zeros, as bags of words
    are. Every epoch reads the same ones, so finding their zeros once pays."""
    if (
        torch.compiler.is_compiling()
        or x is not s.x
        or len(s) != 1
        or x.requires_grad
        or x.is_inference()
    ):
        return None

    def compute() -> Term | None:
        if torch.count_nonzero(x) > x.numel() // 8:
            return None
        row, column = x.nonzero().T
        rows = Rows(offsets_of(row.bincount(minlength=len(x))), column.int())
        values, order = x[row, column], ops.group(rows.columns, x.shape[1])[1]
        return Term(rows, rows.transpose(x.shape[1]), False, values, values[order])

    known: dict[str, Any] = s.cached("sparse_features", dict)
    if known.get("x") is not x or known["version"] != x._version:
        with torch.inference_mode(False):
            known.update(x=x, version=x._version, term=compute())
    return known["term"]


def mapped_by_each(x: Tensor, s: Structure, weights: Sequence[Tensor]) -> Sequence[Tensor]:
    """x · Wᵀ for each weight."""
    sparse = _sparse_features(x, s)
    if sparse is not None:
        return linear_sums([[Summand(sparse, weight.T)] for weight in weights])
    return nn.functional.linear(x, torch.cat(list(weights))).split(
        [w.shape[0] for w in weights], dim=1
    )
