"""Optimisers, schedules, checkpoints, workers and users' own models in a run."""

import json
from dataclasses import asdict, replace

import networkx as nx
import pytest
import torch
from samples import as_data

import relcore
from relcore.cli import main
from relcore.experiments import checkpoints, run
from relcore.experiments.schedules import Progress, rate_of
from relcore.experiments.task import Task
from relcore.experiments.training import train
from relcore.experiments.trials import count_workers
from relcore.settings import TRAIN, Settings

QUICK = {"hidden": 6, "layers": 1, "epochs": 3, "batch_size": 8}


def rings():
    graphs = [nx.cycle_graph(4 + i % 3) for i in range(30)]
    return relcore.lift([as_data(g, y=torch.tensor([len(g) % 2])) for g in graphs], "ring")


def scores(trial):
    return {key: value for key, value in asdict(trial).items() if "seconds" not in key}


def test_warm_up_and_cosine_are_torchs():
    settings = Settings(schedule="cosine", warmup=3, epochs=11, lr=0.2)
    optimizer = torch.optim.SGD([torch.zeros(1)], 0.2)
    kinds = torch.optim.lr_scheduler
    parts = [kinds.LinearLR(optimizer, 1 / 4, 1, 3), kinds.CosineAnnealingLR(optimizer, 8)]
    schedule = kinds.SequentialLR(optimizer, parts, [3])
    for epoch in range(1, 12):
        assert rate_of(epoch, Progress(0.2), settings) == pytest.approx(schedule.get_last_lr()[0])
        optimizer.step(), schedule.step()


def test_batch_norms_stand_still_in_the_frozen_epochs_while_the_weights_learn(monkeypatch):
    settings, states = Settings(model="gin", frozen_epochs=2, **QUICK), []

    def note(_, model, batches):
        states.append({name: value.clone() for name, value in model.state_dict().items()})
        return len(states), 1.0

    monkeypatch.setattr(Task, "evaluate", note)
    train(Task(rings(), settings), settings, 0)
    first, _, last, _ = states
    norm = "convs.0.branches.0.mlp.first.norm"
    assert first[f"{norm}.running_mean"].any()
    assert torch.equal(first[f"{norm}.running_mean"], last[f"{norm}.running_mean"])
    assert not torch.equal(first[f"{norm}.weight"], last[f"{norm}.weight"])


def test_options_that_could_do_nothing_are_refused_or_listed():
    with pytest.raises(ValueError, match="early stop"):
        Settings(frozen_epochs=5, epochs=50, patience=2)
    with pytest.raises(ValueError, match="batch_size over 1"):
        run(rings(), 1, head_width=4, batch_size=1)
    options = {"frozen_epochs": 1, "norm": "none", **QUICK}
    assert run(rings(), 1, model="rgcn", **options).not_used.keys() == {"frozen_epochs", "norm"}
    assert run(rings(), 1, model="gin", head_width=4, **options).not_used == {}


def test_rewiring_is_refused_for_a_layer_that_never_reads_it():
    def hearing(name):
        return lambda a, b: relcore.nn.RGCNConv(a, b, [name])

    options = {"rewire": "fosr", "num_edges": 1, **QUICK}
    with pytest.raises(ValueError, match="never reads the relation 'rewired'"):
        run(rings(), 1, model=hearing("upper"), **options)
    for model in (hearing("rewired"), relcore.nn.GCNConv):
        assert len(run(rings(), 2, model=model, **options).trials) == 2


def test_a_trial_is_the_plain_loop(monkeypatch):
    options = {"optimizer": "adamw", "weight_decay": 0.3, "clip": 0.01, "lr": 0.05}
    settings = Settings(model="rgcn", schedule="cosine", warmup=1, **options, **QUICK)
    task, rising = Task(rings(), settings), iter(range(9))
    monkeypatch.setattr(Task, "evaluate", lambda *_: (next(rising), 1.0))
    _, found = train(task, settings, 5)

    torch.manual_seed(5)
    model = relcore.nn.Model("rgcn", task.structure, 2, 6, 1)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.3)
    loader = relcore.Loader(task.structure, 8, True, indices=task.split.parts(5)[0])
    for rate in (0.025, 0.05, 0.025):
        optimizer.param_groups[0]["lr"] = rate
        for batch in loader:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(batch), batch.y).backward()
            assert torch.nn.utils.clip_grad_norm_(model.parameters(), 0.01) > 0.01
            optimizer.step()
    torch.testing.assert_close(found.state_dict(), model.state_dict(), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("schedule", ["plateau", "cosine"])
def test_a_stopped_trial_goes_on_as_if_nothing_had_happened(schedule, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS_APART", 0)
    settings = Settings(**QUICK | {"epochs": 6}, schedule=schedule, lr_patience=0, lr=0.1)
    task, path, seen = Task(rings(), settings), tmp_path / "trial", []
    expected, model = train(task, settings, 1)

    def stop(epoch, _):
        seen.append(epoch)
        if epoch == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(task, settings, 1, stop, path)
    for _ in range(2):
        found, resumed = train(task, settings, 1, stop, path)
        assert (scores(found), seen) == (scores(expected), [1, 2, 3, 4, 5, 6])
        torch.testing.assert_close(resumed.state_dict(), model.state_dict(), atol=0, rtol=0)
    path.write_bytes(path.read_bytes()[:100])
    assert scores(train(task, settings, 1, None, path)[0]) == scores(expected)


def test_checkpoints_belong_to_one_run(tmp_path):
    s = rings()
    relabelled = s.clone()
    relabelled.y = 1 - s.y
    for data, rate, files in ((s, 0.1, 2), (s, 0.1, 2), (s, 0.2, 4), (relabelled, 0.1, 6)):
        run(data, 2, checkpoints=tmp_path, lr=rate, **QUICK)
        assert len(list(tmp_path.iterdir())) == files
    with pytest.raises(ValueError, match="cannot tell when a function has changed"):
        run(s, 1, checkpoints=tmp_path, model=relcore.nn.GCNConv, **QUICK)


def test_workers_give_the_trials_of_one_thread_and_take_any_function():
    class Own(torch.nn.Module):
        def __init__(self, s, out_channels, hidden):
            super().__init__()
            self.inner = relcore.nn.Model("gcn", s, out_channels, hidden, 1)

        def forward(self, s):
            return self.inner(s)

    s = rings()
    alone, beside = (run(s, 3, workers=workers, model=Own, **QUICK) for workers in (1, 2))
    assert [scores(each) for each in beside.trials] == [scores(each) for each in alone.trials]
    assert type(beside.models[2]) is Own
    torch.testing.assert_close(beside.models[2].state_dict(), alone.models[2].state_dict())
    assert beside.not_used == {"layers": "your model has no such parameter"}
    assert json.loads(json.dumps(beside.to_dict()))["settings"]["model"] == "Own"


def test_your_model_gets_your_data():
    class Reading(torch.nn.Linear):
        def __init__(self, s, out_channels):
            super().__init__(1, out_channels)

        def forward(self, s):
            return super().forward(s.hint)

    s = rings()
    s.hint = 2.0 * s.y[:, None] - 1
    assert run(s, 1, model=Reading, epochs=20, lr=0.3).test.mean == 100


def test_only_long_runs_of_small_batches_get_workers(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 4)
    s, long = rings(), Settings(epochs=10_000)
    assert [count_workers(None, s, long, trials) for trials in (1, 3, 9)] == [1, 3, 4]
    assert count_workers(None, s, Settings(epochs=5), 9) == 1
    assert count_workers(None, s, replace(long, device="cuda"), 9) == 1


def test_a_layer_from_a_file(tmp_path, capsys):
    (tmp_path / "mine.py").write_text(
        "import relcore\n"
        "def layer(a, b, relations):\n"
        "    return relcore.nn.RGCNConv(a, b, relations)\n"
    )
    rings().save(tmp_path / "rings.relcore")
    common = ["run", str(tmp_path / "rings.relcore"), "--json", "--trials=1", "--epochs=2"]
    found = []
    for model in (f"{tmp_path}/mine.py:layer", "relcore.nn:RGCNConv", "rgcn"):
        assert main([*common, "--model", model]) == 0
        found.append(json.loads(capsys.readouterr().out)["trials"][0]["validation_by_epoch"])
    assert found[0] == found[1] == found[2]
    for model in (f"{tmp_path}/mine.py:missing", "no_such_module:layer", "nowhere.py:layer"):
        assert main([*common, "--model", model]) == 1
        assert capsys.readouterr().err.count("\n") == 1


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"model": torch.nn.Linear(1, 1)}, "a new module for each trial"),
        ({"model": lambda s, out_channels: None}, "must build a torch.nn.Module"),
        ({"warmup": 3}, "warmup must be under"),
        ({"clip": 0}, "clip must be positive"),
        ({"schedule": "step"}, "schedule"),
        ({"optimizer": "sgd"}, "optimizer"),
    ],
)
def test_bad_training_settings(options, error):
    with pytest.raises((TypeError, ValueError), match=error):
        run(rings(), 1, **QUICK, **options)


def test_later_settings_name_a_trial_only_when_they_are_set():
    assert Settings(clip=1).up_to(TRAIN).keys() - Settings().up_to(TRAIN).keys() == {"clip"}
