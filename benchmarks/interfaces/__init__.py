"""Every feature through every interface, on generated graphs, with the widest gaps first."""

import math
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import torch

from benchmarks.harness import Table, best_time, duration, megabytes, peak_memory, ratio
from benchmarks.inputs import FAMILIES, generated
from benchmarks.interfaces.commands import commands, fixed_costs
from benchmarks.interfaces.features import TOPICS, Case, Work

SIZES = {"one small": (1, 40), "many small": (256, 40), "one large": (1, 100_000)}  # graphs, edges
_BUDGET = 0.02


class Timing(NamedTuple):
    feature: str
    interface: str
    seconds: float
    memory: float
    peer: str = ""
    peer_seconds: float | None = None
    target: float = 2


class Row(NamedTuple):
    family: str
    size: str
    threads: int
    timing: Timing


def _gap(row: Row) -> float:
    t = row.timing
    return t.peer_seconds / t.seconds / t.target if t.peer_seconds else math.inf


def _measured(work: Work) -> tuple[float, float]:
    """Seconds and added memory. A long call runs only once for both."""
    first: list[float] = []
    memory = peak_memory(lambda: first.append(best_time(work, 0)))
    return first[0] if first[0] > 1 else min(first[0], best_time(work, _BUDGET)), memory


def _timings(case: Case, with_commands: bool) -> Iterator[Timing]:
    for feature in (each for topic in TOPICS for each in topic(case)):
        peer = feature.peer_work and best_time(feature.peer_work, _BUDGET)
        for interface, work in feature.interfaces.items():
            ours, memory = _measured(work)
            yield Timing(feature.name, interface, ours, memory, feature.peer, peer, feature.target)
    for name, seconds, memory in commands(case) if with_commands else ():
        yield Timing(name, "command", seconds, memory)


def _span(values: list[float], show: Callable[[float], str]) -> str:
    return " to ".join(dict.fromkeys(map(show, (min(values), max(values))))) if values else ""


def _summary(rows: list[Row]) -> None:
    table = Table(
        "Over all families and thread counts: the ratio to the peer, or else the time",
        *("feature", "interface", "peer", *SIZES, "most memory"),
    )
    groups: dict[tuple[str, str, str], list[Row]] = {}
    for row in rows:
        groups.setdefault((*row.timing[:2], row.timing.peer), []).append(row)
    for key, own in groups.items():
        cells = []
        for size in SIZES:
            timings = [row.timing for row in own if row.size == size]
            ratios = [t.peer_seconds / t.seconds for t in timings if t.peer_seconds]
            times = _span([t.seconds for t in timings], duration)
            cells.append(_span(ratios, lambda value: ratio(value, 1)) or times)
        table.row(*key, *cells, megabytes(max(row.timing.memory for row in own)))


def main(options: Namespace) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for family in options.data or FAMILIES:
            for size, (count, edges) in SIZES.items():
                graphs = [generated(family, edges, options.seed + i, 8) for i in range(count)]
                case = Case(graphs, Path(folder))
                for threads in dict.fromkeys((1, options.threads)):
                    torch.set_num_threads(threads)
                    with_commands = options.commands and threads == options.threads
                    rows += [Row(family, size, threads, t) for t in _timings(case, with_commands)]
    table = Table(
        "All features",
        *("feature", "interface", "family", "input", "threads", "time", "memory", "peer", "ratio"),
    )
    for *where, t in sorted(rows, key=_gap):
        measured = duration(t.seconds), megabytes(t.memory)
        table.row(*t[:2], *where, *measured, t.peer, ratio(t.peer_seconds, t.seconds, t.target))
    _summary(rows)
    if options.commands:
        fixed_costs()
