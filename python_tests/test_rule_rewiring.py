"""The methods that take no budget: virtual, digl and laser."""

import networkx as nx
import numpy as np
import pytest
import torch
from reference import rewirings
from samples import as_data, contents, mixed_graphs, random_graph

import relcore
from relcore.nn import MODELS
from relcore.nn.model import ON_HYPEREDGES, ON_ORIENTED_CELLS
from relcore.rewiring.methods import WITHOUT_BUDGET

GRAPHS = [
    *(random_graph(seed, 30) for seed in range(4)),
    *map(nx.empty_graph, (0, 1, 3)),
    nx.cycle_graph(70),
    nx.star_graph(40),
    nx.barabasi_albert_graph(90, 2, seed=1),
]


def weights(s):
    return s.to_scipy("rewired").toarray()[: s.num_vertices, : s.num_vertices]


def assert_largest(found, exact, k, tolerance):
    is_kept = found > 0
    assert (is_kept.sum(1) <= k).all()
    np.testing.assert_allclose(found[is_kept], exact[is_kept], atol=tolerance)
    least = np.where(is_kept, exact, np.inf).min(1, initial=np.inf) * (is_kept.sum(1) == k)
    assert (np.where(is_kept, 0, exact) <= least[:, None] + 2 * tolerance).all()


@pytest.mark.parametrize(("kind", "k", "alpha"), [("none", 64, 0.15), ("clique", 5, 0.05)])
def test_digl_keeps_the_largest_of_the_inverse(kind, k, alpha, device):
    s = relcore.lift([as_data(graph, device) for graph in GRAPHS], kind)
    for graph, each in zip(GRAPHS, relcore.rewire(s, "digl", k=k, alpha=alpha).cpu()):
        assert_largest(weights(each), rewirings.diffusion(graph, alpha), k, 3e-6)


@pytest.mark.parametrize("eps", [1e-3, 1e-4, 1e-6])
def test_digl_on_a_large_graph_errs_by_eps_and_the_degrees(eps):
    graph = nx.barabasi_albert_graph(400, 2, seed=0)
    found, exact = weights(relcore.rewire(graph, "digl", k=16, eps=eps)), rewirings.diffusion(graph)
    roots = np.sqrt(rewirings.with_loops(graph).sum(1))
    assert (abs(found - exact) <= eps * np.outer(roots, roots) + 1e-6)[found > 0].all()
    assert_largest(found, exact, 16, eps * roots.max() ** 2)


@pytest.mark.parametrize(("kind", "radius", "rho"), [("none", 3, 0.5), ("clique", 10, 0.1)])
def test_laser_joins_the_least_walked(kind, radius, rho, device):
    s = relcore.lift([as_data(graph, device) for graph in GRAPHS], kind)
    for graph, each in zip(GRAPHS, relcore.rewire(s, "laser", radius=radius, rho=rho)):
        for r in range(2, radius + 1):
            arcs = each.relations[f"distance_{r}"].index.T.tolist()
            assert list(map(tuple, arcs)) == sorted(rewirings.laser(graph, r, rho))


@pytest.mark.parametrize("kind", ["none", "ring", "khop", "ksets"])
def test_the_virtual_entity_comes_last_and_the_rest_stays(kind, device):
    s = relcore.rewire(relcore.lift(mixed_graphs(), kind).to(device), "fosr", 1)
    grown = relcore.rewire(s, "virtual")
    for before, after in zip(s, grown):
        n, members = before.num_entities, range(before.num_vertices)
        members = members if s.has_vertex_entities else range(n)
        assert after.cells() == [*before.cells(), ()]
        assert after.dim.tolist() == [*before.dim.tolist(), s.max_dim + 1]
        assert torch.equal(after.x, torch.cat([before.x, before.x.new_zeros(1, 3)]))
        for name, relation in before.relations.items():
            assert torch.equal(after.relations[name].index, relation.index)
        arcs = [*([v, n] for v in members), *([n, v] for v in members)]
        assert after.relations["virtual"].index.T.tolist() == arcs
    assert contents(relcore.from_pyg(grown.to_pyg())) == contents(grown)
    assert torch.equal(relcore.encode(grown, "rwse").rwse, relcore.encode(s, "rwse").rwse)


@pytest.mark.parametrize("method", WITHOUT_BUDGET)
def test_every_model_that_hears_relations_hears_them(method):
    s = relcore.rewire(relcore.lift(mixed_graphs(), "ring"), method)
    silent = {
        name: relcore.Relation(r.index[:, :0])
        if name not in ("boundary", "coboundary", "lower", "upper")
        else r
        for name, r in s.relations.items()
    }
    for name in MODELS.keys() - {"kgnn", *ON_HYPEREDGES, *ON_ORIENTED_CELLS}:
        torch.manual_seed(0)
        model = relcore.nn.Model(name, s, 2, hidden=8, layers=2).eval()
        out = model(s)
        torch.testing.assert_close(model(s[[1, 0]]), out[[1, 0]], rtol=1e-4, atol=1e-4)
        assert not torch.equal(model(s.with_relations(silent)), out), name


@pytest.mark.parametrize("method", WITHOUT_BUDGET)
@pytest.mark.parametrize("x", [None, torch.arange(7)])
def test_saved_structures_and_models(method, x, tmp_path):
    graphs = [as_data(graph) for graph in (nx.path_graph(7), nx.wheel_graph(7))]
    for data in graphs:
        data.x, data.num_nodes = x, 7
    s = relcore.encode(relcore.rewire(relcore.lift(graphs), method), "rwse", steps=3)
    s.save(tmp_path / "s")
    assert contents(relcore.load(tmp_path / "s")) == contents(s)
    model = relcore.nn.Model("cin", s, 2, hidden=8, readout="node").eval()
    model.save(tmp_path / "model")
    assert model(s).shape == (14, 2)
    torch.testing.assert_close(relcore.nn.load(tmp_path / "model").predict(graphs), model(s))


@pytest.mark.parametrize(
    ("method", "options", "error"),
    [
        ("virtual", {"num_edges": 40}, ValueError),
        ("digl", {"k": 0}, ValueError),
        ("digl", {"alpha": 0}, ValueError),
        ("digl", {"eps": "small"}, TypeError),
        ("laser", {"radius": 1}, ValueError),
        ("laser", {"rho": float("nan")}, ValueError),
    ],
)
def test_bad_arguments(method, options, error):
    with pytest.raises(error, match=next(iter(options))):
        relcore.rewire(nx.path_graph(4), method, **options)


@pytest.mark.parametrize("method", WITHOUT_BUDGET)
def test_no_relation_is_overwritten(method):
    with pytest.raises(ValueError, match="already"):
        relcore.rewire(relcore.rewire(nx.path_graph(4), method), method)


@pytest.mark.parametrize(("method", "options"), [("laser", {}), ("digl", {"k": 5000})])
def test_past_the_memory_limit(method, options, monkeypatch):
    monkeypatch.setenv("RELCORE_MEMORY_LIMIT", "0.02")
    with pytest.raises(relcore.SizeLimitError, match="Lower"):
        relcore.rewire(nx.star_graph(5000), method, **options)
