"""The one training loop, for every task."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from relcore.capturing import CapturedSteps, can_capture
from relcore.experiments.metrics import METRICS
from relcore.experiments.task import Batch, Batches, Task
from relcore.nn import Model
from relcore.settings import Settings


@dataclass
class Trial:
    """Scores are accuracies in percent, or mean absolute errors, at the best validation epoch."""

    seed: int
    test: float = math.nan
    validation: float = math.nan
    best_epoch: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    validation_by_epoch: list[float] = field(default_factory=list)
    has_diverged: bool = False  # training stopped there, after the epoch that is scored


def _epoch(
    model: nn.Module, task: Task, optimizer: torch.optim.Optimizer, batches: Iterable[Batch]
) -> Callable[[], object]:
    def plain() -> None:
        for batch in batches:
            optimizer.zero_grad()
            task.loss(model(batch.structure), batch).backward()
            optimizer.step()

    def loss(out: Tensor, *targets: Tensor) -> Tensor:
        return task.loss(out, Batch(task.structure, *targets))

    if not can_capture(task.structure.device) or not isinstance(batches, Batches):
        return plain
    loader = batches.loader
    targets = [name for name in ("y", "counts") if hasattr(loader.structure, name)]
    return CapturedSteps(model, loss, optimizer, loader, targets=targets, warn=False).run


class _Patience:
    """Counts the epochs since a score last beat its record by a factor."""

    def __init__(self, factor: float, is_error: bool) -> None:
        self._factor, self._sign = (1 / factor, -1) if is_error else (factor, 1)
        self._goal, self.waited = -math.inf, 0

    def update(self, score: float) -> None:
        self.waited += 1
        if self._sign * score > self._goal:
            self._goal, self.waited = self._sign * score * self._factor, 0


def train(
    task: Task, settings: Settings, seed: int, on_epoch: Callable[[float], object] | None = None
) -> tuple[Trial, nn.Module]:
    """Trains one model, and returns it as it was at its best validation epoch.

    The test examples are scored once, after that epoch has been chosen.
    """
    device = task.structure.device
    with torch.random.fork_rng([device] if device.type == "cuda" else []), torch.enable_grad():
        torch.manual_seed(seed)
        return _train(task, settings, seed, on_epoch)


def _train(
    task: Task, settings: Settings, seed: int, on_epoch: Callable[[float], object] | None
) -> tuple[Trial, nn.Module]:
    started, cpu_started = time.perf_counter(), time.process_time()
    training, validation, test = task.split.parts(seed)
    task = task.fitted(training)
    model = Model(
        settings.model,
        task.structure,
        task.targets.out_channels,
        settings.hidden,
        settings.layers,
        dropout=settings.dropout,
        readout=task.readout,
        per_dimension=settings.per_dimension,
    ).to(task.structure.device)
    model.encoder.ignores_edges = not settings.edge_features
    rate, least_loss = settings.lr, math.inf
    optimizer = torch.optim.Adam(
        model.parameters(), rate, weight_decay=settings.weight_decay, fused=True
    )
    batches, held_out = task.batches(training, shuffle=True), list(task.batches(validation))
    run_epoch = _epoch(model, task, optimizer, batches)
    stop, decay = (
        _Patience(settings.stop_factor, METRICS[task.metric].is_error),
        _Patience(1, METRICS[task.metric].is_error),
    )
    trial, best, best_state = Trial(seed), (-math.inf, -math.inf), None
    for epoch in range(1, settings.epochs + 1):
        model.train()
        run_epoch()
        score, loss = task.evaluate(model, held_out)
        if not math.isfinite(loss):
            trial.has_diverged = True
            break
        trial.validation_by_epoch.append(score)
        # Small validation sets tie often, and the lower loss settles it.
        if (rank := (-score if METRICS[task.metric].is_error else score, -loss)) > best:
            best, trial.validation, trial.best_epoch = rank, score, epoch
            best_state = {name: value.clone() for name, value in model.state_dict().items()}
        if on_epoch is not None:
            on_epoch(score)
        stop.update(score)
        decay.update(score)
        # A score on few examples can sit still for long while the loss shows that learning goes on.
        if settings.lr_watches_loss and loss < least_loss:
            least_loss, decay.waited = loss, 0
        if decay.waited > settings.lr_patience:
            rate, decay.waited = rate * settings.lr_factor, 0
            optimizer.param_groups[0]["lr"] = rate
        if stop.waited >= settings.patience or rate < settings.min_lr:
            break
    if best_state is None:
        raise ArithmeticError(
            "training diverged in its first epoch; scale the features, or lower lr or layers"
        )
    model.load_state_dict(best_state)
    trial.test = task.evaluate(model, list(task.batches(test)))[0]
    if not math.isfinite(trial.test):
        raise ArithmeticError(
            "the model's outputs on the test examples are not finite, so there is no score; "
            "scale the features, or lower lr or layers"
        )
    trial.seconds, trial.cpu_seconds = (
        time.perf_counter() - started,
        time.process_time() - cpu_started,
    )
    return trial, model
