"""Inputs of the kinds that have tripped other libraries."""

import networkx as nx
import pytest
import torch
from samples import as_data, mixed_graphs, pairs, shuffled
from torch_geometric.data import Data

import relcore
from relcore import Relation, aggregate
from relcore.nn import MODELS, Model
from relcore.report import diagnose

NAMES = [name for name in MODELS if name != "kgnn"]


@pytest.mark.parametrize("labels", [(1000, 7, 64), ("b", "NA", "007")])
def test_a_triangle_on_any_labels(labels):
    a, b, c = labels
    s = relcore.lift(nx.Graph([(c, a), (b, c), (a, b)]), "clique")
    assert s.dim.bincount().tolist() == [3, 3, 1]
    assert not (s.boundary_matrix(1).to_dense() @ s.boundary_matrix(2).to_dense()).any()
    assert {name for pair in diagnose(s).to_dict()["bottlenecks"] for name in pair} == set(
        map(str, labels)
    )


def test_loops_repeats_and_one_way_edges(device):
    edges = torch.tensor([[0, 1, 2, 3, 1, 0], [1, 2, 3, 0, 1, 1]], device=device)
    assert relcore.lift(edges, "ring").dim.bincount().tolist() == [4, 4, 1]


@pytest.mark.parametrize(
    "graph", [nx.path_graph(3), nx.empty_graph(2), nx.empty_graph(1), nx.empty_graph(0)]
)
@pytest.mark.parametrize("name", NAMES)
def test_layers_on_empty_relations_and_lone_cells(graph, name, device):
    s = relcore.lift(as_data(graph, device), "clique")
    assert [r.index.shape[0] for r in s.relations.values()] == [2, 2, 3, 3]
    assert graph.edges or all(r.index.shape[1] == 0 for r in s.relations.values())
    for per_dimension in (False,) if name in relcore.nn.model.ON_HYPEREDGES else (False, True):
        model = Model(name, s, 2, hidden=4, layers=2, per_dimension=per_dimension).to(device)
        out = model(s)
        out.sum().backward()
        assert out.shape == (1, 2)
        assert all(
            t.isfinite().all()
            for t in [
                out,
                *model.buffers(),
                *(p.grad for p in model.parameters() if p.grad is not None),
            ]
        )


@pytest.mark.parametrize("name", NAMES)
def test_each_graph_of_a_batch_is_on_its_own(name, device):
    graphs = [
        as_data(g, device)
        for g in (nx.cycle_graph(3), nx.path_graph(3), nx.empty_graph(1), nx.cycle_graph(4))
    ]
    s = relcore.lift(graphs, "ring")
    assert s.dim.bincount().tolist() == [11, 9, 2]
    model = Model(name, s, 3, hidden=8).to(device).eval()
    torch.testing.assert_close(
        model(s), torch.cat([model(relcore.lift(g, "ring")) for g in graphs])
    )


def test_upper_tuples_of_k4():
    s = relcore.lift(nx.complete_graph(4), "clique")
    index = s.relations["upper"].index
    among_edges = {tuple(row) for row in index[:, s.dim[index[0]] == 1].T.tolist()}
    assert len(among_edges) == 24
    assert all(a != b and (b, a, cell) in among_edges for a, b, cell in among_edges)


def test_rings_that_share_two_edges():
    s = relcore.lift(nx.complete_bipartite_graph(2, 3), "ring")
    index = s.relations["lower"].index
    among_rings = index[:2, s.dim[index[0]] == 2]
    assert (int((s.dim == 2).sum()), among_rings.shape[1], among_rings.unique(dim=1).shape[1]) == (
        3,
        12,
        6,
    )


@pytest.mark.parametrize(
    "options", [{}, {"reduce": "mean"}, {"reduce": "max"}, {"activation": "relu"}]
)
def test_row_zero_receives(options, device):
    relation = Relation(torch.tensor([[1], [0]], device=device))
    assert aggregate(relation, torch.tensor([1.0, 10.0], device=device), **options).tolist() == [
        0,
        1,
    ]


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64])
def test_edge_features_follow_their_edges(dtype, device):
    edges = torch.tensor([[2, 0, 1, 2, 0, 1], [1, 2, 0, 0, 1, 2]])
    data = Data(
        edge_index=edges, edge_attr=(10 * edges.amin(0) + edges.amax(0)).to(dtype), num_nodes=3
    )
    s = relcore.lift(data.to(device), "clique")
    assert {
        cell: value for cell, (value,) in zip(s.cells(), s.edge_attr.tolist()) if len(cell) == 2
    } == {(0, 1): 1, (0, 2): 2, (1, 2): 12}


@pytest.mark.parametrize("size", [40, 20_000])
def test_one_long_ring(size):
    assert relcore.lift(nx.cycle_graph(size), "ring", max_size=size).num_entities == 2 * size + 1


def test_ollivier_divides_by_the_distance():
    edges = torch.tensor([[0, 0, 1], [1, 2, 2]])
    assert relcore.curvature(edges, "ollivier", lengths=[5, 1, 1]).values[0] == pytest.approx(0.5)
    assert relcore.curvature(
        edges, "ollivier", lengths=[1000] * 3
    ).values.tolist() == pytest.approx([0.5] * 3)


def test_fosr_with_an_isolated_vertex():
    s = relcore.rewire(relcore.lift(torch.tensor([[0, 1, 3], [1, 3, 4]]), "none"), "fosr", 1)
    assert s.num_entities == 5
    assert 2 in pairs(s)[0]


@pytest.mark.parametrize("method", relcore.rewiring.METHODS)
def test_only_free_pairs_are_added(method):
    assert pairs(relcore.rewire(nx.complete_graph(3), method, 10**12)) == []
    assert set(pairs(relcore.rewire(nx.path_graph(4), method, 10**12))) <= {(0, 2), (0, 3), (1, 3)}


@pytest.mark.parametrize("method", ["sdrf", "afr3", "afr4", "borf"])
def test_the_bridge_comes_first_under_any_numbering(method):
    for seed in range(6):
        graph, numbers = shuffled(nx.barbell_graph(4, 0), seed)
        (pair,) = pairs(relcore.rewire(graph, method, 1, seed))
        assert len(set(pair) & set(numbers[:4])) == 1


@pytest.mark.parametrize("method", relcore.rewiring.METHODS)
def test_one_seed_gives_one_result_at_any_thread_count(method):
    graphs = [nx.gnm_random_graph(30, 50, seed) for seed in range(20)]
    large = [] if method == "gtr" else [nx.gnm_random_graph(3000, 40_000, 0)]
    threads, results = torch.get_num_threads(), []
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            results.append(
                [pairs(relcore.rewire(each, method, 3, seed=7)) for each in (graphs, *large)]
            )
    finally:
        torch.set_num_threads(threads)
    assert results[0] == results[1]


@pytest.mark.parametrize("activation", [None, "relu"])
def test_a_hub_repeats_bit_for_bit(activation, device):
    s = relcore.lift(as_data(nx.star_graph(10_000), device, 16), "clique")
    x, seed = s.x.clone().requires_grad_(), torch.randn_like(s.x)

    def both_ways():
        out = aggregate(s.relations["coboundary"], x, activation=activation) + aggregate(
            s.relations["lower"], (None, x, x), activation=activation
        )
        return torch.cat([out, *torch.autograd.grad(out, x, seed)])

    first = both_ways()
    assert all(torch.equal(first, both_ways()) for _ in range(19))


def test_two_relations_under_the_default_compiler(device):
    torch.compiler.reset()
    s = relcore.lift(mixed_graphs(device), "ring")

    def function(x, s):
        return aggregate(s.relations["boundary"], x, "max") + aggregate(
            s.relations["upper"], (None, x, x), "mean", "relu"
        )

    compiled = torch.compile(function, fullgraph=True)
    for batch in (s[[0, 1]], s[[0, 3, 4]]):
        x = torch.randn(batch.num_entities, 4, device=device, requires_grad=True)
        torch.testing.assert_close(
            *(
                [out, *torch.autograd.grad(out.square().sum(), x)]
                for out in (compiled(x, batch), function(x, batch))
            )
        )


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
def test_any_layout_and_type_gives_the_same_answer(dtype, device):
    edges = as_data(nx.wheel_graph(6), device).edge_index
    x = torch.randint(8, (6, 8), device=device).float()
    expected = relcore.lift(
        Data(x=x[:, ::2].contiguous(), edge_index=edges), "ring", features="sum"
    )
    s = relcore.lift(
        Data(x=x.to(dtype)[:, ::2], edge_index=edges.T.contiguous().int().T), "ring", features="sum"
    )
    assert s.x.dtype == dtype
    assert torch.equal(s.x.float(), expected.x)
    relation = Relation(s.relations["boundary"].index.T.contiguous().int().T)
    assert torch.equal(
        aggregate(relation, s.x.T.contiguous().T).float(),
        aggregate(expected.relations["boundary"], expected.x),
    )
