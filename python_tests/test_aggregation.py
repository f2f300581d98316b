import networkx as nx
import pytest
import torch
from reference import messages
from samples import as_data

import relcore
from relcore import Relation, aggregate

REDUCTIONS = ["sum", "mean", "min", "max"]


def lifted_relation(name, device):
    # The star makes `lower` dense enough to stay factored, while `upper` is summed as pairs.
    graph = nx.disjoint_union_all([nx.wheel_graph(5), nx.star_graph(22), nx.empty_graph(1)])
    s = relcore.lift(as_data(graph, device), "ring")
    assert s.relations["lower"].pairs() is None
    assert s.relations["upper"].pairs() is not None
    return s.relations[name], s.num_entities


def compare(relation, xs, reduce, activation, **tolerance):
    leaves = [t for t in (*xs, relation.weight) if t is not None and t.requires_grad]
    out = aggregate(relation, xs, reduce, activation)
    expected = messages.aggregate(relation.index, relation.weight, xs, reduce, activation)
    torch.testing.assert_close(out, expected, **tolerance)
    seed = torch.randn_like(out)
    torch.testing.assert_close(
        *(torch.autograd.grad(each, leaves, seed) for each in (out, expected)), **tolerance
    )


def inputs(used, size, width, device, dtype=torch.float64):
    return [
        torch.randn(size, width, dtype=dtype, device=device, requires_grad=True) if u else None
        for u in used
    ]


@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize("activation", messages.ACTIVATIONS)
def test_listed_relations(reduce, activation, device):
    for used in ([1], [0, 1], [1, 0], [0, 1, 1], [1, 0, 1, 1]):
        for learns in (None, False, True):
            weight = (
                None
                if learns is None
                else torch.rand(30, dtype=torch.float64, device=device).requires_grad_(learns)
            )
            relation = Relation(torch.randint(8, (len(used), 30), device=device), weight)
            compare(relation, inputs(used, 10, 11, device), reduce, activation)


@pytest.mark.parametrize("name", ["boundary", "coboundary", "lower", "upper"])
@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize("activation", [None, "relu", "tanh"])
def test_lifted_relations(name, reduce, activation, device):
    relation, size = lifted_relation(name, device)
    for used in {2: ([0, 1], [1, 1]), 3: ([0, 1, 0], [0, 1, 1], [0, 0, 1], [1, 1, 1])}[
        relation.arity
    ]:
        compare(relation, inputs(used, size, 5, device), reduce, activation)


@pytest.mark.parametrize("width", [0, 1, 3, 4, 7, 16, 19, 33, 48, 50, 64, 67, 130])
def test_every_channel_block(width, device):
    for name, activation in (("lower", None), ("upper", None), ("lower", "relu")):
        relation, size = lifted_relation(name, device)
        compare(
            relation,
            inputs([0, 1, 1], size, width, device, torch.float32),
            "sum",
            activation,
            atol=1e-3,
            rtol=1e-4,
        )


def test_hubs_and_many_rows(device):
    index = torch.randint(3000, (3, 40_000), device=device)
    index[0, :10_000], index[1, 5000:15_000] = 7, 2999
    xs = inputs([0, 1, 1], 3000, 8, device)
    for activation in (None, "relu"):
        each = messages.ACTIVATIONS[activation](xs[1][index[1]] + xs[2][index[2]])
        outs = [
            aggregate(Relation(index), xs, "sum", activation),
            messages.scatter((index, None), each, 3000),
        ]
        torch.testing.assert_close(
            *([out, *torch.autograd.grad(out.square().sum(), xs[1:])] for out in outs)
        )


@pytest.mark.parametrize("outlier", [1e30, float("inf"), float("nan")])
@pytest.mark.parametrize("activation", [None, "relu"])
def test_factored_sums_do_not_cancel(outlier, activation, device):
    relation, size = lifted_relation("lower", device)
    x = torch.rand(size, 17, device=device)
    x[int(relation.counts().argmax())] = outlier
    expected = messages.aggregate(relation.index, None, [None, x, None], "sum", activation)
    torch.testing.assert_close(
        aggregate(relation, x, activation=activation), expected, equal_nan=True
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize("activation", [None, "relu"])
def test_half_types_sum_in_float32(dtype, reduce, activation, device):
    relation, size = lifted_relation("lower", device)
    xs = inputs([0, 1, 1], size, 8, device, dtype)
    wide = [None, *(x.detach().float().requires_grad_() for x in xs[1:])]
    out, expected = (aggregate(relation, each, reduce, activation) for each in (xs, wide))
    torch.testing.assert_close(out, expected.to(dtype))
    out.sum().backward()
    expected.sum().backward()
    torch.testing.assert_close(xs[1].grad, wide[1].grad.to(dtype))


def test_trailing_shapes_and_ties():
    relation = Relation([[0, 0], [1, 2]])
    assert aggregate(relation, torch.arange(12.0).view(3, 2, 2))[0].tolist() == [[12, 14], [16, 18]]
    x = torch.ones(3, requires_grad=True)
    aggregate(relation, x, "max").sum().backward()
    assert x.grad.tolist() == [0, 0.5, 0.5]


def test_weights_may_change_between_calls():
    weight = torch.ones(1)
    relation, x = Relation([[0], [1]], weight), torch.ones(2)
    assert aggregate(relation, x)[0] == 1
    weight *= 3
    assert aggregate(relation, x)[0] == 3


@pytest.mark.parametrize("name", ["boundary", "lower", "upper"])
def test_linear_sums_have_second_derivatives(name):
    relation, size = lifted_relation(name, "cpu")
    x = torch.randn(size, 1, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradgradcheck(
        lambda x: aggregate(relation, [x] * relation.arity, "mean") ** 2, x
    )


def test_unsupported_derivatives_raise():
    relation, size = lifted_relation("lower", "cpu")
    x = torch.randn(size, 2)
    for options in ({"activation": "tanh"}, {"reduce": "max"}):
        with pytest.raises(NotImplementedError, match="second derivatives"):
            torch.autograd.functional.hessian(
                lambda x, o=options: aggregate(relation, x, **o).sum(), x
            )
    with pytest.raises(NotImplementedError, match=r"torch\.func"):
        torch.func.jvp(lambda x: aggregate(relation, x), (x,), (x,))
    with torch.autograd.forward_ad.dual_level(), pytest.raises(NotImplementedError):
        aggregate(relation, torch.autograd.forward_ad.make_dual(x, x))


@pytest.mark.parametrize(
    ("x", "options", "error"),
    [
        (torch.ones(2, 1), {}, IndexError),
        (torch.ones(3, 1, dtype=torch.long), {}, TypeError),
        ([torch.ones(3, 1)], {}, ValueError),
        ([None, None], {}, ValueError),
        ([torch.ones(3, 1), torch.ones(3, 2)], {}, ValueError),
        (torch.ones(3, 1), {"reduce": "prod"}, ValueError),
        (torch.ones(3, 1), {"activation": "step"}, ValueError),
        ("x", {}, TypeError),
    ],
)
def test_bad_arguments(x, options, error):
    with pytest.raises(error):
        aggregate(Relation([[0], [2]]), x, **options)
