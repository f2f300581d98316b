"""What one training step on 64 molecules asks of a card, counted under the CUDA emulator.

A step cuts the batch, and runs forward and backward. PyG collates on the CPU.
"""

import sys
from argparse import Namespace
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric.data import Batch

import relcore
from benchmarks import training
from benchmarks.baselines import pyg_others
from benchmarks.harness import Table, ratio
from benchmarks.inputs import dataset

GRAPHS = 64


def molecules(data: str, name: str) -> relcore.Structure:
    s = relcore.lift(dataset(data), "ksets" if name == "kgnn" else "ring")
    return s[:: max(1, len(s) // GRAPHS)][:GRAPHS].to("cuda")


def counts(model: nn.Module, cut: Callable[[int], Any], call: Callable) -> Any:
    def step(graphs: int) -> None:
        batch = cut(graphs)
        F.cross_entropy(call(batch), batch.y).backward()

    plugin = sys.modules["emulator.plugin"]
    with plugin.skipping("each_wave"):  # emulated products take minutes, and decide no count
        step(8)  # the first batch of a data set reads its graphs' sizes
        model.zero_grad()
        return plugin.count(lambda: step(GRAPHS))


def pyg_side(s: relcore.Structure, like: relcore.nn.Model) -> tuple[list[Any], Any, Callable]:
    """The graphs on the CPU, a model with the same weights, and a function that calls it."""
    if like.name in pyg_others.LAYERS:
        model = pyg_others.PygOther(like)
        return [pyg_others.to_data(graph, like.name) for graph in s.cpu()], model, model
    graphs, model, call = training.pyg_side(s, "rgcn" if like.name == "kgnn" else like.name)
    model.copy_weights(like)
    return graphs, model, call


def _check(s: relcore.Structure, name: str) -> None:
    """The two sides compute the same."""
    s.x = s.x.double()
    model = relcore.nn.Model(name, s, int(s.y.max()) + 1).double().eval()
    graphs, peer, call = pyg_side(s, model)
    peer.double().eval()
    torch.testing.assert_close(call(Batch.from_data_list(graphs)), model(s), rtol=1e-4, atol=1e-5)


def both_sides(s: relcore.Structure, name: str) -> tuple[Any, Any]:
    model = relcore.nn.Model(name, s, int(s.y.max()) + 1).to("cuda")
    graphs, peer, call = pyg_side(s, model)
    return (
        counts(model, lambda size: next(iter(relcore.Loader(s, size))), model),
        counts(
            peer,
            lambda size: Batch.from_data_list(graphs[:size]).to("cuda", non_blocking=True),
            call,
        ),
    )


def _cells(found: Any) -> list[Any]:
    copies = f"{found.copies} ({found.pageable})"
    return [found.ops, found.launches, copies, found.waits, f"{found.scratch_bytes / 1e6:.1f} MB"]


def main(options: Namespace) -> None:
    if "emulator.plugin" not in sys.modules:
        raise SystemExit("set RELCORE_EMULATOR to a folder that .ci/emulate has built")
    for data in options.data or ["NCI1"]:
        table = Table(
            f"A training step on {GRAPHS} graphs of {data}", "model",
            "torch ops", "launches", "copies (pageable)", "waits", "scratch",
            "PyG's ops", "copies (pageable)", "waits", "scratch", "ratio of ops and launches",
        )  # fmt: skip
        for name in options.models or relcore.nn.MODELS:
            s = molecules(data, name)
            _check(s[[0, 1, -2, -1]].cpu(), name)
            own, peer = both_sides(s, name)
            times = ratio(peer.ops, own.ops + own.launches, 3)
            table.row(name, *_cells(own), peer.ops, *_cells(peer)[2:], times)
