"""The one training loop, for every task."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from relcore.experiments.checkpoints import Checkpoint
from relcore.experiments.metrics import METRICS
from relcore.experiments.optimizers import OPTIMIZERS
from relcore.experiments.own_model import build_model, check_reads_rewiring, is_own
from relcore.experiments.schedules import Progress, goes_on, rate_of
from relcore.experiments.task import Batch, Task
from relcore.nn import Model
from relcore.settings import Settings


@dataclass
class Trial:
    """Scores are in the task's metric, at the best validation epoch."""

    seed: int
    test: float = math.nan
    validation: float = math.nan
    best_epoch: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    validation_by_epoch: list[float] = field(default_factory=list)
    has_diverged: bool = False  # training stopped there, after the epoch that is scored
    parameters: int | None = None  # None in records from before they were counted
    is_test_sampled: bool = False  # its score rests on sampled neighbours


def train(
    task: Task,
    settings: Settings,
    seed: int,
    on_epoch: Callable[[int, float], object] | None = None,
    checkpoint: Path | None = None,
) -> tuple[Trial, nn.Module]:
    """Trains one model, and returns it as it was at its best validation epoch.

    The test examples are scored once, after that epoch has been chosen. With `checkpoint`, the
    trial goes on from that file, and leaves it for the caller to delete.
    """
    device = task.device
    with torch.random.fork_rng([device] if device.type == "cuda" else []), torch.enable_grad():
        torch.manual_seed(seed)
        training = _Training(task, settings, seed)
        training.run(on_epoch, Checkpoint(checkpoint, device))
        return training.scored(), training.model


class _Training:
    def __init__(self, task: Task, settings: Settings, seed: int) -> None:
        self._clocks = time.perf_counter(), time.process_time()
        self._parts = task.split.parts(seed)
        self._task = task = task.fitted(self._parts[0])
        self._settings, s = settings, task.seen_in(self._parts[0])
        model = build_model(settings, s, task.targets.out_channels, task.readout)
        self.model = model.to(task.device)
        if isinstance(model, Model):
            model.encoder.ignores_edges = not settings.edge_features
            model.outputs = task.outputs
            model.source = {"smiles": settings.smiles} if settings.smiles else {}
        task.attach(self.model)
        self._optimizer = OPTIMIZERS[settings.optimizer](model, settings.lr, settings.weight_decay)
        self._trial, self._progress = Trial(seed), Progress(settings.lr)
        self._best_rank = -math.inf, -math.inf
        self._best_weights: dict[str, Tensor] | None = None
        self._is_over = False

    def run(self, on_epoch: Callable[[int, float], object] | None, checkpoint: Checkpoint) -> None:
        task, settings, trial = self._task, self._settings, self._trial
        batches = task.batches(self._parts[0], shuffle=True)
        held_out = task.held_out(self._parts[1])
        if is_own(settings.model) and settings.rewire != "none" and not settings.neighbors:
            check_reads_rewiring(self.model, next(iter(held_out)).structure)
        if (state := checkpoint.resume()) is not None:
            self._restore(state)
        while not self._is_over:
            epoch = len(trial.validation_by_epoch) + 1
            self._optimizer.param_groups[0]["lr"] = rate_of(epoch, self._progress, settings)
            self._train_on(batches, epoch > settings.epochs - settings.frozen_epochs)
            score, loss = task.evaluate(self.model, held_out)
            trial.has_diverged = not math.isfinite(loss)
            self._is_over = trial.has_diverged or not self._note(epoch, score, loss)
            if self._is_over or checkpoint.is_due:
                checkpoint.write(self._state())
            if on_epoch is not None and not trial.has_diverged:
                on_epoch(epoch, score)

    def _train_on(self, batches: Iterable[Batch], is_frozen: bool) -> None:
        optimizer, most = self._optimizer, self._settings.clip
        self.model.train()
        for part in self.model.modules() if is_frozen else ():
            if hasattr(part, "running_mean"):  # the weights then fit the map that is scored
                part.eval()
        for batch in batches:
            optimizer.zero_grad()
            self._task.loss(self.model(batch.structure), batch).backward()
            self._task.after_backward(self.model)
            if most is not None:
                nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], most, foreach=True)
            optimizer.step()

    def _note(self, epoch: int, score: float, loss: float) -> bool:
        """Whether to go on."""
        trial, settings = self._trial, self._settings
        is_error = METRICS[self._task.metric].is_error
        trial.validation_by_epoch.append(score)
        # Small validation sets tie often, and the lower loss settles it.
        if (rank := (-score if is_error else score, -loss)) > self._best_rank:
            self._best_rank, trial.validation, trial.best_epoch = rank, score, epoch
            self._best_weights = {k: v.clone() for k, v in self.model.state_dict().items()}
        if epoch == settings.epochs:
            return False
        return epoch <= settings.warmup or goes_on(self._progress, settings, score, loss, is_error)

    def _count_time(self) -> None:
        before, self._clocks = self._clocks, (time.perf_counter(), time.process_time())
        self._trial.seconds += self._clocks[0] - before[0]
        self._trial.cpu_seconds += self._clocks[1] - before[1]

    def _state(self) -> dict[str, Any]:
        self._count_time()
        return {
            "weights": self.model.state_dict(),
            "optimizer": self._optimizer.state_dict(),
            "trial": asdict(self._trial),
            "progress": asdict(self._progress),
            "best": (self._best_rank, self._best_weights),
            "is_over": self._is_over,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["weights"])
        self._optimizer.load_state_dict(state["optimizer"])
        vars(self._trial).update(state["trial"])
        self._progress, self._is_over = Progress(**state["progress"]), state["is_over"]
        self._best_rank, self._best_weights = state["best"]

    def scored(self) -> Trial:
        task, trial = self._task, self._trial
        if self._best_weights is None:
            raise ArithmeticError(
                "training diverged in its first epoch; scale the features, or lower lr or layers"
            )
        self.model.load_state_dict(self._best_weights)
        self.model.zero_grad()
        trial.parameters = sum(p.numel() for p in self.model.parameters() if not is_lazy(p))
        trial.test, trial.is_test_sampled = task.test(self.model, self._parts[2])
        if not math.isfinite(trial.test):
            raise ArithmeticError(
                "the model's outputs on the test examples are not finite, so there is no score; "
                "scale the features, or lower lr or layers"
            )
        self._count_time()
        return trial
