import networkx as nx
import pytest
import torch
import torch.nn.functional as F
from samples import as_data, mixed_graphs, shuffled
from torch_geometric.data import Data

import relcore
from relcore.nn import MODELS, Model

NAMES = [name for name in MODELS if name != "kgnn"]


@pytest.mark.parametrize("name", NAMES)
def test_models_learn_and_reload(name, device):
    s = relcore.rewire(relcore.lift(mixed_graphs(device), "ring"), "fosr", 2)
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


@pytest.mark.parametrize(
    ("name", "kind"), [*((name, "ring") for name in NAMES if name != "boundary"), ("kgnn", "ksets")]
)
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
    model = Model(name, s, 2, hidden=8, layers=2, per_dimension=per_dimension).to(device)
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
    s = relcore.rewire(relcore.lift(graphs, "ring"), "fosr", 2)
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
