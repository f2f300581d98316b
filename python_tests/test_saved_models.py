import json
import pickle
from functools import partial

import networkx as nx
import pytest
import safetensors.torch
import torch
from torch import nn
from torch_geometric.data import Batch, Data
from torch_geometric.nn import SAGEConv

import relcore
from relcore.nn import MODELS, GINConv, Model, NeighbourhoodConv, Outputs, load, predicting
from relcore.rewiring import METHODS
from relcore.transforms import Lift, Prune, Rewire

SHAPES = [nx.wheel_graph(6), nx.ladder_graph(4), nx.barbell_graph(3, 3), nx.path_graph(7)]


def make_graphs(kind="codes", seed=0):
    random, graphs = torch.Generator().manual_seed(seed), []
    for shape in SHAPES:
        index, n = torch.tensor(list(shape.edges)).T, len(shape)
        graph = Data(edge_index=index, num_nodes=n)
        if kind == "codes":
            graph.x = torch.randint(4 + seed, (n, 2), generator=random) * 2
            graph.edge_attr = torch.randint(3, (index.shape[1], 1), generator=random)
        elif kind == "numbers":
            graph.x = torch.randn(n, 3, generator=random)
            graph.edge_attr = torch.randn(index.shape[1], 2, generator=random)
        graphs.append(graph)
    return graphs


def trained(name, s, **options):
    model = Model(name, s, 3, **{"hidden": 8, "layers": 2} | options)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    model(s).square().mean().backward()
    optimizer.step()
    return model.eval()


@pytest.fixture
def reopened(tmp_path):
    def through_a_file(model, **functions):
        model.save(tmp_path / "model.relcore")
        return load(tmp_path / "model.relcore", **functions)

    return through_a_file


@pytest.mark.parametrize("kind", ["codes", "numbers", "none"])
@pytest.mark.parametrize("name", MODELS)
def test_every_model_predicts_as_before(name, kind, reopened):
    lift = partial(relcore.lift, kind="ksets" if name == "kgnn" else "ring")
    model, new = trained(name, lift(make_graphs(kind))), make_graphs(kind, seed=1)
    assert torch.equal(reopened(model).predict(new), model(lift(new)))


@pytest.mark.parametrize(
    "options",
    [
        {"readout": "node"},
        {"readout": "edge"},
        {"readout": "root"},
        {"norm": "layer", "residual": True, "feed_forward": True},
        {"norm": None, "per_dimension": True, "readout": "sum"},
        {"layers": 0, "dropout": 0},
    ],
)
def test_options_are_kept(options, reopened):
    s = relcore.lift(make_graphs(), "clique")
    model = trained("cin++", s, **options)
    assert torch.equal(reopened(model).predict(make_graphs()), model(s))


@pytest.mark.parametrize(
    "prepare",
    [
        lambda g: relcore.lift(g, "none"),
        lambda g: relcore.lift(g, "khop", hops=2),
        lambda g: relcore.lift(g, "ksets", k=3, features="sum"),
        lambda g: relcore.lift(g, "clique", max_dim=1, features=None),
        lambda g: relcore.lift(g, "ring", max_size=4, relations=["upper", "hodge_laplacian-1"]),
        lambda g: relcore.lift(g, "ring").with_relations(["boundary", "up_adjacency-0"]),
        lambda g: relcore.prune(relcore.lift(g, "clique"), 2, "forman"),
        lambda g: relcore.encode(
            relcore.encode(relcore.lift(g, "ring"), steps=3), "laplacian", k=9
        ),
        lambda g: relcore.rewire(relcore.encode(relcore.lift(g, "ksets"), "laplacian"), "fosr", 1),
        lambda g: relcore.rewire(relcore.rewire(g, "sdrf", 2, 5, tau=float("inf")), "afr3", "auto"),
    ],
)
def test_the_recipe_is_replayed(prepare, reopened):
    model, new = trained("rgin", prepare(make_graphs())), make_graphs(seed=1)
    assert torch.equal(reopened(model).predict(new), model(prepare(new)))


def test_typed_edges_meshes_and_flows(reopened):
    graphs = make_graphs("numbers")
    for graph in graphs:
        graph.edge_type, graph.y = graph.edge_index[0] % 2, graph.edge_attr[:, 0]
    mesh = Data(x=torch.randn(4, 2), face=torch.tensor([[0, 1], [1, 2], [2, 3]]))
    flows = relcore.lift(graphs, "ring", flows=["edge_attr", "y"])
    typed, faces = relcore.from_edge_types(graphs), relcore.lift(mesh, "mesh")
    for graph in graphs:
        del graph.y
    for model, s, new in [
        (trained("rgcn", typed), typed, graphs),
        (trained("scnn", flows, readout="edge"), flows, graphs),
        (trained("cin", faces), faces, mesh),
    ]:
        assert torch.equal(reopened(model).predict(new), model(s))


@pytest.mark.parametrize("method", METHODS)
def test_a_prediction_does_not_depend_on_the_other_graphs(method):
    graphs = make_graphs()
    s = relcore.encode(relcore.encode(relcore.lift(graphs, "ring")), "laplacian")
    model = trained("rgin", relcore.rewire(s, method, 3, seed=7))
    alone = torch.cat([model.predict(graph) for graph in graphs])
    torch.testing.assert_close(model.predict(graphs), alone)
    torch.testing.assert_close(model.predict(graphs[::-1]).flip(0), alone)


@pytest.mark.parametrize("readout", ["mean", "node", "edge"])
def test_batches_are_bounded(readout, monkeypatch):
    graphs, sizes = make_graphs() * 5, []
    model = trained("cin", s := relcore.lift(graphs, "ring"), readout=readout)
    whole = model(s)
    monkeypatch.setattr(predicting, "_VERTICES_LIFTED_AT_ONCE", 50)
    monkeypatch.setattr(predicting, "_ENTITIES_IN_A_BATCH", 40)
    model.register_forward_pre_hook(lambda _, inputs: sizes.append(inputs[0].num_entities))
    for given in (graphs, Batch.from_data_list(graphs), s):
        torch.testing.assert_close(model.predict(given), whole)
    assert max(sizes) < 40 + s.ptr.diff().max()
    assert model.predict([]).shape == (0, 3)


def test_outputs_are_in_the_targets_units(reopened):
    model = trained("gin", s := relcore.lift(make_graphs(), "none"))
    raw = model(s).detach()
    for outputs, expected in [
        (Outputs("classes", ("y",), ("a", "b", "c")), raw.exp() / raw.exp().sum(1, keepdim=True)),
        (Outputs("labels", ("a", "b", "c")), 1 / (1 + (-raw).exp())),
        (
            Outputs(mean=(1.0, 2.0, 3.0), scale=(10.0, 1.0, 0.5)),
            raw * torch.tensor([10, 1, 0.5]) + torch.tensor([1, 2, 3]),
        ),
    ]:
        model.outputs, model.source = outputs, {"smiles": "mol"}
        loaded = reopened(model)
        assert (loaded.outputs, loaded.source) == (outputs, {"smiles": "mol"})
        torch.testing.assert_close(loaded.predict(make_graphs()), expected)
    model.outputs = Outputs(mean=(1.0,))
    with pytest.raises(ValueError, match="each of the model's 3 outputs, got 1"):
        model.predict(make_graphs())


def test_predicting_and_loading_leave_no_trace(reopened):
    model = trained("cin", relcore.lift(make_graphs(), "ring")).train()
    model.convs[0].eval()
    modes, random = [m.training for m in model.modules()], torch.get_rng_state()
    state = {name: value.clone() for name, value in model.state_dict().items()}
    assert not model.predict(make_graphs(seed=1)).requires_grad
    assert not reopened(model).training
    assert [m.training for m in model.modules()] == modes
    assert all(torch.equal(value, state[name]) for name, value in model.state_dict().items())
    assert torch.equal(torch.get_rng_state(), random)


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_types_and_changed_settings_are_kept(dtype, reopened):
    graphs = make_graphs("numbers")
    s = relcore.lift(graphs, "ring")
    s.edge_attr = None
    model = trained("cin", s).to(dtype)
    model.encoder.ignores_edges = True
    for module in model.modules():
        if isinstance(module, nn.BatchNorm1d):
            module.eps = 0.5
    twice = reopened(reopened(model))
    assert next(twice.parameters()).dtype == dtype
    assert torch.equal(twice.predict(graphs), model.predict(graphs))


def test_a_loaded_model_can_be_reset_and_trained(reopened):
    s = relcore.lift(make_graphs(), "ring")
    models = [model := trained("cin", s), reopened(model)]
    for each in models:
        torch.manual_seed(0)
        each.reset_parameters()
        each.zero_grad()
        each.train()(s).sum().backward()
    for a, b in zip(*(each.parameters() for each in models), strict=True):
        assert torch.equal(a, b)
        torch.testing.assert_close(a.grad, b.grad)


def test_own_layers_and_norms_are_passed_again(reopened):
    def layer(a, b):
        return NeighbourhoodConv({"upper": SAGEConv(-1, b)})

    def norm(width):
        return nn.GroupNorm(2, width)

    s = relcore.lift(make_graphs(), "none")
    model = trained(layer, s, norm=norm)
    with pytest.raises(ValueError, match=r"load\(path, layer=.*layer, norm=.*norm\)"):
        reopened(model)
    with pytest.raises(ValueError, match="pass the functions that it was built with"):
        reopened(model, layer=GINConv, norm=norm)
    with pytest.raises(ValueError, match="needs no lift="):
        reopened(model, layer=layer, norm=norm, lift=print)
    assert torch.equal(reopened(model, layer=layer, norm=norm).predict(make_graphs()), model(s))
    pickle.dumps(trained(lambda a, b: GINConv(a, b), s))


def ring(data, first=None):
    return [[0, 1, 2]] if first is None else [first.tolist()]


def fosr(data, num_edges):
    return [(0, data.num_nodes - 1)]


def test_own_functions_are_not_taken_for_built_in_ones_of_their_name(reopened):
    graphs = make_graphs()
    model = trained("rgin", s := relcore.rewire(relcore.lift(graphs, ring), fosr))
    with pytest.raises(ValueError, match=r"predict\(graphs, lift=ring\)"):
        model.predict(graphs)
    with pytest.raises(ValueError, match="lift=ring, rewire=fosr"):
        reopened(model)
    assert torch.equal(model.predict(graphs, lift=ring, rewire=fosr), model(s))
    loaded = reopened(model, lift=lambda data: ring(data), rewire=fosr)
    assert torch.equal(loaded.predict(graphs), model(s))

    first = torch.tensor([1, 2, 3])
    model = trained("rgin", s := relcore.lift(graphs, ring, first=first))
    with pytest.raises(ValueError, match=r"its first was no plain data.*partial"):
        model.predict(graphs, lift=ring)
    assert torch.equal(model.predict(graphs, lift=partial(ring, first=first)), model(s))


def test_a_structure_goes_on_from_its_last_step():
    graphs = make_graphs()
    s = relcore.rewire(lifted := relcore.lift(graphs, "ring"), "fosr", 2)
    model = trained("rgin", s)
    for given in (s, lifted, [Lift("ring")(graph) for graph in graphs]):
        torch.testing.assert_close(model.predict(given), model(s))
    with pytest.raises(ValueError, match=r"num_edges=2.*num_edges=3"):
        model.predict(relcore.rewire(lifted, "fosr", 3))


@pytest.mark.parametrize(
    "prepare",
    [
        lambda: relcore.from_simplices([[0, 1, 2]]),
        lambda: relcore.Structure(2, {"r": relcore.Relation([[0], [1]])}),
        lambda: relcore.lift(SHAPES, "none").with_relations(
            {"upper": relcore.Relation([[0], [1]])}
        ),
        lambda: Batch.from_data_list([Prune(1)(graph) for graph in make_graphs("none")]),
        lambda: Batch.from_data_list([Rewire("fosr", 1)(graph) for graph in make_graphs("none")]),
    ],
)
def test_what_cannot_be_replayed_is_refused(prepare, reopened):
    model = trained("rgcn", s := prepare())
    loaded = reopened(model)
    with pytest.raises(ValueError, match="prepare the structure as you did for training"):
        loaded.predict(SHAPES)
    assert torch.equal(loaded.predict(s), model(s))


def test_other_features_are_refused():
    def graph(x):
        return Data(x=x, edge_index=torch.tensor([[0], [1]]), num_nodes=2)

    for before, now, message in [
        (torch.randn(2, 1), None, "have no x"),
        (None, torch.randn(2, 1), "without features"),
        (torch.randn(2, 3), torch.randn(2, 4), "3 columns of numbers, and got 4"),
        (torch.randn(2, 3), torch.ones(2, 3).long(), "got 3 columns of categories"),
        (torch.randn(2, 3), torch.full((2, 3), torch.nan), "NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            Model("gin", relcore.lift(graph(before)), 1).predict(graph(now))
    with pytest.raises(TypeError, match="from_smiles"):
        Model("gin", relcore.lift(SHAPES), 1).predict(["CCO"])


def test_a_model_that_could_not_be_built_again_is_not_saved(tmp_path):
    class Own(Model):
        pass

    s, path = relcore.lift(SHAPES), tmp_path / "model"
    with pytest.raises(TypeError, match="class Own"):
        Own("gin", s, 1).save(path)
    for position, part in ((1, nn.GELU()), (3, nn.Linear(64, 5))):
        model = Model("gin", s, 1)
        model.head.layers[position] = part
        with pytest.raises(ValueError, match=rf"head\.layers\.{position}.* was changed"):
            model.save(path)
    assert not [*tmp_path.iterdir()]
    nn.SyncBatchNorm.convert_sync_batchnorm(Model("gin", s, 1)).save(path)


def test_bad_files_are_named(tmp_path):
    s, path = relcore.lift(SHAPES), tmp_path / "file.relcore"
    Model("gin", s, 1, hidden=2, layers=1).save(path)
    with pytest.raises(ValueError, match=r"a saved model, not a structure; relcore\.nn\.load"):
        relcore.load(path)
    whole = path.read_bytes()
    places = range(0, len(whole), 41)
    flipped = [whole[:i] + bytes([whole[i] ^ 1]) + whole[i + 1 :] for i in places]
    for damaged in [b"", whole[:100], whole[:-1], pickle.dumps({}), *flipped]:
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="truncated, damaged or not a saved model"):
            load(path)
    safetensors.torch.save_file({}, path, {"relcore_model": json.dumps({"version": 2})})
    with pytest.raises(ValueError, match=r"version 2.*upgrade"):
        load(path)
    s.save(path)
    with pytest.raises(ValueError, match="a saved structure, not a model"):
        load(path)
