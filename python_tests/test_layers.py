import contextlib

import networkx as nx
import pytest
import torch
from reference.messages import Layers, scatter
from samples import as_data, build_layer, mixed_graphs, random_structure
from torch import nn

import relcore
from relcore.nn import BoundaryConv, RelationalConv

EQUATIONS = [
    "sgc",
    "gcn",
    "gin",
    "rgcn",
    "rgin",
    "sin",
    "cin",
    "cin++",
    "published-cin",
    "published-cin++",
]


def structure(kind, device):
    if kind == "weighted":
        return random_structure(40, (2, 3), device=device, tuples=90)
    extra = [
        as_data(g, device, y=torch.tensor([0]))
        for g in (nx.star_graph(40), nx.grid_2d_graph(6, 6))
        for g in [nx.convert_node_labels_to_integers(g)]
    ]
    return relcore.rewire(relcore.lift(mixed_graphs(device) + extra, kind), "fosr", 2)


def compare(name, s, widths, num_dims, dtype, training=True):
    layer = build_layer(name, *widths, s, num_dims).to(s.device, dtype).train(training)
    with torch.no_grad():
        for key, tensor in layer.state_dict().items():
            if ("epsilon" in key or ".norm." in key) and tensor.is_floating_point():
                tensor.add_(0.5 * torch.rand_like(tensor))
    wide = {key: tensor.double().clone() for key, tensor in layer.state_dict().items()}
    learnt = [wide[key].requires_grad_() for key, _ in layer.named_parameters()]
    x = torch.randn(s.num_entities, widths[0], dtype=dtype, device=s.device, requires_grad=True)
    x_wide = x.detach().double().requires_grad_()
    plain = Layers(
        wide, {key: (r.index, r.weight) for key, r in s.relations.items()}, s.dim, training
    )
    out, expected = layer(x, s), plain(name, x_wide)
    seed = torch.randn_like(out)
    found = [out, *torch.autograd.grad(out, [x, *layer.parameters()], seed, materialize_grads=True)]
    wanted = [
        expected,
        *torch.autograd.grad(expected, [x_wide, *learnt], seed.double(), materialize_grads=True),
    ]
    scale = max(float(each.detach().abs().max()) for each in wanted)
    for a, b in zip(found, wanted):
        tolerance = 1e-9 if dtype == torch.float64 else 3e-4
        torch.testing.assert_close(
            a.double(), b, rtol=tolerance, atol=tolerance * (b.abs().max().item() + scale / 30)
        )


@pytest.mark.parametrize("name", EQUATIONS)
@pytest.mark.parametrize("kind", ["none", "ring", "weighted"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_layers_match_their_equations(name, kind, dtype, device):
    s = structure(kind, device)
    for widths, num_dims in (((3, 16), 1), ((32, 21), 1), ((23, 5), 1), ((7, 9), 3)):
        compare(name, s, widths, num_dims, dtype)
    compare(name, s, (6, 8), 3, dtype, training=False)


@pytest.mark.parametrize("name", ["rgcn", "cin++", "published-cin"])
@pytest.mark.parametrize("width", [48, 64, 130])
def test_wide_layers(name, width):
    compare(name, structure("clique", "cpu"), (width, width), 1, torch.float32)


@pytest.mark.parametrize("num_dims", [1, 3])
def test_running_statistics_match_torch(num_dims):
    s = structure("ring", "cpu")
    x, states = torch.randn(s.num_entities, 5) + 100, []
    for mode in (contextlib.nullcontext, relcore.nn.unfused):
        torch.manual_seed(0)
        layer = relcore.nn.CINConv(5, 8, s, num_dims=num_dims)
        with mode():
            for _ in range(2):
                layer(x, s)
        states.append(layer.state_dict())
    torch.testing.assert_close(*states, rtol=1e-3, atol=1e-3)


def test_second_derivatives_need_unfused():
    s = structure("clique", "cpu")
    layer, x = relcore.nn.GINConv(3, 4), s.x.clone().requires_grad_()
    with pytest.raises(NotImplementedError, match="unfused"):
        torch.autograd.grad(layer(x, s).pow(3).sum(), x, create_graph=True)
    with relcore.nn.unfused():
        (slope,) = torch.autograd.grad(layer(x, s).pow(3).sum(), x, create_graph=True)
    assert torch.autograd.grad(slope.square().sum(), x)[0].abs().sum() > 0


@pytest.mark.parametrize(
    ("name", "flows"),
    [("cin", False), ("cin++", True), ("published-cin", False), ("published-cin++", True)],
)
def test_lower_messages_flow_both_ways_between_rings(name, flows):
    s = relcore.lift(nx.ladder_graph(3), "ring")
    rings = (s.dim == 2).nonzero().view(-1)
    layer = build_layer(name, 4, 16, s)
    norms = relcore.sensitivity(layer, s, rings, torch.randn(s.num_entities, 4))[:, rings]
    assert [bool(norms[0, 1] > 0), bool(norms[1, 0] > 0)] == [flows, flows]


@pytest.mark.parametrize("kind", ["clique", "ring"])
def test_boundary_layer_follows_its_equation_and_orientations(kind):
    graph = nx.wheel_graph(6)
    s, layer = relcore.lift(graph, kind), BoundaryConv(3, 4)
    x = torch.randn(s.num_entities, 3)
    h = [x[s.dim == k] for k in range(3)]
    b1, b2 = (s.boundary_matrix(k).to_dense() for k in (1, 2))
    own, down, up = layer.dense.weight.T.split(3)
    expected = [
        h[0] @ own + b1 @ h[1] @ up,
        b1.T @ h[0] @ down + h[1] @ own + b2 @ h[2] @ up,
        b2.T @ h[1] @ down + h[2] @ own,
    ]
    out = layer(x, s)
    torch.testing.assert_close(out, torch.cat(expected).tanh())

    # Renumbering the vertices reverses some cells. Those flip their sign, in and out.
    numbers = [3, 0, 5, 1, 4, 2]
    other = relcore.lift(torch.tensor([[numbers[u], numbers[v]] for u, v in graph.edges]).T, kind)
    places, signs = [], []
    for cell in ([numbers[v] for v in cell] for cell in s.cells()):
        places.append([set(c) for c in other.cells()].index(set(cell)))
        there = other.cells()[places[-1]]
        step = there.index(cell[min(1, len(cell) - 1)]) - there.index(cell[0])
        signs.append(1.0 if step in (0, 1) or (len(cell) > 2 and step == 1 - len(cell)) else -1.0)
    signs = torch.tensor(signs)[:, None]
    assert (signs < 0).any()
    moved = torch.empty_like(x).index_copy_(0, torch.tensor(places), signs * x)
    torch.testing.assert_close(layer(moved, other)[places], signs * out)


@pytest.mark.parametrize("kind", ["ring", "weighted"])
@pytest.mark.parametrize("chunk_size", [7, 10**6])
def test_relational_conv_is_definition_2_5(kind, chunk_size, device):
    s = structure(kind, device)[-1 if kind == "weighted" else [0, 4]]

    class Message(nn.Linear):
        def forward(self, *states):
            return super().forward(torch.cat(states, 1)).tanh()

    functions = {name: Message(3 * r.arity, 4) for name, r in s.relations.items()}
    layer = (
        RelationalConv({"identity": torch.sin, **functions}, lambda *m: torch.cat(m, 1), chunk_size)
        .to(device)
        .double()
    )
    x = torch.randn(s.num_entities, 3, dtype=torch.float64, device=device, requires_grad=True)
    sums = [
        scatter((r.index, r.weight), functions[name](*x[r.index]), len(x))
        for name, r in s.relations.items()
    ]
    outs = [layer(x, s), torch.cat([x.sin(), *sums], 1)]
    assert len(list(layer.parameters())) == 2 * len(functions)
    torch.testing.assert_close(
        *([out, *torch.autograd.grad(out.square().sum(), [x, *layer.parameters()])] for out in outs)
    )


def test_relational_conv_keeps_no_messages_for_the_backward_pass():
    s = relcore.lift(nx.star_graph(300), "clique")
    layer = RelationalConv({"lower": lambda a, b, c: (a * b + c).tanh()}, chunk_size=1000)
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda t: saved.append(t.data_ptr()) or t, lambda t: t
    ):
        out = layer(torch.randn(s.num_entities, 8, requires_grad=True), s)
    assert out.requires_grad
    assert len(set(saved) - {0}) <= 3  # torch 2.11 also saves an empty tensor
    assert "index" not in s.relations["lower"]._cache
