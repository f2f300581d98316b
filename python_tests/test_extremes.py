"""Hubs, long thin graphs and tight limits, where rounding, convergence and searches go wrong."""

import copy
import math
import random

import networkx as nx
import pytest
import torch
from reference import curvatures
from samples import as_data, pairs

import relcore
from relcore._ops import native, ops
from relcore.relations import collapse


def path(n):
    return torch.stack([torch.arange(n - 1), torch.arange(1, n)])


@pytest.mark.parametrize("n", [300, 3_000, 20_000, 50_000])
def test_the_gap_of_a_long_path(n):
    expected = 2 * math.sin(math.pi / (n - 1) / 2) ** 2
    gaps = relcore.spectral_gap([path(3), path(n)])
    assert gaps.tolist() == pytest.approx([1, expected], rel=1e-3)


def test_the_gap_among_crowded_eigenvalues():
    expected = 1 - 2 / 3 * math.cos(2 * math.pi / 10_000)
    assert relcore.spectral_gap(nx.wheel_graph(10_001)).item() == pytest.approx(expected, rel=1e-3)


def test_both_ways_to_a_small_gap_agree(monkeypatch):
    graph = nx.disjoint_union(nx.random_regular_graph(4, 300, 0), nx.path_graph(1200))
    graph.add_edge(0, 300)
    laplacian = torch.tensor(nx.normalized_laplacian_matrix(graph).toarray())
    expected = pytest.approx(torch.linalg.eigvalsh(laplacian)[1].item(), rel=1e-3)
    assert relcore.spectral_gap(graph).item() == expected
    monkeypatch.setitem(relcore.spectral_gap.__globals__, "_MOST_FACTOR_FLOPS", 0)
    assert relcore.spectral_gap(graph).item() == expected


def test_the_op_gives_no_unconverged_gap():
    s = relcore.lift(path(5_000), "none")
    adjacency, weight = collapse(s)
    assert ops.spectral_gap(*adjacency, weight, s.ptr, 500).isnan().all()


@pytest.mark.parametrize("hub", [0, 100_000])
@pytest.mark.parametrize("way", ["merged", "unmerged", "unfused"])
def test_a_hub_costs_no_accuracy_wherever_it_stands(hub, way, monkeypatch):
    leaves = torch.arange(100_000) + (hub == 0)
    s = relcore.lift(torch.stack([torch.full_like(leaves, hub), leaves]), "none")
    model = relcore.nn.Model("cin", s, 2, hidden=16, layers=2, dropout=0, readout="node")
    expected = copy.deepcopy(model).double()(s)
    monkeypatch.setattr(relcore.engine.entry._mode, "fuses", way != "unfused")
    out = model.head(model.propagate(model.encoder(s), s), s) if way == "unmerged" else model(s)
    assert (out - expected).abs().max() < 5e-6 * expected.abs().max()


@pytest.mark.parametrize("width", [1, 5, 70])
@pytest.mark.parametrize("reduce", ["sum", "max"])
def test_long_sums_keep_their_digits(width, reduce):
    n = 30_001
    relation = relcore.Relation(torch.stack([torch.zeros(n, dtype=torch.long), torch.arange(n)]))
    x = 0.1 + torch.rand(n, width) * 1e-4
    expected = x.double().sum(0) if reduce == "sum" else x.double().amax(0)
    found = relcore.aggregate(relation, x, reduce)[0].double()
    torch.testing.assert_close(found, expected, rtol=1e-6, atol=0)


def with_hubs(seed):
    """Hubs among quiet vertices, whose edges are measured without walking the hubs'."""
    rng, graph = random.Random(seed), nx.gnm_random_graph(700, 450, seed)
    for hub, degree in ((5, 400), (350, 140)):
        graph.add_edges_from((hub, v) for v in rng.sample(range(700), degree) if v != hub)
    return graph


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("kind", "alpha"), [("balanced", 0), ("ollivier", 0), ("ollivier", 0.5)])
def test_curvature_around_hubs(kind, alpha, seed):
    graph = with_hubs(seed)
    edge_index, values = relcore.curvature(graph, kind, alpha=alpha)
    options = {"alpha": alpha} if kind == "ollivier" else {}
    for i in random.Random(seed).sample(range(len(values)), 150):
        expected = getattr(curvatures, kind)(graph, *edge_index[:, i].tolist(), **options)
        assert values[i].item() == pytest.approx(float(expected), abs=1e-9)


def test_borf_around_hubs_supports_the_least_curved_edge():
    graph = with_hubs(0)
    s = relcore.lift(graph, "none")
    added, treated, curvature, _ = ops.rewire_borf(*collapse(s)[0], s.ptr, 8)
    assert added.shape == (2, 8)
    for (p, q), (u, v), value in zip(added.T.tolist(), treated.T.tolist(), curvature.tolist()):
        assert value == pytest.approx(curvatures.ollivier(graph, u, v))
        assert value == pytest.approx(relcore.curvature(graph, "ollivier").values.min().item())
        assert not graph.has_edge(p, q)
        assert (p in graph[u] and q in graph[v]) or (q in graph[u] and p in graph[v])
        graph.add_edge(p, q)


def test_a_large_star_is_left_as_it_is():
    s = relcore.lift(as_data(nx.star_graph(50_000)), "none")
    assert pairs(relcore.rewire(s, "borf")) == []
    assert len(relcore.prune(s).relations["upper"]) == 100_000


@pytest.mark.parametrize("seed", range(5))
def test_pruning_past_many_bridges_ends_in_a_spanning_forest(seed):
    graph = nx.gnm_random_graph(400, 330, seed)
    left = relcore.prune(relcore.lift(graph, "none"), 999).to_networkx()
    assert nx.is_forest(left)
    assert nx.number_connected_components(left) == nx.number_connected_components(graph)


@pytest.mark.parametrize("max_size", [14, 99])
@pytest.mark.parametrize("graph", [nx.grid_2d_graph(6, 7), nx.random_regular_graph(3, 40, 0)])
def test_long_rings_are_all_found(graph, max_size):
    graph = nx.convert_node_labels_to_integers(graph)
    cells = relcore.lift(graph, "ring", max_size=max_size).cells()
    rings = sorted(sorted(cell) for cell in cells if len(cell) > 2)
    assert rings == sorted(map(sorted, nx.chordless_cycles(graph, max_size)))


def test_endless_rings_are_refused(monkeypatch):
    monkeypatch.setenv("RELCORE_MEMORY_LIMIT", "1")
    with pytest.raises(relcore.SizeLimitError, match="max_size"):
        relcore.lift(nx.grid_2d_graph(30, 30), "ring", max_size=1000)


def test_betweenness_with_more_paths_than_a_double_counts():
    count = 1100  # diamonds in a row, with 2 ** count shortest paths from end to end
    graph = nx.empty_graph(3 * count + 1)
    graph.add_edges_from(
        (3 * i + e, 3 * i + m) for i in range(count) for e in (0, 3) for m in (1, 2)
    )
    s = relcore.lift(graph, "none")
    shares = ops.edge_betweenness(*collapse(s)[0], s.ptr)
    n = len(graph)
    # The first edge has half of vertex 0's paths to those beyond, and all or half of two more.
    assert shares[0].item() == pytest.approx(((n - 3) / 2 + 1.5) / (n * (n - 1) / 2))
    assert shares.isfinite().all()


@pytest.mark.parametrize(
    ("membership", "files", "room"),
    [
        ("0::/", {"memory.max": "900", "memory.stat": "anon 100\nfile 700"}, 800),
        ("0::/", {"memory.max": "max"}, math.inf),
        (
            "0::/slurm/job/step",
            {
                "slurm/job/step/memory.max": "max",
                "slurm/job/memory.max": "500",
                "slurm/job/memory.stat": "anon 200",
                "slurm/memory.max": "9000",
            },
            300,
        ),
        (
            "5:cpu,cpuacct:/a\n4:memory:/slurm/job\n0::/",
            {
                "memory/slurm/job/memory.limit_in_bytes": "9223372036854771712",
                "memory/slurm/memory.limit_in_bytes": "600",
                "memory/slurm/memory.stat": "rss 1\ntotal_rss 150",
            },
            450,
        ),
        ("4:memory:/docker/abc", {"memory/memory.limit_in_bytes": "700"}, 700),
    ],
)
def test_the_tightest_cgroup_counts(membership, files, room, tmp_path):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {**files, "proc/self/cgroup": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert native.module.room_in_cgroups(str(tmp_path)) == room
