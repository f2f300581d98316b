import dataclasses

import networkx as nx
import pytest
import torch
from samples import as_data
from scipy.stats import ttest_rel

import relcore
from relcore.data import neighbors_match, ring_transfer, tree_match
from relcore.experiments import run, training
from relcore.experiments.statistics import Estimate, paired_difference
from relcore.experiments.task import Task
from relcore.settings import Settings


def paths_and_cycles(target=lambda i, size: torch.tensor([2 * (i % 2) - 1])):
    kinds = (nx.path_graph, nx.cycle_graph)
    return [as_data(kinds[i % 2](3 + i % 5), channels=0, y=target(i, 3 + i % 5)) for i in range(60)]


@pytest.mark.parametrize("seed", [0, 1])
def test_graph_classification(device, seed):
    # Without batch norm and dropout, and trained to the end, so that any seed gets there.
    result = run(
        paths_and_cycles(),
        1,
        lift="ring",
        model="rgcn",
        hidden=32,
        layers=1,
        dropout=0,
        epochs=25,
        lr=0.02,
        batch_size=12,
        seed=seed,
        device=device.type,
    )
    assert result.test.mean == 100


def test_regression():
    graphs = paths_and_cycles(lambda i, size: torch.tensor([size / 4]))
    result = run(
        graphs,
        1,
        model="rgcn",
        readout="sum",
        hidden=16,
        layers=1,
        dropout=0,
        epochs=60,
        lr=0.01,
        batch_size=12,
    )
    assert result.metric == "mae"
    assert result.test.mean < 0.1


@pytest.mark.parametrize("copies", [1, 10])
def test_vertex_classification_skips_the_unlabelled(copies):
    y = torch.arange(60) % 3
    data = as_data(nx.cycle_graph(60), y=y.masked_fill(torch.arange(60) < 5, -1))
    data.x = torch.eye(3)[y]
    assert (
        run([data] * copies, 1, model="rgcn", hidden=16, layers=1, epochs=40, lr=0.03).test.mean
        == 100
    )


def test_splits_are_seeded_disjoint_and_80_10_10():
    task = Task(relcore.lift(paths_and_cycles()), Settings())
    parts = [part.tolist() for part in task.split.parts(3)]
    assert list(map(len, parts)) == [48, 6, 6]
    assert sorted(g for part in parts for g in part) == list(range(60))
    assert (
        parts
        == [part.tolist() for part in task.split.parts(3)]
        != [part.tolist() for part in task.split.parts(4)]
    )


def test_given_splits_are_kept():
    s = relcore.lift(paths_and_cycles())
    s.graph_data |= {
        name: torch.arange(60) % 3 == i
        for i, name in enumerate(["train_mask", "val_mask", "test_mask"])
    }
    assert Task(s, Settings()).split.parts(5)[2].tolist() == list(range(2, 60, 3))


def test_the_test_score_is_taken_once_at_the_best_validation_epoch(monkeypatch):
    scores, weights = iter([50, 80, 80.5, 60, 70, 12]), []

    def evaluate(task, model, batches):
        weights.append(model.head.layers[0].weight.detach().clone())
        return next(scores), 1.0

    monkeypatch.setattr(Task, "evaluate", evaluate)
    settings = Settings(model="gcn", hidden=4, patience=3)
    trial, _ = training.train(Task(relcore.lift(paths_and_cycles()), settings), settings, 0)
    # 80.5 is the best score, but too small a gain to restart the patience.
    assert (trial.best_epoch, trial.validation, trial.test, len(trial.validation_by_epoch)) == (
        3,
        80.5,
        12,
        5,
    )
    assert torch.equal(weights[-1], weights[2])
    assert not torch.equal(weights[-1], weights[4])


@pytest.mark.parametrize(("watches_loss", "epochs"), [(True, 6), (False, 3)])
def test_a_falling_loss_keeps_the_rate_up(watches_loss, epochs, monkeypatch):
    losses = iter(range(9, 0, -1))
    monkeypatch.setattr(Task, "evaluate", lambda *_: (50, next(losses)))
    settings = Settings(
        model="sgc", epochs=6, lr_patience=1, min_lr=1e-3, lr_watches_loss=watches_loss
    )
    trial, _ = training.train(Task(relcore.lift(paths_and_cycles()), settings), settings, 0)
    assert len(trial.validation_by_epoch) == epochs


def test_the_defaults_are_the_papers():
    paper = {
        "layers": 4,
        "hidden": 64,
        "max_dim": 2,
        "batch_size": 64,
        "lr": 0.001,
        "epochs": 500,
        "stop_factor": 1.01,
        "patience": 100,
        "num_edges": 40,
    }
    assert paper.items() <= dataclasses.asdict(Settings()).items()
    with pytest.raises(ValueError, match="did you mean 'hidden'"):
        run("RingTransfer", hiden=3)


def test_statistics():
    a, b = [70.0, 75, 80, 72], [68.0, 74, 75, 73]
    assert Estimate.of(a) == pytest.approx((74.25, torch.tensor(a).std().item() / 2))
    assert paired_difference(dict(enumerate([*a, 0])), dict(enumerate(b))).p_value == pytest.approx(
        ttest_rel(a, b).pvalue
    )


def test_ring_transfer():
    for s in relcore.lift(ring_transfer(8, 10), "none"):
        root = int(s.root)
        assert s.x.sum(1).roll(-root).tolist() == [0, 5, 5, 5, 1, 5, 5, 5]
        assert s.x[(root + 4) % 8].argmax() == s.y


@pytest.mark.parametrize(
    ("graphs", "keys", "size", "edges", "distance"),
    [
        (neighbors_match(count=8), 4, 15, 32, 5),
        (tree_match(2, 8), 4, 15, 14, 4),
        (tree_match(3, 8, ends="cycles"), 8, 39, 46, 5),
    ],
)
def test_matching_tasks(graphs, keys, size, edges, distance):
    for s in relcore.lift(graphs, "none"):
        graph, root = s.to_networkx(), int(s.root)
        holders = [v for v in range(size) if v != root and s.x[v, :keys].any()]
        assert (len(graph), graph.number_of_edges(), len(holders)) == (size, edges, keys)
        assert [torch.equal(s.x[v, :keys], s.x[root, :keys]) for v in holders] == [
            i == s.y for i in range(keys)
        ]
        assert {nx.shortest_path_length(graph, root, v) for v in holders} == {distance}
