"""Captured steps against the plain loop.

On the CPU a stand-in for a CUDA graph calls the captured function again. It tries all but the
graph itself; the "cuda" cases need a real card.
"""

import argparse
import contextlib
import copy
import random

import networkx as nx
import pytest
import torch
import torch.nn.functional as F
from samples import as_data, connected_graph
from torch import nn
from torch.optim import SGD, Adam, AdamW, RMSprop, lr_scheduler
from torch_geometric.nn import GINConv, global_add_pool

import relcore
from relcore.capturing import graphs
from relcore.experiments import training
from relcore.experiments.task import Task
from relcore.settings import Settings


@pytest.fixture
def card(device, monkeypatch):
    if device.type == "cpu":
        monkeypatch.setattr(graphs, "can_capture", lambda _: True)
        monkeypatch.setattr(training, "can_capture", lambda _: True)
        monkeypatch.setattr(graphs, "aside", lambda _: contextlib.nullcontext())
        monkeypatch.setattr(graphs, "send", lambda values, to: to.copy_(values))
        monkeypatch.setattr(graphs, "capture", lambda work, _: work)
    elif not graphs.can_capture(device):
        pytest.skip("the emulator has no CUDA graphs")
    return device


def data(device, kind="clique", count=45, dtype=torch.float64, more=()):
    shapes = [*(connected_graph(i, 6 + i % 7, 3 + i % 9) for i in range(count)), *more]
    found = [as_data(g, y=torch.tensor([i % 3])) for i, g in enumerate(shapes)]
    return relcore.lift(found, kind).to(dtype).to(device)


def built(name, s, **options):
    return relcore.nn.Model(name, s, 3, 8, 2, **{"dropout": 0} | options).to(s.device, s.x.dtype)


def plain_steps(model, loss, optimizer, loader):
    for batch in loader:
        optimizer.zero_grad()
        value = loss(model(batch), batch.y)
        value.backward()
        optimizer.step()
        yield value.detach()


def compare(model, s, optimise=None, schedule=None, between=None, loss=None, limit=1e-6, epochs=3):
    """Trains two copies, in batches of 8 and a short one, and returns the captured steps."""
    ends = []
    for is_captured in (False, True):
        own, loader = copy.deepcopy(model), relcore.Loader(s.shallow_copy(), 8, True, seed=1)
        optimizer = (optimise or (lambda p: SGD(p, 2**-6, 0.5)))(own.parameters())
        scheduler, losses = schedule and schedule(optimizer), []
        arguments = own, loss or F.cross_entropy, optimizer, loader
        steps = relcore.CapturedSteps(*arguments)
        random.seed(0)
        for epoch in range(epochs):
            if between:
                between(epoch, own, optimizer, loader)
            for value in steps if is_captured else plain_steps(*arguments):
                losses.append(value)
                if scheduler:
                    scheduler.step()
        gradients = {k: p.grad for k, p in own.named_parameters()}
        ends.append([losses, own.state_dict(), gradients, optimizer.state_dict()["state"]])
    torch.testing.assert_close(ends[1], ends[0], rtol=limit, atol=limit, check_device=False)
    assert steps.replayed + steps.plain == epochs * len(steps)
    return steps


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32], ids=str)
@pytest.mark.parametrize("name", relcore.nn.MODELS)
def test_every_model_is_replayed_and_trains_as_in_the_plain_loop(name, dtype, card):
    s = data(card, "ksets" if name == "kgnn" else "clique", dtype=dtype)
    rate, limit = 2**-14, 1e-8 if dtype == torch.float64 else 2e-3
    steps = compare(built(name, s), s, lambda p: SGD(p, rate), limit=limit)
    assert steps.why_plain is None
    assert steps.replayed >= 14


@pytest.mark.parametrize("kind", ["none", "ring"])
def test_categories_edge_features_and_blocks(kind, card):
    shapes = [as_data(connected_graph(i), y=torch.tensor([i % 3])) for i in range(45)]
    for graph in shapes:
        graph.x = torch.randint(200, (12, 2))
        graph.edge_attr = torch.randint(3, (graph.num_edges, 1)) if kind == "ring" else None
    s = relcore.lift(shapes, kind).to(card)
    model = relcore.nn.Model("rgin", s, 3, 8, 2, dropout=0, residual=True, feed_forward=True)
    assert compare(model.to(card, torch.float64), s).replayed >= 14


def two_groups(parameters):
    first, *rest = parameters
    return AdamW([{"params": [first], "lr": 0.02}, {"params": rest}], 0.003, eps=1e-4)


def clipping(parameters):
    optimizer = SGD(parameters := list(parameters), 0.1)
    optimizer.register_step_pre_hook(
        lambda *_: [nn.utils.clip_grad_norm_(parameters, 0.1), None][1]
    )
    return optimizer


@pytest.mark.parametrize(
    "optimise",
    [
        lambda p: Adam(p, 0.01, eps=1e-4, weight_decay=0.01, amsgrad=True),
        lambda p: Adam(p, 0.01, eps=1e-4, fused=True),
        lambda p: SGD(p, 0.01, 0.9, nesterov=True),
        lambda p: RMSprop(p, 0.001, eps=1e-4),
        two_groups,
        clipping,
    ],
)
@pytest.mark.parametrize(
    "schedule",
    [
        lambda optimizer: lr_scheduler.ExponentialLR(optimizer, 0.8),
        lambda optimizer: lr_scheduler.OneCycleLR(optimizer, 0.01, 30),  # it changes momentum too
    ],
)
def test_optimisers_and_schedules(optimise, schedule, card):
    s = data(card)
    assert compare(built("gin", s), s, optimise, schedule, limit=1e-4).replayed >= 14


def _evaluates(epoch, model, optimizer, loader):
    model.eval()(loader.structure)
    model.train()


def _reloads(epoch, model, optimizer, loader):
    optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    model.load_state_dict(copy.deepcopy(model.state_dict()))


def _moves_weights(epoch, model, optimizer, loader):
    for parameter in model.parameters():
        parameter.data = parameter.data * 0.5


def _replaces_features(epoch, model, optimizer, loader):
    loader.structure.x = loader.structure.x.roll(1, 1)


@pytest.mark.parametrize(
    "between",
    [
        _evaluates,
        _reloads,
        _moves_weights,
        _replaces_features,
        lambda epoch, model, *_: model.train(epoch != 1),
        lambda epoch, model, *_: model.convs[0].requires_grad_(epoch != 1),
        lambda epoch, model, *_: setattr(model.head.layers[2], "p", float(epoch == 1)),
        lambda epoch, model, optimizer, _: optimizer.param_groups[0].update(weight_decay=epoch / 9),
    ],
)
def test_changes_between_epochs_are_followed(between, card):
    s = data(card)
    assert compare(built("gin", s), s, between=between).replayed >= 9


def test_a_variable_of_the_loss_is_followed_and_its_tensors_count_each_step_once(card):
    s, weight, calls = data(card), 1.0, torch.zeros((), device=card)

    def loss(out, y):
        calls.add_(1)
        return F.cross_entropy(out, y) * weight

    def between(epoch, *_):
        nonlocal weight
        weight = 1 / (1 + epoch)

    assert compare(built("gcn", s), s, between=between, loss=loss).replayed >= 9
    assert calls == 2 * 18


def test_a_setting_that_the_loss_reads_through_a_function_and_an_object_is_followed(card):
    s, options = data(card), argparse.Namespace(weights=[1.0])

    def weighted(value):
        return value * options.weights[0]

    def between(epoch, *_):
        options.weights[0] = 1 / (1 + epoch)

    steps = compare(
        built("gcn", s), s, between=between, loss=lambda *a: weighted(F.cross_entropy(*a))
    )
    assert steps.replayed >= 9


def test_a_batch_that_does_not_fit_runs_plainly(card):
    s = data(card, count=127, more=[nx.complete_graph(14)])
    steps = compare(built("cin", s), s, lambda p: SGD(p, 2**-10))
    assert steps.why_plain is None
    assert 3 + 1 <= steps.plain <= 3 + 2


def test_batches_that_need_much_padding_run_plainly(card, monkeypatch):
    monkeypatch.setattr("relcore.capturing.steps._MOST_ADDED", 5)
    s = data(card)
    with pytest.warns(UserWarning, match="padding would cost more"):
        assert compare(built("gcn", s), s).replayed == 0


class Own(nn.Module):
    """PyG's layers and torch's norms, with `twist` on the entities' states."""

    def __init__(self, twist=lambda model, x, s: x):
        super().__init__()
        self.conv = GINConv(nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.ReLU()))
        self.head, self.twist = nn.Sequential(nn.BatchNorm1d(8), nn.Linear(8, 3)), twist
        self.calls = 0

    def forward(self, s):
        x = self.twist(self, self.conv(s.x, s.input_edge_index), s)
        return self.head(global_add_pool(x, s.batch, len(s)))


def test_a_pyg_model_with_torchs_batch_norm_is_replayed(card):
    s = data(card, "none")
    assert compare(Own().to(card, torch.float64), s).replayed >= 14


@pytest.mark.filterwarnings("ignore:.*torch.jit.script:DeprecationWarning")
def test_lazy_parts_are_replayed_and_scripted_ones_are_not(card):
    def replayed(head):
        model = Own()
        model.head = head
        optimizer = SGD(model.to(card).parameters())
        steps = relcore.CapturedSteps(model, F.cross_entropy, optimizer, loader)
        assert steps.run().isfinite().all()
        return steps.replayed

    loader = relcore.Loader(data(card, "none", dtype=torch.float32), 8)
    assert replayed(nn.Sequential(nn.LazyBatchNorm1d(), nn.LazyLinear(3))) >= 3
    with pytest.warns(UserWarning, match="TorchScript"):
        assert replayed(torch.jit.script(nn.Linear(8, 3))) == 0


def _counts(model, x, s):
    model.calls += 1
    return x.clamp(max=model.calls / 9)


@pytest.mark.parametrize(
    ("twist", "reason"),
    [
        (lambda model, x, s: (x - x.mean(0)).relu(), "padding changes the model's output"),
        (lambda model, x, s: x.detach() + (x - x.detach()) * len(s), "model's gradients"),
        (lambda model, x, s: x.clamp(max=random.random()), "random numbers on the host"),
    ],
)
def test_a_model_that_a_replay_would_change_runs_plainly(twist, reason, card):
    s = data(card, "none")
    with pytest.warns(UserWarning, match=reason):
        assert compare(Own(twist).to(card, torch.float64), s).replayed == 0


def test_a_model_that_counts_its_calls_or_has_a_hook_runs_plainly(card):
    s = data(card, "none")
    steps = compare(Own(_counts).to(card, torch.float64), s)
    assert (steps.replayed, "changed" in steps.why_plain) == (0, True)
    model, seen = Own().to(card, torch.float64), []
    model.head.register_forward_hook(lambda *_: seen.append(1))
    with pytest.warns(UserWarning, match="hooks"):
        compare(model, s)
    assert len(seen) == 2 * 18


def _lists_tuples(x, s):
    (relation,) = s.relations.values()
    return relcore.Product.adjacency(relation.rows(1), relation.rows(1)).index


@pytest.mark.parametrize(
    "wait",
    [lambda x, s: x.sum().item(), lambda x, s: torch.cuda.synchronize(), _lists_tuples],
)
def test_training_and_dropout_go_on_after_a_capture_fails(wait, card):
    if card.type == "cpu":
        pytest.skip("only a real capture can fail")
    s = data(card, "none")
    with pytest.warns(UserWarning, match="without CUDA graphs"):
        steps = compare(Own(lambda _, x, s: (wait(x, s), x)[1]).to(card, torch.float64), s)
    assert steps.replayed == 0
    assert F.dropout(torch.ones(999, device=card)).unique().tolist() == [0, 2]
    assert compare(built("gin", s), s).replayed >= 14
    assert len(relcore.lift(as_data(nx.complete_graph(4), card), "clique").cells()) == 14


def test_each_replay_draws_its_own_dropout_and_a_seed_repeats_them(card):
    s = data(card, count=8)
    model, runs = built("gcn", s, dropout=0.5), []
    for _ in range(2):
        torch.manual_seed(5)
        optimizer, loader = SGD(model.parameters(), 0), relcore.Loader(s, 8)
        steps = relcore.CapturedSteps(model, F.cross_entropy, optimizer, loader)
        steps.run(), torch.manual_seed(5)
        runs.append([steps.run().item() for _ in range(8)][2:])
        assert steps.replayed >= 7
    assert len(set(runs[0])) == 6
    assert runs[0] == pytest.approx(runs[1])


def test_an_experiment_scores_as_with_plain_steps(card, monkeypatch):
    settings = Settings(model="gcn", epochs=4, batch_size=8, hidden=8, layers=2, dropout=0)
    s, made = data(card, dtype=torch.float32), []
    s.y = s.y.float().index_fill(0, torch.tensor([2, 11, 30], device=card), torch.nan) / 7

    def noted(*arguments, **options):
        made.append(relcore.CapturedSteps(*arguments, **options))
        return made[-1]

    monkeypatch.setattr(training, "CapturedSteps", noted)
    found = training.train(Task(s, settings), settings, 0)[0]
    monkeypatch.setattr(training, "can_capture", lambda _: False)
    expected = training.train(Task(s, settings), settings, 0)[0]
    assert [steps.replayed >= 12 for steps in made] == [True]
    assert found.validation_by_epoch == pytest.approx(expected.validation_by_epoch, rel=1e-4)


@pytest.mark.filterwarnings("error")
def test_without_a_gpu_the_steps_are_plain():
    s = data("cpu")
    steps = compare(built("cin++", s), s, limit=0)
    assert (steps.replayed, steps.why_plain) == (0, "the structure is not on a GPU")


def test_bad_arguments_are_named():
    s = data("cpu")
    model = built("gcn", s)
    given = model, F.cross_entropy, SGD(model.parameters())
    with pytest.raises(TypeError, match="loader must be a relcore Loader, got list"):
        relcore.CapturedSteps(*given, [s])
    with pytest.raises(ValueError, match="targets names 'z'"):
        relcore.CapturedSteps(*given, relcore.Loader(s), targets=["y", "z"])
