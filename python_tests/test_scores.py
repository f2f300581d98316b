"""A score must come from the user's targets, on the user's split, with the settings reported."""

import math

import networkx as nx
import pytest
import torch
from samples import as_data
from torch_geometric.data import Batch, InMemoryDataset

import relcore
from relcore.data import load_dataset
from relcore.experiments import own_model, run
from relcore.experiments.task import Task
from relcore.settings import Settings

QUICK = {"model": "rgcn", "hidden": 8, "layers": 1, "epochs": 2}
PART = torch.arange(30) % 3


def task_of(graphs, **settings):
    return Task(relcore.lift(graphs), Settings(**settings))


def ring(y=None, **attributes):
    data = as_data(nx.cycle_graph(30), y=torch.arange(30) % 2 if y is None else y)
    return data.update(attributes)


def many(targets, **attributes):
    graphs = [as_data(nx.path_graph(4), y=torch.tensor([y])) for y in targets]
    return [g.update({k: v[i] for k, v in attributes.items()}) for i, g in enumerate(graphs)]


def parts(task, seed=0):
    return [sorted(part.tolist()) for part in task.split.parts(seed)]


THIRDS = [list(range(start, 30, 3)) for start in range(3)]


@pytest.mark.parametrize(
    "masks",
    [
        {"train_mask": PART == 0, "val_mask": PART == 1, "test_mask": PART == 2},
        {
            "train_mask": (PART == 0).numpy(),
            "valid_mask": PART == 1,
            "test_mask": (PART == 2).int(),
        },
        {"split": ["train", "valid", "test"] * 10},
        {"split_idx": dict(zip(("train", "valid", "test"), THIRDS))},
        {"mask_train": PART == 0, "val_masks": PART[:, None] == 1, "test_nid": THIRDS[2]},
        {"val_mask": PART == 1, "test_mask": PART == 2},
        {"train_idx": THIRDS[0], "val_index": torch.tensor(THIRDS[1]), "idx_test": THIRDS[2]},
    ],
)
def test_masks_on_one_graph_are_the_split(masks):
    assert parts(task_of(ring(**masks))) == THIRDS
    assert parts(task_of(ring(**masks), split="random"))[2] != THIRDS[2]
    report = run(ring(**masks), 1, **QUICK).to_dict()
    assert report["split"] == report["settings"]["split"] == "given"


def test_masks_on_networkx_nodes_are_the_split():
    graph = nx.cycle_graph(30)
    for v in graph:
        graph.nodes[v].update(y=v % 2, val_mask=v % 3 == 1, test_mask=v % 3 == 2)
    assert parts(task_of(graph)) == THIRDS


def test_other_splits_in_networkx():
    graph = nx.relabel_nodes(nx.cycle_graph(30), lambda v: v + 100)
    nx.set_node_attributes(graph, {v: v % 2 for v in graph}, "y")
    listed = nx.Graph(graph, val_idx=list(graph)[1::3], test_idx=list(graph)[2::3])
    nx.set_node_attributes(graph, dict(zip(graph, ["train", "val", "test"] * 10)), "split")
    assert parts(task_of(graph)) == parts(task_of(listed)) == THIRDS


def test_a_split_that_the_data_set_holds():
    class Graphs(InMemoryDataset):
        def get_idx_split(self):
            return {"train": range(20), "valid": range(20, 24), "test": range(24, 30)}

    dataset = Graphs()
    dataset.data, dataset.slices = Graphs.collate(many([0, 1] * 15))
    assert "20 training, 4 validation and 6 test" in run(dataset, 1, **QUICK).split_in_words
    with pytest.raises(ValueError, match="shuffled or sliced"):
        run(dataset.shuffle(), 1, **QUICK)


@pytest.mark.parametrize("graphs", [ring(), many([0, 1] * 15)])
def test_a_split_assigned_to_a_structure(graphs):
    s = relcore.lift(graphs)
    s.val_mask, s.test_idx = PART == 1, [2, 5]
    assert "18 training, 10 validation and 2 test" in run(s, 1, **QUICK).split_in_words
    assert s[:].test_mask.nonzero().view(-1).tolist() == s.test_idx


def test_a_word_on_each_graph_is_the_split():
    assert parts(task_of(many([0, 1] * 15, split=["train", "val", "test"] * 10))) == THIRDS


def test_each_trial_takes_its_own_column_of_masks():
    train = torch.stack([PART == 0, PART == 1], dim=1)
    task = task_of(ring(train_mask=train, val_mask=train.flip(1), test_mask=PART == 2))
    assert parts(task, 2) == THIRDS
    assert parts(task, 3) == [THIRDS[1], THIRDS[0], THIRDS[2]]


@pytest.mark.parametrize("form", [torch.Tensor.tolist, lambda mask: mask[:, None]])
def test_validation_is_held_out_of_the_training_graphs(form):
    graphs = many([0, 1] * 15, train_mask=form(PART != 2), test_mask=form(PART == 2))
    train, validation, test = parts(task_of(graphs))
    assert (len(validation), test) == (2, THIRDS[2])
    assert sorted(train + validation) == sorted(THIRDS[0] + THIRDS[1])


@pytest.mark.parametrize("join", [list, Batch.from_data_list])
def test_held_out_vertices_of_several_graphs_never_reach_the_weights(join, device):
    def weights(test_class):
        y = (torch.arange(30) % 2).masked_fill(PART == 2, test_class)
        graph = ring(y, train_mask=PART == 0, val_mask=PART == 1, test_idx=torch.tensor(THIRDS[2]))
        graph.x = torch.eye(30)
        result = run(join([graph] * 5), 1, batch_size=2, device=device.type, **QUICK)
        return result.models[0].state_dict(), result.test.mean

    (first, score), (second, other_score) = weights(0), weights(1)
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert score + other_score == pytest.approx(100)


@pytest.mark.parametrize(
    ("graphs", "message"),
    [
        (ring(train_mask=PART < 2, test_mask=PART > 0), "share 10"),
        (ring(train_mask=PART == 0), "no test_mask"),
        (ring(train_mask=torch.tensor([0, 1]), test_mask=PART == 2), "train_idx"),
        (ring(train_mask=PART, test_mask=PART == 0), "True and False"),
        ([ring(torch.tensor([i]), test_mask=PART == 2) for i in (0, 1)], "targets are on graphs"),
        ([ring(test_mask=PART == 2), ring()], "all graphs must have test_mask"),
        (ring(torch.ones(30, dtype=torch.long)), "needs two"),
        (ring(torch.ones(30)), "nothing can be learnt"),
        (ring(torch.full((30,), math.nan)), "no target is labelled"),
        (ring(1 / PART), "finite"),
        (ring(PART - 1), "--unlabelled=-1"),
        (ring(PART.masked_fill(PART == 2, -999)), "--unlabelled=-999"),
        (ring(torch.arange(30)), "too many for classes"),
        (ring(x=PART[:, None] / PART[:, None]), "x holds NaN"),
    ],
)
def test_what_would_give_a_meaningless_score_is_refused(graphs, message):
    with pytest.raises(ValueError, match=message):
        run(graphs, 1, **QUICK)


@pytest.mark.parametrize("level", [ring, lambda y: many(y.tolist())])
@pytest.mark.parametrize(
    ("values", "settings", "classes", "labelled"),
    [
        ([-1, 1, 1], {}, ("-1", "1"), 30),
        ([-1, 1, 2], {}, ("1", "2"), 20),
        ([-100, 0, 1], {}, ("0", "1"), 20),
        ([-1, 0, 1], {"unlabelled": "none"}, ("-1", "0", "1"), 30),
        ([-1, 0, 1], {"unlabelled": -1}, ("0", "1"), 20),
        ([math.nan, 0, 1], {"task": "classification"}, ("0", "1"), 20),
        ([math.nan, -1, 0.5], {}, None, 20),
        ([-999, -1, 4], {"task": "regression", "unlabelled": -999}, None, 20),
    ],
)
def test_only_labelled_examples_are_split(level, values, settings, classes, labelled):
    task = task_of(level(torch.tensor(values)[PART]), **settings)
    assert task.targets.classes == classes
    used = [example for part in parts(task) for example in part]
    assert sorted(used) == [i for i in range(30) if labelled == 30 or i % 3]


def test_fractions_are_no_classes():
    with pytest.raises(ValueError, match="fractions"):
        task_of(ring(PART / 2), task="classification")


def test_random_signs_cannot_be_learnt():
    graph = as_data(nx.cycle_graph(2000), y=2 * torch.randint(2, (2000,)) - 1)
    assert 35 < run(graph, 1, **QUICK).test.mean < 65


def test_the_error_is_over_the_known_entries():
    y = torch.rand(30, 2).masked_fill(torch.rand(30, 2) < 0.3, math.nan)
    graph = ring(y, train_mask=PART == 0, val_mask=PART == 1, test_mask=PART == 2)
    result = run(graph, 1, **QUICK)
    errors = (result.models[0](result.structure) - y)[PART == 2].abs()
    assert result.test.mean == pytest.approx(errors.nanmean().item())


def from_files(tmp_path, rows):
    """A hundred graphs, through a saved structure."""
    (tmp_path / "g.g6").write_bytes(nx.to_graph6_bytes(nx.path_graph(3)) * 100)
    (tmp_path / "t.csv").write_text("".join(f"{i},{cell}\n" for i, cell in enumerate(rows)))
    graphs = load_dataset(tmp_path / "g.g6", targets=str(tmp_path / "t.csv")).graphs
    relcore.lift(graphs).save(tmp_path / "s")
    return relcore.load(tmp_path / "s")


@pytest.mark.parametrize(("start", "task"), [(5.5, None), (5.5, "regression"), (5, "regression")])
def test_numbers_in_a_file_are_learnt_as_numbers(start, task, tmp_path):
    numbers = [start + 100 * i for i in range(100)]
    targets = Task(from_files(tmp_path, numbers), Settings(task=task)).targets
    assert targets.values.view(-1).tolist() == numbers


def test_graphs_without_a_row_are_left_out(tmp_path):
    task = Task(from_files(tmp_path, ["0", "1.0", "1", "0"] * 5 + ["NA"]), Settings())
    assert task.targets.classes == ("0", "1")
    assert sorted(g for part in parts(task) for g in part) == list(range(20))


@pytest.mark.parametrize(
    ("rows", "task", "message"),
    [
        (["a", "b"] * 9, "regression", "'a' is not a number"),
        (["1.5", "<0.1", "2.5"] * 9, None, "'<0.1' is not a number"),
        (["None", "Mild", "Severe"] * 9, None, "--unlabelled=None"),
        (["0", "1", "unknown"] * 9, None, "'unknown' is not a number"),
        (["yes", "no", "Yes"] * 9, None, "only in case"),
        ([f"name{i}" for i in range(20)], None, "too many"),
    ],
)
def test_text_that_is_no_class(rows, task, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        Task(from_files(tmp_path, rows), Settings(task=task))


@pytest.mark.parametrize("bad", [math.nan, -math.inf])
def test_outputs_that_are_not_finite_give_no_score(bad, monkeypatch):
    class Broken(relcore.nn.Model):
        def forward(self, s):
            is_hit = (PART == 2)[:, None] & torch.tensor([True, False])
            return super().forward(s).masked_fill(is_hit, bad)

    monkeypatch.setattr(own_model, "Model", Broken)
    graph = ring(train_mask=PART == 0, val_mask=PART == 1, test_mask=PART == 2)
    with pytest.raises(ArithmeticError, match=r"not finite|diverged"):
        run(graph, 1, **QUICK)


def test_a_trial_says_that_it_diverged(monkeypatch):
    scores = iter([(70, 1.0), (math.nan, math.nan), (60, 1.0)])
    monkeypatch.setattr(Task, "evaluate", lambda *_: next(scores))
    (trial,) = run(ring(), 1, **QUICK).trials
    assert (trial.has_diverged, trial.best_epoch, trial.test) == (True, 1, 60)


def test_settings_without_effect_are_not_reported_as_used():
    asked = {"max_size": 5, "edge_features": True, "tau": 3, "num_edges": 2}
    report = run(ring(), 1, **QUICK, **asked).to_dict()
    assert report["not_used"].keys() == asked.keys()
    assert [report["settings"][name] for name in [*asked, "max_dim"]] == [None] * 4 + [2]
    report = run(relcore.lift(ring(), "none"), 1, lift="ring", **QUICK).to_dict()
    assert (report["settings"]["lift"], list(report["not_used"])) == ("given", ["lift"])


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        ("RingTransfer", {"model": "boundary", "rewire": "fosr"}, "rewiring would change nothing"),
        ("RingTransfer", {"model": "boundary", "rewire": "prune"}, "rewiring would change nothing"),
        ("RingTransfer", {"targets": "t.csv"}, "its own targets"),
        (ring(), {"targets": "t.csv"}, "its own targets"),
    ],
)
def test_what_cannot_be_used_is_refused(data, settings, message):
    with pytest.raises(ValueError, match=message):
        run(data, 1, **settings)
