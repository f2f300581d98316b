import csv
import dataclasses
import errno
import gzip
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import networkx as nx
import pytest
import torch

import relcore
from relcore.experiments import executors, preparation, read_config, sweep
from relcore.experiments.sweep import runner
from relcore.experiments.sweep.config import Cell, shipped_configs
from relcore.settings import Settings

GRID = """
trials = 2
data = "RingTransfer"
size = 4
epochs = 1
hidden = 4
layers = 1
model = ["sgc", "gcn"]
rewire = ["none", "fosr"]
num_edges = [1, 2]
"""


def config(tmp_path, text=GRID):
    (tmp_path / "grid.toml").write_text(text)
    return tmp_path / "grid.toml"


def scores(result):
    return {
        cell: {seed: t.test for seed, t in trials.items()} for cell, trials in result.trials.items()
    }


def wait_for_records(folder, count):
    deadline = time.monotonic() + 120
    while len(list(folder.glob("trials/[!.]*.json"))) < count:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_sweep_shares_work_resumes_and_notices_changes(tmp_path, monkeypatch):
    calls = []
    for name in ("lift", "rewire"):
        original = getattr(preparation, name)
        monkeypatch.setattr(
            preparation, name, lambda *a, f=original, n=name, **k: calls.append(n) or f(*a, **k)
        )
    out = tmp_path / "out"
    first = sweep(config(tmp_path), out, workers=1)
    assert (first.newly_run, len(first.rows()), calls) == (12, 8, ["lift", "rewire", "rewire"])
    assert {
        "results.csv",
        "trials.csv",
        "results.md",
        "results.tex",
        "validation.png",
        "scores.png",
    } < {p.name for p in out.iterdir()}
    assert [row["p_value"] is not None for row in first.rows()] == [
        row["rewire"] == "fosr" for row in first.rows()
    ]
    next(out.glob("trials/*.json")).write_text('{"metric": "acc')
    again = sweep(config(tmp_path), out, workers=1)
    assert (again.newly_run, scores(again)) == (1, scores(first))
    assert sweep(config(tmp_path, GRID + "lr = 0.01"), out, workers=1).newly_run == 12
    assert (
        sweep(config(tmp_path, GRID.replace("trials = 2", "trials = 3")), out, workers=1).newly_run
        == 6
    )


def test_failures_are_reported_and_files_stay_text(tmp_path):
    name = "=a_$b$|&.relcore"
    s = relcore.lift([nx.path_graph(3)] * 10)
    text = f'trials = 1\nepochs = 1\ndata = ["{name}", "missing.csv"]\nmodel = ["kgnn", "sgc"]'
    for flip in (0, 1):  # an edited file is new data
        s.y = [flip, 1 - flip] * 5
        s.save(tmp_path / name)
        result = sweep(config(tmp_path, text), tmp_path / "out", workers=1)
        assert (result.newly_run, len(result.failures)) == (1, 3)
    assert "k-sets" in (tmp_path / "out/failures.csv").read_text()
    assert (
        next(csv.DictReader((tmp_path / "out/results.csv").read_text().splitlines()))["data"]
        == f"'{name}"
    )
    assert r"=a\_\$b\$\|\&" in (tmp_path / "out/results.md").read_text()
    assert r"=a\_\$b\$\textbar{}\&" in (tmp_path / "out/results.tex").read_text()


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("batchsize = 3", "batch_size"),
        ('lift = "cliqe"', "'clique'"),
        ('lr = "fast"', "lr must be float"),
        ("[report]\nxx = 1", "xx"),
        ("[[cases]]\nlayer = 2", "layers"),
        ("k = []", "empty"),
        ("=", "grid.toml"),
    ],
)
def test_mistakes_in_the_file(extra, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read_config(config(tmp_path, GRID + extra))


def test_a_killed_sweep_loses_nothing(tmp_path):
    import psutil

    path, out = config(tmp_path, GRID.replace("epochs = 1", "epochs = 4")), tmp_path / "out"
    with subprocess.Popen(
        [sys.executable, "-m", "relcore", "sweep", path, "-o", out, "--workers", "2", "--quiet"]
    ) as process:
        wait_for_records(out, 2)
        workers = psutil.Process(process.pid).children()
        process.kill()
    done = len(list(out.glob("trials/[!.]*.json")))
    assert sweep(path, out, workers=1).newly_run == 12 - done < 12
    assert not [w for w in psutil.wait_procs(workers, 20)[1] if w.status() != psutil.STATUS_ZOMBIE]


RAY_NODE = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 100 << 20}


@pytest.fixture
def cluster(monkeypatch):
    # Ray would otherwise report usage, and look for its address beyond loopback.
    for name, value in {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }.items():
        monkeypatch.setenv(name, value)
    pytest.importorskip("ray")
    from ray.cluster_utils import Cluster

    # Its API server asks cloud metadata services where it runs, even with reporting off.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)

    # Ray only counts its GPUs, so this one need not exist.
    cluster = Cluster(True, head_node_args={**RAY_NODE, "num_gpus": 1, "include_dashboard": False})
    yield cluster
    cluster.shutdown()


def test_ray_gives_each_gpu_trial_a_fresh_worker(cluster, monkeypatch):
    def where(*_):
        return os.getpid(), os.environ.get("CUDA_VISIBLE_DEVICES")

    monkeypatch.setattr(executors, "run_trial", lambda *_: where())
    monkeypatch.setattr(executors, "_run_gpu_trial", where)
    executor, seen = executors.RayCluster(cluster.address), {"cpu": [], "cuda": []}
    try:
        for device in ("cpu", "cpu", "cuda", "cuda"):
            executor.submit(0, None, Settings(device=device), 0)
            seen[device].append(executor.next_outcome()[1])
    finally:
        executor.close()
    assert seen["cpu"][0] == seen["cpu"][1]
    assert len({process for process, _ in seen["cpu"] + seen["cuda"]}) == 3
    assert all(cards for _, cards in seen["cuda"])


def test_a_ray_cluster_that_loses_a_node(cluster, tmp_path):
    doomed, out, killed_at = cluster.add_node(**RAY_NODE), tmp_path / "out", []

    def kill_midway():
        wait_for_records(out, 3)
        killed_at.append(len(os.listdir(out / "trials")))
        cluster.remove_node(doomed, allow_graceful=False)

    killer = threading.Thread(target=kill_midway)
    killer.start()
    path = config(tmp_path, GRID.replace("epochs = 1", "epochs = 4"))
    result = sweep(path, out, ray=cluster.address)
    killer.join()
    assert killed_at[0] < 12
    assert (result.newly_run, result.failures) == (12, [])
    assert scores(result) == scores(sweep(path, tmp_path / "local", workers=1))


def test_the_papers_tables_and_figures_all_ship():
    wanted = [f"table{n}" for n in (1, 2, 3, 4, 5, 6, 8, 9, 10)] + [
        f"figure{n}" for n in ("2a", "2b", "2c", 7, 9, 10)
    ]
    assert set(wanted) < set(shipped_configs())
    assert len(read_config("table1").cells) == 5 * 3 * 8 * 4


@pytest.mark.parametrize("name", shipped_configs())
def test_a_slice_of_each_shipped_sweep(name, tmp_path, request):
    grid = read_config(name)
    data = next((cell.data for cell in grid.cells if cell.data == "MUTAG"), grid.cells[0].data)
    root = None
    if data.endswith(".relcore"):  # a stand-in, where the sweep looks for its file
        root = tmp_path / "data"
        (root / data).parent.mkdir(parents=True)
        hyperedges = [[v, (v + 1) % 12, (v + 5) % 12] for v in range(12)]
        relcore.from_hyperedges(hyperedges, torch.eye(12), torch.arange(12) % 2).save(root / data)
    elif data.endswith(".csv.gz"):  # the same, with both classes on each scaffold
        pytest.importorskip("rdkit")
        root, columns = tmp_path / "data", grid.cells[0].settings.targets
        (root / data).parent.mkdir(parents=True)
        rows = [
            f"C1{'C' * (2 + i // 2)}C1,{('train', 'valid', 'test')[i // 2 % 3]}"
            + f",{i % 2}" * len(columns.split(","))
            for i in range(40)
        ]
        text = "\n".join([f"smiles,split,{columns}", *rows])
        (root / data).write_bytes(gzip.compress(text.encode()))
    elif data not in relcore.data.synthetic.SYNTHETIC:
        root = request.getfixturevalue("data_root")
    grid = read_config(name, data_dir=root)
    short = {"epochs": 1, "warmup": 0, "frozen_epochs": 0, "hidden": 4, "layers": 1}
    cells = [
        Cell(data, dataclasses.replace(c.settings, **short)) for c in grid.cells if c.data == data
    ]
    grid.trials, grid.cells = 1, list(dict.fromkeys(cells))[:2]
    result = sweep(grid, tmp_path, data_dir=root, workers=1)
    assert (len(result.rows()), result.failures) == (len(grid.cells), [])


def test_a_list_of_fan_outs_is_one_setting(tmp_path):
    (tmp_path / "grid.toml").write_text('data = "Cora"\nneighbors = [10, 5]')
    (cell,) = read_config(tmp_path / "grid.toml").cells
    assert (cell.settings.neighbors, cell.settings.layers) == ((10, 5), 2)


def test_a_device_that_is_asked_for_replaces_that_of_every_case(tmp_path):
    path = tmp_path / "grid.toml"
    path.write_text('data = "MUTAG"\n[[cases]]\ndevice = "cpu"\n[[cases]]\nlayers = 1')
    assert [cell.settings.device for cell in read_config(path, device="cuda").cells] == ["cuda"] * 2


def test_trials_recorded_by_the_first_release_still_count(tmp_path):
    stored = shutil.copytree(Path(__file__).parent / "fixtures/sweep1", tmp_path / "stored")
    result = sweep(stored / "grid.toml", stored)
    assert (result.newly_run, len(result.finished)) == (0, 1)


def test_a_folder_that_cannot_be_written_is_noticed_before_training(tmp_path, monkeypatch):
    def read_only(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr("tempfile.mkdtemp", read_only)
    monkeypatch.setattr(preparation, "load", lambda *_: pytest.fail("the sweep began"))
    with pytest.raises(OSError, match="cannot be written"):
        sweep(config(tmp_path), tmp_path / "out", workers=1)


@pytest.mark.parametrize(
    ("grid", "newly_run"),
    [
        ('data = "masked.relcore"\nsplit = "random"', 0),  # what the default was
        ('data = "masked.relcore"', 1),  # trained on its test vertices
        ('data = "edges.csv"\ntargets = "numbers.csv"', 0),
        ('data = "edges.csv"\ntargets = "numbers.csv"\ntask = "regression"', 1),  # on their ranks
    ],
)
def test_only_sound_trials_of_earlier_releases_count(grid, newly_run, tmp_path):
    stored = shutil.copytree(Path(__file__).parent / "fixtures/sweep2", tmp_path / "stored")
    result = sweep(config(stored, f"trials = 1\nepochs = 2\n{grid}"), stored)
    assert (result.newly_run, len(result.finished)) == (newly_run, 1)


@pytest.mark.parametrize(("model", "newly_run"), [("gcn", 1), ("gin", 0)])
def test_trials_of_a_changed_model_are_run_again(model, newly_run, tmp_path, monkeypatch):
    shutil.copy(Path(__file__).parent / "fixtures/sweep2/masked.relcore", tmp_path)
    path = config(tmp_path, f'trials = 1\nepochs = 1\ndata = "masked.relcore"\nmodel = "{model}"')
    with monkeypatch.context() as before:
        before.setattr(runner, "changed_in", lambda *_: None)
        assert sweep(path, tmp_path / "out", workers=1).newly_run == 1
    assert sweep(path, tmp_path / "out", workers=1).newly_run == newly_run


def test_tables_name_the_split_and_what_was_not_used(tmp_path):
    shutil.copy(Path(__file__).parent / "fixtures/sweep2/masked.relcore", tmp_path)
    text = 'trials = 1\nepochs = 1\ndata = "masked.relcore"\nlift = ["clique", "ring"]'
    result = sweep(config(tmp_path, text), tmp_path / "out", workers=1)
    assert [(row["split"], row["not_used"]) for row in result.rows()] == [("given", "lift")] * 2
    assert (tmp_path / "out/results.md").read_text().count("(lift not used)") == 2
