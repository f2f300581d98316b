"""The public pieces of a layer, against PyG and against plain definitions."""

import networkx as nx
import pytest
import torch
import torch.nn.functional as F
import torch_geometric.utils as pyg
from samples import as_data, mixed_graphs

import relcore
from relcore import Relation, aggregate, attention


def numbers(*shape, device="cpu"):
    return torch.randn(*shape, dtype=torch.float64, device=device, requires_grad=True)


def assert_same_with_gradients(found, expected, inputs, **tolerance):
    seed = torch.randn(found.shape, dtype=found.dtype)
    sides = [
        [out, *torch.autograd.grad(out.cpu(), inputs, seed.to(out.dtype))]
        for out in (found, expected)
    ]
    torch.testing.assert_close(*sides, check_device=False, check_dtype=False, **tolerance)


@pytest.mark.parametrize("reduce", ["sum", "add", "mean", "min", "max", "amin", "amax", "mul"])
@pytest.mark.parametrize(
    ("shape", "dim"), [((30,), 0), ((30, 37), 0), ((2, 30, 3), -2), ((0, 4), 0)]
)
def test_scatter_is_pygs(reduce, shape, dim, device):
    src, index = numbers(*shape, device=device), torch.randint(9, (shape[dim],))
    for size in (None, 12):
        found = relcore.scatter(src, index.to(device), dim, size, reduce)
        assert_same_with_gradients(found, pyg.scatter(src.cpu(), index, dim, size, reduce), src)


@pytest.mark.parametrize("reduce", ["sum", "mean", "min", "max", "any"])
@pytest.mark.parametrize("dtype", [torch.int64, torch.float32, torch.bfloat16])
def test_scatter_keeps_pygs_types(reduce, dtype):
    src, index = torch.tensor([[4, 1], [4, 1], [2, 8]]).to(dtype), torch.tensor([2, 2, 0])
    torch.testing.assert_close(
        relcore.scatter(src, index, reduce=reduce), pyg.scatter(src, index, reduce=reduce)
    )


def test_ties_share_and_hubs_keep_their_digits():
    src = torch.tensor([3.0, 3.0, 1.0], requires_grad=True)
    relcore.scatter(src, torch.zeros(3).long(), reduce="max").backward()
    assert src.grad.tolist() == [0.5, 0.5, 0]
    total = relcore.scatter(torch.full((10**6, 4), 0.1), torch.zeros(10**6).long())
    torch.testing.assert_close(total, torch.full((1, 4), 1e5))


@pytest.mark.parametrize(("shape", "dim"), [((30,), 0), ((30, 4), 0), ((2, 30, 3), 1)])
def test_softmax_is_pygs(shape, dim, device):
    src, index = numbers(*shape, device=device), torch.randint(9, (30,))
    found = relcore.softmax(1000 * src, index.to(device), dim=dim)
    assert_same_with_gradients(found, pyg.softmax(1000 * src.cpu(), index, dim=dim), src)
    ptr = torch.tensor([0, 7, 7, 30])
    found = relcore.softmax(src, None, ptr.to(device), dim=dim)
    assert_same_with_gradients(
        found, pyg.softmax(src.cpu(), torch.repeat_interleave(ptr.diff()), dim=dim), src
    )


def test_second_derivatives_of_scatter_and_softmax():
    src, index = numbers(12, 2), torch.randint(4, (12,))
    for reduce in ("sum", "mean", "max"):
        assert torch.autograd.gradgradcheck(
            lambda t, r=reduce: relcore.scatter(t, index, reduce=r) ** 2, src
        )
    assert torch.autograd.gradgradcheck(lambda t: relcore.softmax(t, index), src)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: relcore.scatter(torch.ones(3), torch.tensor([0, 1])), ValueError),
        (lambda: relcore.scatter(torch.ones(2), torch.tensor([0, -1])), IndexError),
        (lambda: relcore.scatter(torch.ones(2), torch.tensor([0, 2]), dim_size=2), IndexError),
        (lambda: relcore.scatter(torch.ones(2), torch.tensor([0, 1]), dim=1), ValueError),
        (lambda: relcore.scatter(torch.ones(2), torch.ones(2)), TypeError),
        (lambda: relcore.softmax(torch.ones(2)), ValueError),
        (
            lambda: aggregate(Relation([[0], [1]]), torch.ones(2, 3), weight=torch.ones(2)),
            ValueError,
        ),
        (
            lambda: aggregate(Relation([[0], [1]]), torch.ones(2, 3, 4), weight=torch.ones(1, 4)),
            ValueError,
        ),
        (lambda: attention(Relation([[0], [1]]), *[torch.ones(2, 3)] * 3), ValueError),
        (
            lambda: attention(Relation([[0], [1]]), *[torch.ones(2, 3, 4)] * 3, "additive"),
            ValueError,
        ),
        (lambda: attention(Relation([[0], [2]]), *[torch.ones(2, 3, 4)] * 3), IndexError),
        (lambda: relcore.nn.MLP(3, 4, 2)(torch.ones(5, 3)), ValueError),
        (lambda: relcore.nn.MLP(3, 4)(torch.ones(5, 2)), ValueError),
        (lambda: relcore.nn.MLP(3, 4, norm="group"), ValueError),
    ],
)
def test_bad_arguments(call, error):
    with pytest.raises(error):
        call()


def relations(device):
    s = relcore.lift(
        [*mixed_graphs(device), as_data(nx.star_graph(40), device, y=torch.tensor([0]))], "ring"
    )
    edges = torch.stack([torch.randint(7, (30,)), torch.randint(4, (30,))]).to(device)
    return {
        "factored": s.relation("lower"),
        "rows": s.relation("coboundary"),
        "ternary": Relation(s.relation("upper").index).sized(s.num_entities),
        "rectangular": Relation.from_edge_index(edges, size=(7, 5)),
        "signed": Relation.from_edge_index(edges, torch.randn(30).double(), (7, 5)),
        "product": s.relation("hodge_laplacian-1"),
    }


FORMS = ["factored", "rows", "ternary", "rectangular", "signed", "product"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("heads", [(), (3,)])
@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
def test_weights_of_one_call(form, heads, reduce, device):
    relation = relations(device)[form]
    (receivers, senders), index = relation.shape, relation.index.cpu()
    x, weight = numbers(senders, 3, 2, device=device), numbers(len(relation), *heads, device=device)
    own = torch.ones(len(relation)) if relation.weight is None else relation.weight.cpu()
    messages = x.cpu()[index[1]] * weight.cpu().view(len(own), -1, 1) * own.view(-1, 1, 1)
    expected = pyg.scatter(messages, index[0], 0, receivers, reduce)
    assert_same_with_gradients(aggregate(relation, x, reduce, weight=weight), expected, (x, weight))


def plain_attention(relation, query, key, value, kind):
    receiver, sender = relation.index.cpu()[:2]
    own, other = query.cpu()[receiver], key.cpu()[sender]
    scores = (
        (own * other).sum(2) / own.shape[2] ** 0.5
        if kind == "dot"
        else F.leaky_relu(own + other, 0.2)
    )
    shares = pyg.softmax(scores, receiver, num_nodes=len(query))
    shares = shares if relation.weight is None else shares * relation.weight.cpu()[:, None]
    return pyg.scatter(shares[:, :, None] * value.cpu()[sender], receiver, 0, len(query))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", ["dot", "additive"])
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32])
def test_attention_matches_its_definition(form, kind, dtype, device):
    relation = relations(device)[form]
    for channels, size in ((1, 1), (21, 30), (16, 1), (8, 1)):
        scored = (2, channels) if kind == "dot" else (2,)
        given = [
            numbers(n, *shape, device=device) for n, shape in zip(relation.shape, (scored, scored))
        ]
        given.append(numbers(relation.shape[1], 2, channels + 3 * (channels % 2), device=device))
        query, key, value = given
        found = attention(relation, (size * query).to(dtype), key.to(dtype), value.to(dtype), kind)
        tolerance = {} if dtype == torch.float64 else {"atol": 2e-4 * size, "rtol": 1e-4}
        assert_same_with_gradients(
            found, plain_attention(relation, size * query, key, value, kind), given, **tolerance
        )


def test_attention_keeps_nothing_for_each_tuple(monkeypatch):
    s = relcore.lift(nx.star_graph(2000), "clique")
    monkeypatch.setenv("RELCORE_MEMORY_LIMIT", "0.005")
    x = torch.ones(s.num_entities, 1, 2, requires_grad=True)
    out = attention(s.relation("lower"), x, x, x)
    out.sum().backward()
    torch.testing.assert_close(
        [out[-1], out[0], x.grad[-1]], [x[0], 0 * x[0], x[0]], atol=1e-4, rtol=0
    )


def test_masked_senders_are_left_out():
    key = torch.tensor([-torch.inf] * 9 + [0.0])[:, None]
    relation, value = Relation([[0] * 10, range(10)]), torch.arange(10.0).view(10, 1, 1)
    assert attention(relation, torch.zeros(10, 1), key, value, "additive")[0] == 9


def test_the_pieces_compile(device):
    torch.compiler.reset()
    s, mlp = relcore.lift(mixed_graphs(device), "ring"), relcore.nn.MLP(6, 2, 3).to(device).double()

    def function(x, weight, s):
        heads, index = x.view(-1, 2, 3), s.batch
        out = attention(s.relation("lower"), heads, heads, heads)
        out = out + aggregate(s.relation("boundary"), heads, weight=weight)
        out = relcore.softmax(mlp(out.flatten(1), s), index, num_nodes=len(s))
        return sum(relcore.scatter(out**2, index, 0, len(s), r) for r in ("mean", "max"))

    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    for batch in (s[[0, 1]], s[[0, 3, 4]]):
        given = (
            numbers(batch.num_entities, 6, device=device),
            numbers(len(batch.relation("boundary")), 2, device=device),
        )
        assert_same_with_gradients(compiled(*given, batch), function(*given, batch), given)


@pytest.mark.parametrize("norm", ["batch", "layer", None])
@pytest.mark.parametrize("num_dims", [1, 2])
def test_mlp_is_linear_relu_norm_twice(norm, num_dims, device):
    s = relcore.lift(mixed_graphs(device), "ring")
    mlp, parts = (
        relcore.nn.MLP(5, 4, num_dims, norm).to(device),
        [s.x.requires_grad_(), s.x[:, :2] ** 2],
    )
    expected, dim = torch.cat(parts, 1), s.dim.clamp(max=num_dims - 1)
    for dense in (mlp.first, mlp.second):
        weight, bias = dense.weight.view(num_dims, 4, -1)[dim], dense.bias.view(num_dims, 4)[dim]
        expected = ((weight @ expected[:, :, None])[:, :, 0] + bias).relu()
        for own in [dim == d for d in range(num_dims)] if norm else ():
            rows = expected[own]
            rows = (
                F.layer_norm(rows, (4,))
                if norm == "layer"
                else F.batch_norm(rows, None, None, training=True)
            )
            expected = expected.index_put((own,), rows)
    inputs = [parts[1], *(dense.weight for dense in (mlp.first, mlp.second))]
    assert_same_with_gradients(mlp(parts, s), expected, inputs, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("reduce", ["mean", "min", "max"])
@pytest.mark.parametrize("chunk_size", [5, 10**6])
def test_relational_conv_has_every_reduction(reduce, chunk_size):
    s = relcore.lift(mixed_graphs(), "ring")
    layer = relcore.nn.RelationalConv(
        {"upper": lambda a, b, c: (a + b + c).tanh()}, None, chunk_size, reduce
    )
    x = numbers(s.num_entities, 3)
    assert_same_with_gradients(
        layer(x, s), aggregate(s.relation("upper"), (x, x, x), reduce, "tanh"), x
    )
