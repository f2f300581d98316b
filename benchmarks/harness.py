"""Timing, peak memory and tables, for every benchmark."""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import torch


def best_time(work: Callable[[], Any], budget: float = 0.4, most: int = 300) -> float:
    """The least time of repeated calls, in seconds. A call over twice the budget runs once."""
    times: list[float] = []
    while (
        not times
        or (len(times) < most and sum(times) < budget)
        or (len(times) < 2 and times[0] < 2 * budget)
    ):
        start = time.perf_counter()
        result = work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
        del result
    return min(times)


def resident(field: str) -> float:
    return 1024 * float(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])


def peak_memory(work: Callable[[], Any]) -> float:
    """How far the resident memory rises during the call, in bytes (Linux only)."""
    Path("/proc/self/clear_refs").write_text("5")
    before = resident("VmRSS")
    work()
    return resident("VmHWM") - before


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """For memory figures, which whatever ran before would blur."""
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), torch.set_num_threads, (torch.get_num_threads(),)
    ) as pool:
        return pool.submit(function, *arguments).result()


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    unit, factor = ("µs", 1e6) if seconds < 1e-3 else ("ms", 1e3) if seconds < 1 else ("s", 1)
    value = seconds * factor
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"


def ratio(peer: float | None, ours: float, target: float | None = None) -> str:
    if peer is None:
        return ""
    times = peer / ours
    return f"{times:,.{2 if times < 0.1 else 1 if times < 20 else 0}f}×" + (
        " (missed)" if target and times < target else ""
    )


def megabytes(size: float) -> str:
    return f"{max(size, 0) / 1e6:,.0f} MB"


class Table:
    """A Markdown table that prints each row as it comes."""

    def __init__(self, title: str, *columns: str) -> None:
        print(f"\n### {title}\n")
        self.row(*columns)
        print("|" + "---|" * len(columns))

    def row(self, *cells: Any) -> None:
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
