import networkx as nx
import numpy as np
import pytest
import scipy.sparse
import torch
from samples import Packed, as_data, contents, mixed_graphs, named_tuples
from torch_geometric.data import Batch, Data, HeteroData

import relcore


def test_all_forms_of_one_graph():
    graph = nx.wheel_graph(6)
    graph.add_node(6)
    edges, matrix = as_data(graph).edge_index, nx.to_scipy_sparse_array(graph)
    with_zero = scipy.sparse.coo_matrix(([*np.ones(10), 0], np.c_[edges.numpy(), [1, 6]]), (7, 7))
    forms = [
        nx.DiGraph(graph),
        nx.MultiGraph(graph),
        matrix,
        matrix.tocsc(),
        with_zero,
        as_data(graph, channels=0),
        [graph],
    ]
    expected = contents(relcore.lift(graph, "ring"))
    for form in forms:
        s = relcore.lift(form, "ring")
        s.weight = None  # a matrix's entries
        assert contents(s) == expected
    for form in (edges, edges.numpy(), edges.numpy()[::-1].astype(np.uint16), [edges]):
        assert contents(relcore.lift(form, "ring", num_nodes=7)) == expected


@pytest.mark.parametrize("channels", [0, 3])
def test_all_forms_of_a_data_set(channels, monkeypatch):
    graphs = mixed_graphs(channels=channels)
    for data in graphs:
        data.edge_attr, data.train_mask = (
            torch.randn(data.num_edges, 2),
            torch.rand(data.num_nodes) < 0.5,
        )
    expected = relcore.lift(graphs, "ring")
    assert contents(expected) == contents(
        relcore.pack([relcore.lift(data, "ring") for data in graphs])
    )
    dataset, order = Packed(graphs), [4, 2, 0]
    forms = [
        Batch.from_data_list(graphs),
        Packed(graphs, lambda data: data),
        [Batch.from_data_list(graphs[:2]), dataset[2:4], graphs[4]],
    ]
    assert all(contents(relcore.lift(form, "ring")) == contents(expected) for form in forms)
    assert contents(relcore.lift(torch.utils.data.Subset(dataset, order), "ring")) == contents(
        expected[order]
    )
    monkeypatch.setattr(
        "torch_geometric.data.in_memory_dataset.separate", None
    )  # no graph is unpacked
    assert contents(relcore.lift(Packed(graphs), "ring")) == contents(expected)
    assert contents(relcore.lift(Packed(graphs)[order], "ring")) == contents(expected[order])


def test_a_data_sets_transform_is_applied():
    s = relcore.lift(
        Packed(
            mixed_graphs(), lambda data: data.update({"x": torch.full((data.num_nodes, 1), 7.0)})
        ),
        "clique",
    )
    assert s.x.unique().tolist() == [7]


def test_inputs_are_not_modified():
    data = Data(
        x=torch.randn(3, 2),
        edge_index=torch.tensor([[2, 1, 1], [0, 1, 0]]),
        edge_attr=torch.randn(3),
        y=torch.tensor([1]),
    )
    before = data.clone()
    s = relcore.prune(relcore.rewire(relcore.transforms.Lift("ring")(data)))
    s.y = torch.tensor([0])
    assert data.keys() == before.keys()
    assert all(torch.equal(data[key], before[key]) for key in data.keys())  # noqa: SIM118


def test_networkx_attributes():
    graph = nx.Graph(y=1)
    graph.add_nodes_from([("b", {"x": [1.0, 2.0]}), ("a", {"x": [3.0, 4.0]})])
    graph.add_edge("a", "b", edge_attr=0.5)
    s = relcore.lift(graph, "clique")
    assert (s.x.tolist(), s.edge_attr.view(-1).tolist(), s.y.tolist(), s.labels) == (
        [[1, 2], [3, 4], [2, 3]],
        [0, 0, 0.5],
        [1],
        [["b", "a"]],
    )


def test_several_targets_for_each_graph():
    graphs = [as_data(nx.path_graph(size), y=torch.randn(3)) for size in (2, 3, 5)]
    assert torch.equal(relcore.lift(graphs, "none")[[2]].y, graphs[2].y[None])


@pytest.mark.parametrize(
    ("graphs", "options", "error"),
    [
        ("MUTAG", {}, TypeError),
        ([[0, 1], [1, 2]], {}, TypeError),
        (HeteroData(), {}, TypeError),
        (torch.tensor([[0.0], [1.0]]), {}, TypeError),
        (torch.tensor([[0, 1], [1, 2], [2, 3]]), {}, ValueError),
        (torch.tensor([[0], [-1]]), {}, IndexError),
        (torch.tensor([[0], [3]]), {"num_nodes": 3}, IndexError),
        (torch.tensor([[0], [2**40]]), {}, relcore.SizeLimitError),
        ([Data(x=torch.ones(2, 1), edge_index=torch.tensor([[0], [2]]))] * 2, {}, IndexError),
        (Data(x=torch.ones(2, 1), num_nodes=3), {}, ValueError),
        (Data(x=-torch.ones(2, 1, dtype=torch.long)), {}, ValueError),
        ([as_data(nx.path_graph(2), channels=c) for c in (1, 2)], {}, ValueError),
        ([as_data(nx.path_graph(2)), nx.path_graph(2)], {}, ValueError),
        (scipy.sparse.csr_array((2, 3)), {}, ValueError),
    ],
)
def test_bad_graphs(graphs, options, error):
    with pytest.raises(error):
        relcore.lift(graphs, "clique", **options)


def assert_chain_complex(s):
    for k in range(1, s.max_dim):
        assert not (s.boundary_matrix(k).to_dense() @ s.boundary_matrix(k + 1).to_dense()).any()


def test_simplices_equal_the_clique_lift():
    graph, x = nx.gnp_random_graph(10, 0.65, 1), torch.randn(10, 2)
    expected = relcore.lift(Data(x=x, edge_index=as_data(graph).edge_index), "clique", max_dim=9)
    s = relcore.from_simplices(nx.find_cliques(graph), x)
    assert s.max_dim > 2
    assert named_tuples(s) == named_tuples(expected)
    torch.testing.assert_close(s.x, torch.stack([x[list(cell)].mean(0) for cell in s.cells()]))
    assert_chain_complex(s)


def test_a_hollow_triangle_stays_hollow():
    gudhi = pytest.importorskip("gudhi")
    tree = gudhi.SimplexTree()
    for simplex in ([7, 64], [64, 1000], [7, 1000], [5]):
        tree.insert(simplex)
    s = relcore.from_simplices(tree)
    assert (s.dim.bincount().tolist(), s.labels) == ([4, 3], [[5, 7, 64, 1000]])


def test_cells_equal_the_ring_lift():
    graph = nx.wheel_graph(6)
    graph.add_edge(5, 6)
    rings = list(nx.chordless_cycles(graph))
    s = relcore.from_cells([*rings, rings[0][::-1], (6, 5)])
    assert named_tuples(s) == named_tuples(relcore.lift(graph, "ring"))
    assert_chain_complex(s)


def test_hyperedges():
    s = relcore.from_hyperedges([["a", "b", "c"], ["c", "d"], ["d", "c"]])
    assert s.cells()[4:] == [(0, 1, 2), (2, 3), (2, 3)]
    assert {name: len(r) for name, r in s.relations.items()} == {
        "boundary": 7,
        "coboundary": 7,
        "lower": 8,
        "upper": 10,
    }
    with pytest.raises(ValueError, match="simplicial or cell complex"):
        s.boundary_matrix(1)


def test_typed_edges_keep_pygs_direction():
    data = Data(
        x=torch.randn(3, 2),
        edge_index=torch.tensor([[0, 1, 2], [1, 2, 2]]),
        edge_type=torch.tensor([1, 0, 1]),
    )
    s = relcore.from_edge_types([data, data], names=["cites", "likes"])
    assert s.relations["likes"].index.tolist() == [[1, 2, 4, 5], [0, 2, 3, 5]]
    assert contents(s[1]) == contents(relcore.from_edge_types(data, names=["cites", "likes"]))


def test_bad_complexes():
    with pytest.raises(ValueError, match="distinct"):
        relcore.from_simplices([[0, 0, 1]])
    with pytest.raises(relcore.SizeLimitError):
        relcore.from_simplices([range(80)])
    assert relcore.from_simplices([]).num_entities == relcore.from_cells([]).num_entities == 0


def test_refinement_sees_rings_where_graphs_look_alike():
    graphs = [
        nx.cycle_graph(6),
        nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3)),
        nx.circulant_graph(6, [5]),
    ]
    assert relcore.colour_refinement(graphs).graphs.tolist() == [0, 0, 0]
    s = relcore.lift(graphs, "ring")
    first, second, third = relcore.colour_refinement(s).graphs.tolist()
    assert first == third != second
    listed = s.with_relations({name: relcore.Relation(r.index) for name, r in s.relations.items()})
    assert torch.equal(
        relcore.colour_refinement(listed).entities, relcore.colour_refinement(s).entities
    )
    path = relcore.colour_refinement(nx.path_graph(7)).entities.tolist()
    assert path == path[::-1]
    assert len(set(path)) == 4


def test_a_batch_knows_whose_targets_it_holds():
    graphs = [as_data(nx.path_graph(n), y=torch.rand(3)) for n in (2, 4, 3, 3)]
    assert relcore.lift(Batch.from_data_list(graphs)).graph_data["y"].shape == (4, 3)


@pytest.mark.parametrize("key", ["node_feat", "node_type", "test_mask"])
def test_isolated_vertices_are_counted_by_their_data(key):
    data = Data(edge_index=torch.tensor([[0, 1], [1, 2]]), **{key: torch.zeros(5)})
    assert relcore.lift(data).num_vertices == 5


def test_what_is_no_plain_graph_is_refused():
    with pytest.raises(TypeError, match="mesh"):
        relcore.lift(Data(pos=torch.rand(3, 3), face=torch.tensor([[0], [1], [2]])))
    with pytest.raises(TypeError, match="homogeneous"):
        relcore.lift([HeteroData(), HeteroData()])


def test_only_a_lift_needs_networkx_features():
    graph = nx.path_graph(3)
    nx.set_node_attributes(graph, {1: "a", 2: "b"}, "x")
    assert relcore.curvature(graph, "forman").values.tolist() == [1, 1]
    with pytest.raises(ValueError, match="every node"):
        relcore.lift(graph)


def test_named_hyperedges():
    s = relcore.from_hyperedges({"e1": ["a", "b"], "e2": ["b", "c", "d"]}, hyperedge_attr=[0.5, 2])
    assert (s.hyperedge_names, s.edge_attr[4:, 0].tolist()) == ([["e1", "e2"]], [0.5, 2])
    assert (s.labels, s.cells()[4:]) == ([list("abcd")], [(0, 1), (1, 2, 3)])
