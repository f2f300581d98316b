"""The learning rate of each epoch, and when to stop."""

import math
from dataclasses import dataclass

from relcore.settings import Settings

SCHEDULES = ("plateau", "cosine")


@dataclass
class Progress:
    """All that a schedule remembers. Goals are of scores turned so that higher is better."""

    plateau_rate: float
    least_loss: float = math.inf
    decay_goal: float = -math.inf
    decay_waited: int = 0
    stop_goal: float = -math.inf
    stop_waited: int = 0


def rate_of(epoch: int, progress: Progress, settings: Settings) -> float:
    """Epochs count from 1. The first one after the warm-up has the full rate."""
    if epoch <= settings.warmup:
        return settings.lr * epoch / (settings.warmup + 1)
    if settings.schedule == "plateau":
        return progress.plateau_rate
    elapsed = (epoch - 1 - settings.warmup) / (settings.epochs - settings.warmup)
    return settings.lr * (1 + math.cos(math.pi * elapsed)) / 2


def goes_on(
    progress: Progress, settings: Settings, score: float, loss: float, is_error: bool
) -> bool:
    """Notes an epoch's validation."""
    turned = -score if is_error else score
    progress.stop_waited += 1
    if turned > progress.stop_goal:
        factor = 1 / settings.stop_factor if is_error else settings.stop_factor
        progress.stop_goal, progress.stop_waited = turned * factor, 0
    if settings.schedule == "plateau":
        _decay(progress, settings, turned, loss)
        if progress.plateau_rate < settings.min_lr:
            return False
    return progress.stop_waited < settings.patience


def _decay(progress: Progress, settings: Settings, turned: float, loss: float) -> None:
    progress.decay_waited += 1
    if turned > progress.decay_goal:
        progress.decay_goal, progress.decay_waited = turned, 0
    # A score on few examples can sit still for long while the loss shows that learning goes on.
    if settings.lr_watches_loss and loss < progress.least_loss:
        progress.least_loss, progress.decay_waited = loss, 0
    if progress.decay_waited > settings.lr_patience:
        progress.plateau_rate, progress.decay_waited = progress.plateau_rate * settings.lr_factor, 0
