import json
import subprocess
import sys
from pathlib import Path

import networkx as nx
import pytest
import safetensors.torch
import torch
from samples import contents, mixed_graphs, random_structure

import relcore

VERSION_1 = Path(__file__).parent / "fixtures" / "version1.relcore"


def test_round_trips(tmp_path, device):
    lifted = [
        relcore.rewire(relcore.lift(mixed_graphs(device), kind), "fosr", 2)
        for kind in ("none", "ring", "ksets")
    ]
    half = relcore.lift(mixed_graphs(), "clique")
    half.x = half.x.bfloat16()
    for s in [
        *lifted,
        half,
        relcore.prune(lifted[1], 3),
        lifted[1][[]],
        random_structure(device=device),
        relcore.Structure(0, {}),
    ]:
        s.save(tmp_path / "s")
        assert contents(relcore.load(tmp_path / "s")) == contents(s)
    assert [path.name for path in tmp_path.iterdir()] == ["s"]


def test_version_1_still_opens():
    s = relcore.load(VERSION_1)
    assert s.labels == [["007", 7, ("a", 1)], None]
    assert s.cells() == [
        (0,),
        (1,),
        (2,),
        (0, 1),
        (0, 2),
        (1, 2),
        (0, 1, 2),
        (0,),
        (1,),
        (2,),
        (0, 1),
        (1, 2),
    ]
    assert {name: len(r) for name, r in s.relations.items()} == {
        "boundary": 13,
        "coboundary": 13,
        "lower": 8,
        "upper": 16,
        "own": 1,
        "rewired": 4,
    }
    assert (s.relations["own"].index.tolist(), s.relations["own"].weight.tolist()) == (
        [[0], [1], [6]],
        [0.5],
    )
    assert (s.x[:, 0].tolist(), s.y.tolist(), s.train_mask.sum()) == (list(range(12)), [1, 0], 2)
    assert s.edge_attr[:, 0].tolist() == [-1, -1, -1, 1, 2, 3, -1, -1, -1, -1, 4, 5]


def test_any_truncation_or_flipped_byte_in_the_data_is_noticed(tmp_path):
    whole, path = VERSION_1.read_bytes(), tmp_path / "s"
    for damaged in [
        *(whole[:size] for size in range(0, len(whole), 97)),
        whole[:-1] + bytes([whole[-1] ^ 1]),
    ]:
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="truncated, damaged or not"):
            relcore.load(path)


def test_a_newer_version_is_named(tmp_path):
    safetensors.torch.save_file({}, tmp_path / "s", {"relcore": json.dumps({"version": 3})})
    with pytest.raises(ValueError, match=r"version 3.*upgrade"):
        relcore.load(tmp_path / "s")


def test_a_pickle_is_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save(Trap(), tmp_path / "s")
    with pytest.raises(ValueError, match="not a saved structure"):
        relcore.load(tmp_path / "s")
    assert not (tmp_path / "ran").exists()


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "s"
    path.write_text("old")

    def fail(tensors, name, metadata):
        Path(name).write_text("half")
        raise OSError("disk full")

    monkeypatch.setattr(safetensors.torch, "save_file", fail)
    with pytest.raises(OSError, match="disk full"):
        relcore.lift(nx.path_graph(2), "none").save(path)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("s", "old")]


def test_any_flipped_bit_in_the_header_is_noticed(tmp_path):
    path = tmp_path / "s"
    s = relcore.lift(nx.Graph([("a", "b")], y=1), "none")
    s.save(path)
    whole = path.read_bytes()
    for bit in range(8 * (8 + int.from_bytes(whole[:8], "little"))):
        damaged = bytearray(whole)
        damaged[bit // 8] ^= 1 << bit % 8
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            relcore.load(path)


def test_the_next_save_removes_what_a_killed_one_left(tmp_path):
    code = f"""
import os, signal, relcore.atomic
with relcore.atomic.replacing({str(tmp_path / "first")!r}) as temporary:
    temporary.write_text("half")
    os.kill(os.getpid(), signal.SIGKILL)
"""
    subprocess.run([sys.executable, "-c", code])
    assert len(list(tmp_path.iterdir())) == 1
    with relcore.atomic.replacing(tmp_path / "slow") as temporary:  # a live writer is left alone
        relcore.lift(nx.path_graph(2)).save(tmp_path / "second")
        temporary.write_text("whole")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["second", "slow"]
