"""The command line, and what any use of relcore costs before it starts."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator

import networkx as nx
import torch
from torch_geometric.utils import to_networkx

from benchmarks.harness import Table, best_time, duration
from benchmarks.interfaces.features import Case

# A child's own peak counts its parent's memory at the fork, so a small process stands between.
_LAUNCHER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, "
    "stdout=subprocess.DEVNULL); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
_IMPORTS = (
    "import time; t = time.perf_counter; a = t(); import torch; b = t(); import relcore; "
    "print(b - a, t() - b)"
)


def _measured(*arguments: object) -> tuple[float, float]:
    """The command's seconds and its peak memory, imports included."""
    threads = {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    command = [sys.executable, "-S", "-c", _LAUNCHER, "relcore", *map(str, arguments), "--quiet"]
    start = time.perf_counter()
    kilobytes = subprocess.check_output(command, env=os.environ | threads)
    return time.perf_counter() - start, 1024 * float(kilobytes)


def commands(c: Case) -> Iterator[tuple[str, float, float]]:
    path = c.edge_list
    if len(c.graphs) > 1:
        path = c.folder / "graphs.g6"
        networks = (to_networkx(graph, to_undirected=True) for graph in c.graphs)
        path.write_bytes(b"".join(nx.to_graph6_bytes(each, header=False) for each in networks))
    yield "lift", *_measured("lift", path, "-o", c.folder / "lifted.relcore")
    yield "rewire", *_measured("rewire", path)
    yield "diagnose", *_measured("diagnose", path)
    yield "diagnose --report", *_measured("diagnose", path, "--report", c.folder / "r.html")
    if len(c.graphs) > 1:
        c.s.save(path := c.folder / "s.relcore")
        yield "run, 10 epochs", *_measured("run", path, "--trials", 1, "--epochs", 10)


def fixed_costs() -> None:
    table = Table("Fixed costs", "what", "time")
    runs = [subprocess.check_output([sys.executable, "-c", _IMPORTS]).split() for _ in range(3)]
    of_torch, added = (min(float(run[i]) for run in runs) for i in (0, 1))
    table.row("`import torch`", duration(of_torch))
    table.row("`import relcore` after it", f"{duration(added)}, {added / of_torch:.0%} more")
    shown = best_time(lambda: subprocess.check_output(["relcore", "--help"]))
    table.row("`relcore --help`", duration(shown))
    table.row("`relcore run`, the demonstration", duration(_measured("run")[0]))
    nothing = torch.zeros(0, dtype=torch.int32)
    idle = best_time(lambda: torch.ops.relcore.group(nothing, 0))
    table.row("an op with nothing to do", duration(idle))
