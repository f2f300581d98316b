"""Padded batches hold the plain batch, have one shape, and change no result."""

import contextlib
import copy

import networkx as nx
import pytest
import torch
from samples import as_data, contents, random_graph

import relcore
from relcore.relations.derived import PAIRED_RELATIONS
from relcore.sampling.padding import Padding


def graphs(device, count=40):
    found = [as_data(random_graph(seed), device) for seed in range(count)]
    for i, graph in enumerate(found):
        graph.y, graph.root = torch.tensor([[i % 2], [graph.num_nodes - 1]], device=device)
    return found


def padded(s, selection, derived=(), among=None):
    padding = Padding(s, len(selection), torch.tensor(among or range(len(s))), derived)
    return padding.batch(padding.places(torch.tensor(selection)).to(s.device))


@pytest.mark.parametrize("kind", ["none", "clique", "ring", "ksets", "rewired", "weighted"])
def test_the_real_graphs_come_first_and_every_batch_has_one_shape(kind, device):
    s = relcore.lift(graphs(device), "clique" if kind in ("rewired", "weighted") else kind)
    if kind == "rewired":
        s = relcore.rewire(s, "fosr", 2)
    if kind == "weighted":
        index = s.relations["upper"].index
        s = s.with_relations({"own": relcore.Relation(index, torch.rand(index.shape[1]))})
    s.flags = torch.rand(s.num_entities, 3, device=device) > 0.5
    shapes, selections = set(), ([3, 1, 4, 15], [9, 2, 6, 5], [0, 0, 39, 7])
    among = [g for selection in selections for g in selection]
    for selection in selections:
        batch, plain = padded(s, selection, among=among), s[selection]
        assert len(batch) == 5
        real = batch.shallow_copy(copies=None, padding_rows=None).cpu()[:4]
        assert contents(real) == contents(plain)
        assert batch.copies.tolist() == (batch.batch < 4).tolist()
        assert batch.num_entities > plain.num_entities
        seen = []
        batch.copied(lambda tensor, seen=seen: seen.append(tensor.shape) or tensor)
        shapes.add(tuple(seen))
    assert len(shapes) == 1


def test_the_last_graph_is_apart_and_has_no_hub(device):
    s = relcore.lift(graphs(device), "clique")
    batch = padded(s, [3, 1, 4, 15])
    faces, cofaces = batch.face_rows.entries(), batch.coface_rows.entries()
    assert sorted(faces.T.tolist()) == sorted(cofaces.flip(0).T.tolist())
    assert torch.equal(*batch.batch[faces])
    sizes = batch.face_rows.sizes()[batch.batch == 4]
    assert sizes.max() - sizes.min() <= 1
    assert torch.equal(batch.x[batch.batch == 4].unique(dim=0), batch.x[:1])


def test_only_an_unusually_large_batch_does_not_fit():
    sizes = [5] * 60 + [50] * 4
    s = relcore.lift([as_data(nx.path_graph(n)) for n in sizes], "clique")
    padding = Padding(s, 4, torch.arange(64))
    assert padding.places(torch.arange(60, 64)) is None
    assert padding.places(torch.tensor([0, 1, 2, 63])) is not None
    s = relcore.lift(graphs("cpu", 200), "clique")
    padding = Padding(s, 32, torch.arange(200))
    assert sum(padding.places(torch.randperm(200)[:32]) is None for _ in range(200)) <= 4


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("name", relcore.nn.MODELS)
def test_padding_changes_no_output_gradient_or_statistic(name, fused, device):
    s = relcore.lift(graphs(device), "ksets" if name == "kgnn" else "clique")
    s = s if fused else s.to(torch.float64)
    model = relcore.nn.Model(name, s, 3, 8, 2, dropout=0).to(device, s.x.dtype)
    twin, selection, weights = copy.deepcopy(model), [3, 1, 4, 15], torch.randn(4, 3).to(s.x)
    batch = padded(s, selection, () if name == "kgnn" else PAIRED_RELATIONS)
    with contextlib.nullcontext() if fused else relcore.nn.unfused():
        found, expected = model(batch)[:-1], twin(s[selection])
    (found * weights).sum().backward(), (expected * weights).sum().backward()
    limits = {"rtol": 1e-3, "atol": 1e-4} if fused else {}
    torch.testing.assert_close(found, expected, **limits)
    torch.testing.assert_close(model.state_dict(), twin.state_dict(), **limits)
    gradients = [{k: p.grad for k, p in m.named_parameters()} for m in (model, twin)]
    torch.testing.assert_close(*gradients, **limits)


def test_padding_brings_in_no_category_and_no_root_outside_its_graph(device):
    data = graphs(device)
    for i, graph in enumerate(data):
        graph.x = torch.full((graph.num_nodes, 1), i, device=device)
    s = relcore.lift(data, "ring")
    model = relcore.nn.Model("gin", s, 2, 8, 1, readout="root").to(device)
    assert model(padded(s, [3, 1, 4, 15])).isfinite().all()
    assert model.encoder.vertices.trained.seen[:-1].nonzero().view(-1).tolist() == [1, 3, 4, 15]
