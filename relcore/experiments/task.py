"""What is to be learnt from a structure: its targets, its splits and how they are scored."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from relcore.settings import Settings
from relcore.structure import Loader, Structure

MASKS = ("train_mask", "val_mask", "test_mask")


class Batch(NamedTuple):
    structure: Structure
    target: Tensor
    weight: Tensor | None = None  # 1 on the vertices that count, when not all do


class Task:
    """Targets belong to the graphs or to the vertices. Vertices of a single graph are split among
    themselves; with several graphs, the graphs are. A negative vertex class means unlabelled."""

    def __init__(self, s: Structure, settings: Settings) -> None:
        y = s.y
        if y is None:
            raise ValueError(
                "the data has no targets (y) to learn; for a file, name them with --targets"
            )
        self.is_per_vertex = "y" in s.vertex_data
        self.splits_vertices = self.is_per_vertex and len(s) == 1
        self.is_regression = (
            y.is_floating_point() if settings.task is None else settings.task == "regression"
        )
        self.readout = settings.readout or (
            "node" if self.is_per_vertex else "root" if "root" in s.graph_data else None
        )
        if (self.readout == "node") != self.is_per_vertex:
            raise ValueError(
                f"readout {self.readout!r} does not fit targets for each "
                f"{'vertex' if self.is_per_vertex else 'graph'}"
            )
        if not bool(y.isfinite().all()):
            raise ValueError("the targets must be finite")
        y = y.flatten(1) if y.ndim > 1 else y[:, None]
        self._is_labelled = torch.ones(len(y), dtype=torch.bool, device=y.device)
        if self.is_regression:
            target, self.out_channels = y.float(), y.shape[1]
        elif y.shape[1] != 1:
            raise ValueError(
                f"classification needs one class for each example, got {y.shape[1]} columns "
                "of targets"
            )
        else:
            if self.is_per_vertex:
                self._is_labelled = y[:, 0] >= 0
            classes = y[self._is_labelled, 0].long().unique()
            target, self.out_channels = (
                torch.searchsorted(classes, y[:, 0].long().contiguous()),
                max(len(classes), 1),
            )

        self._settings, self._table = (
            settings,
            s.vertex_data if self.splits_vertices else s.graph_data,
        )
        self.structure = s = s.with_relations(s.relations)
        s.edge_attr = s.edge_attr if settings.edge_features else None
        s.labels, s.vertex_data, s.graph_data = (
            None,
            {},
            {k: v for k, v in s.graph_data.items() if k == "root"},
        )
        (s.vertex_data if self.is_per_vertex else s.graph_data)["y"] = target
        if self.is_per_vertex:
            s.vertex_data["is_labelled"] = self._is_labelled.float()

    @property
    def metric(self) -> str:
        return "mae" if self.is_regression else "accuracy"

    def split(self, seed: int) -> list[Tensor]:
        """The training, validation and test examples. They depend on the seed alone."""
        has_masks = all(name in self._table for name in MASKS)
        is_given = self._settings.split == "given" or (
            self._settings.split is None and has_masks and not self.splits_vertices
        )
        usable = (
            self._is_labelled.cpu()
            if self.splits_vertices
            else torch.ones(len(self.structure), dtype=torch.bool)
        )
        if is_given and not has_masks:
            raise ValueError(f"split is 'given', but the data lacks one of {', '.join(MASKS)}")
        if is_given:
            masks = [self._table[name].cpu().bool().view(len(usable), -1) for name in MASKS]
            parts = [(mask[:, seed % mask.shape[1]] & usable).nonzero().view(-1) for mask in masks]
        else:
            examples = usable.nonzero().view(-1)
            order = examples[
                torch.randperm(len(examples), generator=torch.Generator().manual_seed(seed))
            ]
            held = max(1, round(len(order) / 10))
            parts = [order[2 * held :], order[:held], order[held : 2 * held]]
        if not all(map(len, parts)):
            raise ValueError(
                "training, validation and test each need an example, got "
                f"{[len(part) for part in parts]}"
            )
        return parts

    def batches(self, examples: Tensor, shuffle: bool = False) -> Iterable[Batch]:
        s = self.structure
        if self.splits_vertices:
            return [
                Batch(s, s.y, torch.zeros(s.num_vertices).index_fill_(0, examples, 1).to(s.device))
            ]
        loader = Loader(s, self._settings.batch_size, shuffle, indices=examples)
        return (Batch(each, each.y, each.vertex_data.get("is_labelled")) for each in loader)

    def loss(self, out: Tensor, batch: Batch) -> Tensor:
        function = F.l1_loss if self.is_regression else F.cross_entropy
        if batch.weight is None:
            return function(out, batch.target)
        losses = function(out, batch.target, reduction="none").view(len(out), -1).mean(1)
        return (losses * batch.weight).sum() / batch.weight.sum().clamp(min=1)

    def totals(self, out: Tensor, batch: Batch) -> Tensor:
        """The batch's examples, with their summed score and loss."""
        weight = torch.ones_like(out[:, 0]) if batch.weight is None else batch.weight
        loss = self.loss(out, batch) * weight.sum()
        score = (
            loss if self.is_regression else 100 * ((out.argmax(1) == batch.target) * weight).sum()
        )
        return torch.stack([weight.sum(), score, loss]).double()
