"""The two forms of relation, and those that a complex derives."""

import itertools
import pickle

import networkx as nx
import numpy as np
import pytest
import torch
from reference import complexes
from samples import as_data, contents, mixed_graphs, random_graph

import relcore
from relcore import Product, Relation, aggregate

DERIVED = ["2-up_adjacency-0", "down_incidence-2", "hodge_laplacian-1", "2-down_adjacency-2"]


def dense(relation):
    index, weight = relation.index.cpu(), relation.weight
    weight = torch.ones(len(relation)) if weight is None else weight.cpu()
    return torch.zeros(relation.shape).double().index_put((*index[:2],), weight.double(), True)


def rectangle(senders, receivers, device="cpu", edges=12):
    index = torch.stack([torch.randint(senders, (edges,)), torch.randint(receivers, (edges,))])
    weight = torch.randn(edges, dtype=torch.float64)
    return Relation.from_edge_index(index.to(device), weight.to(device), (senders, receivers))


@pytest.mark.parametrize(("kind", "options"), [("clique", {"max_dim": 4}), ("ring", {})])
def test_incidences_and_adjacencies_match_the_definition(kind, options, device):
    for graph in (nx.gnp_random_graph(8, 0.75, 1), random_graph(5, 9)):
        s = relcore.lift(as_data(graph, device), kind, **options)
        cells = complexes.cells_of(s)
        for direction, form, k, steps in itertools.product(
            ("up", "down"), ("incidence", "adjacency"), range(s.max_dim + 1), (1, 2, 3)
        ):
            name = f"{steps}-{direction}_{form}-{k}".removeprefix("1-")
            expected = complexes.derived(cells, direction, form, k, steps)
            assert complexes.tuples(s, name) == expected, name
            assert len(s.relation(name)) == expected.total()


@pytest.mark.parametrize("kind", ["up", "down", "hodge"])
@pytest.mark.parametrize(("lift", "options"), [("clique", {"max_dim": 3}), ("ring", {})])
def test_laplacians_match_the_definition(kind, lift, options, device):
    s = relcore.lift(as_data(nx.gnp_random_graph(8, 0.6, 3), device), lift, **options)
    x = torch.randn(s.num_entities, 3, dtype=torch.float64, device=device)
    for k in range(s.max_dim + 1):
        name, expected = f"{kind}_laplacian-{k}", torch.tensor(complexes.laplacian(s, kind, k))
        relation = s.relation(name)
        torch.testing.assert_close(aggregate(relation, x).cpu(), expected @ x.cpu())
        torch.testing.assert_close(dense(relation), expected)
        np.testing.assert_allclose(s.to_scipy(name).toarray(), expected)
        assert (relation.arity, len(relation)) == (2, relation.index.shape[1])


def test_the_hodge_laplacian_counts_holes():
    torus = [
        [(i, j), ((i + 1) % 4, j), ((i + 1) % 4, (j + 1) % 4), (i, (j + 1) % 4)]
        for i, j in itertools.product(range(4), repeat=2)
    ]
    s = relcore.from_cells(torus)
    ranks = [np.linalg.matrix_rank(s.to_scipy(f"hodge_laplacian-{k}").toarray()) for k in range(3)]
    assert (s.dim.bincount() - torch.tensor(ranks)).tolist() == [1, 2, 1]


def test_a_hub_is_never_listed(monkeypatch):
    s = relcore.lift(nx.star_graph(100_000), "clique")
    monkeypatch.setenv("RELCORE_MEMORY_LIMIT", "0.2")
    laplacian, x = s.relation("hodge_laplacian-1"), (s.dim == 1).double()
    assert len(laplacian) == 100_000**2 + 100_000
    assert aggregate(laplacian, x)[-1] == 100_001
    assert aggregate(s.relation("down_adjacency-1"), x, "mean")[-1] == 1
    with pytest.raises(relcore.SizeLimitError):
        _ = laplacian.index


@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
@pytest.mark.parametrize("activation", [None, "tanh"])
def test_rectangular_and_signed(reduce, activation, device):
    for relation in (
        rectangle(7, 4, device),
        Product(rectangle(5, 4, device), rectangle(7, 5, device)),
    ):
        own, other = (
            torch.randn(n, 2, dtype=torch.float64, device=device).requires_grad_() for n in (4, 7)
        )
        index, inner = relation.index, own[relation.index[0]] + other[relation.index[1]]
        messages = (relation.weight[:, None] * (inner.tanh() if activation else inner)).cpu()
        expected = (
            torch.zeros(4, 2)
            .double()
            .scatter_reduce(
                0,
                index[0].cpu()[:, None].expand(-1, 2),
                messages,
                reduce.replace("max", "amax"),
                include_self=False,
            )
        )
        found = aggregate(relation, (own, other), reduce, activation).cpu()
        torch.testing.assert_close(found, expected)
        torch.testing.assert_close(
            *(torch.autograd.grad(out.square().sum(), (own, other)) for out in (found, expected))
        )


def test_from_edge_index_has_pygs_direction():
    relation = Relation.from_edge_index([[0, 2], [1, 1]], [2.0, -1.0])
    assert relation.index.tolist() == [[1, 1], [0, 2]]
    assert aggregate(relation, torch.tensor([1.0, 10.0, 100.0])).tolist() == [0, -98, 0]
    with pytest.raises(ValueError, match="7 entities"):
        aggregate(rectangle(7, 4), torch.ones(4))
    with pytest.raises(IndexError, match="receivers"):
        Relation.from_edge_index([[0], [4]], size=(7, 4))
    with pytest.raises(ValueError, match="7 senders and 4 receivers"):
        relcore.Structure(7, {"r": rectangle(7, 4)})


def test_products_are_matrix_products_and_learn():
    a, b = rectangle(5, 4), rectangle(7, 5)
    torch.testing.assert_close(dense(Product(a, b)), dense(a) @ dense(b))
    torch.testing.assert_close(dense(Product(a, b).transpose()), (dense(a) @ dense(b)).T)
    torch.testing.assert_close(dense(Product(a)), dense(a) @ dense(a).T)
    x = torch.randn(4, 2, dtype=torch.float64, requires_grad=True)

    def function(x, weight):
        return aggregate(Product(Relation.from_edge_index(a.index.flip(0), weight, (5, 4))), x)

    assert torch.autograd.gradcheck(function, (x, a.weight.requires_grad_()))
    with pytest.raises(ValueError, match="those receivers"):
        Product(b, a)
    with pytest.raises(ValueError, match="no weights"):
        Product(a, without_self=True)


def test_a_product_without_self_is_an_adjacency():
    s = relcore.lift(mixed_graphs(), "ring")
    mine = s.with_relations({"lower": Product(s.relation("boundary"), without_self=True)})
    expected = s.with_relations(["lower"])
    assert contents(mine[[4, 0]]) == contents(expected[[4, 0]])


def test_half_types_keep_the_middle_sum_wide():
    s = relcore.lift(nx.star_graph(300), "clique")
    x = (s.dim == 1).half() * 300
    assert aggregate(s.relation("hodge_laplacian-1"), x, "mean")[-1] == 300


def test_derived_relations_follow_the_structure(tmp_path, device):
    s = relcore.lift(mixed_graphs(device), "ring", relations=DERIVED)
    expected = contents(
        relcore.lift([mixed_graphs(device)[i] for i in (4, 0)], "ring", relations=DERIVED)
    )[2]
    s.save(tmp_path / "s")
    for other in (
        s,
        s.clone(),
        pickle.loads(pickle.dumps(s)),
        relcore.load(tmp_path / "s"),
        relcore.pack(list(s)),
        relcore.from_pyg(s.to_pyg()),
    ):
        batch = other[[4, 0]]
        assert contents(batch)[2] == expected
        assert isinstance(batch.relation("hodge_laplacian-1"), Product)
        x = torch.randn(batch.num_entities, 2, dtype=torch.float64)
        found = aggregate(batch.relation("hodge_laplacian-1"), x.to(batch.device)).cpu()
        torch.testing.assert_close(found, dense(batch.relation("hodge_laplacian-1")) @ x)


@pytest.mark.parametrize("name", ["sgc", "gcn", "gin", "rgcn", "rgin", "cin++", "published-cin"])
def test_models_hear_derived_relations_as_they_would_their_tuples(name, device):
    s = relcore.lift(mixed_graphs(device), "ring", relations=DERIVED)
    listed = s.with_relations({k: Relation(r.index, r.weight) for k, r in s.relations.items()})
    model = relcore.nn.Model(name, s, 2, hidden=8, layers=2, dropout=0).to(device).double()
    outputs = [model(each) for each in (s, listed)]
    assert outputs[0].isfinite().all()
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(
        *(
            torch.autograd.grad(out.square().sum(), [*model.parameters()], materialize_grads=True)
            for out in outputs
        )
    )


def test_weights_that_add_up_to_zero_still_arrive():
    s = relcore.lift(mixed_graphs(), "ring")
    s = s.with_relations({"upper": s.relation("up_laplacian-0")})
    layer = relcore.nn.CINConv(3, 4).eval()
    with relcore.nn.unfused():
        expected = layer(s.x, s)
    torch.testing.assert_close(layer(s.x, s), expected)


def test_a_layer_of_ones_own_takes_derived_names_in_chunks():
    s = relcore.lift(mixed_graphs(), "ring")
    messages = {
        "hodge_laplacian-1": lambda own, other: other,
        "2-up_adjacency-0": lambda a, b, c: b,
    }
    expected = sum(aggregate(s.relation(name), s.x) for name in messages)
    torch.testing.assert_close(relcore.nn.RelationalConv(messages, chunk_size=7)(s.x, s), expected)


def test_derived_relations_compile():
    torch.compiler.reset()
    s = relcore.lift(mixed_graphs(), "ring", relations=DERIVED)

    def function(x, s):
        return aggregate(s.relation("hodge_laplacian-1"), x) + aggregate(s.relation(DERIVED[0]), x)

    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    for batch in (s[[0, 1]], s[[0, 3, 4]]):
        torch.testing.assert_close(compiled(batch.x, batch), function(batch.x, batch))


def test_influence_takes_magnitudes_after_signs_cancel():
    s = relcore.lift(nx.wheel_graph(5), "clique", relations=["hodge_laplacian-1"])
    expected = abs(complexes.laplacian(s, "hodge", 1))
    found = relcore.influence(s, identity=False).matrix.to_dense()
    np.testing.assert_allclose(found, expected)
    sums = relcore.influence(s, normalize=True, identity=False).matrix.to_dense().sum(1)
    np.testing.assert_allclose(sums, s.dim == 1)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("up_adjacency-3", "ends at 2"),
        ("2-up_laplacian-0", "crosses one"),
        ("0-up_incidence-0", "at least one"),
        ("up_adjacency", "hodge_laplacian-k"),
    ],
)
def test_bad_names(name, message):
    with pytest.raises(ValueError, match=message):
        relcore.lift(nx.path_graph(3)).relation(name)


def test_what_has_no_cells_derives_nothing():
    with pytest.raises(ValueError, match="clique lift"):
        relcore.lift(nx.path_graph(3), "none").relation("up_adjacency-0")
    with pytest.raises(ValueError, match="orientation"):
        relcore.lift(nx.path_graph(3), "khop").relation("hodge_laplacian-0")


def test_a_tuple_across_two_graphs_is_refused(tmp_path):
    s, across = relcore.lift(mixed_graphs(), "none"), Relation([[0], [7]])
    with pytest.raises(ValueError, match="joins two graphs"):
        s.with_relations({"across": across})
    s.relations["across"] = across
    for use in (lambda: s[0], lambda: s.save(tmp_path / "s")):
        with pytest.raises(ValueError, match="joins two graphs"):
            use()
