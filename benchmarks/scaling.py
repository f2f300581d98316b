"""How time and memory grow with the input. Each figure comes from one call in a fresh process."""

import time
from argparse import Namespace
from collections.abc import Callable

import torch

import relcore
from benchmarks.harness import Table, duration, in_fresh_process, megabytes, peak_memory
from benchmarks.inputs import generated
from relcore.graphs import EdgeLists


def _measured(work: Callable[[], object]) -> str:
    seconds = []

    def timed() -> None:
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)

    memory = peak_memory(timed)
    return f"{duration(seconds[0])}, {megabytes(memory)}"


def _one_graph(edges: int) -> list[str]:
    data = generated("geometric", edges)
    s = relcore.lift(data, "clique", features=None)
    x = torch.ones(s.num_entities, 8)
    works = [
        lambda: relcore.lift(data, "clique"),
        lambda: relcore.lift(data, "ring", max_size=4),
        lambda: relcore.aggregate(s.relations["lower"], x),
        lambda: relcore.curvature(data, "af4"),
        lambda: relcore.curvature(data, "ollivier"),
        lambda: relcore.rewire(data, "afr4"),
    ]
    return [f"{s.num_entities:,}", *map(_measured, works)]


def _many_graphs(count: int) -> list[str]:
    size, steps, held = 12, torch.arange(count + 1), {}
    ring = torch.stack([torch.arange(size), torch.arange(size).roll(1)]).expand(count, 2, size)
    edges = torch.cat([ring, torch.randint(size, (count, 2, 2))], dim=2).transpose(0, 1).flatten(1)
    graphs = EdgeLists(
        edges, steps * size, count * size, steps * (size + 2), {"x": torch.randn(count * size, 4)}
    )
    stages = [
        lambda: held.update(s=relcore.lift(graphs, "ring")),
        lambda: held.update(s=relcore.rewire(held["s"], "fosr", 10)),
        lambda: sum(batch.num_entities for batch in relcore.Loader(held["s"], 256, shuffle=True)),
    ]
    return [*map(_measured, stages), f"{held['s'].num_entities:,}"]


def _own_layer(leaves: int) -> list[str]:
    star = torch.stack([torch.zeros(leaves, dtype=torch.long), torch.arange(1, leaves + 1)])
    s = relcore.lift(star, "clique")
    layer = relcore.nn.RelationalConv(
        {"lower": lambda own, other, shared: (own * other + shared).relu()}
    )
    x = torch.randn(s.num_entities, 16, requires_grad=True)
    return [f"{len(s.relations['lower']):,}", _measured(lambda: layer(x, s).sum().backward())]


def main(options: Namespace) -> None:
    table = Table(
        "RelationalConv at width 16: time, added memory", "tuples", "forward and backward"
    )
    for leaves in (1733, 5478):
        table.row(*in_fresh_process(_own_layer, leaves))
    columns = ["clique lift", "rings to 4", "lower sum, width 8", "AF4", "Ollivier", "AFR-4"]
    table = Table("One geometric graph: time, added memory", "edges", "cells", *columns)
    for edges in (10**5, 10**6, 10**7):
        table.row(f"{edges:,}", *in_fresh_process(_one_graph, edges))
    table = Table(
        "Graphs of 12 vertices: time, added memory",
        "graphs",
        "ring lift",
        "FoSR, 10 edges",
        "one pass of batches",
        "cells",
    )
    for count in (10**5, 10**6):
        table.row(f"{count:,}", *in_fresh_process(_many_graphs, count))
