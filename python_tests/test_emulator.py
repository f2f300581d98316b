"""The emulator must notice what a card would, or passing under it means little."""

import re
import sys

import pytest
import torch

import relcore
from relcore._ops import ops

plugin = sys.modules.get("emulator.plugin")
pytestmark = pytest.mark.skipif(plugin is None, reason="needs the emulator")


def linear_sum(columns):
    x, offsets = torch.ones(3, 4, device="cuda"), torch.tensor([0, len(columns)], device="cuda")
    columns = torch.tensor(columns, dtype=torch.int32, device="cuda")
    return ops.linear_sum([x], [offsets], [columns], *[[None]] * 6)


def test_cuda_ops_launch_the_compiled_kernels(tmp_path):
    with plugin.events(tmp_path / "log"):
        assert linear_sum([0, 2]).tolist() == [[2] * 4]
    assert (tmp_path / "log").read_text().count("each_row") == 1


def test_a_cuda_kernel_that_traps_is_an_error(capfd):
    with pytest.raises(RuntimeError, match="CUDA error"):
        linear_sum([0, 3])
    assert "emulator: trap" in capfd.readouterr().err


def test_cuda_refuses_mixed_devices_and_forbidden_waits():
    x = torch.ones(2, device="cuda")
    with pytest.raises(RuntimeError, match="same device"):
        x + torch.ones(2)
    edges = torch.tensor([[0], [1]], device="cuda")
    torch.cuda.set_sync_debug_mode("error")
    try:
        with pytest.raises(RuntimeError, match="synchronizing"):
            x.sum().item()
        with pytest.raises(RuntimeError):
            relcore.lift(edges)
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_cuda_counts_are_those_of_the_work():
    x, host = torch.ones(1000, device="cuda"), torch.ones(1000)
    found = plugin.count(lambda: (x * x + host.to("cuda", non_blocking=True)).cpu())
    assert found == plugin.Counts(
        ops=4, launches=0, copies=2, pageable=1, waits=1, zeroed_bytes=0, scratch_bytes=12_000
    )
    assert plugin.count(lambda: linear_sum([0, 2])).launches == 1


def test_cuda_rows_are_loaded_and_stored_sixteen_bytes_at_a_time():
    ptx = (plugin.FOLDER / "python_tests" / "emulator" / "kernels.ptx").read_text()
    wide = re.findall(
        r"\.entry (\w*each_rowINS_5LanesIfLi4E\w*)(.*?)^\}", ptx, re.DOTALL | re.MULTILINE
    )
    assert wide
    for name, body in wide:  # a pointer that is read from a table is generic, not global
        assert re.search(r"ld(\.global)?(\.nc)?\.v4\.[fbu]32", body), name
        assert re.search(r"st\.global\.v4\.[fbu]32", body), name
