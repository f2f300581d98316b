"""A run's trials, one after another or side by side on the cores."""

import threading
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import nn

from relcore.errors import check_integer
from relcore.experiments.executors import LocalCores, task_of
from relcore.experiments.task import Task
from relcore.experiments.training import Trial, train
from relcore.settings import Settings
from relcore.structure import Structure

# In entities times epochs. Less work than this is done before a second process has paid its start.
_LEAST_WORK = 5_000_000
# Larger batches keep all threads busy, and each worker would need their memory once more.
_MOST_IN_BATCH = 50_000


def count_workers(asked: int | None, s: Structure, settings: Settings, trials: int) -> int:
    """By sizes alone, since the number of threads changes the rounding."""
    if asked is not None:
        return min(check_integer("workers", asked, 1), trials)
    in_batch = s.num_entities * min(settings.batch_size / len(s), 1)
    is_long = s.num_entities * settings.epochs * trials >= _LEAST_WORK
    if settings.device != "cpu" or not is_long or in_batch > _MOST_IN_BATCH or settings.neighbors:
        return 1
    return min(torch.get_num_threads(), trials)


def _with_bar(
    task: Task, settings: Settings, seed: int, checkpoint: Path | None, trials: int, rows: int
) -> tuple[Trial, nn.Module]:
    """The trials' bars take turns in so many rows."""
    from tqdm import tqdm

    number = seed - settings.seed
    with tqdm(
        desc=f"Trial {number + 1}/{trials}",
        total=settings.epochs,
        unit="epoch",
        leave=False,
        disable=not rows,
        position=number % max(rows, 1),
        mininterval=0.5,
    ) as bar:

        def show(epoch: int, score: float) -> None:
            bar.set_postfix_str(f"validation {score:.4g}", refresh=False)
            bar.update(epoch - bar.n)

        return train(task, settings, seed, show, checkpoint)


def _in_worker(s: bytes, settings: Settings, *rest: Any, **bars: Any) -> bytes:
    import cloudpickle
    from tqdm import tqdm

    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed worker would leak
    return cloudpickle.dumps(_with_bar(task_of(s, settings), settings, *rest, **bars))


def run_trials(
    s: Structure,
    settings: Settings,
    checkpoints: Sequence[Path | None],
    workers: int,
    progress: bool,
) -> list[tuple[Trial, nn.Module]]:
    """One trial for each entry of `checkpoints`."""
    bars: dict[str, Any] = {"trials": len(checkpoints), "rows": workers * progress}
    if workers == 1:
        task = task_of(s, settings)
        return [
            _with_bar(task, settings, settings.seed + number, checkpoint, **bars)
            for number, checkpoint in enumerate(checkpoints)
        ]
    import cloudpickle

    finished: dict[int, tuple[Trial, nn.Module]] = {}
    waiting = list(enumerate(checkpoints))
    with closing(LocalCores(workers, partial(_in_worker, **bars))) as cores:
        shared = cores.share(s)
        while len(finished) < len(checkpoints):
            while waiting and not cores.is_full():
                number, checkpoint = waiting.pop(0)
                cores.submit(number, shared, settings, settings.seed + number, checkpoint)
            number, outcome = cores.next_outcome()
            if isinstance(outcome, BaseException):
                raise outcome
            finished[number] = cloudpickle.loads(outcome)
    return [finished[number] for number in range(len(checkpoints))]
