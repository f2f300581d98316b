"""The only user of torch's CUDA graphs and streams."""

import gc
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache

import torch
from torch import Tensor

_spoilt: list[torch.cuda.CUDAGraph] = []  # torch's allocators may still point at them


def can_capture(device: torch.device) -> bool:
    return device.type == "cuda" and torch.version.cuda is not None


@cache
def _stream(device: torch.device) -> torch.cuda.Stream:
    """One for all captures, since cuBLAS keeps a workspace for each stream."""
    return torch.cuda.Stream(device)


@contextmanager
def aside(device: torch.device) -> Iterator[None]:
    """On the stream that captures, in order with the work before and after."""
    own, side = torch.cuda.current_stream(device), _stream(device)
    side.wait_stream(own)
    try:
        with torch.cuda.device(device), torch.cuda.stream(side):
            yield
    finally:
        own.wait_stream(side)


def send(values: Tensor, to: Tensor) -> None:
    """Without waiting: torch keeps the pinned copy until the device has read it."""
    to.copy_(values.pin_memory(), non_blocking=True)


@contextmanager
def _undisturbed() -> Iterator[None]:
    """A wait for the device would spoil a capture, and so would the collection of an old graph."""
    mode, collects = torch.cuda.get_sync_debug_mode(), gc.isenabled()
    with warnings.catch_warnings(action="ignore"):  # that this mode is a prototype
        torch.cuda.set_sync_debug_mode("error")
    gc.disable()
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(mode)
        if collects:
            gc.enable()


def _recover(device: torch.device, pool: tuple[int, int]) -> None:
    """After a spoilt capture, torch's allocator and its generator both take it to be under way."""
    with suppress(RuntimeError):
        torch._C._cuda_endAllocateToPool(device.index, pool)
        torch._C._cuda_releasePool(device.index, pool)
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin(capture_error_mode="thread_local")
    torch.zeros(1, device=device)
    graph.capture_end()


def capture(work: Callable[[], object], device: torch.device) -> Callable[[], None]:
    """A function that replays the launches of `work`. None of them has run yet."""
    graph, pool = torch.cuda.CUDAGraph(), torch.cuda.graph_pool_handle()
    failure = None
    torch.cuda.empty_cache()  # frees the pools of earlier graphs, which no capture could do
    with aside(device):
        graph.capture_begin(pool, capture_error_mode="thread_local")
        try:
            with _undisturbed():
                torch.zeros(1, device=device)  # torch warns of an empty graph
                work()
        except BaseException as error:
            failure = error
        try:
            graph.capture_end()
        except RuntimeError as error:
            _spoilt.append(graph)
            _recover(device, pool)
            failure = failure or error
    if failure is not None:
        raise failure
    return graph.replay
