"""A structure with its targets and its split, as batches that can be trained on and scored."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from relcore.encoding import ENCODINGS
from relcore.experiments.metrics import METRICS, score
from relcore.experiments.own_model import builds_whole_models
from relcore.experiments.splits import Split
from relcore.experiments.targets import CLASSES, LABELS, NUMBERS, Targets, find_targets
from relcore.graphs.edge_lists import EDGE, VERTEX
from relcore.graphs.masks import mask_name
from relcore.nn.outputs import Outputs
from relcore.sampling import Loader
from relcore.settings import Settings
from relcore.structure import Structure

_READOUTS = {VERTEX: "node", EDGE: "edge"}
_LOSSES: dict[str, Callable[..., Tensor]] = {
    CLASSES: F.cross_entropy,
    LABELS: F.binary_cross_entropy_with_logits,
    NUMBERS: F.l1_loss,
}

COUNTS = "relcore_counts"  # a name that a user's own data will not have


class Batch(NamedTuple):
    structure: Structure
    target: Tensor
    counts: Tensor | None = None  # True on the targets that count, when not all do


class Scored(NamedTuple):
    out: Tensor
    target: Tensor
    counts: Tensor
    total_loss: Tensor


class _Batches:
    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    def __iter__(self) -> Iterator[Batch]:
        return (Batch(s, s.y, getattr(s, COUNTS, None)) for s in self._loader)


def _check_finite(name: str, values: Tensor | None) -> None:
    if values is None or not values.is_floating_point() or not values.numel():
        return
    if not all(end.isfinite() for end in values.aminmax()):  # no copy of a mapped tensor
        raise ValueError(f"{name} holds NaN or infinity; fill those entries in before training")


def _readout_for(s: Structure, targets: Targets, settings: Settings) -> str | None:
    needed = _READOUTS.get(targets.level)
    readout = settings.readout or needed or ("root" if "root" in s.graph_data else None)
    if readout != needed and (needed or readout in _READOUTS.values()):
        raise ValueError(f"readout {readout!r} does not fit targets for each {targets.level}")
    return readout


def _inputs(s: Structure, targets: Targets, settings: Settings) -> Structure:
    """With only what a model reads, so that batches carry no more."""
    out = s.shallow_copy(
        data_tables={table: {} for table in s.data_tables},
        edge_ends=s.edge_ends if targets.level == EDGE else None,
        flows=tuple(name for name in s.flows if name != "y") + ("y",) * targets.is_flow,
        labels=None,
        class_names=None,
    )
    out.x, out.edge_attr = s.x, s.edge_attr if settings.edge_features else None
    out.graph_data = {key: value for key, value in s.graph_data.items() if key == "root"}
    out.vertex_data = {key: value for key, value in s.vertex_data.items() if key in ENCODINGS}
    for name, values in {"x": out.x, "edge_attr": out.edge_attr, **out.vertex_data}.items():
        _check_finite(name, values)
    if builds_whole_models(settings.model):  # it may read anything but the targets and the split
        out.edge_ends = s.edge_ends
        for table, data in s.data_tables.items():
            out.data_tables[table] |= {
                name: value
                for name, value in data.items()
                if name not in ("y", "edge_attr") and not mask_name(name)
            }
    return out


class Task:
    def __init__(self, s: Structure, settings: Settings) -> None:
        self.targets = targets = find_targets(s, settings)
        self.split = Split(s, targets, settings)
        self.readout = _readout_for(s, targets, settings)
        if settings.head_width and settings.batch_size == 1 and targets.level not in _READOUTS:
            raise ValueError("the head's batch norms need a batch_size over 1; or set head_width 0")
        self.metric = targets.metric
        self.outputs = Outputs(targets.kind, targets.names, targets.classes)
        self.device, self._batch_size = s.device, settings.batch_size
        self._scales = settings.scale_targets and targets.is_regression
        self._loss = F.mse_loss if self.metric == "rmse" else _LOSSES[targets.kind]
        self.structure = self._aiming_at(_inputs(s, targets, settings), targets.values)

    def _aiming_at(self, s: Structure, y: Tensor) -> Structure:
        y = y.float() if y.is_floating_point() else y
        s.data_tables[self.targets.level]["y"] = y.to(s.device)
        return s

    def fitted(self, training: Tensor) -> "Task":
        """With whatever is fitted on the training examples."""
        if not self._scales:
            return self
        values, is_labelled = self.targets.values, self.targets.is_labelled
        seen = values.where(is_labelled & self.split.rows(training)[:, None], torch.nan)
        # A shifted flow would no longer change sign with direction.
        mean = seen.nanmean(0).nan_to_num(0) * (not self.targets.is_flow)
        scale = (seen - mean).square().nanmean(0).sqrt()
        scale = scale.where(scale > 1e-12 * mean.abs(), 1)  # a constant varies by rounding alone
        task = copy.copy(self)
        task.outputs = self.outputs._replace(mean=tuple(mean.tolist()), scale=tuple(scale.tolist()))
        scaled = ((values - mean) / scale).where(is_labelled, 0)
        task.structure = self._aiming_at(self.structure.shallow_copy(), scaled)
        return task

    def seen_in(self, training: Tensor) -> Structure:
        """The graphs that training reads. A model that is built on them takes its categories, and
        so its initial weights, from no held-out graph."""
        graphs = self.split.graphs(training)
        return self.structure if len(graphs) == len(self.structure) else self.structure[graphs]

    def batches(self, examples: Tensor, shuffle: bool = False) -> Iterable[Batch]:
        """Can be iterated many times, in a new order each if it shuffles."""
        s, known = self.structure.shallow_copy(), self.targets.is_labelled
        rows, table = self.split.rows(examples), s.data_tables[self.targets.level]
        if self.targets.level in _READOUTS or not known[rows].all():
            table[COUNTS] = (known & (rows[:, None] if known.ndim > 1 else rows)).to(s.device)
        if len(s) == 1:  # as it is, with all that it has cached
            return [Batch(self.structure, s.y, table.get(COUNTS))]
        return _Batches(Loader(s, self._batch_size, shuffle, indices=self.split.graphs(examples)))

    def held_out(self, examples: Tensor) -> Iterable[Batch]:
        """Batches that are scored many times."""
        return list(self.batches(examples))

    def attach(self, model: nn.Module) -> None:
        """Called with the model that the next batches are for."""

    def after_backward(self, model: nn.Module) -> None:
        """Called before each step of the optimizer."""

    def test(self, model: nn.Module, examples: Tensor) -> tuple[float, bool]:
        """The score, and whether it rests on sampled neighbours."""
        return self.evaluate(model, self.batches(examples))[0], False

    def loss(self, out: Tensor, batch: Batch) -> Tensor:
        """The mean over the targets that count. It never waits for a device."""
        # torch would broadcast [rows] against [rows, 1].
        if out.shape != (shape := (batch.target.shape[0], self.targets.out_channels)):
            raise ValueError(
                f"the model must give a row for each {self.targets.level}, in the shape "
                f"{list(shape)} for this batch, got {list(out.shape)}"
            )
        if batch.counts is None:
            return self._loss(out, batch.target)
        losses = self._loss(out, batch.target, reduction="none").where(batch.counts, 0)
        return losses.sum() / batch.counts.sum().clamp(min=1)

    def evaluate(self, model: nn.Module, batches: Iterable[Batch]) -> tuple[float, float]:
        """The score, in the targets' own units, and the loss; NaN if an output that counts is not
        finite."""
        return self.score_of(self.gathered(model, batches))

    def gathered(self, model: nn.Module, batches: Iterable[Batch]) -> list[Scored]:
        model.eval()
        with torch.no_grad():
            return [self.scored(model(batch.structure), batch) for batch in batches]

    def scored(self, out: Tensor, batch: Batch) -> Scored:
        counts = batch.counts
        if counts is None:
            counts = torch.ones_like(batch.target, dtype=torch.bool)
        return Scored(out, batch.target, counts, (self.loss(out, batch) * counts.sum()).view(1))

    def score_of(self, gathered: Sequence[Scored]) -> tuple[float, float]:
        out, target, known, totals = (torch.cat(each).cpu() for each in zip(*gathered))
        rows = known.view(len(known), -1).any(1)
        out, target, known = out[rows].double(), target[rows], known[rows]
        if not out[known].isfinite().all():
            return math.nan, math.nan
        return self._score(out, target, known), float(totals.double().sum() / known.sum())

    def _score(self, out: Tensor, target: Tensor, known: Tensor) -> float:
        if self.outputs.scale is not None:  # the mean cancels in an error
            scale = out.new_tensor(self.outputs.scale)
            out, target = out * scale, target * scale
        elif METRICS[self.metric].ranks:
            # Logits rank as probabilities do, and do not round to a tie at 0 or 1.
            target, known = self.targets.as_answers(target, known)
            if self.targets.kind == CLASSES:
                out = out.diff(dim=1) if out.shape[1] == 2 else out.log_softmax(1)
        elif self.metric == "accuracy":
            out = out.argmax(1) if self.targets.kind == CLASSES else out > 0
        return score(self.metric, target.double().numpy(), out.double().numpy(), known.numpy())
