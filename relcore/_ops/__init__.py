"""The only user of torch.ops: it loads the kernels and gives them shapes and gradients."""

from relcore._ops import fakes, gradients  # noqa: F401  (importing them registers them)
from relcore._ops.calls import ops, require_memory
from relcore._ops.linear import Summand, linear_sum, linear_sums, sum_type
from relcore._ops.native import build_info
from relcore._ops.progress import progress
from relcore._ops.rows import Rows, Term, offsets_of, size_scale, sum_terms

__all__ = [
    "Rows",
    "Summand",
    "Term",
    "build_info",
    "linear_sum",
    "linear_sums",
    "offsets_of",
    "ops",
    "progress",
    "require_memory",
    "size_scale",
    "sum_terms",
    "sum_type",
]
