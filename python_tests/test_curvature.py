from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
import torch
from reference import curvatures, matrices
from samples import as_data, connected_graph, random_graph

import relcore

GRID = nx.convert_node_labels_to_integers(nx.grid_2d_graph(6, 6))
# balanced, af3, af4, and Ollivier at α = 0 and ½.
KNOWN = [
    (nx.path_graph(2), (0, 1), "0 2 2 0 1"),
    (nx.cycle_graph(3), (0, 1), "3/2 3 3 1/2 3/4"),
    (nx.cycle_graph(4), (0, 1), "1 0 2 0 1/2"),
    (nx.cycle_graph(5), (0, 1), "0 0 0 0 1/4"),
    (nx.cycle_graph(6), (0, 1), "0 0 0 0 0"),
    (nx.complete_graph(5), (0, 1), "5/4 5 17 3/4 5/8"),
    (nx.complete_bipartite_graph(2, 3), (0, 2), "1/6 -1 3 0 1/3"),
    (nx.cubical_graph(), (0, 1), "2/3 -2 2 0 1/3"),
    (GRID, (14, 15), "0 -4 0 0 0"),
    (nx.star_graph(4), (0, 1), "0 -1 -1 0 1/4"),
    (nx.petersen_graph(), (0, 1), "-2/3 -2 -2 -1/3 0"),
    (nx.barbell_graph(5, 0), (4, 5), "-6/5 -6 -6 -6/5 -3/5"),
    (nx.barbell_graph(5, 0), (3, 4), "17/20 4 16 3/5 17/40"),
    (nx.diamond_graph(), (0, 1), "5/6 2 4 1/3 1/2"),
]


def by_edge(graphs, *arguments, **options):
    edge_index, values = relcore.curvature(graphs, *arguments, **options)
    return dict(zip(map(tuple, edge_index.T.tolist()), values.tolist()))


@pytest.mark.parametrize(("graph", "edge", "values"), KNOWN)
def test_known_values(graph, edge, values, device):
    kinds = [("balanced",), ("af3",), ("af4",), ("ollivier",), ("ollivier", 0.5)]
    found = [by_edge(as_data(graph, device), *kind)[edge] for kind in kinds]
    assert found == pytest.approx([float(Fraction(value)) for value in values.split()])


@pytest.mark.parametrize(
    ("kind", "alpha"),
    [*((kind, 0) for kind in curvatures.KINDS), *(("ollivier", a) for a in (0.1, 0.5, 1))],
)
def test_random_graphs_match_the_definitions(kind, alpha, device):
    hubs = nx.barabasi_albert_graph(140, 2, 0)
    hubs.add_edges_from(
        (hub, v) for hub in (70, 71) for v in range(hub % 2, 140, 1 + hub % 2) if v != hub
    )
    graphs = [
        *(random_graph(seed, 18) for seed in range(20)),
        nx.convert_node_labels_to_integers(nx.random_regular_graph(5, 40, 0)),
        hubs,
    ]
    options = {"alpha": alpha} if alpha else {}
    found = relcore.curvature([as_data(g, device) for g in graphs], kind, **options)
    assert found.values.device.type == device.type
    assert found.edge_index.T.tolist() == [
        list(e) for e in curvatures.edges(nx.disjoint_union_all(graphs))
    ]
    expected = [
        float(curvatures.KINDS[kind](g, *edge, **options))
        for g in graphs
        for edge in curvatures.edges(g)
    ]
    assert found.values.tolist() == pytest.approx(expected, abs=1e-9)


def test_balanced_is_at_most_twice_lazy_ollivier():
    graphs = [random_graph(seed, 40) for seed in range(100)]
    assert (
        relcore.curvature(graphs, "balanced").values
        <= 2 * relcore.curvature(graphs, "ollivier", 0.5).values + 1e-9
    ).all()


@pytest.mark.parametrize("kind", ["balanced", "ollivier"])
def test_a_hub_too_large_to_be_a_centre(kind):
    graph = nx.star_graph(40_000)
    graph.add_edges_from([(1, 2), (2, 3), (3, 40_001), (40_001, 4)])
    found = by_edge(graph, kind)
    if kind == "balanced":
        assert [found[0, v] for v in range(1, 6)] == pytest.approx(
            [float(curvatures.balanced(graph, 0, v)) for v in range(1, 6)]
        )
    else:
        assert found[0, 1] == pytest.approx(4 / 40_000 - 0.5)  # as POT finds on smaller stars


def test_a_structure_is_read_through_its_collapsed_graph():
    s = relcore.lift(nx.barbell_graph(3, 1), "clique")
    collapsed = nx.from_numpy_array(
        matrices.collapsed([r.index for r in s.relations.values()], s.num_entities)
    )
    assert (
        by_edge(s, "af4")
        == by_edge(s.to_pyg(), "af4")
        == {e: curvatures.af4(collapsed, *e) for e in curvatures.edges(collapsed)}
    )


@pytest.mark.parametrize("alpha", [0, 0.3])
def test_edge_lengths(alpha):
    graphs = [connected_graph(seed) for seed in range(3)]
    for graph in graphs:
        nx.set_edge_attributes(
            graph, dict(zip(graph.edges, (0.1 + torch.rand(99).double()).tolist())), "length"
        )
    expected = [
        curvatures.ollivier(g, *e, alpha, "length") for g in graphs for e in curvatures.edges(g)
    ]
    assert relcore.curvature(
        graphs, "ollivier", alpha, lengths="length"
    ).values.tolist() == pytest.approx(expected)


def test_weighted_curvature():
    graphs = [nx.barbell_graph(4, 2), nx.empty_graph(2), random_graph(5)]
    found = relcore.weighted_curvature(graphs, "af3")
    terms = [
        [b * curvatures.af3(g, *e) for e, b in nx.edge_betweenness_centrality(g).items()]
        for g in graphs
    ]
    assert found.total.tolist() == pytest.approx([sum(own) for own in terms])
    assert found.negative.tolist() == pytest.approx([sum(min(t, 0) for t in own) for own in terms])


def test_spectral_gap():
    graphs = [
        nx.path_graph(2),
        nx.complete_graph(6),
        nx.star_graph(5),
        nx.path_graph(300),
        nx.cycle_graph(9),
    ]
    graphs += [connected_graph(seed, 60, 40) for seed in range(10)]
    expected = [matrices.spectral_gap(nx.to_numpy_array(g)) for g in graphs]
    np.testing.assert_allclose(relcore.spectral_gap(graphs), expected, atol=1e-8)
    assert relcore.spectral_gap([nx.empty_graph(1), nx.empty_graph(3)]).tolist() == [0, 0]


def test_spectral_gap_of_a_graph_too_large_to_keep_the_basis():
    size = 3000
    assert float(relcore.spectral_gap(nx.path_graph(size))) == pytest.approx(
        1 - np.cos(np.pi / (size - 1)), rel=1e-3
    )


@pytest.mark.parametrize("kind", curvatures.KINDS)
def test_graphs_without_edges(kind, device):
    for size in (0, 3):
        assert relcore.curvature(as_data(nx.empty_graph(size), device), kind).edge_index.shape == (
            2,
            0,
        )


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("ricci", {}),
        ("ollivier", {"alpha": 2}),
        ("af3", {"alpha": 0.5}),
        ("af3", {"lengths": [1, 1]}),
        ("ollivier", {"lengths": [1]}),
        ("ollivier", {"lengths": [1, 0]}),
        ("ollivier", {"lengths": "weight"}),
    ],
)
def test_bad_arguments(kind, options):
    with pytest.raises(ValueError, match=r"kind|alpha|lengths"):
        relcore.curvature(torch.tensor([[0, 1], [1, 2]]), kind, **options)


@pytest.mark.parametrize("seed", range(3))
def test_cycle_counts_among_short_and_long_rows(seed, device):
    graph = nx.powerlaw_cluster_graph(150, 4 + 4 * seed, 0.5, seed)
    a = torch.from_numpy(nx.to_numpy_array(graph)).to(device)
    (u, v), af3 = relcore.curvature(a.nonzero().T, "af3")
    degrees = a.sum(1)[u] + a.sum(1)[v]
    assert torch.equal(af3, 4 - degrees + 3 * (a @ a)[u, v])
    af4 = relcore.curvature(a.nonzero().T, "af4").values
    assert torch.equal(af4, af3 + 2 * ((a @ a @ a)[u, v] - degrees + 1))
