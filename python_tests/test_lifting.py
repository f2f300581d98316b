import itertools
from collections import Counter

import networkx as nx
import pytest
import torch
from reference import lifts
from samples import as_data, contents, mixed_graphs, named_tuples, random_graph, shuffled
from torch_geometric.data import Data

import relcore


def counts(s):
    return {name: len(relation) for name, relation in s.relations.items()}


@pytest.mark.parametrize("max_dim", [0, 1, 2, 3, 5])
def test_cliques_match_the_definition(max_dim, device):
    graphs = [random_graph(seed, 11) for seed in range(12)]
    s = relcore.lift([as_data(g, device) for g in graphs], "clique", max_dim=max_dim)
    assert s.device.type == device.type
    for graph, own in zip(graphs, s):
        faces = lifts.clique_faces(graph, max_dim)
        assert Counter(map(frozenset, own.cells())) == Counter(list(faces))
        assert own.dim.tolist() == [len(cell) - 1 for cell in own.cells()]
        assert named_tuples(own) == lifts.relations(faces)
        assert counts(own) == {name: r.index.shape[1] for name, r in own.relations.items()}


@pytest.mark.parametrize("max_size", [3, 4, 5, 7, 20])
def test_rings_match_the_definition(max_size, device):
    graphs = [random_graph(seed, 16) for seed in range(25)]
    s = relcore.lift([as_data(g, device) for g in graphs], "ring", max_size=max_size)
    for graph, own in zip(graphs, s):
        faces = lifts.ring_faces(graph, max_size)
        assert Counter(map(frozenset, own.cells())) == Counter(list(faces))
        assert named_tuples(own) == lifts.relations(faces)
        rings = [cell for cell in own.cells() if len(cell) > 2]
        assert all(graph.has_edge(*side) for ring in rings for side in lifts.sides(ring))


@pytest.mark.parametrize("k", [1, 2, 3, 4])
def test_ksets_match_the_definition(k):
    graphs = [random_graph(seed, 7) for seed in range(8)]
    for graph, own in zip(graphs, relcore.lift(graphs, "ksets", k=k)):
        assert named_tuples(own) == lifts.kset_relations(graph, k)


def test_none_keeps_both_directions(device):
    s = relcore.lift(as_data(nx.path_graph(3), device), "none")
    assert s.relations["upper"].index.tolist() == [[0, 1, 1, 2], [1, 0, 2, 1]]
    assert s.cells() == [(0,), (1,), (2,)]


def test_hubs_anywhere_in_the_numbering(device):
    graph = shuffled(nx.barabasi_albert_graph(600, 3, 0), 0)[0]
    graph.add_edges_from((300, v) for v in range(600) if v != 300)
    s = relcore.lift(as_data(graph, device), "clique")
    assert int((s.dim == 2).sum()) == sum(nx.triangles(graph).values()) // 3


@pytest.mark.parametrize("kind", ["clique", "ring"])
def test_known_counts(kind):
    assert counts(relcore.lift(nx.complete_graph(5), kind)) == {
        "boundary": 50,
        "coboundary": 50,
        "lower": 120,
        "upper": 80,
    }
    chain = nx.disjoint_union_all([nx.complete_graph(5)] * 3)
    chain.add_edges_from([(4, 5), (9, 10)])
    s = relcore.lift(chain, kind)
    assert (s.num_entities, sum(counts(s).values())) == (77, 944)


@pytest.mark.parametrize("kind", ["clique", "ring"])
def test_order_ignores_edge_order_and_threads(kind):
    graph = nx.powerlaw_cluster_graph(3000, 2, 0.5, 1)
    edges = as_data(graph).edge_index
    threads = torch.get_num_threads()
    try:
        results = []
        for count in (1, 4):
            torch.set_num_threads(count)
            s = relcore.lift(
                edges[:, torch.randperm(edges.shape[1])].flip(0),
                kind,
                **({"max_size": 4} if kind == "ring" else {}),
            )
            results.append((s.cells(), s.relations["coboundary"].index.tolist()))
    finally:
        torch.set_num_threads(threads)
    assert results[0] == results[1]


@pytest.mark.parametrize("kind", ["clique", "ring", "ksets"])
@pytest.mark.parametrize("features", ["mean", "sum"])
def test_features_and_their_gradient(kind, features, device):
    data = as_data(nx.wheel_graph(6), device)
    data.x.requires_grad_()
    s = relcore.lift(data, kind, features=features)
    expected = torch.stack([getattr(data.x[list(cell)], features)(0) for cell in s.cells()])
    torch.testing.assert_close(s.x, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(x.square().sum(), data.x) for x in (s.x, expected))
    )


def test_missing_features_are_ones_and_none_makes_none():
    assert relcore.lift(nx.cycle_graph(3), "clique").x.tolist() == [[1.0]] * 7
    summed = relcore.lift(nx.cycle_graph(3), "clique", features="sum")
    assert summed.x.view(-1).tolist() == [1, 1, 1, 2, 2, 2, 3]
    assert relcore.lift(mixed_graphs(), "clique", features=None).x is None


def test_categories_are_never_averaged():
    data = Data(x=torch.tensor([[4], [0], [2]]), edge_index=torch.tensor([[0, 1], [1, 2]]))
    assert relcore.lift(data, "clique").x.view(-1).tolist() == [4, 0, 2, -1, -1]
    assert relcore.lift(data, "ksets").x[0].tolist() == [[4], [0]]


def test_relations_picks_a_subset():
    s = relcore.lift(mixed_graphs(), "ring", relations=["upper", "boundary"])
    assert list(s.relations) == ["upper", "boundary"]
    assert contents(s)[2]["upper"] == contents(relcore.lift(mixed_graphs(), "ring"))[2]["upper"]


@pytest.mark.parametrize(("kind", "options"), [("clique", {"max_dim": 4}), ("ring", {})])
def test_boundary_of_a_boundary_is_zero(kind, options, device):
    s = relcore.lift(
        [as_data(random_graph(seed, 10), device) for seed in range(10)], kind, **options
    )
    matrices = [s.boundary_matrix(k).to_dense() for k in range(6)]
    assert matrices[2].abs().sum() > 0
    assert sum(int(b.abs().sum()) for b in matrices) == len(s.relations["boundary"])
    for lower, upper in itertools.pairwise(matrices):
        assert not (lower @ upper).any()


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        (["cell"], {}, ValueError, "'clique'"),
        (["clique"], {"max_dim": -1}, ValueError, "max_dim"),
        (["clique"], {"max_dim": 2.0}, TypeError, "max_dim"),
        (["clique"], {"max_size": 5}, TypeError, "max_dim"),
        (["ring"], {"max_size": 2}, ValueError, "max_size"),
        (["ksets"], {"k": 0}, ValueError, "k must"),
        (["ring"], {"relations": ["uper"]}, ValueError, "'upper'"),
        (["ring"], {"features": "max"}, ValueError, "'mean'"),
    ],
)
def test_bad_arguments(arguments, options, error, message):
    with pytest.raises(error, match=message):
        relcore.lift(nx.path_graph(3), *arguments, **options)


@pytest.mark.parametrize(
    ("graph", "kind", "options", "setting"),
    [
        (nx.complete_graph(80), "clique", {"max_dim": 30}, "max_dim"),
        (nx.complete_graph(400), "clique", {}, "max_dim"),
        (nx.grid_2d_graph(30, 30), "ring", {"max_size": 60}, "max_size"),
        (nx.path_graph(3000), "ksets", {"k": 4}, "Lower k"),
    ],
)
def test_exploding_lifts_are_refused(graph, kind, options, setting, monkeypatch):
    monkeypatch.setenv("RELCORE_MEMORY_LIMIT", "0.1")
    with pytest.raises(relcore.SizeLimitError, match=f"GB.*{setting}"):
        relcore.lift(graph, kind, **options)


def test_listing_too_many_tuples_is_refused():
    lower = relcore.lift(nx.star_graph(200_000), "clique").relations["lower"]
    assert len(lower) == 200_000 * 199_999
    with pytest.raises(relcore.SizeLimitError, match=str(len(lower))):
        _ = lower.index
