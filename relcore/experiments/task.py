"""A structure with its targets and its split, as batches that can be trained on and scored."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from relcore.experiments.splits import Split
from relcore.experiments.targets import find_targets
from relcore.nn.outputs import Outputs
from relcore.sampling import Loader
from relcore.settings import Settings
from relcore.structure import Structure


class Batch(NamedTuple):
    structure: Structure
    target: Tensor
    counts: Tensor | None = None  # True on the targets that count, when not all do


class Batches:
    def __init__(self, loader: Loader) -> None:
        self.loader = loader

    def __iter__(self) -> Iterator[Batch]:
        return (Batch(s, s.y, getattr(s, "counts", None)) for s in self.loader)


def _check_finite(name: str, values: Tensor | None) -> None:
    if values is not None and values.is_floating_point() and not values.isfinite().all():
        raise ValueError(f"{name} holds NaN or infinity; fill those entries in before training")


class Task:
    def __init__(self, s: Structure, settings: Settings) -> None:
        self.targets = targets = find_targets(s, settings)
        self.split = Split(s, targets, settings)
        self.readout = settings.readout or (
            "node" if targets.is_per_vertex else "root" if "root" in s.graph_data else None
        )
        if (self.readout == "node") != targets.is_per_vertex:
            raise ValueError(
                f"readout {self.readout!r} does not fit targets for each "
                f"{'vertex' if targets.is_per_vertex else 'graph'}"
            )
        self._batch_size = settings.batch_size
        # Batches carry only what the model reads.
        x, edge_attr = s.x, s.edge_attr if settings.edge_features else None
        root = {key: value for key, value in s.graph_data.items() if key == "root"}
        self.structure = s = s.shallow_copy(
            data_tables={table: {} for table in s.data_tables}, edge_ends=None, labels=None
        )
        s.x, s.edge_attr, s.graph_data, s.class_names = x, edge_attr, root, None
        _check_finite("x", s.x)
        _check_finite("edge_attr", s.edge_attr)
        self._table(s)["y"] = targets.values.to(s.device)

    def _table(self, s: Structure) -> dict[str, Tensor]:
        return s.vertex_data if self.targets.is_per_vertex else s.graph_data

    @property
    def metric(self) -> str:
        return "mae" if self.targets.is_regression else "accuracy"

    @property
    def outputs(self) -> Outputs:
        kind = "numbers" if self.targets.is_regression else "classes"
        return Outputs(kind, classes=self.targets.classes)

    def fitted(self, training: Tensor) -> "Task":
        """With whatever is fitted on the training examples."""
        return self

    def evaluate(self, model: nn.Module, batches: Sequence[Batch]) -> tuple[float, float]:
        """The score and the loss; NaN if an output that counts is not finite."""
        model.eval()
        with torch.no_grad():
            totals = [self.totals(model(batch.structure), batch) for batch in batches]
        count, score, loss = torch.stack(totals).sum(0).tolist()
        return score / count, loss / count

    def batches(self, examples: Tensor, shuffle: bool = False) -> Iterable[Batch]:
        """Can be iterated many times, in a new order each if it shuffles."""
        s, counts = (
            self.structure.shallow_copy(),
            self.targets.is_labelled,
        )
        if self.split.of_vertices:
            is_chosen = torch.zeros(s.num_vertices, dtype=torch.bool).index_fill_(0, examples, True)
            counts = counts & (is_chosen[:, None] if counts.ndim > 1 else is_chosen)
            examples = (torch.searchsorted(s.vertex_ptr.cpu(), examples, right=True) - 1).unique()
        if self.targets.is_per_vertex or not counts[examples].all():
            self._table(s)["counts"] = counts.to(s.device)
        if len(s) == 1:  # as it is, with all that it has cached
            return [Batch(self.structure, s.y, self._table(s).get("counts"))]
        return Batches(Loader(s, self._batch_size, shuffle, indices=examples))

    def loss(self, out: Tensor, batch: Batch) -> Tensor:
        function = F.l1_loss if self.targets.is_regression else F.cross_entropy
        if batch.counts is None:
            return function(out, batch.target)
        losses = function(out, batch.target, reduction="none").where(batch.counts, 0)
        return losses.sum() / batch.counts.sum().clamp(min=1)

    def totals(self, out: Tensor, batch: Batch) -> Tensor:
        """How many targets count, and their summed score and loss; NaN for an infinite output."""
        counts = batch.counts
        counts = torch.ones_like(batch.target, dtype=torch.bool) if counts is None else counts
        score = loss = self.loss(out, batch) * counts.sum()
        is_finite = out.isfinite()
        if not self.targets.is_regression:
            score = 100.0 * ((out.argmax(1) == batch.target) & counts).sum()
            is_finite = is_finite.all(1)
        totals = torch.stack([counts.sum().double(), score.double(), loss.double()])
        return totals.where((is_finite | ~counts).all(), torch.nan)
