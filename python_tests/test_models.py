import copy
from pathlib import Path

import networkx as nx
import pytest
import torch
import torch.nn.functional as F
from samples import as_data, mixed_graphs, shuffled
from torch_geometric.data import Data

import relcore
from relcore.nn import MODELS, Model
from relcore.nn.dropout import Dropout

NAMES = [name for name in MODELS if name != "kgnn"]
DEAF = ["boundary", "scnn", "hgnn", "unigcnii", "allset", "edhnn"]  # to rewiring


def rewired(name, s):
    return s if name in DEAF else relcore.rewire(s, "fosr", 2)


@pytest.mark.parametrize("name", NAMES)
def test_models_learn_and_reload(name, device):
    s = rewired(name, relcore.lift(mixed_graphs(device), "ring"))
    model = Model(name, s, 2, hidden=8, layers=2, dropout=0).to(device)
    optimizer = torch.optim.Adam(model.parameters(), 0.003)
    losses = []
    for _ in range(15):
        optimizer.zero_grad()
        losses.append(F.cross_entropy(model(s), s.y))
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0]
    other = Model(name, s, 2, hidden=8, layers=2).to(device)
    other.load_state_dict(model.state_dict())
    assert torch.equal(other.eval()(s), model.eval()(s))


@pytest.mark.parametrize(("name", "kind"), [*((name, "ring") for name in NAMES), ("kgnn", "ksets")])
def test_outputs_ignore_the_numbering(name, kind):
    graph = nx.wheel_graph(7)
    data, (other, numbers) = as_data(graph), shuffled(graph, 3)
    moved = as_data(other)
    moved.x[numbers] = data.x
    s = relcore.lift([data, moved], kind)
    out = Model(name, s, 3, hidden=8, layers=2).double().eval()(s)
    torch.testing.assert_close(out[0], out[1])


@pytest.mark.parametrize("name", ["gin", "published-cin++"])
def test_readouts(name, device):
    s = relcore.lift(mixed_graphs(device), "clique")
    s.graph_data["root"] = torch.tensor([2, 0, 0, 4, 1], device=device)
    h = torch.randn(s.num_entities, 3, device=device)
    for kind in ("mean", "sum"):
        torch.testing.assert_close(
            relcore.nn.readout(h, s, kind),
            torch.stack([getattr(h[s.batch == g], kind)(0) for g in range(5)]),
        )
    assert torch.equal(relcore.nn.readout(h, s, "node"), h[s.dim == 0])
    assert torch.equal(relcore.nn.readout(h, s, "root"), h[s.ptr[:-1] + s.root])
    for kind, rows in (("node", 20), ("root", 5), ("sum", 5)):
        assert Model(name, s, 4, hidden=8, readout=kind).to(device)(s).shape == (rows, 4)


def molecule(atoms, bonds):
    edges = torch.tensor([[0, 1, 2], [1, 2, 0]])
    return Data(x=torch.tensor(atoms)[:, None], edge_index=edges, edge_attr=torch.tensor(bonds))


@pytest.mark.parametrize("name", ["gin", "published-cin"])
def test_categories_are_embedded_before_pooling(name, device):
    s = relcore.lift([molecule([0, 2, 4], [0, 1, 2]), molecule([2, 2, 2], [2, 1, 0])], "ring").to(
        device
    )
    encoder = Model(name, s, 1, hidden=8).to(device).encoder
    x, atoms, bonds = encoder(s), encoder.vertices.weight, encoder.edges.weight
    if name == "gin":
        expected = [atoms[0], atoms[[0, 2]].mean(0) + bonds[0], atoms[[0, 2, 4]].mean(0)]
    else:
        expected = [atoms[0], bonds[0], atoms[[0, 2, 4]].sum(0)]
    torch.testing.assert_close(x[[0, 3, 6]], torch.stack(expected))
    torch.testing.assert_close(
        *(
            torch.autograd.grad(t.sum(), [atoms, bonds])
            for t in (x[[0, 3, 6]], torch.stack(expected))
        )
    )


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("per_dimension", [False, True])
def test_autocast(name, per_dimension, device):
    s = relcore.lift(mixed_graphs(device), "ring")
    model = Model(
        name, s, 2, hidden=8, layers=2, per_dimension=per_dimension and name not in DEAF[2:]
    ).to(device)
    with torch.autocast(device.type, torch.bfloat16):
        model(s).float().sum().backward()
        out = model.eval()(s)
    assert out.dtype == torch.bfloat16
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.grad is not None)
    torch.testing.assert_close(
        out.float(), model(s), rtol=0.05, atol=0.05 * model(s).abs().max().item()
    )


@pytest.mark.parametrize("name", NAMES)
def test_compiles_whole_with_changing_batches(name, device):
    torch.compiler.reset()
    graphs = [*mixed_graphs(device), as_data(nx.star_graph(30), device, y=torch.tensor([0]))]
    s = rewired(name, relcore.lift(graphs, "ring"))
    model = Model(name, s, 2, hidden=8, layers=1, dropout=0).to(device).double()
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    for batch in (s[[0, 3]], s[[1, 4, 5]]):
        outs = [f(batch) for f in (compiled, model)]
        torch.testing.assert_close(
            *(
                [
                    out,
                    *torch.autograd.grad(
                        out.square().sum(), list(model.parameters()), materialize_grads=True
                    ),
                ]
                for out in outs
            )
        )


def test_training_after_inference_mode():
    s = relcore.lift(mixed_graphs(), "ring")
    model = Model("published-cin++", s, 2, hidden=8, layers=1).double()
    with torch.inference_mode():
        model.eval()(s)
    model.train()(s).sum().backward()
    assert model.convs[0].update.weight.grad.abs().sum() > 0


def test_bad_arguments():
    s = relcore.lift(mixed_graphs(), "clique")
    with pytest.raises(ValueError, match=r"'cin\+\+'"):
        Model("cinpp", s, 2)
    with pytest.raises(ValueError, match="k-sets"):
        Model("kgnn", s, 2)
    with pytest.raises(ValueError, match="no relation 'rewired'"):
        Model("rgin", relcore.rewire(s), 2)(s)
    with pytest.raises(ValueError, match="3 channels"):
        Model("gin", s, 2)(relcore.lift(mixed_graphs(channels=4), "clique"))
    with pytest.raises(TypeError, match="Structure"):
        Model("gin", mixed_graphs()[0], 2)


def test_weights_of_layout_1_give_the_same_outputs():
    stored = torch.load(Path(__file__).parent / "fixtures" / "weights1.pt", weights_only=True)
    graphs = [
        as_data(nx.convert_node_labels_to_integers(g), channels=0)
        for g in (nx.wheel_graph(6), nx.ladder_graph(3), nx.path_graph(4))
    ]
    for data in graphs:
        data.x, data.edge_attr = (
            torch.arange(data.num_nodes)[:, None] % 3,
            torch.arange(data.num_edges) % 2,
        )
    assert len(stored) == 14
    for (name, per_dimension), (weights, out, states) in stored.items():
        s = relcore.lift(graphs, "ksets" if name == "kgnn" else "ring")
        model = Model(name, s, 2, hidden=3, layers=1, per_dimension=per_dimension).eval()
        model.load_state_dict(weights)
        if name == "boundary":  # its layers are the same; its inputs depended on the numbering
            model.encoder.cells, model.head.is_odd = "pooled", False
        torch.testing.assert_close([model(s), model.propagate(model.encoder(s), s)], [out, states])


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("norm", ["batch", "layer", None])
def test_blocks_and_norms(name, norm):
    graph = nx.wheel_graph(7)
    data, (other, numbers) = as_data(graph), shuffled(graph, 3)
    moved = as_data(other)
    moved.x[numbers] = data.x
    s = relcore.lift([data, moved], "ring")
    model = Model(name, s, 3, 8, 2, dropout=0, norm=norm, residual=True, feed_forward=True)
    kinds = {type(module) for module in model.modules()}
    assert (torch.nn.BatchNorm1d in kinds) == (norm == "batch" and name not in DEAF[:2])
    assert (torch.nn.LayerNorm in kinds) == (norm == "layer" or name == "allset")
    out, expected = model(s), copy.deepcopy(model).double()(s)
    torch.testing.assert_close(expected[0], expected[1], atol=1e-5, rtol=1e-5)
    torch.testing.assert_close(out.double(), expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("name", ["gcn", "cin++"])
def test_layer_dropout_is_on_the_branch_and_only_in_training(name):
    s = relcore.lift([nx.cycle_graph(6)] * 200, "ring")  # many equal cells, which must not merge
    options = {"dropout": 0, "norm": None, "residual": True, "readout": "node"}
    model, plain = (Model(name, s, 3, 8, 2, layer_dropout=p, **options) for p in (0.5, 0))
    plain.load_state_dict(model.state_dict())
    torch.testing.assert_close(model.eval()(s), plain.eval()(s))

    torch.manual_seed(0)
    out = model.train()(s)
    torch.manual_seed(0)
    x = model.encoder(s)
    for block in model.convs:
        x = x + Dropout(0.5)(block.layer(x, s))
    torch.testing.assert_close(out, model.head(x, s))
    assert len(out.unique(dim=0)) > 1


@pytest.mark.parametrize("p", [0.1, 0.5])
def test_dropout_draws_each_entry_on_its_own(p):
    torch.manual_seed(0)
    x = torch.ones(100, 4099, requires_grad=True)
    out, again = Dropout(p)(x), Dropout(p)(x.detach())
    out.sum().backward()
    assert torch.equal(x.grad, out)
    assert out.unique().tolist() == pytest.approx([0, 1 / (1 - p)])
    z, other = (((each == 0).double().view(-1) - p) / (p - p * p) ** 0.5 for each in (out, again))
    products = [z, z * other, *(z * z.roll(lag) for lag in (1, 2, 3, 8, 64, 2048, 4096, 4099))]
    assert max(each.mean().abs() for each in products) < 4 / len(z) ** 0.5


@pytest.mark.parametrize("name", ["rgcn", "published-cin"])
def test_a_deep_head_on_the_logarithm_of_a_sum(name, tmp_path):
    s = relcore.lift([nx.wheel_graph(n) for n in range(4, 10)], "ring")
    model = Model(name, s, 3, 8, 1, dropout=0, readout="logsum", head_width=5)
    states = model.propagate(model.encoder(s), s)
    sums = torch.zeros(6, 8).index_add(0, s.batch, states)
    x = torch.log(sums + (sums**2 + 1).sqrt())
    _, first, _, second, _, last = model.head.layers
    x = 3 * torch.tanh(torch.nn.functional.batch_norm(x, None, None, training=True) / 3)
    for dense in (first, second):
        x = torch.nn.functional.batch_norm(x @ dense.weight.T, None, None, training=True).relu()
    torch.testing.assert_close(model(s), last(x), atol=2e-3, rtol=2e-3)
    assert model(s[0]).isfinite().all()  # a batch of one graph has no variance
    model.save(tmp_path / "model.relcore")
    torch.testing.assert_close(relcore.nn.load(tmp_path / "model.relcore")(s), model.eval()(s))
    with pytest.raises(ValueError, match="one of the two"):
        Model(name, s, 3, linear_head=True, head_width=5)


def test_input_dropout_and_a_linear_head():
    graph = Data(x=torch.ones(6, 9), edge_index=torch.tensor([*nx.cycle_graph(6).edges]).T)
    s = relcore.lift([graph] * 200, "none")
    model = Model("gcn", s, 3, 8, 1, readout="node", input_dropout=0.5, linear_head=True)
    (conv,), (linear,) = model.convs, model.head.layers
    torch.manual_seed(0)
    out = model(s)
    torch.manual_seed(0)
    torch.testing.assert_close(out, linear(conv(Dropout(0.5)(s.x), s)))
    torch.testing.assert_close(model.eval()(s), linear(conv(s.x, s)))
    s.x = s.x.long()
    with pytest.raises(ValueError, match="categories"):
        Model("gcn", s, 3, input_dropout=0.5)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("kind", ["none", "clique"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_every_parameter_gets_a_gradient_and_can_be_reset(name, kind, dtype):
    if kind == "none" and name in DEAF:
        with pytest.raises(ValueError, match="hypergraph"):
            Model(name, relcore.lift(mixed_graphs(), kind), 2)
        return
    s = relcore.lift(mixed_graphs(), kind)
    model = Model(name, s, 2, hidden=8, layers=2).to(dtype)
    model(s).sum().backward()
    assert [key for key, p in model.named_parameters() if p.grad is None] == []
    for tensor in model.state_dict().values():
        tensor.fill_(77)
    model.reset_parameters()
    assert [key for key, t in model.state_dict().items() if (t == 77).any()] == []


@pytest.mark.parametrize("name", ["rgcn", "cin", "attention", "boundary", "hgnn"])
def test_a_model_refuses_what_it_would_ignore(name):
    s = relcore.lift(mixed_graphs(), "ring")
    model = Model(name, s, 2, hidden=8)
    with pytest.raises(ValueError, match="ignore the relation 'rewired'"):
        model(relcore.rewire(s))
    for other in ({"kind": "clique"}, {"kind": "ring", "max_size": 4}):
        with pytest.raises(ValueError, match="built on the lift"):
            model(relcore.lift(mixed_graphs(), **other))
    s.edge_attr = s.x
    with pytest.raises(ValueError, match="without edge features"):
        model(s)


def test_layers_refuse_what_they_would_ignore():
    s = relcore.lift(mixed_graphs(), "ring")
    after = relcore.rewire(s)
    for layer in (relcore.nn.CINConv(3, 4), relcore.nn.RGINConv(3, 4, s)):
        with pytest.raises(ValueError, match="ignore the relation 'rewired'"):
            layer(s.x, after)
    chosen, gin = relcore.nn.RGINConv(3, 4, ["upper"]).eval(), Model("gin", s, 2).eval()
    assert torch.equal(chosen(s.x, after), chosen(s.x, s))
    assert not torch.equal(gin(after), gin(s))


@pytest.mark.parametrize("kind", ["ring", "ksets"])
def test_a_category_never_trained_on_adds_nothing(kind):
    s = relcore.lift([molecule([0, 0, code], [0, 0, 0]) for code in (3, 1, 2, 9)], kind)
    model = Model("rgcn", s[[0, 1]], 2, hidden=8)
    model(s[0]).sum().backward()
    out = model.eval()(s)
    torch.testing.assert_close(out[1:], out[3].expand(3, 2))
    assert not torch.allclose(out[0], out[3])


def test_edits_reach_the_model_or_nothing():
    data = as_data(nx.path_graph(40), channels=0, x=torch.eye(40, 300))
    index = data.edge_index.clone()
    s = relcore.lift(data, "none").with_relations({"r": relcore.Relation(index)})
    model = Model("rgcn", s, 2, readout="node").eval()
    before = model(s)
    index.zero_(), s.relations["r"].index.zero_()
    assert torch.equal(s.relations["r"].index, data.edge_index)
    assert torch.equal(model(s), before)
    s.x.numpy()[3, 7] = 50
    torch.testing.assert_close(
        model(s).double(), copy.deepcopy(model).double()(s), atol=1e-5, rtol=1e-4
    )
    assert not torch.allclose(model(s), before)


@pytest.mark.parametrize("name", ["gin", "published-cin"])
def test_torchs_tools_find_every_norm(name):
    s = relcore.lift(mixed_graphs(), "ring")
    model, batches = Model(name, s, 2, hidden=8, layers=1), [s[[0, 3]], s[[4, 0, 1]]]
    wide = copy.deepcopy(model).double()
    for each in (model, wide):
        torch.optim.swa_utils.update_bn(batches, each)
    norms = [module for module in model.modules() if isinstance(module, torch.nn.BatchNorm1d)]
    assert {int(norm.num_batches_tracked) for norm in norms} == {2}
    torch.testing.assert_close(
        model.state_dict(), wide.state_dict(), check_dtype=False, atol=1e-4, rtol=1e-4
    )
    expected = model.eval()(s)
    synced = torch.nn.SyncBatchNorm.convert_sync_batchnorm(model)
    assert sum(isinstance(module, torch.nn.SyncBatchNorm) for module in synced.modules()) == len(
        norms
    )
    torch.testing.assert_close(synced(s), expected, atol=1e-4, rtol=1e-4)


def test_gcn_starts_as_glorot():
    weight = relcore.nn.GCNConv(64, 64).dense.weight
    assert 0.95 * (6 / 128) ** 0.5 < weight.abs().max() <= (6 / 128) ** 0.5


@pytest.mark.parametrize("kind", ["none", "clique"])
def test_the_edge_readout_is_on_the_users_edges(kind):
    data = as_data(nx.wheel_graph(5))
    s, edges = relcore.lift([data, data], kind), data.edge_index
    model = Model("gin", s, 2, hidden=8, readout="edge").eval()
    data.edge_index = torch.cat([edges.flip(0), edges], dim=1).flip(1)
    torch.testing.assert_close(model(relcore.lift(data, kind)), model(s).flip(0))


@pytest.mark.parametrize("name", ["boundary", "scnn"])
def test_predicted_flows_follow_any_numbering(name):
    graph = nx.wheel_graph(6)
    edges, flow, numbers = (
        as_data(graph).edge_index,
        torch.randn(10),
        torch.tensor(shuffled(graph, 1)[1]),
    )
    graphs = [
        Data(edge_index=index, edge_attr=sign * flow, y=flow, num_nodes=6)
        for index, sign in ((edges, 1), (numbers[edges], 1), (edges.flip(0), -1))
    ]
    s = relcore.lift(graphs, "ring", flows=["edge_attr", "y"])
    first, second, third = Model(name, s, 1, 8, 2, readout="edge").double().eval()(s).split(10)
    assert first.abs().min() > 0
    torch.testing.assert_close([second, third], [first, -first])
