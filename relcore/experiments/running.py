"""One setting from data to result: lift, rewire, train."""

import os
import sys
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from torch import nn

from relcore.data.description import describe
from relcore.errors import check_integer
from relcore.experiments import fitting, preparation, processes, usage
from relcore.experiments.checkpoints import paths_in
from relcore.experiments.metrics import METRICS
from relcore.experiments.neighbourhoods import UNLIFTED, why_not_sampled
from relcore.experiments.own_model import name_of
from relcore.experiments.splits import with_given_split
from relcore.experiments.statistics import Estimate
from relcore.experiments.task import Task
from relcore.experiments.training import Trial
from relcore.experiments.trials import count_workers, run_trials
from relcore.graphs.molecules import are_molecules
from relcore.settings import Settings
from relcore.structure import Structure


@dataclass
class Result:
    """What `run` gives: `trials` has each trial's scores, `models` its model at its best validation
    epoch, and `structure` the data as it was trained on.

    Example:
        >>> result = relcore.experiments.run("RingTransfer", 2, size=4, layers=2, epochs=1)
        >>> best = result.models[result.best_trial]
        >>> 0 <= result.test.mean <= 100
        True
    """

    data: str
    settings: Settings
    metric: str  # a key of METRICS
    structure: Structure
    trials: list[Trial]
    models: list[nn.Module]
    seconds: dict[str, float]
    lift: str  # "given" if the data was a structure already
    read: dict[str, Any]  # the data's format, columns and sizes
    targets: str  # in words
    split: str
    split_in_words: str
    idle: dict[str, str]  # the settings that had no effect, and why
    not_used: dict[str, str]  # those of them that were asked for
    note: str | None = None  # why it chose to sample

    @property
    def test(self) -> Estimate:
        """The trials' test scores, as their `mean` and its standard error `sem`."""
        return Estimate.of([trial.test for trial in self.trials])

    @property
    def validation(self) -> Estimate:
        """The same of their best validation scores."""
        return Estimate.of([trial.validation for trial in self.trials])

    @property
    def best_trial(self) -> int:
        """By its validation score."""
        choose = min if METRICS[self.metric].is_error else max
        return choose(range(len(self.trials)), key=lambda i: self.trials[i].validation)

    @property
    def is_lifted_whole(self) -> bool:
        """Otherwise `structure` is the plain graph, whose cells were found for each batch."""
        return UNLIFTED not in self.structure.shared_data

    @property
    def tuples(self) -> dict[str, int]:
        relations = self.structure.relations if self.is_lifted_whole else {}
        return {name: len(relation) for name, relation in relations.items()}

    def to_dict(self) -> dict[str, Any]:
        """What `relcore run --json` prints."""
        s = self.structure
        return {
            "data": self.data,
            "metric": self.metric,
            "test_mean": self.test.mean,
            "test_sem": self.test.sem,
            "validation_mean": self.validation.mean,
            "validation_sem": self.validation.sem,
            "num_graphs": len(s),
            "num_entities": s.num_entities if self.is_lifted_whole else None,
            "tuples": self.tuples,
            "note": self.note,
            "seconds": self.seconds,
            "read": self.read,
            "targets": self.targets,
            "split": self.split,
            "settings": asdict(self.settings)
            | dict.fromkeys(self.idle)
            | {"lift": self.lift, "split": self.split, "model": name_of(self.settings.model)},
            "not_used": self.not_used,
            "trials": [asdict(trial) for trial in self.trials],
        }


def run(
    data: Any,
    trials: int | None = None,
    *,
    data_dir: str | os.PathLike[str] | None = None,
    progress: bool = False,
    workers: int | None = None,
    checkpoints: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Result:
    """Lifts, rewires and trains, as `relcore run` does.

    Args:
        data: a data set's name, a path, graphs in any form, or a structure.
        trials: by default 10, or one for each fold.
        workers: trials at a time; by default one for each core, where that pays.
        checkpoints: a folder from which the same call goes on after a kill.
        options: the fields of `relcore.settings.Settings`. `model` may be a function or a class,
            and `split` a dict of the "train", "valid" and "test" examples.

    Returns:
        Each trial's scores and model.

    Example:
        >>> result = relcore.experiments.run("RingTransfer", 2, size=4, layers=2, epochs=1)
        >>> len(result.models), result.metric
        (2, 'accuracy')
    """
    parts = options["split"] if isinstance(options.get("split"), Mapping) else None
    options |= {} if parts is None else {"split": "given"}
    settings = Settings.of(options)
    trials = check_integer("trials", (settings.folds or 10) if trials is None else trials, 1)
    preparation.check_names(settings)
    preparation.usable_device(settings.device)
    marks = [time.perf_counter()]
    dataset = preparation.load(data, settings, data_dir, progress)
    settings = Settings.of(options, are_molecules(dataset.graphs))
    settings, note = fitting.sampled_if_too_large(dataset.graphs, settings, options)
    progress = progress and not processes.is_follower(settings)
    if note and progress:
        print(f"relcore: note: {note}", file=sys.stderr)
    marks.append(time.perf_counter())
    s = preparation.lifted(dataset.graphs, settings, progress)
    s = s if parts is None else with_given_split(s, parts)
    marks.append(time.perf_counter())
    # Mistakes should not wait for the rewiring.
    usage.check_heard(settings, s)
    task, seeds = Task(s, settings), range(settings.seed, settings.seed + trials)
    for seed in seeds:
        task.split.parts(seed)
    if settings.neighbors and (reason := why_not_sampled(s, task.targets.level, settings)):
        raise ValueError(reason)
    workers = count_workers(workers, s, settings, trials)
    s = preparation.rewired(s, settings, progress)
    marks.append(time.perf_counter())

    paths = [None] * trials if checkpoints is None else paths_in(checkpoints, s, settings, seeds)
    with processes.together(settings) as own:
        finished = run_trials(s, own, paths, 1 if processes.are_several() else workers, progress)
    marks.append(time.perf_counter())
    seconds = {
        stage: b - a for stage, a, b in zip(("load", "lift", "rewire", "train"), marks, marks[1:])
    }
    idle = usage.unused(settings, dataset, s)
    if not task.targets.is_regression:
        idle["scale_targets"] = "the targets are no numbers"
    return Result(
        dataset.name,
        settings,
        task.metric,
        s,
        [t for t, _ in finished],
        [m for _, m in finished],
        seconds,
        "given" if isinstance(dataset.graphs, Structure) else settings.lift,
        describe(dataset),
        task.targets.describe(),
        task.split.name,
        task.split.describe(settings.seed),
        idle,
        usage.only(idle, options),
        note,
    )
