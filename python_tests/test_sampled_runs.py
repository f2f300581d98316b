"""relcore run on sampled neighbourhoods."""

import networkx as nx
import pytest
import torch
from samples import as_data

import relcore
from relcore.cli import main
from relcore.experiments import neighbourhoods, run
from relcore.nn import layerwise
from relcore.settings import LIFT, Settings

QUICK = {"epochs": 2, "hidden": 8, "trials": 1, "model": "cin++"}


def communities():
    """A vertex's own feature says little of its class, and its neighbours' say much."""
    data = as_data(nx.planted_partition_graph(2, 80, 0.15, 0.005, seed=0))
    data.y = torch.arange(160) // 80
    data.x = data.y[:, None] + torch.randn(160, 2, generator=torch.Generator().manual_seed(0))
    return data


def test_a_sampled_run_learns_and_its_model_is_the_wholes(tmp_path, monkeypatch):
    data, split = communities(), {"valid": torch.arange(0, 160, 8), "test": torch.arange(1, 160, 2)}
    options = QUICK | {"epochs": 8, "lr": 0.02, "batch_size": 32, "split": split, "model": "rgcn"}
    result = run(data, neighbors=[5, 5], **options)
    assert not result.is_lifted_whole
    assert result.settings.layers == 2
    result.models[0].save(tmp_path / "model")
    answers = relcore.nn.load(tmp_path / "model").predict(data).argmax(1)
    accuracy = 100 * (answers == data.y)[split["test"]].double().mean().item()
    assert result.test.mean == pytest.approx(accuracy)
    assert accuracy > 90

    monkeypatch.setattr(neighbourhoods, "_FEW_TUPLES", 10)
    options |= {"neighbors": [1, 1], "epochs": 1}
    assert run(data, **options).trials[0].is_test_sampled
    result = run(data, exact_test=True, **options)
    answers = result.models[0].predict(data).argmax(1)
    assert not result.trials[0].is_test_sampled
    assert result.test.mean == pytest.approx(100 * (answers == data.y)[1::2].double().mean().item())


def test_it_samples_with_a_note_where_the_whole_would_not_fit(monkeypatch):
    data = as_data(nx.complete_graph(90))
    data.y = torch.arange(90) % 2
    options = QUICK | {"epochs": 1, "layers": 1}
    monkeypatch.setenv("RELCORE_MEMORY_LIMIT", "0.004")
    result = run(data, **options)
    assert result.settings.neighbors == (10,)
    assert "--neighbors 10;" in result.to_dict()["note"]
    with pytest.raises(relcore.SizeLimitError):
        run(data, neighbors="none", **options)
    assert run(communities(), **options).note is None
    monkeypatch.setattr(layerwise, "CELLS_AT_ONCE", 10)
    within_the_limit = result.models[0].predict(data)
    monkeypatch.delenv("RELCORE_MEMORY_LIMIT")
    torch.testing.assert_close(within_the_limit, result.models[0].predict(data))


def test_a_sampled_run_on_a_device_scores_as_on_the_cpu(device):
    if device.type == "cpu":
        pytest.skip("there is nothing to compare")
    options = QUICK | {"epochs": 1, "model": "gcn", "neighbors": [3, 3], "dropout": 0.0}
    options |= {"exact_test": True, "layers": 2, "metric": "auc"}
    own, expected = (run(communities(), device=d, **options) for d in (device.type, "cpu"))
    assert next(own.models[0].parameters()).device.type == device.type
    assert own.test.mean == pytest.approx(expected.test.mean, abs=0.02)


def test_what_cannot_be_sampled_is_refused():
    with pytest.raises(ValueError, match="one graph"):
        run("RingTransfer", neighbors=[2], **QUICK)
    with pytest.raises(ValueError, match="each of the 3 layers"):
        run(communities(), neighbors=[2, 2], layers=3, **QUICK)
    with pytest.raises(ValueError, match="k-sets"):
        run(communities(), neighbors=[2], lift="ksets", **QUICK | {"model": "kgnn", "layers": 1})
    with pytest.raises(ValueError, match="positive integers"):
        Settings.of({"neighbors": "2,0"})


def test_sweeps_share_no_lift_between_whole_and_sampled_runs():
    whole, sampled = Settings.of({}), Settings.of({"neighbors": [3]})
    assert whole.up_to(LIFT) != sampled.up_to(LIFT) == Settings.of({"neighbors": 9}).up_to(LIFT)


def test_the_command(tmp_path, capsys):
    relcore.lift(communities(), "clique").save(tmp_path / "s.relcore")
    given = ["run", str(tmp_path / "s.relcore"), "--neighbors", "3,3", "--batch-size", "8"]
    assert main([*given, "--trials", "1", "--epochs", "1", "--model", "rgcn"]) == 0
    assert "fan-outs 3,3, 8 seeds in a batch; tested on all" in capsys.readouterr().out
