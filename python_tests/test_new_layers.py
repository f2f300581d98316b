"""The Hodge, attention, hypergraph and neighbourhood layers, against their dense equations."""

import networkx as nx
import pytest
import torch
import torch.nn.functional as F
from reference import complexes
from samples import as_data, build_layer
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv, HypergraphConv, SAGEConv

import relcore
from relcore import nn

DTYPES = [torch.float32, torch.float64]
MEMBERS = [[0, 1, 2], [2, 3], [3], [1, 2, 3, 4], [2, 3]]  # vertex 5 is in none


def assert_equation(layer, s, equation, channels, dtype, rows=slice(None)):
    """`equation` reads the layer's parameters, in float64 on the CPU."""
    x = torch.randn(s.num_entities, channels, dtype=torch.float64, requires_grad=True)
    expected = equation(x, layer.double())
    seed = torch.randn_like(expected)
    wanted = torch.autograd.grad(expected, [x, *layer.parameters()], seed, materialize_grads=True)
    out = layer.to(s.device, dtype)(x.to(s.device, dtype), s)[rows].cpu().double()
    found = torch.autograd.grad(out, [x, *layer.parameters()], seed, materialize_grads=True)
    tolerance = 1e-9 if dtype == torch.float64 else 2e-3
    torch.testing.assert_close(
        [out, *found],
        [expected, *wanted],
        atol=tolerance,
        rtol=tolerance,
        check_dtype=False,
        check_device=False,
    )


def hypergraph(device):
    index = torch.tensor([(v, e) for e, own in enumerate(MEMBERS) for v in own]).T
    incidence = torch.zeros(6, 5).double().index_put((*index,), torch.tensor(1.0).double())
    return relcore.lift(
        Data(hyperedge_index=index, num_nodes=6).to(device), "hypergraph"
    ), incidence


def linear(module, x):
    return F.linear(x, module.weight, module.bias)


def mlp(module, x):
    for dense in (module.first, module.second):
        x = linear(dense, x).relu()
    return x


@pytest.mark.parametrize("order", [0, 1, 2])
@pytest.mark.parametrize("dtype", DTYPES)
def test_scnn(order, dtype, device):
    s = relcore.lift(as_data(nx.gnp_random_graph(6, 0.7, 1), device), "clique", max_dim=3)
    b = torch.tensor(sum(complexes.boundary(s, k) for k in (1, 2, 3)))
    down, up, power = b.T @ b, b @ b.T, torch.linalg.matrix_power

    def equation(x, layer):
        own, *blocks = layer.dense.weight.T.split(3)
        first, second = blocks[: 2 * order + 1], blocks[2 * order + 1 :]
        out = x @ own + b.T @ x @ first[0] + b @ x @ second[0]
        for t in range(1, order + 1):
            out = out + power(up, t) @ x @ first[2 * t - 1] + power(down, t) @ x @ second[2 * t - 1]
            out = (
                out + power(down, t) @ b.T @ x @ first[2 * t] + power(up, t) @ b @ x @ second[2 * t]
            )
        return out.tanh()

    layer = nn.SCNNConv(3, 4, order=order)
    layer.dense.weight.data /= 5**order
    assert_equation(layer, s, equation, 3, dtype)


@pytest.mark.parametrize("kind", ["additive", "dot"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_attention(kind, dtype, device):
    s = relcore.lift(as_data(nx.wheel_graph(5), device), "ring")

    def equation(x, layer):
        out = linear(layer.root, x)
        for name, *maps in zip(s.relations, layer.queries, layer.keys, layer.values):
            counts = torch.tensor(s.to_scipy(name).toarray())
            q, k, v = (linear(each, x).view(len(x), 2, -1).transpose(0, 1) for each in maps)
            scores = q @ k.mT / 3**0.5 if kind == "dot" else F.leaky_relu(q + k.mT, 0.2)
            weights = counts * scores.exp()
            out = out + (weights / weights.sum(2, True).clamp(min=1e-99) @ v).transpose(
                0, 1
            ).flatten(1)
        return out.relu()

    assert_equation(nn.AttentionConv(3, 6, s, heads=2, kind=kind), s, equation, 3, dtype)


@pytest.mark.parametrize("channels", [3, 300])
@pytest.mark.parametrize("dtype", DTYPES)
def test_hgnn(channels, dtype, device):
    s, h = hypergraph(device)
    scale = h.sum(1).clamp(min=1).rsqrt().diag()

    def equation(x, layer):
        return (scale @ h @ (1 / h.sum(0)).diag() @ h.T @ scale @ linear(layer.dense, x[:6])).relu()

    assert_equation(nn.HGNNConv(channels, 4), s, equation, channels, dtype, slice(6))


def test_hgnn_is_pygs_on_a_regular_hypergraph():
    s = relcore.lift(as_data(nx.cycle_graph(7)), "khop")
    ours, theirs = nn.HGNNConv(3, 4), HypergraphConv(3, 4, bias=False)
    theirs.lin.weight = ours.dense.weight
    index = s.relation("cells").index - torch.tensor([[0], [7]])
    torch.testing.assert_close(ours(s.x, s)[:7], theirs(s.x[:7], index).relu())


@pytest.mark.parametrize("dtype", DTYPES)
def test_unigcnii(dtype, device):
    s, h = hypergraph(device)
    mean, degree = h.T / h.sum(0)[:, None], h.sum(1, True)

    def equation(x, layer):
        z = 0.7 * degree.clamp(min=1).rsqrt() * (h @ ((mean @ degree).rsqrt() * (mean @ x[:6])))
        z = z + 0.3 * x[:6]
        return (0.6 * z + 0.4 * linear(layer.dense, z)).relu()

    assert_equation(nn.UniGCNIIConv(3, alpha=0.3, beta=0.4), s, equation, 3, dtype, slice(6))


@pytest.mark.parametrize("dtype", DTYPES)
def test_allset(dtype, device):
    s, h = hypergraph(device)

    def half(part, members, x):
        scores = F.leaky_relu((linear(part.key, x).view(-1, 2, 3) * part.query).sum(2), 0.2)
        weights = members[:, :, None] * scores.exp()
        shares = weights / weights.sum(1, True).clamp(min=1e-99)
        y = part.query + torch.einsum("rsh,shc->rhc", shares, linear(part.value, x).view(-1, 2, 3))
        y = part.first_norm(y.flatten(1))
        return part.second_norm(y + mlp(part.mlp, y))

    def equation(x, layer):
        edges = half(layer.to_edges, h.T, x[:6])
        return torch.cat([half(layer.to_vertices, h, edges), edges])

    assert_equation(nn.AllSetConv(4, 6, heads=2), s, equation, 4, dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_edhnn(dtype, device):
    s, h = hypergraph(device)

    def equation(x, layer):
        edges = h.T @ mlp(layer.f, x[:6])
        pairs = linear(layer.own, x[:6])[:, None] + linear(layer.edge, edges)
        messages = (h[:, :, None] * linear(layer.g, pairs.relu())).sum(1)
        return mlp(layer.h, 0.8 * messages + 0.2 * x[:6])

    assert_equation(nn.EDHNNConv(8, alpha=0.2, norm=None), s, equation, 8, dtype, slice(6))


def test_neighbourhood_conv():
    s = relcore.lift(as_data(nx.wheel_graph(5)), "clique")
    names = ["up_adjacency-0", "2-down_incidence-2", "up_incidence-0"]

    def equation(x, layer):
        means = []
        for name, own in zip(names, layer.layers):
            counts = torch.tensor(s.to_scipy(name).toarray())
            means.append(own.lin_l(counts / counts.sum(1, True).clamp(min=1) @ x) + own.lin_r(x))
        return torch.cat(
            [(means[0] + means[1])[s.dim == 0].relu(), means[2][s.dim == 1].relu(), x[s.dim == 2]]
        )

    assert_equation(
        nn.NeighbourhoodConv({name: SAGEConv(3, 3) for name in names}),
        s,
        equation,
        3,
        torch.float32,
    )
    with pytest.raises(ValueError, match="dimension 1"):
        nn.NeighbourhoodConv({"up_adjacency-0": SAGEConv(3, 4)})(s.x, s)
    with pytest.raises(ValueError, match="takes no edge_weight"):
        nn.NeighbourhoodConv({"up_laplacian-0": SAGEConv(3, 3)})(s.x, s)
    weighted = nn.NeighbourhoodConv({"up_laplacian-0": GCNConv(3, 3, normalize=False)}, None)
    expected = relcore.aggregate(s.relation("up_laplacian-0"), weighted.layers[0].lin(s.x))
    torch.testing.assert_close(weighted(s.x, s)[:5], expected[:5])
    model = nn.Model(
        lambda a, b: nn.NeighbourhoodConv({"upper": SAGEConv(a, b)}), s, 2, residual=True
    )
    assert model(s).shape == (1, 2)


@pytest.mark.parametrize("name", ["scnn", "attention", "hgnn", "unigcnii", "allset", "edhnn"])
def test_every_message_arrives_and_no_other(name):
    s = relcore.lift(nx.lollipop_graph(3, 3), "clique")
    matrix = {key: torch.tensor(s.to_scipy(key).toarray()) for key in [*s.relations, "cells"]}
    b, own = (
        torch.tensor(complexes.boundary(s, 1) + complexes.boundary(s, 2)),
        torch.eye(s.num_entities),
    )
    expected, rows = (matrix["cells"] @ matrix["cells"].T) != 0, s.dim == 0
    if name == "scnn":
        chains = [own, b, b.T, b @ b.T, b.T @ b, b @ b.T @ b, b.T @ b @ b.T]
        expected, rows = sum(each.abs() for each in chains) != 0, s.dim >= 0
    elif name == "attention":
        expected, rows = own + sum(matrix[key] for key in s.relations) != 0, s.dim >= 0
    layer, x = build_layer(name, 16, 16, s).double(), torch.randn(s.num_entities, 16).double()
    heard = relcore.sensitivity(layer, s, x=x / 10) > 1e-12
    assert torch.equal(heard[rows], expected[rows])


def test_hyperedge_features_reach_the_vertices():
    s = relcore.from_hyperedges(MEMBERS, hyperedge_attr=torch.randn(5, 2))
    for name in ("hgnn", "unigcnii", "allset", "edhnn"):
        s.edge_attr.requires_grad_()
        (gradient,) = torch.autograd.grad(
            nn.Model(name, s, 2, readout="node")(s).square().sum(), s.edge_attr
        )
        assert (gradient[s.dim == 1] != 0).all()
