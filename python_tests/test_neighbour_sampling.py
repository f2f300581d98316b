"""Batches of neighbourhoods, against the whole complex."""

import math
from collections import Counter

import networkx as nx
import numpy as np
import pytest
import torch
from samples import as_data
from torch import nn
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv

import relcore
from relcore import NeighborLoader
from relcore.nn import MODELS, Model, layerwise

NAMES = [name for name in MODELS if name != "kgnn"]


def graph(size=40, seed=0, channels=3):
    data = as_data(
        nx.disjoint_union(nx.powerlaw_cluster_graph(size, 2, 0.6, seed), nx.empty_graph(1))
    )
    generator = torch.Generator().manual_seed(seed)
    data.x = torch.randn(size + 1, channels, generator=generator, dtype=torch.float64)
    data.y = torch.randint(2, (size + 1,), generator=generator)
    return data


def built(name, s, layers=2, **options):
    """In float64 and in eval mode, with statistics that are not the initial ones."""
    torch.manual_seed(0)
    model = Model(name, s, 2, 4, layers, readout="node", dropout=0, **options).double()
    model(s)
    return model.eval()


def outputs(model, loader):
    return torch.cat([model(batch) for batch in loader])


@pytest.mark.parametrize("name", NAMES)
def test_all_neighbours_give_the_whole_outputs_and_gradients(name):
    data = graph()
    s = relcore.lift(data, "clique")
    model = built(name, s)
    expected = model(s)
    gradients = torch.autograd.grad(
        expected.square().sum(), [*model.parameters()], materialize_grads=True
    )
    for loader in (
        NeighborLoader(s, [-1, -1], batch_size=21),
        NeighborLoader(data, [-1, -1], batch_size=15, lift="clique", model=model),
    ):
        found = outputs(model, loader)
        torch.testing.assert_close(found, expected)
        pulled = torch.autograd.grad(
            found.square().sum(), [*model.parameters()], materialize_grads=True
        )
        torch.testing.assert_close(pulled, gradients)


def with_categories_and_edge_features():
    data = graph(24)
    data.x = torch.arange(50).view(25, 2) % 7
    data.edge_attr = data.edge_index.sum(0) % 5
    return data


def with_flows():
    data = graph(24)
    data.edge_attr = data.edge_index.diff(dim=0).T.double()
    return data


def with_hyperedges():
    data = graph(24)
    data.hyperedge_index = torch.stack([torch.arange(60) * 7 % 24, torch.arange(60) % 11])
    return data


@pytest.mark.parametrize(
    ("name", "make", "lift", "options"),
    [
        ("gcn", graph, "none", {}),
        ("cin++", graph, "none", {}),
        ("gcn", graph, "clique", {"max_dim": 1, "features": "sum"}),
        ("rgcn", graph, "clique", {"relations": ["up_adjacency-0", "down_incidence-1"]}),
        ("published-cin++", with_categories_and_edge_features, "ring", {"max_size": 5}),
        ("scnn", with_flows, "ring", {"max_size": 6, "flows": ["edge_attr"]}),
        ("hgnn", with_categories_and_edge_features, "ring", {"max_size": 4}),
        ("unigcnii", graph, "khop", {}),
        ("edhnn", with_hyperedges, "hypergraph", {}),
        ("cin", with_hyperedges, "hypergraph", {}),
    ],
)
def test_every_lift_gives_the_whole_outputs(name, make, lift, options, monkeypatch):
    data = make()
    model = built(name, s := relcore.lift(data, lift, **options), residual=True, norm="layer")
    seeds = torch.tensor([7, 0, 24, 3])
    loader = NeighborLoader(data, [-1, -1], seeds, 3, lift=lift, **options)
    torch.testing.assert_close(outputs(model, loader), model(s)[seeds])
    for limit, value in (("TUPLES_AT_ONCE", 300), ("BYTES_IN_MEMORY", 500)):
        monkeypatch.setattr(layerwise, limit, value)
    torch.testing.assert_close(model.predict(loader), model(s)[seeds].detach())
    torch.manual_seed(0)
    shapes = [
        {key: value.shape for key, value in Model(name, each, 2, 4, 1).state_dict().items()}
        for each in (s, loader, next(iter(loader)))
    ]
    assert shapes[0] == shapes[1] == shapes[2]


@pytest.mark.parametrize("name", ["gcn", "rgin", "attention"])
def test_weighted_rewired_and_packed_structures(name):
    s = relcore.encode(
        relcore.lift([graph(12, seed) for seed in (1, 2)], "clique"), "rwse", steps=3
    )
    s = relcore.rewire(relcore.rewire(s, "digl", k=3), "virtual")
    s = s.with_relations({**s.relations, "laplacian": s.relation("hodge_laplacian-1")})
    model = built(name, s)
    torch.testing.assert_close(outputs(model, NeighborLoader(s, [-1, -1], None, 9)), model(s))


def test_sets_are_seeds_where_no_vertices_are_entities():
    s = relcore.lift(graph(8), "ksets")
    layer = relcore.nn.RGCNConv(3, 2, s).double()
    batch = next(iter(NeighborLoader(s, [-1], [20, 5])))
    torch.testing.assert_close(layer(batch.x, batch)[:2], layer(s.x, s)[[20, 5]])


@pytest.mark.parametrize(
    ("kind", "options"), [("clique", {"max_dim": 4}), ("ring", {"max_size": 6})]
)
def test_cells_found_around_seeds_have_the_whole_lifts_tuples(kind, options):
    data = as_data(nx.gnp_random_graph(12, 0.7 if kind == "clique" else 0.35, seed=3))
    names = ["boundary", "coboundary", "lower", "upper", "cells", "vertices"]
    names += ["signed_boundary", "signed_coboundary"] * (kind == "clique")
    s = relcore.lift(data, kind, relations=names, **options)
    (batch,) = NeighborLoader(data, [-1] * 5, lift=kind, relations=names, **options)

    def tuples(s, name):
        cells, relation = [*map(frozenset, s.cells())], s.relation(name)
        weights = [1] * len(relation) if relation.weight is None else relation.weight.tolist()
        listed = zip(relation.index.T.tolist(), weights)
        return Counter((*(cells[i] for i in each), weight) for each, weight in listed)

    assert s.dim.max() == s.max_dim
    for name in names:
        assert tuples(batch, name) == tuples(s, name)


@pytest.mark.parametrize("lift", ["whole", "clique", "ring"])
def test_sampled_sums_have_no_bias(lift):
    """Each copy of the graph is one draw. The chains end in each relation on each dimension."""
    copies, one = 400, nx.wheel_graph(7)
    one.add_edges_from([(1, 3), (1, 4)])
    data = as_data(one)
    data.x = torch.arange(7.0, dtype=torch.float64)[:, None] ** 2
    shifts = torch.arange(copies).repeat_interleave(data.num_edges) * 7
    many = Data(data.x.repeat(copies, 1), data.edge_index.repeat(1, copies) + shifts)
    names = ["boundary", "coboundary", "lower", "upper", "cells"]
    names += ["signed_coboundary"] * (lift != "ring")
    kind = "clique" if lift == "whole" else lift
    s = relcore.lift(data, kind, relations=names)
    given = {"lift": kind, "relations": names}
    many, given = (
        (relcore.lift(many, kind, relations=names), {}) if lift == "whole" else (many, given)
    )
    batch = next(iter(NeighborLoader(many, [2, 2, 2], torch.arange(copies) * 7, seed=0, **given)))
    chains = [["upper"] * 3, ["cells"], ["upper", names[-1]], ["lower", "coboundary"]]
    chains += [[name, "coboundary", "coboundary"] for name in ("boundary", "lower")]
    for chain in chains:
        whole, drawn = s.x, batch.x
        for name in chain:
            whole = relcore.aggregate(s.relation(name), whole)
            drawn = relcore.aggregate(batch.relation(name), drawn)
        drawn = drawn[:copies]
        error = drawn.std() / math.sqrt(copies)
        assert 0 < error < 0.25 * whole[0].abs()
        assert (drawn.mean() - whole[0]).abs() < 4 * error


@pytest.mark.parametrize(("count", "fanout"), [(9, 3), (100, 70), (700, 70)])
def test_each_neighbour_is_as_likely_and_comes_once(count, fanout):
    rows = torch.tensor([0, count]), torch.arange(count, dtype=torch.int32)
    receivers = torch.zeros(2000, dtype=torch.int32)
    found = torch.ops.relcore.sample_rows(*rows, None, None, False, receivers, None, fanout, 1, -1)[
        2
    ]
    assert (found.view(2000, fanout).sort().values.diff() > 0).all()
    share = fanout / count
    deviations = found.view(-1).bincount(minlength=count) - 2000 * share
    assert deviations.abs().max() < 4.5 * math.sqrt(2000 * share * (1 - share))


def test_a_batch_is_bounded_by_the_fanouts_at_a_hub():
    star = torch.stack([torch.zeros(20_000).long(), torch.arange(1, 20_001)])
    hyperedge = relcore.from_hyperedges([list(range(20_000))], torch.ones(20_000, 1))
    for data, lift in ((star, "clique"), (nx.complete_graph(150), "clique"), (hyperedge, None)):
        (batch,) = NeighborLoader(data, [3, 3], [0], lift=lift)
        assert 3 < batch.num_entities < 300


def test_one_seed_gives_one_result_at_any_thread_count():
    data, before, found = graph(600), torch.get_num_threads(), []
    for threads, prefetch, seed in ((1, False, 5), (3, False, 5), (3, True, 5), (1, False, 6)):
        torch.set_num_threads(threads)
        loader = NeighborLoader(data, [2, 2], None, 400, True, seed, "clique", prefetch=prefetch)
        found.append([(b.n_id.tolist(), b.relations["upper"].index.tolist()) for b in loader])
    torch.set_num_threads(before)
    assert found[0] == found[1] == found[2] != found[3]


def test_a_batch_carries_the_data_of_its_cells():
    data = graph()
    s = relcore.lift(data, "clique")
    entity_of = {cell: entity for entity, cell in enumerate(s.cells())}
    for source, lift in ((s, None), (data, "clique")):
        (batch,) = NeighborLoader(source, [3, 3], [9, 2], lift=lift)
        entities = [entity_of[tuple(batch.n_id[list(cell)].tolist())] for cell in batch.cells()]
        assert (batch.batch_size, batch.n_id[:2].tolist()) == (2, [9, 2])
        assert entities[: batch.num_vertices] == batch.n_id.tolist()
        torch.testing.assert_close(batch.x, s.x[entities])
        assert torch.equal(batch.y, data.y[batch.n_id])
        assert torch.equal(batch.dim, s.dim[entities])
        assert torch.equal(batch.relation("lower").counts(), s.relation("lower").counts()[entities])


def test_each_layer_computes_only_the_cells_that_later_ones_need():
    s = relcore.lift(nx.balanced_tree(2, 5), "none")
    model, rows = Model("rgcn", s, 2, 4, 3, readout="node"), []
    for conv in model.convs:
        conv.dense.register_forward_hook(lambda _, __, out: rows.append(len(out)))
    (batch,) = NeighborLoader(s, [-1] * 4, [0])
    assert model(batch).shape == (1, 2)
    assert rows[-3:] == [7, 3, 1]


def test_a_batch_trains_on_a_device(device):
    data = graph()
    data.x = data.x.float()
    s = relcore.lift(data, "clique")
    for name in ("gcn", "published-cin++", "scnn", "allset"):
        model = Model(name, s, 2, 4, 2, readout="node", layer_dropout=0.1).eval()
        expected = model(s)[:5]
        (batch,) = NeighborLoader(data, [-1, -1], torch.arange(5), lift="clique")
        found = model.to(device)(batch.to(device))
        torch.testing.assert_close(found.cpu(), expected, atol=1e-4, rtol=1e-4)
        model.train()(batch.to(device)).sum().backward()
        assert all(p.grad is not None and p.grad.isfinite().all() for p in model.parameters())


def test_a_mapped_graph_is_not_copied(tmp_path):
    torch.save({"x": graph().x, "edge_index": graph().edge_index}, tmp_path / "graph.pt")
    np.save(tmp_path / "edges.npy", graph().edge_index.numpy())
    data = Data(**torch.load(tmp_path / "graph.pt", mmap=True))
    loader = NeighborLoader(data, [3], seed=0, lift="clique")
    assert loader.source.data.x.data_ptr() == data.x.data_ptr()
    edges = np.load(tmp_path / "edges.npy", mmap_mode="r")
    other = NeighborLoader(edges, [3], seed=0, lift="clique", num_nodes=41)
    assert next(iter(loader)).cells() == next(iter(other)).cells()


class Own(relcore.nn.Layer):
    def __init__(self, equation):
        super().__init__()
        self.equation = equation

    def forward(self, x, s):
        return self.equation(x, s.relation("upper"))


def with_own(equation, s, layers=1):
    s = s.shallow_copy()
    return built(lambda a, b: Own(equation), s, layers, residual=True)


def test_own_layers_are_right_however_often_they_aggregate():
    def twice(x, upper):
        first = relcore.aggregate(upper, (x, x.sin(), None), "max", "tanh")
        both = torch.cat([first, x], dim=-1).view(-1, 2, 4).softmax(1)[:, 0]
        return relcore.aggregate(upper, both, "mean") - 2 / (1 + first.square())

    s = relcore.lift(graph(), "clique")
    gated = relcore.nn.RelationalConv(
        {"upper": lambda a, b, c: (a * b).tanh() + c, "identity": abs}
    )
    for model in (with_own(twice, s, 2), built(lambda a, b: gated, s, residual=True)):
        torch.testing.assert_close(outputs(model, NeighborLoader(s, [-1, -1], None, 30)), model(s))


def test_what_cannot_be_right_is_refused():
    s = relcore.lift(graph(), "clique")
    (batch,) = NeighborLoader(s, [2], [0, 1])
    for model, words in [
        (Model("gcn", s, 2, layers=1), 'readout "node"'),
        (Model("published-cin", s, 2, layers=1), 'readout "node"'),
        (built("gcn", s, 2), "2 layers"),
        (with_own(lambda x, _: x - x.mean(0), s), "mean, as it is called"),
        (with_own(lambda x, r: x[r.index[1]][: x.shape[0]], s), "indexing by rows"),
        (with_own(lambda x, _: x @ x.T @ x, s), r"\.T"),
        (built("gin", s, 1, norm=lambda n: nn.BatchNorm1d(n, track_running_stats=False)), "a norm"),
        (
            built(
                lambda a, b: relcore.nn.NeighbourhoodConv({"upper": GCNConv(a, b)}),
                s,
                1,
                residual=True,
            ),
            "PyG's",
        ),
    ]:
        with pytest.raises(ValueError, match=words):
            model.double()(batch)
    for use in (lambda: relcore.pack([batch]), batch.to_pyg, lambda: relcore.encode(batch, "rwse")):
        with pytest.raises(ValueError, match="sample"):
            use()
    layer = relcore.nn.SGCConv()
    with pytest.raises(ValueError, match="more than the 1 hops"):
        layer(layer(batch.x, batch), batch)
    with pytest.raises(ValueError, match="indexing by rows"):
        layer(batch.x, batch)[:3]
    with pytest.raises(ValueError, match="not sampled for"):
        relcore.nn.BoundaryConv(3, 3).double()(batch.x, batch)


def test_a_changed_batch_is_never_drawn_again_behind_ones_back():
    s = relcore.lift(graph(), "clique")
    model = built("scnn", s, 1)
    for change in (lambda b: b.x.zero_(), lambda b: setattr(b, "x", b.x * 0)):
        (batch,) = NeighborLoader(s, [-1], [0, 1])
        change(batch)
        with pytest.raises(ValueError, match="undo your changes"):
            model(batch.to("cpu"))
        (batch,) = NeighborLoader(s, [-1], [0, 1], model=model)
        change(batch)
        zeroed = s.shallow_copy()
        zeroed.x = s.x * 0
        torch.testing.assert_close(model(batch), model(zeroed)[:2])


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"num_neighbors": 5}, TypeError, "list"),
        ({"num_neighbors": [0]}, ValueError, "0 neighbours"),
        ({"num_neighbors": [-2]}, ValueError, "at least -1"),
        ({"input_nodes": [41]}, IndexError, "input_nodes"),
        ({"input_nodes": [1, 1]}, ValueError, "twice"),
        ({"input_nodes": [True, False]}, ValueError, "mask of all 41"),
        ({"lift": "clique", "max_size": 4}, TypeError, "max_size"),
        ({"lift": "clique", "relations": ["up_laplacian-0"]}, ValueError, "whole complex"),
        ({"model": nn.Linear(1, 1)}, TypeError, "Model"),
        ({"shard": True}, ValueError, "init_process_group"),
    ],
)
def test_bad_arguments(options, error, words):
    with pytest.raises(error, match=words):
        NeighborLoader(graph(), **{"num_neighbors": [2], **options})


def test_a_rewired_plain_graph_is_lifted_as_by_lift():
    data = relcore.rewire_graphs(graph(), "fosr", 5)
    model = built("cin", s := relcore.lift(data, "clique"))
    loader = NeighborLoader(data, [-1, -1], lift="clique")
    torch.testing.assert_close(outputs(model, loader), model(s))


def test_an_activation_in_place_counts_where_its_result_is_not_kept():
    def layer(x, r):
        out = relcore.aggregate(r, x)
        nn.functional.relu(out, inplace=True)
        return out

    model = with_own(layer, s := relcore.lift(graph(), "clique"), 2)
    torch.testing.assert_close(outputs(model, NeighborLoader(s, [-1, -1], None, 30)), model(s))
