"""Molecules mean the same by whichever way they reach a run, and odd cells are not guessed at."""

import json

import pytest
import torch
from torch_geometric.utils import from_smiles

import relcore
from relcore.cli import main
from relcore.experiments import read_config, run
from relcore.experiments.statistics import Estimate, format_score

pytest.importorskip("rdkit")
QUICK = {"epochs": 1, "hidden": 4}
TEXTS = [f"{'C' * (1 + i // 10)}C1{'C' * (2 + i % 5)}{'CN'[i % 10 // 5]}1" for i in range(40)]


def table(tmp_path, targets, **others):
    columns = {"smiles": TEXTS, "y": targets, **others}
    rows = [columns, *zip(*columns.values())]
    (tmp_path / "table.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return tmp_path / "table.csv"


def on_table(path, **options):
    return run(path, 1, smiles="smiles", targets="y", **QUICK, **options)


def test_a_saved_structure_keeps_the_defaults(tmp_path):
    path, saved = table(tmp_path, [i / 7 for i in range(40)]), tmp_path / "lifted.relcore"
    assert main(["lift", str(path), "--smiles=smiles", "--targets=y", "-o", str(saved)]) == 0
    direct, found = on_table(path), run(saved, 1, **QUICK)
    assert found.test == direct.test
    (tmp_path / "grid.toml").write_text('data = "lifted.relcore"')
    assert read_config(tmp_path / "grid.toml").cells[0].settings.model == direct.settings.model


def test_pygs_molecules_and_its_unreadable_ones():
    graphs = [from_smiles(text) for text in [*TEXTS, "c1cc"]]
    for i, graph in enumerate(graphs):
        graph.y = torch.tensor([i / 7])
    result = run(graphs, 1, split="scaffold", **QUICK)
    assert result.settings.edge_features
    assert result.targets.endswith("on 40 of 41 graphs")
    assert result.models[0].predict(graphs[-2:]).isnan().view(-1).tolist() == [False, True]


def test_marked_gaps_leave_whole_numbers_numbers(tmp_path):
    path = table(tmp_path, ["ND", ">100", *(i % 9 for i in range(38))])
    result = on_table(path, unlabelled="ND,>100")
    assert (result.metric, result.targets) == ("mae", "numbers (y), on 38 of 40 graphs")


@pytest.mark.parametrize(
    "targets",
    [["ND", "unclear", *[0, 1] * 19], [">100", "<1", *[3, 4] * 19], ["12%", "7%"] * 20],
)
def test_words_among_measurements_are_no_classes(targets, tmp_path):
    with pytest.raises(ValueError, match="is not a number"):
        on_table(table(tmp_path, targets))


def test_a_split_column_is_used_refused_or_reported(tmp_path):
    with pytest.raises(ValueError, match="'holdout' is not train, valid or test"):
        on_table(table(tmp_path, range(40), part=["train", "holdout"] * 20))
    path = table(tmp_path, range(40), part=["train", "test"] * 20)
    assert "split_column" in on_table(path, split_column="part", split="random").not_used


def test_tiny_errors_keep_their_digits():
    assert format_score(Estimate(1.234e-9, 5e-11), "mae", 2) == "1.23e-09 ± 5.00e-11"


def test_an_error_in_a_users_model_names_its_line(tmp_path, capsys):
    (tmp_path / "mine.py").write_text("def build(s, out_channels):\n    return [][0]\n")
    common = ["run", str(table(tmp_path, range(40))), "--smiles=smiles", "--targets=y"]
    assert main([*common, "--model", f"{tmp_path}/mine.py:build"]) == 1
    assert capsys.readouterr().err.endswith("mine.py, line 2)\n")


def test_the_command_saves_the_best_trial_and_predicts(tmp_path, capsys):
    path, model = str(table(tmp_path, [i / 7 for i in range(40)])), str(tmp_path / "m.relcore")
    common = ["run", path, "--smiles=smiles", "--targets=y", "--epochs=1", "--trials=3", "--json"]
    assert main([*common, "--save", model]) == 0
    report = json.loads(capsys.readouterr().out)
    scores = [trial["validation"] for trial in report["trials"]]
    assert report["saved_trial"] == scores.index(min(scores))
    assert main(["predict", model, path, "--json"]) == 0
    expected = relcore.nn.load(model).predict(relcore.from_smiles(TEXTS)).view(-1).tolist()
    assert json.loads(capsys.readouterr().out)["predictions"] == pytest.approx(expected)
