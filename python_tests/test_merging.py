import copy
from functools import partial

import networkx as nx
import pytest
import torch
from samples import as_data, connected_graph

import relcore
from relcore.engine import merging
from relcore.nn import Model, encoder

NAMES = ["gin", "rgcn", "rgin", "sin", "cin", "cin++", "published-cin", "published-cin++"]


@pytest.fixture(autouse=True)
def merged_rows(monkeypatch):
    """Merges whenever two entities are alike, and notes the size of each quotient."""
    for name, cost in (("_ROUND_COST", 0), ("_LEVEL_COST", 0), ("_TUPLE_COST", 1)):
        monkeypatch.setattr(merging, name, cost)
    sizes, quotient = [], merging._quotient
    monkeypatch.setattr(
        merging, "_quotient", lambda s, c, *r: sizes.insert(0, len(c.firsts)) or quotient(s, c, *r)
    )
    return sizes


def molecules(features, kind="ring"):
    graphs = [nx.wheel_graph(7), nx.cycle_graph(6), nx.ladder_graph(5), nx.empty_graph(1)]
    graphs = [as_data(g, channels=0) for g in [*graphs, *map(connected_graph, (0, 0, 1))]]
    for graph in graphs:
        codes = (torch.rand(graph.num_nodes) < 0.15).long()
        graph.x = codes if features == "codes" else torch.eye(features)[codes]
        if features == "codes":
            graph.edge_attr = (torch.rand(graph.num_edges) < 0.1).long()
    return relcore.lift(graphs, kind)


def outcome(model, s):
    out = model(s)
    (out * torch.arange(out.numel()).view_as(out).cos()).sum().backward()
    gradients = {name: p.grad for name, p in model.named_parameters() if p.grad is not None}
    return {"out": out, **gradients, **dict(model.named_buffers())}


def assert_as_in_double(model, s):
    """In float64 nothing is merged or fused."""
    expected, found = outcome(copy.deepcopy(model).double(), s), outcome(model, s)
    assert found.keys() == expected.keys()
    for name, value in [item for item in expected.items() if item[1].numel()]:
        # Rounding leaves a bias before a norm a little gradient, where it has none.
        beside = expected.get(
            name.replace("bias", "weight").replace("epsilon", "mlp.first.weight"), value
        )
        scale = max(float(each.detach().abs().max()) for each in (value, beside))
        torch.testing.assert_close(
            found[name].to(value.dtype), value, rtol=2e-3, atol=1e-3 * scale + 1e-6
        )


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("features", [2, 20, "codes"])
@pytest.mark.parametrize("per_dimension", [False, True])
def test_outputs_gradients_and_statistics(name, features, per_dimension, merged_rows):
    s = molecules(features)
    model = Model(name, s, 3, 8, 2, dropout=0, per_dimension=per_dimension)
    assert_as_in_double(model, s)
    assert len(merged_rows) == 2
    assert merged_rows[0] < merged_rows[1] < s.num_entities


@pytest.mark.parametrize("name", ["rgcn", "published-cin"])
@pytest.mark.parametrize(("features", "kind"), [(2, "ring"), ("codes", "ring"), ("codes", "none")])
@pytest.mark.parametrize("readout", ["mean", "logsum", "node"])
@pytest.mark.parametrize("few", [0, 1000])
def test_the_encoder_and_the_readout_work_on_colours(
    name, features, kind, readout, few, monkeypatch
):
    monkeypatch.setattr(encoder, "_FEW", few)
    s = molecules(features, kind)
    assert_as_in_double(
        Model(name, s, 3, 8, 2, dropout=0, readout=readout, residual=True, norm=None), s
    )


@pytest.mark.parametrize("kind", ["none", "clique", "ksets"])
@pytest.mark.parametrize("training", [False, True])
def test_other_lifts_with_rewiring(kind, training, merged_rows):
    s = relcore.rewire(molecules(2, kind), "fosr", 1)
    assert_as_in_double(Model("rgin", s, 3, 8, 2, dropout=0).train(training), s)
    assert merged_rows


def test_equal_embeddings_keep_their_own_gradients(merged_rows):
    s = molecules("codes")
    model = Model("rgcn", s, 3, 8, 2, dropout=0)
    torch.nn.init.ones_(model.encoder.vertices.weight)
    assert_as_in_double(model, s)
    assert merged_rows


def test_features_changed_behind_torchs_back(merged_rows):
    s = molecules(2)
    model = Model("rgcn", s, 3, 8, 2, dropout=0)
    with torch.inference_mode():
        model(s)
    assert_as_in_double(model, s)
    assert len(merged_rows) == 2
    model.zero_grad()
    s.x.numpy()[3] = 7
    assert_as_in_double(model, s)


def test_whoever_looks_at_entities_gets_them_all(merged_rows):
    s = molecules(2)
    model, seen = Model("rgcn", s, 3, 8, 2, dropout=0), []
    model.convs[1].register_forward_hook(lambda module, given, out: seen.append(len(out)))
    model(s)
    assert seen == [s.num_entities]
    assert len(merged_rows) == 1

    s = molecules(2)
    s.x.requires_grad_()
    (found,) = torch.autograd.grad(model(s).sum(), s.x)
    (expected,) = torch.autograd.grad(model.double()(s).sum(), s.x)
    torch.testing.assert_close(found, expected)


def test_listed_and_weighted_relations_are_left_whole(merged_rows):
    s = molecules(2, "none")
    index = s.relations["upper"].index
    s = s.with_relations({"upper": relcore.Relation(index, torch.rand(index.shape[1]))})
    assert_as_in_double(Model("rgin", s, 3, 8, 2, dropout=0), s)
    assert not merged_rows


def test_layers_share_a_level_once_colours_are_stable(merged_rows):
    s = relcore.lift([nx.cycle_graph(9)] * 3 + [nx.path_graph(5)], "clique")
    assert_as_in_double(Model("rgcn", s, 3, 8, 5, dropout=0), s)
    assert merged_rows[-1] == 7
    assert len(merged_rows) < 5


def test_too_many_tuples_stay_factored(monkeypatch):
    monkeypatch.setattr(merging, "_TUPLE_COST", 10**9)
    s = molecules(2)
    model = Model("rgcn", s, 3, 8, 2, dropout=0)
    assert_as_in_double(model, s)
    assert not s._cache["merging"]["plan"].levels


def test_a_subclass_is_not_taken_to_be_mergeable(merged_rows):
    class Noisy(relcore.nn.RGCNConv):
        def forward(self, x, s):
            return torch.dropout(super().forward(x, s), 0.5, True)

    s = molecules(2)
    model = Model("rgcn", s, 3, 8, 1)
    model.convs[0] = Noisy(2, 8, s)
    model(s)
    assert not merged_rows


def test_a_hook_on_an_inner_module_sees_each_entity():
    s = molecules(2)
    model, seen = Model("gin", s, 3, 8, 2, dropout=0), []
    for part in (model.convs[0].branches[0].mlp.first, model.convs[1].branches[0].mlp.second.norm):
        part.register_forward_hook(lambda module, given, out: seen.append(len(out)))
    assert_as_in_double(model, s)
    assert seen == [s.num_entities] * 4


def test_noise_inside_a_layer_is_never_shared():
    s = relcore.lift([nx.cycle_graph(9)] * 3, "clique")
    model = Model("gin", s, 3, 8, 1, readout="node", dropout=0)
    model.convs[0].branches[0].mlp.second.norm = torch.nn.Dropout(0.5)
    assert len(model(s).unique(dim=0)) > 2


class Own(relcore.nn.Layer):
    def __init__(self, a, b, hops=1):
        super().__init__()
        self.mlp, self.linear, self.hops = relcore.nn.MLP(2 * a, b), torch.nn.Linear(a, b), hops

    def forward(self, x, s):
        heard = x
        for _ in range(self.hops):
            heard = relcore.aggregate(s.relation("2-up_adjacency-0"), heard, "mean")
        return torch.tanh(
            self.mlp([x, heard - x / 2], s) + torch.nn.functional.relu(self.linear(x))
        )


@pytest.mark.parametrize("hops", [1, 2])
@pytest.mark.parametrize("residual", [False, True])
def test_a_layer_of_ones_own_is_merged_if_it_hears_once(hops, residual, merged_rows):
    s = molecules(2)
    assert_as_in_double(
        Model(lambda a, b: Own(a, b, hops), s, 3, 8, 2, dropout=0, residual=residual), s
    )
    assert len(merged_rows) == (2 if (hops, residual) == (1, False) else 0)


def test_blocks_are_merged(merged_rows):
    s = molecules("codes")
    assert_as_in_double(Model("cin++", s, 3, 8, 2, dropout=0, residual=True, feed_forward=True), s)
    assert len(merged_rows) == 2


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("features", [2, "codes"])
def test_layer_norms(name, features, merged_rows):
    s, is_codes = relcore.rewire(molecules(features), "fosr", 1), features == "codes"
    options = {"per_dimension": not is_codes, "residual": is_codes, "feed_forward": is_codes}
    assert_as_in_double(Model(name, s, 3, 8, 2, dropout=0, norm="layer", **options), s)
    assert len(merged_rows) == 2


def test_a_norm_that_mixes_rows_is_not_merged(merged_rows):
    s = molecules(2)
    norm = partial(torch.nn.BatchNorm1d, affine=False)
    assert_as_in_double(Model("cin", s, 3, 8, 2, dropout=0, norm=norm), s)
    assert not merged_rows
