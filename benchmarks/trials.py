"""A run's trials side by side on the cores, beside one after another."""

import time
from argparse import Namespace

import torch

import relcore
from benchmarks.harness import Table, duration, ratio
from benchmarks.inputs import dataset


def main(options: Namespace) -> None:
    cores = options.threads
    table = Table(
        f"{2 * cores} trials of 40 epochs, with the workers' start",
        "data",
        "model",
        f"{cores} workers",
        "one core",
        "ratio",
        f"{cores} threads",
        "ratio",
    )
    for data in options.data or ["PROTEINS"]:
        s = relcore.lift(dataset(data), "clique")
        for name in options.models or ["rgcn"]:
            seconds, scores = [], []
            for workers, threads in ((cores, cores), (1, 1), (1, cores)):
                torch.set_num_threads(threads)
                start = time.perf_counter()
                found = relcore.experiments.run(
                    s, 2 * cores, workers=workers, model=name, epochs=40
                )
                seconds.append(time.perf_counter() - start)
                scores.append([trial.validation_by_epoch for trial in found.trials])
            assert scores[0] == scores[1]
            ours, alone, threaded = seconds
            times = duration(alone), ratio(alone, ours, 0.9 * cores), duration(threaded)
            table.row(data, name, duration(ours), *times, ratio(threaded, ours))
