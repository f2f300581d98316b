"""Linear maps of an input that is too wide to sum over a relation first."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from relcore._ops import Rows, Summand, Term, linear_sums, ops

WIDE = 256  # channels, past which a layer's input is mapped first


def _sparse(x: Tensor, s: Any) -> Term | None:
    """x as a sparse matrix if it is mostly zeros, as bags of words are. It may have changed
    without a trace, so only the transpose is kept from one call to the next."""
    found = [] if x.requires_grad or x.is_cuda else ops.nonzero_rows(x, x.numel() // 8)
    if not found:
        return None
    known: dict[str, Any] = {} if s is None else s.cached(("nonzeros", x.shape[1]), dict)
    if not known or not all(map(torch.equal, known["found"], found)):
        with torch.inference_mode(False):
            offsets, columns, values = found = [part.clone() for part in found]
            rows, order = Rows(offsets, columns), ops.group(columns, x.shape[1])[1]
            term = Term(rows, rows.transpose(x.shape[1]), False, values, values[order])
        known.update(found=found, term=term)
    return known["term"]


def mapped_by_each(x: Tensor, s: Any, weights: Sequence[Tensor]) -> Sequence[Tensor]:
    """x · Wᵀ for each weight."""
    sparse = _sparse(x, s)
    if sparse is not None:
        return linear_sums([[Summand(sparse, weight.T)] for weight in weights])
    return [torch.nn.functional.linear(x, weight) for weight in weights]
