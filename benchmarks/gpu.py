"""The CUDA kernels beside torch, PyG and the CPU cores, on generated inputs."""

import os
from argparse import Namespace

import torch

import relcore
from benchmarks import aggregation, training
from benchmarks.harness import Table, best_time, duration, ratio
from benchmarks.inputs import generated


def run(device: str, edges: int, graphs: int, sparse_device: str) -> None:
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
        s = relcore.lift(generated(family, edges // 20).to(sparse_device), "clique", features=None)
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

    title = f"A training epoch on {graphs} small graphs"
    table = Table(title, "model", "relcore", "eager PyG", "ratio")
    small = [generated("geometric", 80, seed, 8) for seed in range(graphs)]
    s = relcore.lift(small, "clique").to(device)
    for name in ("gin", "rgcn", "cin++"):
        epoch, model = training.our_epoch(s, name)
        peer = best_time(training.pyg_epoch(s, name, model), 2)
        ours = best_time(epoch, 2)
        table.row(name, duration(ours), duration(peer), ratio(peer, ours, 3))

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
    if "RELCORE_EMULATOR" in os.environ:  # a rehearsal, without torch's sparse CUDA tensors
        run("cuda", 2_000, 2, "cpu")
    else:
        run("cuda", 10_000_000, 512, "cuda")
