"""Lifts that emit cells: a user's function, k-hop balls, hypergraphs and meshes."""

import itertools
import random
from collections import Counter

import networkx as nx
import numpy as np
import pytest
import scipy.spatial
import torch
from reference import complexes, lifts, matrices
from samples import Packed, as_data, contents, mixed_graphs, named_tuples, random_graph
from torch_geometric.data import Batch, Data
from torch_geometric.data.hypergraph_data import HyperGraphData
from torch_geometric.loader import DataLoader

import relcore

SPHERE = torch.tensor([[0, 2, 1], [0, 1, 3], [1, 2, 3], [2, 0, 3]])


def network(data):
    graph = nx.empty_graph(data.num_nodes)
    graph.add_edges_from(data.edge_index.T.tolist())
    return graph


def rings(data, longest=7):
    return nx.chordless_cycles(network(data), longest)


def hypergraph(seed, device="cpu"):
    rng = random.Random(seed)
    n = rng.randint(2, 7)
    members = [rng.sample(range(n), rng.randint(1, n)) for _ in range(rng.randint(1, 5))]
    members.append(members[0])
    pairs = [(v, e) for e, own in enumerate(members) for v in own]
    data = Data(
        x=torch.randn(n, 2),
        hyperedge_index=torch.tensor(pairs).T,
        hyperedge_attr=torch.randn(len(members), 3),
        hyperedge_weight=torch.rand(len(members)),
        y=torch.tensor([seed % 2]),
    )
    return data.to(device), members


@pytest.mark.parametrize("spelling", [list, sorted, frozenset, torch.tensor, np.array])
def test_chordless_cycles_give_the_ring_lift(spelling, device):
    graphs = [as_data(random_graph(seed), device) for seed in range(12)]
    s = relcore.lift(graphs, lambda data: map(spelling, rings(data)))
    for own, expected, data in zip(s, relcore.lift(graphs, "ring"), graphs, strict=True):
        assert named_tuples(own) == named_tuples(expected)
        cycles = [cell for cell in own.cells() if len(cell) > 2]
        assert all(network(data).has_edge(*side) for c in cycles for side in lifts.sides(c))
    b1, b2 = (s.boundary_matrix(k).to_dense() for k in (1, 2))
    assert b2.any()
    assert not (b1 @ b2).any()


@pytest.mark.parametrize("seed", range(40))
def test_any_sets_have_their_maximal_cells_as_faces(seed):
    rng, graph = random.Random(seed), random_graph(seed, 8)
    given = {
        dim: [rng.sample(list(graph), rng.randint(1, len(graph))) for _ in range(rng.randint(0, 9))]
        for dim in rng.sample([2, 3, 4, 6], 3)
    }
    s = relcore.lift([nx.empty_graph(8), graph], lambda data: given)[1]
    cells = [(len(c) - 1, c) for c in lifts.clique_faces(graph, 1)]
    cells += {(dim, frozenset(cell)) for dim in given for cell in given[dim]}
    assert Counter(complexes.cells_of(s)) == Counter(cells)
    assert s.dim.tolist() == sorted(s.dim.tolist())
    for name, expected in lifts.relations(complexes.faces(cells)).items():
        assert complexes.tuples(s, name) == expected
    assert complexes.tuples(s, "2-up_incidence-0") == complexes.derived(
        cells, "up", "incidence", 0, 2
    )


def test_cliques_in_any_order_give_the_clique_lift():
    def cliques(data):
        found = [
            random.Random(0).sample(c, len(c)) for c in nx.enumerate_all_cliques(network(data))
        ]
        return {dim: [c for c in found if len(c) == dim + 1] for dim in (4, 2, 3)}

    graph = nx.gnp_random_graph(8, 0.8, 0)
    s = relcore.lift(graph, cliques)
    assert named_tuples(s) == named_tuples(relcore.lift(graph, "clique", max_dim=4))
    for k in (2, 3, 4):
        rows, columns = (s.dim == k - 1).numpy(), (s.dim == k).numpy()
        expected = complexes.boundary(s, k)[rows][:, columns]
        np.testing.assert_array_equal(s.boundary_matrix(k).to_dense(), expected)
        assert not (s.boundary_matrix(k - 1).to_dense() @ s.boundary_matrix(k).to_dense()).any()


def test_a_functional_group_is_a_cell_without_a_sign():
    s = relcore.lift(nx.path_graph(5), lambda data: [[0, 1, 2, 4]])
    boundary = s.relation("boundary").index
    assert [s.cells()[e] for e in boundary[1, boundary[0] == 9]] == [(4,), (0, 1), (1, 2)]
    assert s.boundary_matrix(1).shape == (5, 4)
    with pytest.raises(ValueError, match="entity 9, of dimension 2"):
        s.relation("hodge_laplacian-1")


def test_the_function_sees_each_graph_whole_and_cannot_change_it():
    graphs, seen = mixed_graphs(), []
    for i, data in enumerate(graphs):
        data.smiles, data.edge_weight = "C" * i, torch.rand(data.num_edges)

    def look(data, *, size):
        seen.append(
            (
                data.smiles,
                data.x.tolist(),
                data.edge_index.tolist(),
                data.edge_weight.tolist(),
                size,
            )
        )
        data.x = None
        return []

    for form in (graphs, Packed(graphs), Batch.from_data_list(graphs)):
        s = relcore.lift(form, look, size=3)
    assert seen[:5] == seen[5:10] == seen[10:]
    assert [each[:2] for each in seen[:5]] == [(g.smiles, g.x.tolist()) for g in graphs]
    assert s.recipe[0]["size"] == 3
    assert s.recipe[0]["kind"].endswith("look")


@pytest.mark.parametrize(
    ("result", "error", "message"),
    [
        ([[0, 1, 3]], IndexError, "graph 1 a cell with vertex 3"),
        ([[0, -1]], IndexError, "vertex -1"),
        ([[0, 1, 0]], ValueError, "vertex 0 twice"),
        ([[]], ValueError, "empty"),
        ([[0.0, 1.0]], TypeError, "vertex numbers"),
        ([0, 1, 2], TypeError, "vertex numbers"),
        (None, TypeError, "vertex numbers"),
        ({1: [[0, 2]]}, ValueError, "from 2"),
    ],
)
def test_bad_cells(result, error, message):
    with pytest.raises(error, match=message):
        relcore.lift([nx.path_graph(4), nx.path_graph(3)], lambda data: result)


def test_an_error_in_the_users_generator_is_theirs():
    def broken(data):
        yield len(5)

    with pytest.raises(TypeError, match=r"^object of type"):
        relcore.lift(nx.path_graph(3), broken)


@pytest.mark.parametrize("hops", [1, 2, 3, 50])
def test_balls_match_the_definition(hops, device):
    graphs = [random_graph(seed) for seed in range(10)]
    s = relcore.lift([as_data(g, device) for g in graphs], "khop", hops=hops)
    for graph, own in zip(graphs, s, strict=True):
        balls = [tuple(sorted(nx.ego_graph(graph, v, hops))) for v in graph]
        assert own.cells() == [(v,) for v in graph] + balls
        pairs = [[len(graph) + e, v] for e, ball in enumerate(balls) for v in ball]
        assert own.relation("up_incidence-0").index.T.tolist() == pairs
        means = torch.stack([own.x[list(ball)].mean(0) for ball in balls])
        torch.testing.assert_close(own.x[len(graph) :], means)


@pytest.mark.parametrize("hops", [1, 2])
def test_balls_that_cannot_fit_are_refused(hops, monkeypatch):
    graph = as_data(nx.star_graph(100_000))
    monkeypatch.setenv("RELCORE_MEMORY_LIMIT", "0.1" if hops == 2 else "0.005")
    with pytest.raises(relcore.SizeLimitError):
        relcore.lift(graph, "khop", hops=hops)


def test_hypergraphs_batch_with_their_features(device):
    graphs, members = zip(*(hypergraph(seed, device) for seed in range(6)))
    s = relcore.lift(list(graphs), "hypergraph")
    for data, listed, own in zip(graphs, members, s, strict=True):
        assert own.cells()[data.num_nodes :] == list(map(tuple, listed))
        assert torch.equal(own.edge_attr[own.dim == 1], data.hyperedge_attr)
        assert torch.equal(own.hyperedge_weight[own.dim == 1], data.hyperedge_weight)


def test_all_forms_of_hypergraphs():
    graphs = [hypergraph(seed)[0] for seed in range(6)]
    own_class = [
        HyperGraphData(
            g.x, g.hyperedge_index, g.hyperedge_attr, g.y, edge_weight=g.hyperedge_weight
        )
        for g in graphs
    ]
    expected, transform = relcore.lift(graphs, "hypergraph"), relcore.transforms.Lift("hypergraph")
    for form in (
        Packed(graphs),
        Batch.from_data_list(graphs),
        own_class,
        Batch.from_data_list(own_class),
        [Batch.from_data_list(graphs[:2]), Packed(graphs)[2:]],
    ):
        assert contents(relcore.lift(form, "hypergraph")) == contents(expected)
    (batch,) = DataLoader([transform(data) for data in graphs], batch_size=6)
    assert contents(relcore.from_pyg(batch)) == contents(expected)
    model = relcore.nn.Model("cin++", expected, 2, hidden=8).eval()
    torch.testing.assert_close(model(batch), torch.cat([model(each) for each in expected]))


def test_empty_hyperedges_keep_their_rows():
    data = Data(
        hyperedge_index=torch.tensor([[3, 0, 1], [2, 0, 2]]), hyperedge_attr=torch.arange(4.0)
    )
    data.incidence_weight = torch.rand(3)
    s = relcore.lift(data, "hypergraph", features="sum")
    assert s.cells()[4:] == [(0,), (), (3, 1), ()]
    assert s.edge_attr[4:, 0].tolist() == [0, 1, 2, 3]
    assert s.pool(torch.ones(4)).tolist()[4:] == [1, 0, 1, 0]
    assert torch.equal(s.hyperedge_index, data.hyperedge_index)


def test_targets_on_hyperedges():
    graphs = [hypergraph(seed)[0] for seed in range(4)]
    for data in graphs:
        data.y = torch.arange(len(data.hyperedge_attr))
    s = relcore.lift(graphs, "hypergraph")
    assert torch.equal(s.y[s.dim == 1], torch.cat([data.y for data in graphs]))
    assert (s.y[s.dim == 0] == -100).all()


@pytest.mark.parametrize(
    ("kind", "attributes", "error", "message"),
    [
        ("hypergraph", {}, ValueError, "hyperedge_index"),
        ("hypergraph", {"hyperedge_index": [[0, 3], [0, 0]]}, IndexError, "hyperedge_index"),
        ("hypergraph", {"hyperedge_index": [[0, 0], [0, 0]]}, ValueError, "twice"),
        ("hypergraph", {"hyperedge_index": [[0], [-1]]}, IndexError, "hyperedges"),
        ("hypergraph", {"hyperedge_index": [[0], [2**40]]}, relcore.SizeLimitError, "from 0"),
        (
            "hypergraph",
            {"hyperedge_index": [[0], [3]], "hyperedge_attr": [1, 2, 3]},
            ValueError,
            "attr",
        ),
        ("hypergraph", {"hyperedge_index": [[0, 1]]}, ValueError, "shape"),
        ("clique", {"hyperedge_index": [[0], [0]]}, TypeError, '"hypergraph"'),
        ("mesh", {}, ValueError, "face"),
        ("mesh", {"face": [[0], [1], [3]]}, IndexError, "face"),
        ("mesh", {"face": [[0], [1], [1]]}, ValueError, "twice"),
        ("mesh", {"face": [[0, 1, 2]]}, ValueError, "shape"),
        ("mesh", {"face": [[0], [1], [2], [0]]}, ValueError, "dim=3"),
        ("ring", {"face": [[0], [1], [2]]}, TypeError, '"mesh"'),
    ],
)
@pytest.mark.parametrize("copies", [1, 2])
def test_bad_hypergraphs_and_meshes(kind, attributes, error, message, copies):
    data = Data(num_nodes=3, **{key: torch.tensor(value) for key, value in attributes.items()})
    with pytest.raises(error, match=message):
        relcore.lift([data] * copies, kind)


def test_a_closed_surface_keeps_its_orientation(device):
    data = Data(pos=torch.randn(4, 3), face=SPHERE.T, face_area=torch.rand(4)).to(device)
    s = relcore.lift([data, data], "mesh")
    assert s[1].cells()[10:] == list(map(tuple, SPHERE.tolist()))
    assert torch.equal(s[1].face_area[10:], data.face_area)
    assert torch.equal(s[1].pos, data.pos)
    for each in (s, relcore.from_cells(SPHERE), relcore.from_cells([*SPHERE.tolist(), [1, 2, 0]])):
        assert not each.boundary_matrix(2).to_dense().sum(1).any()


def test_a_mesh_fills_no_hole_and_keeps_its_edges_data():
    face, edges = SPHERE[:3].T, torch.tensor([[4, 1], [0, 0]])
    s = relcore.lift(Data(face=face, edge_index=edges, edge_attr=torch.tensor([5.0, 7.0])), "mesh")
    assert s.dim.bincount().tolist() == [5, 7, 3]
    values = dict(zip(s.cells(), s.edge_attr.view(-1).tolist()))
    assert {cell: value for cell, value in values.items() if value} == {(0, 4): 5, (0, 1): 7}


def test_tetrahedra_and_quadrilaterals():
    points = np.random.default_rng(0).random((12, 3))
    tetrahedra = scipy.spatial.Delaunay(points).simplices
    is_flipped = np.linalg.det(points[tetrahedra[:, 1:]] - points[tetrahedra[:, :1]]) < 0
    tetrahedra[is_flipped] = tetrahedra[is_flipped][:, [1, 0, 2, 3]]
    data = Data(face=torch.tensor(tetrahedra).T, num_nodes=12)
    s = relcore.lift([data, data], "mesh", dim=3)[1]
    assert named_tuples(s) == named_tuples(relcore.from_simplices(tetrahedra))
    hull = s.boundary_matrix(3).to_dense().sum(1)
    assert hull.abs().sum() == len(scipy.spatial.ConvexHull(points).simplices)
    quad = relcore.lift(Data(face=torch.tensor([[0], [2], [1], [3]])), "mesh", dim=2)
    assert quad.cells()[4:] == [(0, 2), (0, 3), (1, 2), (1, 3), (0, 2, 1, 3)]


def test_a_polygon_is_bounded_by_its_sides_alone():
    s = relcore.from_cells([[0, 1, 2, 3], [0, 2, 1, 3], [3, 2, 1, 0]])
    assert s.dim.bincount().tolist() == [4, 6, 2]
    assert s.boundary_matrix(2).to_dense().abs().sum(0).tolist() == [4, 4]


def test_vietoris_rips_is_the_clique_lift_of_a_radius_graph():
    gudhi = pytest.importorskip("gudhi")
    points = np.random.default_rng(0).random((40, 2))
    edges = scipy.spatial.KDTree(points).query_pairs(0.25, output_type="ndarray").T
    tree = gudhi.RipsComplex(points=points, max_edge_length=0.25).create_simplex_tree(3)
    s = relcore.from_simplices(tree)
    assert named_tuples(s) == named_tuples(relcore.lift(edges, "clique", max_dim=3, num_nodes=40))
    assert s.filtration.tolist() == [tree.filtration(cell) for cell in s.cells()]


def new_structures():
    graphs = [as_data(nx.barbell_graph(3, n)) for n in (1, 3)]
    mesh = Data(face=torch.tensor([[i, i + 1, i + 2] for i in range(6)]).T)
    return {
        "groups": relcore.lift(graphs, lambda data: {2: [[0, 1, 2], [2, 4]], 3: [[0, 1, 2, 6]]}),
        "khop": relcore.lift(graphs, "khop"),
        "hypergraph": relcore.lift([hypergraph(seed)[0] for seed in range(3)], "hypergraph"),
        "mesh": relcore.lift([mesh, mesh], "mesh"),
        "derived": relcore.lift(graphs, relations=["hodge_laplacian-0", "2-up_adjacency-0"]),
    }


@pytest.mark.parametrize("kind", ["groups", "khop", "hypergraph", "mesh", "derived"])
def test_the_analyses_work_on_each_kind(kind):
    s = new_structures()[kind]
    listed = s.with_relations(
        {k: relcore.Relation(r.index, r.weight) for k, r in s.relations.items()}
    )
    counts = matrices.collapsed([r.index for r in s.relations.values()], s.num_entities)
    np.testing.assert_array_equal(s.to_scipy().toarray(), counts)
    for name in ("af4", "balanced", "ollivier"):
        torch.testing.assert_close(
            relcore.curvature(s, name), relcore.curvature(scipy.sparse.csr_array(counts), name)
        )
    for method in relcore.rewiring.METHODS:
        added = relcore.rewire(s, method, 2).relations["rewired"].index
        assert not counts[*added].any()
        assert torch.equal(added, relcore.rewire(listed, method, 2).relations["rewired"].index)
    assert contents(relcore.prune(s, 2)) == contents(relcore.prune(listed, 2))
    torch.testing.assert_close(
        *(relcore.influence(each).power(2).to_dense() for each in (s, listed))
    )
    assert torch.equal(*(relcore.colour_refinement(each).entities for each in (s, listed)))
    assert relcore.report.diagnose(s).to_dict()["num_vertices"] == s.num_vertices


def test_the_diagnosis_of_balls_is_about_the_graphs_edges():
    report = relcore.report.diagnose(relcore.lift(nx.path_graph(6), "khop")).to_dict()
    assert report["num_edges"] == 5


def test_cell_order_ignores_the_listing():
    cells = list(itertools.combinations(range(5), 3))
    first, second = (
        relcore.lift(nx.complete_graph(5), lambda data, c=c: c) for c in (cells, cells[::-1] * 2)
    )
    assert first.cells() == second.cells()
