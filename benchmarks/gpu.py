"""The CUDA kernels beside torch, PyG and the CPU cores, on generated inputs."""

import copy
import os
from argparse import Namespace
from collections.abc import Callable

import torch
import torch.nn.functional as F

import relcore
from benchmarks import aggregation, training
from benchmarks.harness import Table, best_time, duration, ratio
from benchmarks.inputs import generated
from relcore.capturing import can_capture


def captured_epoch(s: relcore.Structure, like: relcore.nn.Model) -> Callable[[], object]:
    """Checked on the timed path: after a replay, the gradients are those of a plain step."""
    model = copy.deepcopy(like)
    loader, twin = (relcore.Loader(s, 64, shuffle=True, seed=0) for _ in range(2))
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    steps = relcore.CapturedSteps(model, F.cross_entropy, optimizer, loader)
    for _ in range(2):
        steps.run(), list(twin.selections())
    plain, batch, replayed = copy.deepcopy(model), next(iter(twin)), steps.replayed
    torch.manual_seed(0)
    found = next(iter(steps))
    assert steps.replayed > replayed or not can_capture(s.device), steps.why_plain
    torch.manual_seed(0)  # the head's dropout then has the same mask on the real graphs
    plain.zero_grad()
    expected = F.cross_entropy(plain(batch), batch.y)
    expected.backward()
    torch.testing.assert_close(found, expected.detach(), rtol=1e-3, atol=0)
    ours, theirs = (torch.cat([p.grad.view(-1) for p in m.parameters()]) for m in (model, plain))
    assert (ours - theirs).norm() <= 1e-2 * theirs.norm()
    return steps.run


def epochs(device: str, count: int) -> None:
    table = Table(
        f"A training epoch on {count} small graphs",
        "model",
        "eager PyG",
        "relcore",
        "ratio",
        "captured",
        "ratio",
    )
    graphs = [generated("geometric", 80, seed, 8) for seed in range(count)]
    s = relcore.lift(graphs, "clique").to(device)
    for name in ("gin", "rgcn", "cin++"):
        epoch, model = training.our_epoch(s, name)
        peer = best_time(training.pyg_epoch(s, name, model), 2)
        captured, ours = best_time(captured_epoch(s, model), 1), best_time(epoch, 1)
        table.row(
            name,
            duration(peer),
            duration(ours),
            ratio(peer, ours),
            duration(captured),
            ratio(peer, captured, 3),
        )


def run(device: str, edges: int, graphs: int) -> None:
    table = Table(
        "Aggregation, forward and backward",
        "graph",
        "relation",
        "tuples",
        "relcore",
        "torch CSR",
        "ratio",
    )
    for family in ("near-cliques", "heavy tail"):
        s = relcore.lift(generated(family, edges // 20).to(device), "clique", features=None)
        for name, target in (("boundary", 1), ("lower", 2), ("upper", 2)):
            ours, theirs = map(best_time, aggregation.sides(s.relations[name], s.num_entities))
            table.row(
                family,
                name,
                f"{len(s.relations[name]):,}",
                duration(ours),
                duration(theirs),
                ratio(theirs, ours, target),
            )

    epochs(device, graphs)

    table = Table(f"{edges:,} edges", "graph", "work", device, "CPU cores", "ratio")
    for family in ("mesh", "heavy tail"):
        data, seconds = generated(family, edges), {}
        for place in (device, "cpu"):
            graph = data.clone().to(place)
            found, rows = relcore.influence(graph), torch.arange(0, graph.num_nodes, 50)
            works = {
                "clique lift": lambda: relcore.lift(graph, "clique", features=None),
                "af3": lambda: relcore.curvature(graph, "af3"),
                "af4": lambda: relcore.curvature(graph, "af4"),
                "2% of the rows of B²": lambda: found.power(2, rows),
            }
            for name, work in works.items():
                seconds.setdefault(name, []).append(best_time(work, 1.0))
        for name, (ours, cores) in seconds.items():
            table.row(family, name, duration(ours), duration(cores), ratio(cores, ours, 5))


def main(options: Namespace) -> None:
    print(torch.cuda.get_device_name())
    is_rehearsal = "RELCORE_EMULATOR" in os.environ
    run("cuda", *((2_000, 2) if is_rehearsal else (10_000_000, 512)))
