"""Choosing by validation. Trials are replaced by tables of scores, so the right choice is known."""

import csv
import json
import math
import re

import networkx as nx
import pytest
import torch

import relcore
from relcore.cli.entry import main
from relcore.experiments import executors, read_config, sweep
from relcore.experiments.metrics import METRICS
from relcore.experiments.sweep import plots, tuning
from relcore.experiments.training import Trial

GRID = 'data = "graphs.relcore"\ntrials = 3\ntune = ["hidden"]\nhidden = [1, 2, 3]\n'
# By width and seed. Width 2 has the highest mean, and width 1 wins two trials.
VALIDATION = {1: [0.6, 0.6, 0.1], 2: [0.5, 0.5, 0.9], 3: [0.2, 0.2, 0.2]}
TEST = {1: [11.0, 12.0, 13.0], 2: [21.0, 22.0, 23.0], 3: [777.0, 777.0, 777.0]}


def write_graphs(folder, test_columns=None):
    s = relcore.lift([nx.path_graph(3)] * 30, "none")
    s.y = [0, 1] * 15
    if test_columns:
        s.test_mask = torch.stack([torch.arange(30) // 6 == i for i in range(test_columns)], 1)
    s.save(folder / "graphs.relcore")


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(text=GRID, test_columns=None, failing=(), draws=False):
        def trial(_, settings, seed, *__):
            if (settings.hidden, seed) in failing:
                raise ArithmeticError("diverged")
            score, test = VALIDATION[settings.hidden][seed], TEST[settings.hidden][seed]
            trial = Trial(seed, test + settings.layers - 4, score, 1, 1.0, 1.0, [score])
            return settings.metric or "accuracy", trial

        monkeypatch.setattr(executors, "run_trial", trial)
        if not draws:
            monkeypatch.setattr(plots, "write_all", lambda _: None)
        write_graphs(tmp_path, test_columns)
        (tmp_path / "grid.toml").write_text(text)
        return sweep(tmp_path / "grid.toml", tmp_path / "out", workers=1)

    return run


def widths(result):
    return [row["hidden"] for row in result.trial_rows()]


def test_one_test_set_allows_one_choice_by_the_mean(run):
    result = run(test_columns=1)
    (row,) = result.rows()
    assert (row["hidden"], row["chosen_by"], row["candidates"]) == (2, "mean validation", 3)
    assert (row["test_mean"], row["validation_mean"]) == pytest.approx((22, 1.9 / 3))
    assert [cell.settings.hidden for cell in result.finished] == [2]


@pytest.mark.parametrize("test_columns", [None, 3])
def test_trials_with_different_test_sets_each_choose_for_themselves(run, test_columns):
    result = run(test_columns=test_columns)
    (row,) = result.rows()
    assert widths(result) == [1, 1, 2]
    assert (row["hidden"], row["chosen"]) == ("varies", "hidden=1 (2 of 3); hidden=2 (1 of 3)")
    assert (row["test_mean"], row["validation_mean"]) == pytest.approx(((11 + 12 + 23) / 3, 0.7))


@pytest.mark.parametrize("metric", METRICS)
def test_each_metric_is_chosen_in_its_own_direction(metric):
    scores = {width: dict(enumerate(each)) for width, each in VALIDATION.items()}
    is_error = metric in ("mae", "rmse")
    for may_pool, highest, lowest in ((True, [2, 2, 2], [3, 3, 3]), (False, [1, 1, 2], [3, 3, 1])):
        chosen, _ = tuning.choose(scores, metric, may_pool)
        assert list(chosen.values()) == (lowest if is_error else highest)
    assert tuning.choose({"a": {0: 1.0}, "b": {0: 1.0}}, metric, True) == ({0: "a"}, True)


def test_a_setting_gains_nothing_from_a_failed_trial(run):
    result = run(test_columns=1, failing=[(1, 2)])  # its two others have the best mean
    assert (widths(result), len(result.failures)) == ([2, 2, 2], 1)


def test_trials_choose_for_themselves_if_no_setting_finished_all(run):
    assert widths(run(test_columns=1, failing=[(1, 0), (2, 1), (3, 2)])) == [2, 1, 2]


def test_no_output_shows_a_test_score_that_was_not_chosen(run, tmp_path, capsys):
    result = run(GRID + "layers = [4, 5]\n[report]\ncompare = 'layers'", draws=True)
    assert [row["difference"] for row in result.rows()] == [None, 1]
    assert sum(not math.isnan(t.test) for ts in result.tried.values() for t in ts.values()) == 6
    out = tmp_path / "out"
    assert main(["sweep", str(tmp_path / "grid.toml"), "-o", str(out), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["newly_run"], report["results"]) == (0, result.rows())
    assert [row["times_chosen"] for row in report["tuning"]] == [2, 1, 0] * 2
    texts = [path.read_text() for path in out.iterdir() if path.suffix in (".csv", ".md", ".tex")]
    for text in [*texts, repr(result.trials), repr(result.tried), str(report["chosen"])]:
        assert not re.search(r"\b77[78]\.0\b", text)
    for name in ("results.md", "results.tex", "results.csv"):
        assert "hidden=1 (2 of 3); hidden=2 (1 of 3)" in (out / name).read_text()
    assert len(list(csv.DictReader((out / "tuning.csv").read_text().splitlines()))) == 6
    (axes,) = plots.score_by_setting(result).axes
    assert axes.get_yticklabels()[0].get_text() == "layers=4: hidden=1 (2 of 3)"
    assert axes.get_xlim()[1] < 100
    result.config.x = "layers"
    assert [t.get_text() for t in plots.score_by_setting(result).axes[0].texts] == [
        "hidden=1 (2 of 3)"
    ] * 2


def test_tuning_reuses_the_trials_of_a_plain_sweep_whose_tables_show_validation(run, tmp_path):
    plain = GRID.replace('tune = ["hidden"]', "")
    assert (run(plain).newly_run, run().newly_run, run(plain).newly_run) == (9, 0, 0)
    test, validation = (tmp_path / "out/results.md").read_text().split("Validation accuracy in %")
    assert "| 2 | 22.0 ± 0.6 |" in test
    assert "| 2 | 0.6 ± 0.1 |" in validation
    assert not (tmp_path / "out/tuning.csv").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('tune = ["hiden"]', "did you mean 'hidden'"),
        ("tune = true", "list of keys"),
        ('tune = "lr"', "nothing to choose"),
        ('tune = "encode"\nencode = ["rwse", "laplacian"]', "list of lists"),
        ('tune = "seed"\nseed = [0, 1]', "seed cannot be tuned"),
        ('tune = "test_share"\ntest_share = [0.1, 0.2]', "cannot be tuned"),
        ('tune = "lr"\nlr = [0.1, 0.2]\n[report]\nx = "lr"', r"out of \[report\]"),
        ('[[cases]]\ntune = "lr"\nlr = [0.1, 0.2]', "whole sweep"),
        ('tune = "lr"\n[[cases]]\nlr = 0.1\n[[cases]]\nlr = 0.2\nlayers = 1', "vary with it"),
    ],
)
def test_mistakes_in_tuning(text, message, tmp_path):
    (tmp_path / "grid.toml").write_text(f'data = "MUTAG"\n{text}')
    with pytest.raises(ValueError, match=message):
        read_config(tmp_path / "grid.toml")
