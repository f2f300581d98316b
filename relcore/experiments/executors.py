"""Where trials run: in this process, on the local cores, or on a Ray cluster.

An executor takes trials until it is full, and hands back each outcome as it arrives.
"""

import logging
import os
import pickle
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import Any, Protocol

import torch

from relcore.experiments.neighbourhoods import SampledTask
from relcore.experiments.preparation import usable_device
from relcore.experiments.task import Task
from relcore.experiments.training import Trial, train
from relcore.settings import Settings
from relcore.structure import Structure

Outcome = tuple[str, Trial] | BaseException  # the metric and the trial, or what went wrong


def task_of(s: Structure | bytes, settings: Settings) -> Task:
    structure = pickle.loads(s) if isinstance(s, bytes) else s
    device = usable_device(settings.device)
    if settings.neighbors:
        return SampledTask(structure, settings, device)
    return Task(structure.to(device), settings)


def run_trial(
    s: Structure | bytes, settings: Settings, seed: int, checkpoint: Path | None = None
) -> tuple[str, Trial]:
    task = task_of(s, settings)
    return task.metric, train(task, settings, seed, checkpoint=checkpoint)[0]


def _run_gpu_trial(s: bytes, settings: Settings, seed: int) -> tuple[str, Trial]:
    """Ray keeps one `max_calls` for each function, so these trials need their own."""
    return run_trial(s, settings, seed)


class Executor(Protocol):
    def share(self, s: Structure) -> Any: ...
    def submit(
        self,
        ticket: int,
        shared: Any,
        settings: Settings,
        seed: int,
        checkpoint: Path | None = None,
    ) -> None: ...
    def is_full(self) -> bool: ...
    def next_outcome(self) -> tuple[int, Outcome]: ...
    def close(self) -> None: ...


class InProcess:
    def share(self, s: Structure) -> Any:
        return s

    def submit(
        self,
        ticket: int,
        shared: Any,
        settings: Settings,
        seed: int,
        checkpoint: Path | None = None,
    ) -> None:
        self._waiting = ticket, (shared, settings, seed, checkpoint)

    def is_full(self) -> bool:
        return True

    def next_outcome(self) -> tuple[int, Outcome]:
        ticket, arguments = self._waiting
        try:
            return ticket, run_trial(*arguments)
        except Exception as error:
            return ticket, error

    def close(self) -> None:
        pass


def _start_worker(threads: int, parent: int) -> None:
    torch.set_num_threads(threads)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle

    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()


class LocalCores:
    """Each worker is a pool of its own, so one that crashes takes only its own trial along.

    loky's workers need no `__main__` guard in the user's script, and take functions from it.
    """

    def __init__(self, workers: int, work: Callable[..., Any] = run_trial) -> None:
        self._workers, self._threads = workers, max(1, torch.get_num_threads() // workers)
        self._work = work
        self._idle: list[Any] = []
        self._busy: dict[Future[Any], tuple[int, Any]] = {}

    def share(self, s: Structure) -> Any:
        return pickle.dumps(s)  # as bytes, since torch would pass tensors through a small /dev/shm

    def submit(
        self,
        ticket: int,
        shared: Any,
        settings: Settings,
        seed: int,
        checkpoint: Path | None = None,
    ) -> None:
        from loky import ProcessPoolExecutor

        pool = (
            self._idle.pop()
            if self._idle
            else ProcessPoolExecutor(
                1, initializer=_start_worker, initargs=(self._threads, os.getpid())
            )
        )
        self._busy[pool.submit(self._work, shared, settings, seed, checkpoint)] = ticket, pool

    def is_full(self) -> bool:
        return len(self._busy) >= self._workers

    def next_outcome(self) -> tuple[int, Any]:
        from loky import BrokenProcessPool

        future = wait(self._busy, return_when=FIRST_COMPLETED).done.pop()
        ticket, pool = self._busy.pop(future)
        if isinstance(error := future.exception(), BrokenProcessPool):
            pool.shutdown()
            return ticket, RuntimeError(
                "its worker process died, perhaps for lack of memory; try fewer --workers"
            )
        self._idle.append(pool)
        return ticket, error or future.result()

    def close(self) -> None:
        for _, pool in self._busy.values():
            pool.shutdown(kill_workers=True)
        for pool in self._idle:
            pool.shutdown()


class RayCluster:
    """Ray runs a trial again elsewhere if its worker or node dies."""

    def __init__(self, address: str) -> None:
        try:
            import ray
        except ImportError:
            raise ValueError(
                '--ray needs Ray: pip install ".[ray]" in relcore\'s source folder, or pip '
                "install ray"
            ) from None
        self._ray, self._owns = ray, not ray.is_initialized()
        ray.init(
            address, ignore_reinit_error=True, log_to_driver=False, logging_level=logging.ERROR
        )
        self._on_cpu: Any = ray.remote(num_cpus=1, max_retries=3)(run_trial)
        # A worker that stayed would keep its CUDA context and torch's cache, on its first card.
        self._on_gpu: Any = ray.remote(num_cpus=1, num_gpus=1, max_calls=1, max_retries=3)(
            _run_gpu_trial
        )
        self._busy: dict[Any, int] = {}

    def share(self, s: Structure) -> Any:
        return self._ray.put(pickle.dumps(s))

    def submit(
        self,
        ticket: int,
        shared: Any,
        settings: Settings,
        seed: int,
        checkpoint: Path | None = None,
    ) -> None:
        """The nodes share no disk, so there are no checkpoints."""
        on_gpu = settings.device.startswith("cuda")
        if on_gpu and not self._ray.cluster_resources().get("GPU"):
            raise ValueError("device is cuda, but the Ray cluster has no GPU")
        remote = self._on_gpu if on_gpu else self._on_cpu
        self._busy[remote.remote(shared, settings, seed)] = ticket

    def is_full(self) -> bool:
        return len(self._busy) >= 2 * self._ray.cluster_resources().get("CPU", 1)

    def next_outcome(self) -> tuple[int, Outcome]:
        (ready,), _ = self._ray.wait(list(self._busy))
        ticket = self._busy.pop(ready)
        try:
            return ticket, self._ray.get(ready)
        except self._ray.exceptions.RayError as error:
            return ticket, getattr(error, "cause", error)

    def close(self) -> None:
        for waiting in self._busy:
            self._ray.cancel(waiting)
        if self._owns:
            self._ray.shutdown()
