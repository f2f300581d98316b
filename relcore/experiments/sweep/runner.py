"""Runs the trials of a grid that are not on disk yet."""

import dataclasses
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import torch

from relcore.atomic import check_writable
from relcore.data import Dataset
from relcore.data.description import describe
from relcore.errors import check_integer
from relcore.experiments import preparation, usage
from relcore.experiments.executors import Executor, InProcess, LocalCores, RayCluster
from relcore.experiments.sources import check_unchanged, source_of
from relcore.experiments.splits import Split
from relcore.experiments.sweep import tables
from relcore.experiments.sweep.config import Cell, Config, grouped, read_config
from relcore.experiments.sweep.migration import changed_in, earlier_settings
from relcore.experiments.sweep.records import (
    Identity,
    Records,
    edge_order,
    fingerprint,
    whole_fingerprint,
)
from relcore.experiments.sweep.results import Failure, SweepResult
from relcore.experiments.sweep.tuning import keeps_tests_apart
from relcore.experiments.targets import find_targets
from relcore.experiments.training import Trial
from relcore.graphs.edge_lists import EDGE
from relcore.lifting import structure_of
from relcore.settings import DATA, LIFT, REWIRE, TRAIN
from relcore.structure import Structure

_Job = tuple[Cell, int]  # and its seed


class _Runner:
    def __init__(self, config: Config, folder: Path, data_dir: Any, bar: Any) -> None:
        self.result = SweepResult(config, folder)
        self._config, self._data_dir, self._bar = config, data_dir, bar
        self._records = Records(folder / "trials")
        check_writable(folder / "results.csv")
        self._identities: dict[Cell, Identity] = {}
        self._running: dict[int, list[_Job]] = {}
        self._finished: dict[Cell, dict[int, Trial]] = {}
        self._may_pool: dict[Cell, bool] = {}

    def run(self, executor: Executor) -> None:
        for ticket, (jobs, shared) in enumerate(self._prepared(executor)):
            self._running[ticket] = jobs
            cell, seed = jobs[0]
            checkpoint = self._records.checkpoint(self._identities[cell], seed).absolute()
            is_remote = isinstance(executor, RayCluster)  # whose nodes do not share this folder
            settings = self._config.located(cell)
            executor.submit(ticket, shared, settings, seed, None if is_remote else checkpoint)
            while self._running and executor.is_full():
                self._collect(executor)
        while self._running:
            self._collect(executor)
        for cells in self._config.rivals():
            if rivals := {cell: self._finished[cell] for cell in cells if cell in self._finished}:
                self.result.add(rivals, all(self._may_pool[cell] for cell in rivals))

    def _add(self, cell: Cell, metric: str, trial: Trial) -> None:
        self.result.metrics[cell] = metric
        self._finished.setdefault(cell, {})[trial.seed] = trial
        self._bar.update()

    def _collect(self, executor: Executor) -> None:
        ticket, outcome = executor.next_outcome()
        jobs = self._running.pop(ticket)
        identity = self._identities[jobs[0][0]]
        try:
            check_unchanged(self._config.located(identity.cell).model, identity.source)
        except Exception as error:  # the edited source may raise anything
            self._records.forget_checkpoint(identity, jobs[0][1])
            return self._fail(jobs, error)
        if isinstance(outcome, BaseException):
            return self._fail(jobs, outcome)
        self._records.write(identity, *outcome)
        self.result.newly_run += 1
        for cell, _ in jobs:
            self._add(cell, *outcome)

    def _fail(self, jobs: list[_Job], error: BaseException) -> None:
        message = f"{type(error).__name__}: {error}"
        self.result.failures += [Failure(cell, seed, message) for cell, seed in jobs]
        if not self._bar.disable:
            self._bar.write(f"failed: {self.result.describe(jobs[0][0])}: {message}", sys.stderr)
        self._bar.update(len(jobs))

    def _attempt[T](self, jobs: list[_Job], stage: Callable[..., T], *arguments: Any) -> T | None:
        try:
            return stage(*arguments)
        except Exception as error:
            self._fail(jobs, error)
            return None

    def _load(self, cells: list[Cell]) -> Dataset:
        data, settings = cells[0]
        if settings.targets and settings.smiles is None:  # of molecules, they name columns
            settings = dataclasses.replace(
                settings, targets=self._config.path_or_name(settings.targets)
            )
        data, progress = self._config.path_or_name(data), not self._bar.disable
        dataset = preparation.load(data, settings, self._data_dir, progress)
        self.result.read.append(describe(dataset))
        plain = structure_of(dataset.graphs)
        for same in grouped(cells, Cell.problem):
            self._attempt(self._jobs(same), self._pose, same, dataset, plain)
        return dataset

    def _pose(self, cells: list[Cell], dataset: Dataset, plain: Structure) -> None:
        """Finds the targets and the split that these cells share, before anything is lifted."""
        targets = find_targets(plain, cells[0].settings)
        split = Split(plain, targets, cells[0].settings)
        reads_more = (
            targets.level == EDGE or split.name == "scaffold" or "is_read" in plain.graph_data
        )
        data_hash = whole_fingerprint(plain) if reads_more else fingerprint(dataset.graphs, plain)
        order = edge_order(dataset.graphs, plain)
        may_pool = bool(self._config.tune) and keeps_tests_apart(
            split, self._config.seeds(cells[0])
        )

        def identify(cell: Cell) -> None:
            settings = self._config.located(cell)
            usage.check_heard(settings, plain)
            release = changed_in(plain, dataset.graphs, settings)
            earlier = [] if release else earlier_settings(plain, targets, split, settings)
            self._may_pool[cell], self.result.splits[cell] = may_pool, split.name
            self.result.unused[cell] = usage.unused(settings, dataset, plain)
            self._identities[cell] = Identity(
                cell,
                data_hash,
                targets.metric,
                plain.class_names,
                earlier,
                release,
                source_of(settings.model),
                order if settings.edge_features else None,
            )

        for cell in cells:
            self._attempt(self._jobs([cell]), identify, cell)

    def _jobs(self, cells: list[Cell]) -> list[_Job]:
        """Every cell's first trial comes first."""
        jobs = [(cell, seed) for cell in cells for seed in self._config.seeds(cell)]
        return sorted(jobs, key=lambda job: job[1] - job[0].settings.seed)

    def _is_recorded(self, cell: Cell, seed: int) -> bool:
        if (found := self._records.read(self._identities[cell], seed)) is not None:
            self._records.forget_checkpoint(self._identities[cell], seed)
            self._add(cell, *found)
        return found is not None

    def _prepared(self, executor: Executor) -> Iterator[tuple[list[_Job], Any]]:
        """Each missing trial with its structure. Each lift and each rewiring is computed once."""
        for cells in grouped(
            self._config.cells, lambda cell: (cell.data, cell.settings.up_to(DATA))
        ):
            if (dataset := self._attempt(self._jobs(cells), self._load, cells)) is None:
                continue
            jobs = self._jobs([cell for cell in cells if cell in self._identities])
            missing = [job for job in jobs if not self._is_recorded(*job)]
            for by_lift in grouped(missing, lambda job: job[0].settings.up_to(LIFT)):
                s = self._attempt(
                    by_lift, preparation.lifted, dataset.graphs, by_lift[0][0].settings
                )
                for by_rewiring in grouped(
                    by_lift if s is not None else [], lambda job: job[0].settings.up_to(REWIRE)
                ):
                    rewired = self._attempt(
                        by_rewiring, preparation.rewired, s, by_rewiring[0][0].settings
                    )
                    if rewired is not None:
                        shared = executor.share(rewired)
                        # Cells such as "no rewiring" at several budgets are one trial.
                        for same in grouped(
                            by_rewiring, lambda job: (job[0].settings.up_to(TRAIN), job[1])
                        ):
                            yield same, shared


def _executor(config: Config, total: int, workers: int | None, ray: str | None) -> Executor:
    if ray is not None:
        return RayCluster(ray)
    if workers is None:
        uses_gpu = any(cell.settings.device != "cpu" for cell in config.cells)
        workers = 1 if uses_gpu else min(torch.get_num_threads(), total)
    return InProcess() if check_integer("workers", workers, 1) == 1 else LocalCores(workers)


def sweep(
    config: str | os.PathLike[str] | Config,
    output: str | os.PathLike[str] | None = None,
    *,
    data_dir: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    ray: str | None = None,
    progress: bool = False,
) -> SweepResult:
    r"""Runs a grid, as `relcore sweep` does, and resumes from the trials already in `output`.

    Args:
        output: the folder for trials, tables and plots; by default results/NAME.
        workers: trials at a time, by default one for each core. They are spawned processes, so a
            calling script needs its `if __name__ == "__main__"` guard.
        ray: the address of a Ray cluster to use instead.

    Example:
        >>> grid = 'data = "RingTransfer"\nsize = 4\ntrials = 1\nepochs = 1\nlayers = [1, 2]'
        >>> _ = Path("grid.toml").write_text(grid)
        >>> [row["layers"] for row in relcore.experiments.sweep("grid.toml", workers=1).rows()]
        [1, 2]
    """
    from tqdm import tqdm

    config = config if isinstance(config, Config) else read_config(config, data_dir=data_dir)
    folder = Path("results", config.name) if output is None else Path(output)
    total = sum(len(config.seeds(cell)) for cell in config.cells)
    with (
        closing(_executor(config, total, workers, ray)) as executor,
        tqdm(total=total, unit="trial", disable=not progress) as bar,
    ):
        runner = _Runner(config, folder, data_dir, bar)
        runner.run(executor)
    from relcore.experiments.sweep import plots  # matplotlib, which the workers can do without

    tables.write_all(runner.result)
    plots.write_all(runner.result)
    return runner.result
