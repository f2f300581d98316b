"""Norms are torch's own modules: one for all cells, or a list with one for each dimension."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from relcore.engine import Pending
from relcore.engine.trimming import Trimmed, on_rows
from relcore.errors import check_choice
from relcore.internals import is_watched, parts_of

NormChoice = str | Callable[[int], nn.Module] | None
NORMS: dict[str | None, Any] = {
    "batch": nn.BatchNorm1d,
    "layer": nn.LayerNorm,
    "none": None,
    None: None,
}
_BY_ROW = (type(None), nn.Identity, nn.LayerNorm, nn.RMSNorm, nn.GroupNorm)
# On a CPU, torch's batch norm keeps one running sum in float32, which drifts over more rows.
_MOST_ROWS_FOR_TORCH = 1 << 13


def make_norm(norm: NormChoice, channels: int, num_dims: int = 1) -> nn.Module | None:
    if not callable(norm):
        check_choice("norm", norm, NORMS)
    make = norm if callable(norm) else NORMS[norm]
    if make is None or num_dims == 1:
        return make and make(channels)
    return nn.ModuleList(make(channels) for _ in range(num_dims))


def check_is_by_row(norm: nn.Module | None) -> None:
    """In evaluation, a row of a sampled batch must not depend on which others were drawn."""
    for each in norm if isinstance(norm, nn.ModuleList) else [norm]:
        is_batch_norm = type(each) in (nn.BatchNorm1d, nn.SyncBatchNorm)
        if not (each.track_running_stats if is_batch_norm else type(each) in _BY_ROW):  # type: ignore[union-attr]
            raise ValueError(
                f"a sampled batch needs a norm that is known to evaluate each row on its own, such "
                f"as torch's BatchNorm1d, LayerNorm or RMSNorm; got {type(each).__name__}"
            )


def normalised(norm: Any, z: Any, s: Any) -> Any:
    """Batch norm over fewer than two rows has no variance, and uses the running statistics."""
    if norm is None:
        return z
    if type(z) is Trimmed:
        check_is_by_row(norm)
        return on_rows(lambda x, levels, at: normalised(norm, x[0], levels.structure(at)), [z])
    norms = parts_of(norm) if isinstance(norm, nn.ModuleList) else [norm]
    if type(z) is Pending:
        return z.normalised(norms)
    if len(norms) == 1:
        return _of_all(norms[0], z)
    if all(map(_is_plain, norms)):
        return _batch_norms(norms, z, s.dim.clamp(max=len(norms) - 1))
    offsets, order = s.dimension_groups(len(norms))
    parts = z.index_select(0, order).split(offsets.diff().tolist())
    joined = torch.cat([_of_all(each, part) for each, part in zip(norms, parts)])
    return torch.empty_like(joined).index_copy(0, order.long(), joined)


def _is_plain(norm: nn.Module) -> bool:
    is_usual = type(norm) is nn.BatchNorm1d and norm.affine and norm.track_running_stats
    return is_usual and (torch.compiler.is_compiling() or not is_watched(norm))


def _of_all(norm: Any, z: Tensor) -> Tensor:
    if isinstance(norm, nn.BatchNorm1d) and norm.track_running_stats and z.shape[0] < 2:
        statistics = norm.running_mean, norm.running_var
        return F.batch_norm(z, *statistics, norm.weight, norm.bias, False, 0.0, norm.eps)
    drifts = z.is_cpu and norm.training and not torch.compiler.is_compiling()
    if (
        drifts
        and z.shape[0] > _MOST_ROWS_FOR_TORCH
        and z.dtype != torch.float64
        and _is_plain(norm)
    ):
        return _batch_norms([norm], z.double(), z.new_zeros(len(z), dtype=torch.long)).to(z.dtype)
    return norm(z)


def _batch_norms(norms: list[Any], z: Tensor, group: Tensor) -> Tensor:
    """All at once, so that no size depends on the data and a GPU never waits."""
    dtype = torch.promote_types(z.dtype, norms[0].weight.dtype)
    mean, variance, gamma, beta = (
        torch.stack([getattr(norm, name) for norm in norms]).to(dtype)
        for name in ("running_mean", "running_var", "weight", "bias")
    )
    wide = z.to(dtype)
    with torch.autocast(z.device.type, enabled=False):
        member = (group[:, None] == torch.arange(len(norms), device=z.device)).to(dtype)
        if any(norm.training for norm in norms):
            count = member.sum(0)[:, None]
            measures = torch.stack(
                [own > 1 if norm.training else own < 0 for norm, own in zip(norms, count)]
            )
            batch_mean = member.T @ wide / count.clamp(min=1)
            squares = member.T @ (wide - member @ batch_mean).square()
            mean = torch.where(measures, batch_mean, mean)
            variance = torch.where(measures, squares / count.clamp(min=1), variance)
            _track(norms, measures, mean, variance * torch.where(measures, count / (count - 1), 1))
        scale = gamma * torch.stack([own + norm.eps for norm, own in zip(norms, variance)]).rsqrt()
        return ((wide - member @ mean) * (member @ scale) + member @ beta).to(z.dtype)


@torch.no_grad()
def _track(norms: list[Any], measures: Tensor, means: Tensor, variances: Tensor) -> None:
    for norm, counts, mean, variance in zip(norms, measures, means, variances):
        seen = norm.num_batches_tracked.add_(counts[0])
        share = norm.momentum if norm.momentum is not None else 1 / seen.clamp(min=1)
        for running, now in ((norm.running_mean, mean), (norm.running_var, variance)):
            running.add_((now - running) * share)
