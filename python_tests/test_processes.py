"""Imports, threads, child processes and Ctrl-C."""

import os
import socket
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import networkx as nx
import pytest
import torch
from samples import as_data, pairs

import relcore


def python(code, tmp_path, **environment):
    (tmp_path / "script.py").write_text(textwrap.dedent(code))
    return subprocess.check_output(
        [sys.executable, tmp_path / "script.py"],
        text=True,
        timeout=120,
        env=os.environ | environment,
    ).split()


@pytest.mark.parametrize("order", ["relcore, torch", "torch, relcore"])
def test_import_in_either_order_brings_in_nothing_heavy(order, tmp_path):
    code = f"""
        import sys, {order}
        print(len(torch.ops.relcore.group(torch.zeros(1, dtype=torch.int32), 1)))
        relcore.lift(torch.tensor([[0], [1]]))
        heavy = {{"torch_geometric", "scipy", "matplotlib", "networkx", "torch._dynamo"}}
        print(*heavy & set(sys.modules))
    """
    assert python(code, tmp_path) == ["2"]


def test_forked_and_spawned_workers(tmp_path):
    code = """
        import multiprocessing, relcore, torch

        def work(_):
            edges = torch.stack([torch.arange(200_000), torch.arange(200_000) + 1])
            return int(relcore.lift(edges).x.sum())

        if __name__ == "__main__":
            print(work(0))  # the parent's threads are running when it forks
            for method in ("fork", "spawn"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(*pool.map(work, [0]))
    """
    assert python(code, tmp_path) == ["400001"] * 3


@pytest.mark.parametrize(
    "call",
    [
        'relcore.lift(grid, "ring", max_size=80, features=None)',
        'relcore.rewire([small, grid], "fosr", 10**6)',
        'relcore.weighted_curvature(grid, "forman")',
    ],
)
def test_ctrl_c_stops_a_kernel(call, tmp_path):
    code = f"""
        import os, signal, threading, networkx as nx, relcore
        small, grid = nx.path_graph(4), nx.grid_2d_graph(200, 200)
        signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
        threading.Timer(1.0, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            {call}
        except KeyboardInterrupt:
            print("stopped", relcore.lift(small).num_entities)
    """
    assert python(code, tmp_path, RELCORE_MEMORY_LIMIT="1e9") == ["stopped", "7"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce these limits")
@pytest.mark.parametrize(("limit", "use"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_the_memory_limit_follows_ulimit(limit, use, tmp_path):
    code = f"""
        import psutil, resource, torch, relcore
        edges = torch.triu_indices(700, 700, 1)  # its triangles take 3 GB
        relcore.lift(edges, "none")
        room = psutil.Process().memory_info().{use} + 10**9
        resource.setrlimit(resource.{limit}, (room, room))
        try:
            relcore.lift(edges)
        except relcore.SizeLimitError as error:
            print(str(error).split("limit of")[1].split()[0])
    """
    assert 0.3 < float(*python(code, tmp_path)) < 0.55


def test_calls_from_several_threads_at_once():
    data = as_data(nx.powerlaw_cluster_graph(1500, 3, 0.4, 0), channels=16)
    shared = relcore.lift(data)
    model = relcore.nn.Model("cin++", shared, 2, hidden=16, layers=1).eval()

    def work(_):
        s = relcore.lift(data, "ring", max_size=4)
        return (
            pairs(relcore.rewire(s, "sdrf", 3)),
            relcore.curvature(data, "ollivier").values.tolist(),
            model(shared).tolist(),
        )

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, range(8)))
    assert results == [work(0)] * 8


def test_each_instruction_set_gives_the_same_answer(tmp_path):
    code = """
        import networkx as nx, relcore, torch
        torch.manual_seed(0)
        s = relcore.lift([nx.powerlaw_cluster_graph(100, m, 0.5, 0) for m in (2, 4)])
        s.x = torch.linspace(-1, 1, s.num_entities * 7).view(-1, 7).sin()
        model = relcore.nn.Model("cin++", s, 1, hidden=37, layers=1, dropout=0)
        out = model(s)[0]  # batch norm leaves a mean over all graphs no gradient
        out.backward()
        print(out.item(), model.convs[0].update.first.weight.grad.norm().item())
        for kind in ("af3", "af4", "ollivier"):
            print(relcore.curvature(s, kind).values.sum().item())
    """
    best = torch.backends.cpu.get_cpu_capability().lower()
    levels = ["default", "avx2", "avx512"]
    if relcore.build_info()["cpu_kernels"] == "baseline" or best not in levels:
        pytest.skip("only one instruction set runs here")
    results = [
        list(map(float, python(code, tmp_path, ATEN_CPU_CAPABILITY=level)))
        for level in levels[: levels.index(best) + 1]
    ]
    assert results[0][1] > 1e-3
    for result in results[1:]:
        assert result == pytest.approx(results[0], rel=1e-3)


def test_every_model_trains_under_torchrun(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    loopback = {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
    subprocess.run(
        [*launcher, Path(__file__).with_name("distributed_job.py"), tmp_path],
        check=True,
        timeout=300,
        env=os.environ | loopback,
    )
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    for own, other in zip(first["epochs"], second["epochs"]):
        assert (len(own), len(other), set(own + other)) == (5, 5, set(range(9)))
    assert first["epochs"][0] != first["epochs"][1]
    assert (len(first["seeds"]), {*first["seeds"], *second["seeds"]}) == (5, set(range(9)))
    torch.testing.assert_close(first["weights"], second["weights"], rtol=0, atol=0)
    assert first["score"] == second["score"] > 80
    assert {case.split()[0] for case in first["steps"]} == {*relcore.nn.MODELS, "RelationalConv"}
    for case, steps in first["steps"].items():
        for (shared, own), (also_shared, other) in zip(steps, second["steps"][case], strict=True):
            assert torch.equal(shared, also_shared), case
            torch.testing.assert_close(shared, (own + other) / 2, msg=case)
        assert any(not torch.equal(shared, own) for shared, own in steps), case
