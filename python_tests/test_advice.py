import json
import shlex

import networkx as nx
import numpy as np
import pytest
import torch
from torch import nn

import relcore
from relcore.cli import main
from relcore.data.synthetic import ring_transfer, tree_match
from relcore.experiments.paired import compare
from relcore.influences.shares import Shares
from relcore.report import diagnose, write_report
from relcore.report.budgets import reach_by_budget
from relcore.report.pairs import Pairs, Reach


def plain_shares(s, depth):
    """Receivers by senders, from the listed tuples."""
    walk = np.eye(s.num_entities)
    for relation in s.relations.values():
        index = relation.index.numpy()
        weight = (
            np.ones(index.shape[1]) if relation.weight is None else relation.weight.abs().numpy()
        )
        strength = np.bincount(index[0], weight, s.num_entities)
        for senders in index[1:]:
            np.add.at(walk, (index[0], senders), weight / strength[index[0]])
    vertices = s.vertex_entities().numpy()
    power = np.linalg.matrix_power(walk / walk.sum(1, keepdims=True), depth)
    heard = power[np.ix_(vertices, vertices)]
    return heard / heard.sum(1, keepdims=True)


def shares(s, depth):
    return Shares(s).of(torch.arange(s.num_vertices)[None], depth).T.numpy()


def diameter_after(graph, s):
    joined = nx.convert_node_labels_to_integers(graph)
    joined.add_edges_from(s.relations["rewired"].index.T.tolist())
    return nx.diameter(joined)


def written(graph, path):
    path.write_text("source,target\n" + "".join(f"{u},{v}\n" for u, v in graph.edges))
    return str(path)


@pytest.mark.parametrize("lift", ["none", "clique", "ring", "khop"])
@pytest.mark.parametrize("method", [None, "fosr", "virtual"])
def test_shares_match_their_definition(lift, method):
    for seed in range(3):
        s = relcore.lift(nx.gnp_random_graph(14, 0.15 + 0.15 * seed, seed), lift)
        s = s if method is None else relcore.rewire(s, method, *[3] * (method == "fosr"))
        for depth in (1, 3):
            np.testing.assert_allclose(shares(s, depth), plain_shares(s, depth), rtol=1e-9)


def test_shares_follow_directions_and_the_sizes_of_weights():
    relation = relcore.Relation([[0, 0, 1], [1, 2, 2]], torch.tensor([-3.0, 1.0, 2.0]))
    s = relcore.Structure(3, {"r": relation})
    np.testing.assert_allclose(shares(s, 1), [[0.5, 0.375, 0.125], [0, 0.5, 0.5], [0, 0, 1]])


def test_a_long_walk_does_not_underflow_to_out_of_reach():
    found = Shares(relcore.lift(nx.path_graph(700), "none")).of(torch.tensor([[0]]), 650)
    assert int((found > 0).sum()) == 651


def test_a_new_relation_elsewhere_leaves_a_receivers_shares_alone():
    s = relcore.lift(nx.path_graph(12), "clique")
    rewired = s.with_relations(s.relations | {"rewired": relcore.Relation([[8, 11], [11, 8]])})
    np.testing.assert_allclose(shares(rewired, 4)[:3], shares(s, 4)[:3], rtol=1e-12)


def test_the_measures_of_a_data_set_count_all_its_pairs():
    graphs = [nx.path_graph(7), nx.empty_graph(3), nx.cycle_graph(9), nx.empty_graph(1)]
    report = diagnose(relcore.lift(graphs, "clique"), layers=2).to_dict()
    assert (report["num_components"], report["disconnected_graphs"]) == (6, 1)
    assert report["pairs_measured"] == report["pairs_in_all"] == 42 + 6 + 72
    assert report["unreachable_share"] == pytest.approx((20 + 6 + 36) / 120)
    assert report["unreachable_pairs"][0]["distance"] == 6


@pytest.mark.parametrize("lift", ["none", "clique", "ring", "khop"])
def test_components_are_those_of_the_graph_until_pairs_join_them(lift):
    for seed in range(4):
        graph = nx.gnp_random_graph(30, 0.06, seed)
        s = relcore.lift(graph, lift)
        report = diagnose(s, relcore.rewire(s, "fosr", 1)).overview()
        assert report["num_components"] == nx.number_connected_components(graph) > 1
        assert report["after_rewiring"]["num_components"] == report["num_components"] - 1


def test_the_remedy_given_as_a_rewiring_counts_once():
    s = relcore.lift(nx.path_graph(400), "none")
    assert [*diagnose(s, relcore.rewire(s, "virtual")).variants] == ["remedy"]


def test_a_sample_weighs_each_graph_by_its_pairs():
    s = relcore.lift([nx.cycle_graph(200), nx.complete_graph(10)], "none")
    pairs = Pairs(s, {}, 0, numbers=100)
    assert pairs.measured == 16 * 199 + 90
    assert Reach(s, 4, pairs).unreachable() == pytest.approx(200 * 191 / (200 * 199 + 90))


@pytest.mark.parametrize("lift", ["none", "clique"])
@pytest.mark.parametrize(
    "graph",
    [nx.les_miserables_graph(), nx.barbell_graph(10, 5), nx.connected_caveman_graph(8, 6)],
    ids=["miserables", "barbell", "caves"],
)
def test_following_the_advice_joins_all_vertices(graph, lift):
    s = relcore.lift(graph, lift)
    advice = diagnose(s).advice
    assert (advice.action, advice.method) == ("rewire", "influence")
    assert 0 < advice.num_edges <= 16
    exec(advice.python, names := {"relcore": relcore, "s": s})
    assert len(names["s"].relations["rewired"]) == 2 * advice.num_edges
    assert diameter_after(graph, names["s"]) <= 4
    assert diameter_after(graph, relcore.rewire(s, advice.method, advice.num_edges)) <= 4
    assert diagnose(names["s"]).advice.action == "nothing"


@pytest.mark.parametrize(
    ("graph", "layers", "expected"),
    [
        (nx.complete_graph(6), 4, ("nothing", "none", 4)),
        (nx.empty_graph(1), 4, ("nothing", "none", 4)),
        (nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3)), 4, ("nothing", "none", 4)),
        (nx.random_regular_graph(12, 150, seed=0), 2, ("layers", "none", 3)),
        (nx.path_graph(400), 4, ("virtual", "virtual", 4)),
        (nx.path_graph(400), 1, ("virtual", "virtual", 2)),
        (nx.barbell_graph(40, 0), 4, ("rewire", "influence", 4)),  # in reach, but faint
    ],
)
def test_each_kind_of_advice(graph, layers, expected):
    diagnosis = diagnose(graph, layers=layers)
    advice = diagnosis.advice
    assert (advice.action, advice.method, advice.layers) == expected
    assert advice.reason.split()[0] in repr(diagnosis)
    if advice.action != "nothing":
        assert diagnosis.to_dict()["remedy"]["unreachable_share"] == 0


def test_targets_wait_for_a_test_unless_they_are_read_at_a_root():
    rings = relcore.lift(ring_transfer(count=20), "clique")
    advice = diagnose(rings).advice
    assert (advice.method, advice.arguments["receivers"]) == ("influence", "root")
    pooled = diagnose(rings, receivers="all")
    assert (pooled.advice.action, pooled.to_dict()["remedy"]["method"]) == ("nothing", "influence")


def test_a_root_gets_pairs_until_every_sender_is_strong():
    trees = relcore.lift(tree_match(count=2), "clique")
    diagnosis = diagnose(trees)
    for_reach = relcore.rewire(trees, "influence", "auto", receivers="root")
    assert diagnosis.advice.added_pairs > len(for_reach.relations["rewired"]) / 2
    assert plain_shares(diagnosis.remedy.structure[0], 4)[0, 1:].min() >= 0.1 / 31


def test_chosen_vertices_are_judged_alone():
    s = relcore.lift(nx.path_graph(9), "none")
    assert diagnose(s, receivers=[4]).advice.action == "nothing"
    diagnosis = diagnose(s, receivers=torch.arange(9) == 0, senders=[1, 8])
    assert diagnosis.to_dict()["unreachable_share"] == 0.5
    assert "receivers=receivers" in json.dumps(diagnosis.to_dict())


SHORT = {"model": "rgcn", "hidden": 16, "epochs": 8, "lr": 0.02, "validation_share": 0.3}


def test_trials_find_the_gain_and_never_read_the_test_targets():
    s = relcore.lift(ring_transfer(count=150), "none")
    for name, part in zip(("train", "val", "test"), torch.arange(150).split([90, 50, 10])):
        s.graph_data[f"{name}_mask"] = torch.isin(torch.arange(150), part)
    options = {key: value for key, value in SHORT.items() if key != "validation_share"}
    diagnosis = diagnose(s, trials=3, batch_size=16, **options)
    assert diagnosis.trials.variants["remedy"].verdict == "helped"
    assert diagnosis.advice.method == "influence"
    assert "better beyond the noise" in diagnosis.advice.evidence
    s.y = torch.cat([s.y[:140], (s.y[140:] + 1) % 5])
    assert diagnose(s, trials=3, batch_size=16, **options).trials == diagnosis.trials


def test_trials_tell_harm_from_help_for_an_error_too():
    s = relcore.lift(ring_transfer(count=150), "none")
    s.y = (s.y < 2).float()
    joined = relcore.rewire(s, "influence", "auto", receivers="root")
    found = compare(joined, {"cut": (s, 4)}, 3, batch_size=16, **SHORT)
    assert (found.metric, found.variants["cut"].verdict, found.best()) == ("mae", "hurt", None)


class Deaf(nn.Module):
    def __init__(self, s, out_channels):
        super().__init__()
        self.linear = nn.Linear(s.x.shape[1], out_channels)

    def forward(self, s):
        return self.linear(s.x[s.ptr[:-1]])


def test_a_model_that_ignores_the_new_pairs_is_told_so():
    advice = diagnose(ring_transfer(count=60), trials=2, model=Deaf, epochs=2).advice
    assert (advice.action, advice.python) == ("nothing", None)
    assert "trials of Deaf" in advice.evidence
    assert "reads the new relation" in advice.evidence


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"trials": 1}, ValueError, "at least 2"),
        ({"trials": 2}, ValueError, "no targets"),
        ({"trials": 2, "epoch": 3}, ValueError, "did you mean 'epochs'"),
        ({"trials": 2, "model": "gnn"}, ValueError, "model"),
        ({"epochs": 3}, TypeError, "only with trials"),
        ({"receivers": "root"}, ValueError, "a root"),
        ({"receivers": [0], "senders": [0]}, ValueError, "no pair"),
        ({"rewired": relcore.lift(nx.path_graph(4), "none")}, ValueError, "same entities"),
    ],
)
def test_mistakes_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        diagnose(nx.path_graph(3), **options)


def test_the_terminal_leads_with_advice_whose_command_works(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = written(graph := nx.barbell_graph(6, 5), tmp_path / "my edges.csv")
    assert main(["diagnose", path, "--layers", "3", "--header", "--hidden", "8"]) == 0
    text = capsys.readouterr().out
    assert text.index("Add ") < text.index("pairs out of reach  ")
    assert "Worst bottlenecks" not in text
    assert "not used  --hidden: no trials were run" in text
    (command,) = [line for line in text.splitlines() if line.startswith("    relcore")]
    assert main(shlex.split(command)[1:]) == 0
    rows = (tmp_path / "new_pairs.csv").read_text().split()[1:]
    graph.add_edges_from(tuple(map(int, row.split(","))) for row in rows)
    assert nx.diameter(graph) <= 3
    assert main(["diagnose", path, "--details"]) == 0
    assert "Worst bottlenecks" in capsys.readouterr().out


def test_the_command_tests_a_given_rewiring_too(tmp_path, capsys):
    path = written(nx.path_graph(40), tmp_path / "e.csv")
    (tmp_path / "t.csv").write_text("".join(f"{v},{v % 2}\n" for v in range(40)))
    words = f"--targets {tmp_path / 't.csv'} --rewire virtual --trials 2 --epochs 2 --json"
    assert main(["diagnose", path, *words.split()]) == 0
    report = json.loads(capsys.readouterr().out)
    assert next(iter(report)) == "advice"
    assert (report["advice"]["method"], report["advice"]["num_edges"]) == ("none", 0)
    assert (report["trials"]["epochs"], [*report["trials"]["variants"]]) == (2, ["remedy", "given"])
    assert report["after_rewiring"]["added_pairs"] == 40


def test_the_page_leads_with_advice_and_reach_against_budget(tmp_path):
    diagnosis = diagnose(nx.barbell_graph(5, 4))
    found = reach_by_budget(diagnosis)
    assert found.curves["influence"][0][0] == diagnosis.before.unreachable() > 0
    assert found.curves["influence"][diagnosis.advice.num_edges][0] == found.virtual[0] == 0
    write_report(diagnosis, tmp_path / "r.html")
    first, folded = (tmp_path / "r.html").read_text().split("<details>")
    assert first.index(diagnosis.advice.reason) < first.index("Reach against budget")
    assert "Worst bottlenecks" in folded


def test_more_layers_are_tried_where_the_structure_has_shortcuts():
    advice = diagnose(relcore.rewire(nx.path_graph(150), "virtual"), layers=1).advice
    assert (advice.action, advice.layers) == ("layers", 2)


def test_one_chosen_pair_out_of_reach_needs_one_new_pair():
    advice = diagnose(nx.path_graph(1100), layers=2, receivers=[0], senders=[11]).advice
    assert (advice.method, advice.num_edges) == ("influence", 1)


@pytest.mark.parametrize("name", ["-e.csv", "new_pairs.csv"])
def test_the_advised_command_takes_any_file_name(name, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(nx.path_graph(12), tmp_path / name)
    assert main(["diagnose", "--json", "--", name]) == 0
    assert main(shlex.split(json.loads(capsys.readouterr().out)["advice"]["command"])[1:]) == 0


def test_more_layers_get_more_fan_outs(tmp_path, capsys):
    path = written(nx.random_regular_graph(6, 60, seed=0), tmp_path / "e.csv")
    (tmp_path / "t.csv").write_text("".join(f"{v},{v % 2}\n" for v in range(60)))
    words = ["diagnose", path, "--targets", str(tmp_path / "t.csv"), "--neighbors", "3,2", "--json"]
    assert main([*words, "--receivers", "labelled"]) == 0
    command = json.loads(capsys.readouterr().out)["advice"]["command"]
    assert "--neighbors 3,2,2,2 " in command
    assert main([*words, "--trials", "2", "--epochs", "1", "--hidden", "4"]) == 0


def test_a_model_that_hears_no_relation_is_not_diagnosed(capsys):
    assert main(["diagnose", "RingTransfer", "--model", "hgnn"]) == 1
    assert "hears only" in capsys.readouterr().err
