"""When a sweep reuses a record or a checkpoint, and when it must not."""

import dataclasses
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import networkx as nx
import pytest
import torch
from torch_geometric.data import Data

import relcore
from relcore import settings
from relcore.data import Dataset
from relcore.experiments import executors, preparation, read_config, sweep
from relcore.experiments.own_model import builder
from relcore.experiments.sweep import plots
from relcore.experiments.sweep.config import Cell
from relcore.molecule_defaults import DEFAULTS

FIXTURES = Path(__file__).parent / "fixtures"
NETS = """
import os, signal, torch

class Net(torch.nn.Module):
    steps = 0

    def __init__(self, s, out_channels, hidden):
        super().__init__()
        self.first = torch.nn.Linear(1, hidden)
        self.last = torch.nn.Linear(hidden, out_channels)

    def forward(self, s):
        if self.training:
            Net.steps += 1
            if str(Net.steps) == os.environ.get("KILL_AT_STEP"):
                os.kill(os.getpid(), signal.SIGKILL)
        sizes = s.vertex_ptr.diff().float()[:, None]
        return self.last(torch.dropout(self.first(sizes).relu(), 0.2, self.training))
"""


@pytest.fixture(autouse=True)
def no_plots(monkeypatch):
    monkeypatch.setattr(plots, "write_all", lambda _: None)


def run(folder, text=None, output="out"):
    if text is not None:
        (folder / "grid.toml").write_text(text)
    return sweep(folder / "grid.toml", folder / output, workers=1)


def newly_run(folder, text=None):
    result = run(folder, text)
    assert result.failures == []
    return result.newly_run


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    s = relcore.lift([nx.cycle_graph(3 + i % 5) for i in range(20)], "none")
    s.y = torch.arange(20.0) % 5
    s.save(folder / "graphs.relcore")
    (folder / "nets.py").write_text(NETS)
    return folder


def grid(model, epochs=1):
    return f'data = "graphs.relcore"\ntrials = 1\nepochs = {epochs}\nmodel = "{model}"\n'


def test_records_follow_the_source_of_a_model_and_not_its_place(project, tmp_path):
    assert newly_run(project, grid("nets.py:Net")) == 1
    moved = project.rename(tmp_path / "elsewhere")
    assert newly_run(moved) == 0
    assert newly_run(moved, grid(f"{moved}/nets.py:Net")) == 0
    assert str(tmp_path) not in next(moved.glob("out/trials/*.json")).read_text()
    (moved / "nets.py").write_text(NETS.replace("relu", "tanh"))
    assert newly_run(moved) == 1


def test_a_module_that_was_edited_after_its_import_is_refused(project, monkeypatch):
    (project / "nets.py").rename(source := project / "swept_nets.py")
    monkeypatch.syspath_prepend(project)
    assert [newly_run(project, grid("swept_nets:Net")) for _ in range(2)] == [1, 0]
    source.write_text(NETS.replace("relu", "sigmoid"))
    assert "since Python imported it" in run(project).failures[0].message
    del sys.modules["swept_nets"]
    assert newly_run(project) == 1
    del sys.modules["swept_nets"]


def test_a_trial_is_not_recorded_if_its_source_changed_meanwhile(project, monkeypatch):
    def edit_first(*arguments, run_trial=executors.run_trial):
        (project / "nets.py").write_text(NETS.replace("relu", "tanh"))
        return run_trial(*arguments)

    monkeypatch.setattr(executors, "run_trial", edit_first)
    assert "during the sweep" in run(project, grid("nets.py:Net")).failures[0].message
    assert os.listdir(project / "out/trials") == []


@pytest.mark.parametrize(
    ("model", "message"), [("nets.py:Nett", "names no function"), ("gone.py:Net", "gone.py")]
)
def test_a_missing_model_is_found_before_any_work(project, model, message):
    (project / "grid.toml").write_text(grid(model))
    with pytest.raises((ValueError, OSError), match=message):
        read_config(project / "grid.toml")


def test_a_trial_that_is_killed_resumes_and_ends_as_it_would_have(project):
    (project / "grid.toml").write_text(grid("nets.py:Net", epochs=6) + "batch_size = 4")
    command = [sys.executable, "-m", "relcore", "sweep", project / "grid.toml", "--quiet"]
    killed = subprocess.run(
        [*command, "-o", project / "out"],
        env=os.environ | {"RELCORE_CHECKPOINT_SECONDS": "0", "KILL_AT_STEP": "14"},
        check=False,
    )
    assert killed.returncode == -signal.SIGKILL
    (checkpoint,) = (project / "out/trials").iterdir()
    kept = checkpoint.read_bytes()
    resumed = run(project)
    assert builder(f"{project}/nets.py:Net").steps == 3 * 4  # of six epochs, three were done
    (first,), (second,) = (r.trials.values() for r in (resumed, run(project, output="whole")))
    untimed = [dataclasses.replace(t[0], seconds=0, cpu_seconds=0) for t in (first, second)]
    assert untimed[0] == untimed[1]
    assert list((project / "out/trials").iterdir()) == [checkpoint.with_suffix(".json")]
    checkpoint.write_bytes(kept)  # as after a kill just before its deletion
    assert (newly_run(project), checkpoint.exists()) == (0, False)


def test_adding_a_setting_leaves_old_records_valid(tmp_path):
    added = [("added", int, settings._later(settings.TRAIN, 7, "of a later release"))]
    later = dataclasses.make_dataclass("Later", added, bases=(settings.Settings,), frozen=True)
    stored = shutil.copytree(FIXTURES / "sweep3", tmp_path / "stored")
    config = read_config(stored / "grid.toml")
    cells = config.cells
    for value, expected in ((7, 0), (8, len(cells))):
        config.cells = [Cell(c.data, later(**vars(c.settings), added=value)) for c in cells]
        result = sweep(config, stored, workers=1)
        assert (result.newly_run, len(result.finished)) == (expected, len(cells))


def test_a_record_in_another_metric_is_not_reused(project):
    assert newly_run(project, grid("sgc")) == 1
    (record,) = project.glob("out/trials/*.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"metric": "auc"}))
    assert newly_run(project) == 1


def cycle(**attributes):
    ends = torch.arange(20)
    return Data(edge_index=torch.stack([ends, ends.roll(1)]), num_nodes=20, **attributes)


def test_records_follow_the_targets_and_masks_of_edges(project):
    number = torch.arange(20)
    for turn, (classes, first) in enumerate([(2, 0), (2, 0), (3, 0), (3, 1)]):
        s = relcore.lift(cycle(), "clique")
        s.edge_data.update(y=number % classes, test_mask=number // 5 == first)
        s.save(project / "graphs.relcore")
        assert newly_run(project, grid("gin")) == (turn != 1)


def test_records_follow_the_edges_that_features_belong_to(project, monkeypatch):
    graph = cycle(y=torch.arange(20) % 2, edge_attr=torch.rand(20, 1))
    monkeypatch.setattr(preparation, "load_dataset", lambda *_, **__: Dataset("cycle", graph))
    text = grid("gin") + "edge_features = [false, true]"
    assert [newly_run(project, text) for _ in range(2)] == [2, 0]
    graph.edge_index = graph.edge_index.roll(1, 1)
    assert newly_run(project) == 1


def test_records_follow_the_smiles_of_a_scaffold_split(project):
    pytest.importorskip("rdkit")
    s = relcore.load(project / "graphs.relcore")
    text = grid("sgc") + 'split = ["random", "scaffold"]'
    for shift, expected in ((0, 2), (0, 0), (1, 1)):
        s.graph_data["smiles"] = [f"C1{'C' * (2 + (i + shift) // 2)}1" for i in range(20)]
        s.save(project / "graphs.relcore")
        assert newly_run(project, text) == expected


MOLECULES = """
data = "table.csv"
smiles = "smiles"
epochs = 1
layers = 1
"""


def write_molecules(folder, parts=("train", "train", "valid", "test")):
    pytest.importorskip("rdkit")
    rows = [f"OC1{'C' * (2 + i // 2)}1,{i % 2},{i / 4},{parts[i // 6]}" for i in range(24)]
    lines = ["smiles,active,size,part", "not a molecule,1,0.5,train", *rows]
    (folder / "table.csv").write_text("\n".join(lines))


def test_cross_validated_tuning_on_a_table_of_molecules(tmp_path):
    write_molecules(tmp_path)
    (tmp_path / "active").touch()  # the column is meant, and not this file
    text = """
split = "scaffold"
folds = 3
hidden = 4
encode = [[], ["rwse"]]
tune = ["encode"]
[[cases]]
targets = "active"
[[cases]]
targets = "size"
metric = "rmse"
"""
    result = run(tmp_path, MOLECULES + text)
    assert (result.failures, result.newly_run, newly_run(tmp_path)) == ([], 12, 0)
    assert [(r["metric"], r["trials"], r["chosen_by"], r["not_used"]) for r in result.rows()] == [
        (metric, 3, "each trial's validation", "") for metric in ("auc", "rmse")
    ]
    assert {cell.settings.model for cell in result.finished} == {DEFAULTS["model"]}
    assert [row["row"] for row in result.read[0]["unreadable"]] == [1]
    page = (tmp_path / "out/results.md").read_text()
    assert "Test AUC or RMSE (lower is better)" in page
    assert "Scaffold 3-fold cross-validation" in page
    assert [axes.get_xlabel() for axes in plots.score_by_setting(result).axes] == ["AUC", "RMSE"]
    cell = result.choices[result.finished[1]].cells[2]
    options = {key: cell.value(key) for key in cell.changed_keys()}
    alone = relcore.experiments.run(tmp_path / "table.csv", 3, **options).trials[2]
    assert result.trials[result.finished[1]][2].test == alone.test


def test_records_follow_a_tables_split_column(tmp_path):
    text = MOLECULES + 'trials = 1\ntargets = "size"\nsplit_column = "part"\nhidden = 4'
    write_molecules(tmp_path)
    assert [newly_run(tmp_path, text) for _ in range(2)] == [1, 0]
    write_molecules(tmp_path, ("train", "train", "test", "valid"))
    assert newly_run(tmp_path) == 1
