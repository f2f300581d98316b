"""Kinds of target, their losses and their scores, against plain definitions."""

import math
from statistics import fmean

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.utils import from_networkx

import relcore
from relcore.experiments import run
from relcore.experiments.metrics import score
from relcore.experiments.splits import with_given_split
from relcore.experiments.task import Task
from relcore.settings import Settings

NAN = math.nan
ROWS = torch.arange(60)
THIRDS = {"train": ROWS[0::3], "valid": ROWS[1::3], "test": ROWS[2::3]}
QUICK = {"model": "rgcn", "hidden": 16, "layers": 1, "dropout": 0.0, "lr": 0.03, "epochs": 25}


def graphs_of(y, x=None):
    """Two joined vertices for each row of y. Their feature is the row's number, or x's row."""
    x = torch.arange(len(y), dtype=torch.float32)[:, None] if x is None else x
    edge = torch.tensor([[0, 1], [1, 0]])
    return relcore.lift(
        [Data(x=a.repeat(2, 1), edge_index=edge, y=b[None]) for a, b in zip(x, y)], "clique"
    )


def table_of(*columns, x=None):
    """As a table of molecules arrives, with each short column repeated to 60 rows."""
    y = [torch.tensor(each, dtype=torch.float64)[ROWS % len(each)] for each in columns]
    s = graphs_of(torch.stack(y, 1), x)
    s.shared_data["target_names"] = tuple("ABC"[: len(columns)])
    return s


class Lookup(torch.nn.Module):
    """Gives each graph of `graphs_of` its row of `out`."""

    def __init__(self, out):
        super().__init__()
        self.out = out

    def forward(self, s):
        return self.out[s.x[s.ptr[:-1], 0].long()]


def scored(task, out):
    return task.evaluate(Lookup(out), list(task.batches(THIRDS["test"])))


def plain_auc(pairs):
    yes, no = ([p for t, p in pairs if t == answer] for answer in (1, 0))
    return fmean((a > b) + (a == b) / 2 for a in yes for b in no)


def plain_ap(pairs):
    return fmean(fmean(t for t, p in pairs if p >= own) for answer, own in pairs if answer)


def known_pairs(y, out):
    """For each column, the test rows' targets and outputs."""
    rows = THIRDS["test"]
    columns = zip(y[rows].T.tolist(), out[rows].T.tolist())
    return [[(t, p) for t, p in zip(*column) if not math.isnan(t)] for column in columns]


@pytest.mark.parametrize(
    ("metric", "expected"), [("auc", 0.75), ("ap", 5 / 6), ("mae", 0.3375), ("rmse", 0.39765)]
)
def test_known_scores(metric, expected):
    truth, predicted = np.array([[0, 0, 1, 1]]).T, np.array([[0.1, 0.4, 0.35, 0.8]]).T
    assert score(metric, truth, predicted, truth >= 0) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("metric", "plain"), [("auc", plain_auc), ("ap", plain_ap)])
def test_labels_are_scored_over_the_targets_that_have_both_classes(metric, plain):
    s = table_of([0, 1, NAN, 1, 0], [1, 0, 0, NAN, 0, 0, 0], [1, 0, 0])  # C's test rows are all 0
    task = Task(with_given_split(s, THIRDS), Settings(metric=metric, batch_size=7))
    out = (30 * torch.randn(60, 3)).round(decimals=-1)  # with ties, and past float32's sigmoid
    columns = known_pairs(s.y, out)
    losses = [math.log1p(math.exp(-p if t else p)) for column in columns for t, p in column]
    assert scored(task, out) == pytest.approx((fmean(map(plain, columns[:2])), fmean(losses)))


def test_the_accuracy_of_labels_is_over_the_known_entries():
    s, out = table_of([0, 1, NAN, 1, 0], [1, 0]), torch.randn(60, 2)
    hits = [(p > 0) == t for column in known_pairs(s.y, out) for t, p in column]
    assert scored(Task(s, Settings(metric="accuracy")), out)[0] == pytest.approx(100 * fmean(hits))


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize(("metric", "plain"), [("auc", plain_auc), ("ap", plain_ap)])
def test_classes_are_ranked_by_their_probabilities(count, metric, plain):
    y, out = ROWS % count, torch.randn(60, count)
    columns = known_pairs(torch.eye(count)[y], out.double().softmax(1))
    expected = fmean(map(plain, columns[1:] if count == 2 else columns))
    assert scored(Task(graphs_of(y), Settings(metric=metric)), out)[0] == pytest.approx(expected)


@pytest.mark.parametrize("scales", [False, True])
@pytest.mark.parametrize("metric", ["mae", "rmse"])
def test_errors_are_in_the_targets_units(metric, scales):
    s = table_of([100, 250, NAN, 900, 30], [0.1, 0.5, 0.2, 0.9])
    task = Task(s, Settings(metric=metric, scale_targets=scales)).fitted(THIRDS["train"])
    out = predicted = torch.randn(60, 2)
    if scales:
        seen = s.y[THIRDS["train"]].numpy()
        assert task.outputs.mean == pytest.approx(np.nanmean(seen, 0))
        assert task.outputs.scale == pytest.approx(np.nanstd(seen, 0))
        predicted = out * torch.tensor(task.outputs.scale) + torch.tensor(task.outputs.mean)
    errors = [[t - p for t, p in column] for column in known_pairs(s.y, predicted)]
    learnt = [e / unit for each, unit in zip(errors, task.outputs.scale or (1, 1)) for e in each]
    if metric == "mae":
        expected = fmean(abs(e) for each in errors for e in each), fmean(map(abs, learnt))
    else:
        roots = [math.sqrt(fmean(e * e for e in each)) for each in errors]
        expected = fmean(roots), fmean(e * e for e in learnt)
    assert scored(task, out) == pytest.approx(expected, rel=1e-5)


def test_a_constant_or_unseen_column_keeps_its_unit():
    s = table_of([0.1, 2, 3], [NAN, 4, 5])
    outputs = Task(s, Settings(scale_targets=True)).fitted(THIRDS["train"]).outputs
    assert (outputs.mean, outputs.scale) == (pytest.approx((0.1, 0)), (1, 1))


def test_small_differences_between_large_numbers_are_learnt(device):
    s = table_of([1e9, 1e9 + 4], x=torch.eye(2)[ROWS % 2])
    result = run(s, 1, metric="rmse", scale_targets=True, device=device.type, **QUICK)
    assert result.test.mean < 0.5  # the mean has 2, and float32 counts in steps of 64 there


def test_labels_with_gaps_are_learnt(device):
    y = torch.stack([ROWS % 2, ROWS // 2 % 2], 1).float()
    s = graphs_of(y.masked_fill(ROWS[:, None] % torch.tensor([5, 7]) == 0, NAN), x=y)
    result = run(s, 1, split=THIRDS, metric="auc", device=device.type, **QUICK)
    assert (result.metric, result.test.mean) == ("auc", 1)


def test_a_gap_has_no_gradient():
    s, out = table_of([0, 1, NAN, 1], [1, NAN, 0]), torch.randn(60, 2, requires_grad=True)
    task = Task(s, Settings())
    (batch,) = task.batches(ROWS)
    task.loss(out, batch).backward()
    assert torch.equal(out.grad == 0, s.y.isnan())
    with pytest.raises(ValueError, match=r"shape \[60, 2\]"):
        task.loss(out[:, 0], batch)


@pytest.mark.parametrize(
    ("columns", "settings", "kind", "metric"),
    [
        ([[0, 1, NAN]], {}, "labels", "auc"),
        ([[0, 1], [0, 0, NAN]], {}, "labels", "auc"),
        ([[-1, 1]], {}, "labels", "auc"),
        ([[-1, 0, 1]], {"unlabelled": -1}, "labels", "auc"),
        ([[0, 1, 2]], {}, "numbers", "mae"),
        ([[0, 1, 2]], {"task": "classification"}, "classes", "accuracy"),
        ([[0, 1, 2]], {"metric": "accuracy"}, "classes", "accuracy"),
        ([[0, 1]], {"metric": "rmse"}, "numbers", "rmse"),
        ([[0, 1], [0.5, 3]], {"task": "regression"}, "numbers", "mae"),
    ],
)
def test_the_values_of_a_table_decide(columns, settings, kind, metric):
    task = Task(table_of(*columns), Settings(**settings))
    assert (task.outputs.kind, task.metric) == (kind, metric)
    assert task.outputs.names == tuple("ABC"[: len(columns)])


@pytest.mark.parametrize(
    ("y", "settings", "kind"),
    [
        ([0.0, 1.0], {}, "numbers"),
        ([0.0, 1.0], {"metric": "auc"}, "labels"),
        ([[0.0, NAN], [1.0, 0.0]], {"task": "multilabel"}, "labels"),
        ([0, 1], {"metric": "auc"}, "classes"),
        ([0, 1], {"metric": "mae"}, "numbers"),
        ([[0, -100], [1, 0]], {}, "labels"),
        ([[True, False], [False, True]], {}, "labels"),
    ],
)
def test_the_type_of_a_tensor_decides(y, settings, kind):
    assert Task(graphs_of(torch.tensor(y)[ROWS % 2]), Settings(**settings)).outputs.kind == kind


@pytest.mark.parametrize(
    ("columns", "settings", "message"),
    [
        ([[0.5, 3], [0, 1]], {}, "'B' holds yes-or-no labels, and the column 'A' other"),
        ([[0, 1], [0, 2]], {"metric": "auc"}, "'B' holds 2"),
        ([[0.5, 1]], {"metric": "ap"}, "holds 0.5"),
        ([[-1, 0, 1], [0, 1]], {}, "--unlabelled=-1"),
        ([[0, 1], [NAN]], {}, "labelled in the column 'B'"),
        ([[0], [1]], {}, "nothing can be learnt"),
        ([[0, 1]], {"task": "regression", "metric": "auc"}, "choose mae or rmse"),
        ([[0, 1]], {"task": "multilabel", "metric": "mae"}, "cannot score labels"),
        ([[0, 1], [1, 0]], {"task": "classification"}, "--task multilabel"),
        ([[0, 1]], {"metric": "roc"}, "metric must be one of"),
        ([[0, 1]], {"readout": "edge"}, "does not fit"),
    ],
)
def test_doubtful_targets_are_refused(columns, settings, message):
    with pytest.raises(ValueError, match=message):
        Task(table_of(*columns), Settings(**settings))


def test_ap_needs_to_know_which_class_is_the_yes():
    s = graphs_of(ROWS % 2)
    s.class_names = ("active", "inactive")
    assert Task(s, Settings(metric="auc")).metric == "auc"
    with pytest.raises(ValueError, match="is the yes"):
        Task(s, Settings(metric="ap"))


def test_unread_rows_take_no_part():
    s = table_of([0, 1, 0, 1, 7])
    s.is_read = ROWS % 5 != 4
    task = Task(s, Settings(split="stratified"))
    assert task.targets.describe() == "1 yes-or-no label (A), on 48 of 60 graphs"
    assert torch.equal(torch.cat(task.split.parts(0)).sort().values, ROWS[s.is_read])


def test_batches_keep_the_encodings_and_the_recipe():
    s = graphs_of(ROWS % 2)
    s.rwse, s.pos = torch.rand(120, 3), torch.rand(120, 2)
    (batch,) = Task(s, Settings()).batches(torch.tensor([1, 2]))
    assert batch.structure.vertex_data.keys() == {"rwse"}
    assert torch.equal(batch.structure.rwse, s.rwse[2:6])
    assert batch.structure.recipe == s.recipe


def test_held_out_graphs_change_nothing_that_is_learnt():
    def learnt(code, shift):
        is_held = (ROWS % 3 > 0)[:, None]
        codes = torch.stack([ROWS % 2 * 2, ROWS % 5], 1).masked_fill(is_held, code)
        s = graphs_of(ROWS[:, None] + shift * is_held, x=codes)
        s.rwse = torch.linspace(0, 1, 120)[:, None] + shift * is_held.repeat_interleave(2, 0)
        options = {"model": "cin", "hidden": 8, "epochs": 1, "batch_size": 8, "scale_targets": True}
        (model,) = run(s, 1, split=THIRDS, **options).models
        return model.state_dict(), model.outputs

    weights, outputs = learnt(0, 0.0)
    for code in (1, 50):  # between the categories of training, and past them
        edited = learnt(code, 1000.0)
        torch.testing.assert_close(edited[0], weights, rtol=0, atol=0)
        assert edited[1] == outputs


def with_edge_targets(seed=0, name="y"):
    """Each edge's class is how many of its ends are marked."""
    data = from_networkx(nx.gnm_random_graph(40, 100, seed))
    marks = torch.arange(40) % 2
    return data.update({"x": torch.eye(2)[marks], name: marks[data.edge_index].sum(0)})


@pytest.mark.parametrize(
    ("copies", "lift", "name"), [(1, "clique", "y"), (1, "none", "edge_label"), (6, "ring", "y")]
)
def test_targets_on_edges_are_learnt(copies, lift, name, device):
    graphs = [with_edge_targets(seed, name) for seed in range(copies)]
    result = run(graphs, 1, lift=lift, max_size=4, device=device.type, **QUICK)
    assert (result.test.mean, result.models[0].readout) == (100, "edge")
    assert result.split_in_words.endswith("20 test edges" if copies == 1 else "1 test graphs")


@pytest.mark.parametrize("settings", [{}, {"split": "stratified"}, {"folds": 3}])
def test_both_directions_of_an_edge_are_in_one_part(settings):
    data = with_edge_targets()
    parts = Task(relcore.lift(data), Settings(**settings)).split.parts(1)
    assert sorted(torch.cat(parts).tolist()) == list(range(200))
    for part in parts:
        edges = set(map(tuple, data.edge_index[:, part].T.tolist()))
        assert edges == {(v, u) for u, v in edges}


def test_given_edges_are_kept_apart_in_either_direction():
    data = with_edge_targets()
    u, v = data.edge_index
    is_test = (u < v) & (u < 5)
    s = with_given_split(relcore.lift(data), {"test": is_test})
    train, validation, test = Task(s, Settings()).split.parts(0)
    assert torch.equal(test, is_test.nonzero().view(-1))
    assert data.edge_index[:, torch.cat([train, validation])].min() >= 5
    data.test_mask, data.train_mask = is_test, ~is_test
    with pytest.raises(ValueError, match="in either direction"):
        Task(relcore.lift(data), Settings())


def test_a_split_of_edges_is_never_overlooked():
    data = with_edge_targets()
    data.test_edge_mask = data.edge_index.amin(0) < 5
    test = Task(relcore.lift(data), Settings()).split.parts(0)[2]
    assert torch.equal(test, data.test_edge_mask.nonzero().view(-1))
    graph = nx.complete_graph(9)
    for u, v, record in graph.edges.data():
        record.update(y=(u + v) % 2, split="train" if u else "test")
    with pytest.raises(ValueError, match="must be masks"):
        Task(relcore.lift(graph), Settings())


def test_targets_that_depend_on_direction_must_be_a_flow():
    data = with_edge_targets()
    data.y = 3.0 * (data.edge_index % 2).diff(dim=0).view(-1)
    with pytest.raises(ValueError, match="different targets"):
        Task(relcore.lift(data), Settings())
    s = relcore.lift(data, flows=["y"])
    task = Task(s, Settings(scale_targets=True)).fitted((data.y > 0).nonzero().view(-1))
    assert (task.outputs.mean, task.outputs.scale) == ((0,), (3,))
    out = run(s, 1, **QUICK | {"epochs": 1}).models[0](s)[:, 0]
    found = dict(zip(map(tuple, data.edge_index.T.tolist()), out.tolist()))
    assert all(found[u, v] == -found[v, u] for u, v in found)
