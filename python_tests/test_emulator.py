"""The emulator must notice what a card would, or passing under it means little."""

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
