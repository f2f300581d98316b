"""Neighbour sampling: against other samplers, as a share of a step, in memory and in accuracy.

--data picks among the parts. RELCORE_PEER_PYTHON lists Pythons with other samplers, as PATH does.
"""

import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch_geometric.data import Data

import relcore
from benchmarks.baselines import samplers
from benchmarks.harness import Table, duration, in_fresh_process, megabytes, ratio, resident
from benchmarks.inputs import dataset, generated, simple_edges
from relcore import NeighborLoader
from relcore.experiments import run

PEERS = ("torch-sparse", "pyg-lib", "DGL")


def _plain(name: str) -> Data:
    if name == "heavy tail":
        return generated(name, 5_000_000, channels=16)
    edges, size = simple_edges(dataset(name))
    both = torch.from_numpy(np.concatenate([edges, edges[::-1]], axis=1))
    return Data(torch.randn(size, 16), both)


def _peer_times(data: Data, size: int, fanouts: list[int]) -> dict[str, float]:
    threads = str(torch.get_num_threads())
    own = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    own["OMP_NUM_THREADS"], times = threads, dict[str, float]()
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "graph.npz"), index=data.edge_index, x=data.x)
        given = "-W", "ignore", samplers.__file__, path, threads, str(size), str(fanouts)
        for python in os.environ.get("RELCORE_PEER_PYTHON", sys.executable).split(os.pathsep):
            out = subprocess.check_output([python, *given], env=own, cwd=folder)
            times |= json.loads(out.splitlines()[-1])
    return times


def peers(_: Namespace) -> None:
    title = "One batch of a plain graph, with 16 features"
    table = Table(title, "graph", "seeds", "fan-outs", *PEERS, "relcore", "against the fastest")
    for name, size, fanouts in [
        ("Cora", 128, [10, 10]),
        ("tolokers", 1024, [10, 10]),
        ("Enron", 1024, [25, 10]),
        ("heavy tail", 1024, [15, 10, 5]),
    ]:
        data = _plain(name)
        times = _peer_times(data, size, fanouts)
        loader = NeighborLoader(data, fanouts, None, size, True, drop_last=True, prefetch=False)
        ours = samplers.median_time(loader)
        shown = [*(duration(times.get(peer)) for peer in PEERS), duration(ours)]
        table.row(name, size, fanouts, *shown, ratio(min(times.values(), default=None), ours, 2))


def _steps(data: Data, name: str, fanouts: list[int], lift: str, count: int) -> list[float]:
    """The median times of drawing a batch, of a whole step, and of one with drawing beside it."""
    loader = NeighborLoader(data, fanouts, None, 512, True, 0, lift, drop_last=True)
    model = relcore.nn.Model(name, loader, 2, layers=len(fanouts), readout="node")
    optimizer, medians = torch.optim.Adam(model.parameters(), fused=True), []
    loader.draw_for(model)
    for loader.prefetch in (False, True):
        batches, times = itertools.chain.from_iterable(itertools.repeat(loader)), []
        for _ in range(count + 2):
            start = time.perf_counter()
            batch = next(batches)
            drawn = time.perf_counter()
            optimizer.zero_grad()
            F.cross_entropy(model(batch), batch.y[: batch.batch_size]).backward()
            optimizer.step()
            times.append((drawn - start, time.perf_counter() - start))
        medians += map(statistics.median, zip(*times[2:]))
    return [medians[0], medians[1], medians[3]]


def _share(drawing: float, step: float) -> str:
    return f"{drawing / step:.0%}" + " (missed)" * (drawing > step / 3)


def share(_: Namespace) -> None:
    columns = "graph", "lift", "model", "fan-outs", "drawing", "step", "share", "with prefetch"
    table = Table("A training step on 512 seeds", *columns)
    for name, lift, model, fanouts in [
        ("tolokers", "clique", "cin++", [10, 10]),
        ("tolokers", "clique", "cin++", [3, 3, 3]),
        ("tolokers", "clique", "scnn", [3, 3]),
        ("tolokers", "none", "gcn", [10, 10]),
        ("minesweeper", "clique", "cin++", [5, 5]),
        ("minesweeper", "ring", "cin++", [5, 5]),
    ]:
        drawing, step, beside = _steps(dataset(name)[0], model, fanouts, lift, 10)
        shown = duration(drawing), duration(step), _share(drawing, step), duration(beside)
        table.row(name, lift, model, fanouts, *shown)


def _run_on_tolokers(model: str, fanouts: list[int]) -> tuple[float, float]:
    result = run("tolokers", 1, model=model, neighbors=fanouts, epochs=2, metric="auc")
    return result.seconds["train"], resident("VmHWM")


def _infer_on_tolokers(model: str, layers: int) -> tuple[float, float]:
    loader, start = NeighborLoader(dataset("tolokers"), [], lift="clique"), time.perf_counter()
    relcore.nn.Model(model, loader, 2, layers=layers, readout="node").predict(loader)
    return time.perf_counter() - start, resident("VmHWM")


def tolokers(_: Namespace) -> None:
    table = Table("Clique-lifted tolokers", "work", "time", "the process's peak memory")
    for model, fanouts in (("cin++", [10, 10]), ("scnn", [3, 3])):
        seconds, peak = in_fresh_process(_run_on_tolokers, model, fanouts)
        table.row(f"{model}, {fanouts}: two epochs and scores", duration(seconds), megabytes(peak))


def inference(_: Namespace) -> None:
    table = Table("Exact outputs on clique-lifted tolokers", "model", "time", "peak memory")
    seconds, peak = in_fresh_process(_infer_on_tolokers, "cin++", 2)
    table.row("cin++, 2 layers", duration(seconds), megabytes(peak))


def _write_heavy_tail(folder: str, edges: int) -> None:
    """As `generated` does, but with each edge listed once and nothing sorted."""
    size, generator = edges // 4, torch.Generator().manual_seed(0)
    names = torch.randperm(size, generator=generator)
    ends = torch.rand(2, edges, dtype=torch.float64, generator=generator).square_().mul_(size)
    x = torch.randn(size, 16, generator=generator)
    tensors = {"edge_index": names[ends.long()], "x": x, "y": (x[:, 0] > 0).long()}
    torch.save(tensors, Path(folder, "graph.pt"))


def _train_mapped(folder: str) -> tuple[list[float], float]:
    data = Data(**torch.load(Path(folder, "graph.pt"), mmap=True))
    return _steps(data, "cin++", [10, 10], "clique", 30), resident("VmHWM")


def growth(_: Namespace) -> None:
    columns = "edges", "drawing", "step", "share", "against the first", "peak memory"
    table, first = Table("CIN++ on the cliques of a mapped heavy-tailed graph", *columns), 0.0
    for edges in (500_000, 50_000_000):
        with tempfile.TemporaryDirectory() as folder:
            in_fresh_process(_write_heavy_tail, folder, edges)
            (drawing, step, _), peak = in_fresh_process(_train_mapped, folder)
        first = first or step
        slower = f"{step / first:.2f}×" + " (missed)" * (step > 2 * first)
        shown = duration(drawing), duration(step), _share(drawing, step), slower, megabytes(peak)
        table.row(f"{edges:,}", *shown)


def accuracy(_: Namespace) -> None:
    columns = "data", "lift", "model", "fan-outs", "metric", "whole", "sampled"
    table = Table("Best validation scores in percent, over three paired trials", *columns)
    common: dict[str, Any] = {"layers": 2, "lr": 0.01, "workers": 1}
    for name, lift, model, hidden, fanouts, metric, epochs in [
        ("Cora", "none", "gcn", 64, [10, 10], "accuracy", (60, 60)),
        ("minesweeper", "clique", "cin++", 16, [5, 5], "auc", (100, 40)),
    ]:
        options = common | {"lift": lift, "model": model, "hidden": hidden, "metric": metric}
        scores = []
        for neighbors, most in zip(("none", fanouts), epochs):
            score = run(name, 3, neighbors=neighbors, epochs=most, **options).validation
            factor = 100 if metric == "auc" else 1
            scores.append(f"{score.mean * factor:.1f} ± {score.sem * factor:.1f}")
        table.row(name, lift, f"{model} × {hidden}", fanouts, metric, *scores)


def main(options: Namespace) -> None:
    for part in (peers, share, tolokers, inference, growth, accuracy):
        if part.__name__ in (options.data or [part.__name__]):
            part(options)
