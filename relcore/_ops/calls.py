"""The ops as the package calls them: with its own exceptions, and on any device."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch

from relcore._ops import native
from relcore._ops.progress import poll
from relcore.errors import SizeLimitError
from relcore.internals import skipping_autograd, tree_leaves, tree_map_only

PORTABLE_OPS = [
    "simple_graph", "edge_sources", "group", "transpose", "list_entries", "list_tuples",
    "list_pairs", "slice_graphs", "lift_triangles", "linear_sum", "shared_sum",
    "shared_sum_backward", "tuple_reduce", "tuple_reduce_backward", "sparse_sum", "power_rows",
    "power_entries", "extended_forman", "forman_curvature", "tuple_checksum", "face_signs",
    "select_entries", "typed_edges", "attention", "attention_backward", "scatter_rows",
    "scatter_rows_backward", "gather_rows", "softmax_rows", "softmax_rows_backward",
    "run_program", "run_program_backward", "segment_rows", "size_scale",
]  # fmt: skip
HOST_OPS = [
    "lift_cliques", "lift_rings", "lift_ksets", "balanced_curvature", "ollivier_curvature",
    "rewire_afr", "rewire_sdrf", "rewire_borf", "prune", "rewire_fosr", "spectral_gap",
    "join_components", "rewire_influence", "refine_colours", "colour_tuples",
    "edge_betweenness", "list_balls", "distinct_cells", "build_complex", "walk_returns",
    "laplacian_vectors", "rewire_digl", "rewire_laser", "collapse_listed", "append_pairs",
    "append_edges", "list_complex",
]  # fmt: skip
CPU_ONLY_OPS = [
    "dropout_factors", "nonzero_rows", "rewire_gtr", "sample_rows", "sample_cells", "number_cells",
    "arrange_cells",
]  # fmt: skip

WITHOUT_DERIVATIVE = [
    "attention", "attention_backward", "scatter_rows", "scatter_rows_backward", "run_program",
    "run_program_backward", "nonzero_rows", "sparse_sum", "gather_rows", "softmax_rows",
    "softmax_rows_backward",
]  # fmt: skip

library = torch.library.Library("relcore", "IMPL")


def _below_autograd(op: Any) -> Callable[..., Any]:
    """The package supplies these gradients itself, so it skips the kernel that refuses them."""

    def call(*arguments: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            return op(*arguments)
        with skipping_autograd():
            return op(*arguments)

    return call


def _with_our_errors(name: str) -> Callable[..., Any]:
    op = getattr(torch.ops.relcore, name).default

    if name in WITHOUT_DERIVATIVE:
        op = _below_autograd(op)

    def call(*arguments: Any) -> Any:
        try:
            return op(*arguments)
        except MemoryError as error:
            raise SizeLimitError(str(error)) from None
        except RuntimeError:
            poll.release()
            raise

    return call


def _through_host(name: str) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        device = next(a.device for a in tree_leaves(arguments) if getattr(a, "is_cuda", False))
        on_host = tree_map_only(torch.Tensor, torch.Tensor.cpu, arguments)
        result = getattr(torch.ops.relcore, name)(*on_host)
        return tree_map_only(torch.Tensor, lambda tensor: tensor.to(device), result)

    return call


def refuse_cuda(*_: Any) -> None:
    raise RuntimeError(
        "relcore has no CUDA kernels here, because "
        f"{native.why_cuda_was_left_out() or 'torch has no CUDA'}. Move the tensors to the CPU, or "
        "rebuild in relcore's source folder: RELCORE_CUDA=ON pip install --force-reinstall "
        "--no-deps ."
    )


ops = SimpleNamespace(**{n: _with_our_errors(n) for n in PORTABLE_OPS + HOST_OPS + CPU_ONLY_OPS})
for _name in HOST_OPS:
    library.impl(_name, _through_host(_name), "CUDA")
for _name in [] if native.has_cuda else PORTABLE_OPS:
    library.impl(_name, refuse_cuda, "CUDA")


def require_memory(wanted: float, what: str, advice: str) -> None:
    """The kernels' memory limit, for results that Python allocates."""
    if not native.module.memory_allows(wanted):
        limit = native.module.memory_limit()
        raise SizeLimitError(
            f"{what} would take {wanted / 1e9:.3g} GB, over the limit of {limit / 1e9:.3g} GB. "
            f"{advice}, or set RELCORE_MEMORY_LIMIT (in GB) higher."
        )
