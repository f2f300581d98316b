"""A pytest plugin under which "cuda" tensors run relcore's nvcc-built code.

It must load before torch does. RELCORE_EMULATOR names the folder that the emulator was built in.
"""

import ctypes
import os
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

FOLDER = Path(os.environ["RELCORE_EMULATOR"])
# The card loads first, and must not bring the system's older C++ library to conda's torch.
if (_own := Path(sys.prefix, "lib", "libstdc++.so.6")).exists():
    ctypes.CDLL(str(_own))
card = ctypes.CDLL(str(FOLDER / "libemulated_card.so"))

import torch  # noqa: E402


def _answer_as_one_card():
    answers = {
        "_lazy_init": None,
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "synchronize": None,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "manual_seed_all": None,
        "get_rng_state": torch.zeros(1),
        "set_rng_state": None,
        "get_device_name": "emulator",
        "mem_get_info": (1 << 33, 1 << 33),
        "memory_reserved": 0,
        "memory_allocated": 0,
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
    torch.cuda.set_sync_debug_mode = lambda mode: card.emulator_allow_waits(mode == "default")
    torch.accelerator.current_accelerator = lambda *_, **__: None
    torch.__config__.show = lambda: ""


def _on_host(make_sparse):
    def make(*arguments, **options):
        assert len({a.device for a in arguments if torch.is_tensor(a)}) == 1
        return make_sparse(*(a.cpu() if torch.is_tensor(a) else a for a in arguments), **options)

    return make


def _deepcopy(tensor, memo, original=torch.Tensor.__deepcopy__):
    if not tensor.is_cuda:
        return original(tensor, memo)
    return tensor.detach().clone().requires_grad_(tensor.requires_grad)


def _moved(tensor, device, requires_grad):
    return tensor.to(device).requires_grad_(requires_grad)


def _reduce(tensor, protocol, original=torch.Tensor.__reduce_ex__):
    if not tensor.is_cuda:
        return original(tensor, protocol)
    return _moved, (tensor.detach().cpu(), tensor.device, tensor.requires_grad)


def _import_relcore_with_emulated_kernels():
    def load_emulated(path, *rest, load=ctypes.CDLL, **options):
        is_ours = str(path).endswith("librelcore_cuda.so")
        return load(str(FOLDER / "libemulated_kernels.so") if is_ours else path, *rest, **options)

    with (
        mock.patch.object(torch.version, "cuda", "13.0"),
        mock.patch.object(ctypes, "CDLL", load_emulated),
    ):
        import relcore  # noqa: F401


@contextmanager
def events(path):
    """Writes a line to `path` for each torch op, launch, copy, wait and allocation in the block."""
    card.emulator_log_to(os.fsencode(path))
    try:
        yield
    finally:
        card.emulator_log_to(None)


class Counts(NamedTuple):
    ops: int  # torch's own that compute or copy; views and empty tensors are not among them
    launches: int  # relcore's and CUB's, with their memsets
    copies: int  # between the host and the card
    pageable: int  # copies to the card, since no memory is pinned here
    waits: int
    zeroed_bytes: int  # by those memsets
    scratch_bytes: int  # the most that is held at once, beyond what was held before


def count(work):
    """What `work()` asks of the card."""
    with tempfile.NamedTemporaryFile("r") as log:
        with events(log.name):
            work()
        lines = [line.split() for line in log]
    times, sizes, peak = Counter(), Counter(), 0
    for what, size in lines:
        kind = "op" if what.startswith("aten::") else "launch" if what.startswith("_Z") else what
        times[kind] += 1
        sizes[kind] += int(size)
        peak = max(peak, sizes["allocate"] - sizes["release"])
    return Counts(
        times["op"],
        times["launch"] + times["memset"] + times["copy"],
        times["upload"] + times["download"],
        times["upload"],
        times["wait"],
        sizes["memset"],
        peak,
    )


@contextmanager
def skipping(kernel):
    """Kernels with this in their name are logged but do not run, so their results are NaN."""
    card.emulator_skip(kernel.encode())
    try:
        yield
    finally:
        card.emulator_skip(b"")


@contextmanager
def only_free(size):
    """The card says that this many bytes are free at the start of the block."""
    card.emulator_leave_free(ctypes.c_size_t(size))
    try:
        yield
    finally:
        card.emulator_leave_free(ctypes.c_size_t(0))


if torch.version.cuda is not None:
    raise RuntimeError("the emulator needs a CPU-only build of torch")
_answer_as_one_card()
# A CPU-only torch can make neither a sparse CUDA tensor nor a bare CUDA storage.
torch.sparse_csr_tensor = _on_host(torch.sparse_csr_tensor)
torch.sparse_coo_tensor = _on_host(torch.sparse_coo_tensor)
torch.Tensor.__deepcopy__ = _deepcopy
torch.Tensor.__reduce_ex__ = _reduce
_import_relcore_with_emulated_kernels()
