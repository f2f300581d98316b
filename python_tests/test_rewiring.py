import math
import sys
from collections import Counter

import networkx as nx
import numpy as np
import pytest
import torch
from reference import curvatures, matrices
from samples import (
    as_data,
    connected_graph,
    contents,
    mixed_graphs,
    pairs,
    random_graph,
    random_structure,
)

import relcore
from relcore.rewiring import METHODS

ops = torch.ops.relcore


def adjacency(graph):
    ptr = torch.tensor([0, len(graph)])
    return *ops.simple_graph(as_data(graph).edge_index, ptr, None, len(graph)), ptr


def dense(graph):
    return nx.to_numpy_array(graph, range(len(graph)))


def with_edge(graph, pair):
    grown = graph.copy()
    grown.add_edge(*pair)
    return grown


def candidates(method, g, u, v):
    if method.startswith("afr"):
        found = [(w, b) for a, b in ((u, v), (v, u)) for w in g[a]]
    else:
        found = [
            (p, q)
            for p in [*g[u], u][: None if method == "sdrf" else -1]
            for q in [*g[v], v][: None if method == "sdrf" else -1]
        ]
    return sorted(
        {tuple(sorted(pair)) for pair in found if pair[0] != pair[1] and not g.has_edge(*pair)}
    )


STEPS = {
    "afr3": ("af3", lambda rows, budget: ops.rewire_afr(*rows, budget, 5, 3)),
    "afr4": ("af4", lambda rows, budget: ops.rewire_afr(*rows, budget, 5, 4)),
    "sdrf": ("balanced", lambda rows, budget: ops.rewire_sdrf(*rows, budget, 5, math.inf)),
    "borf": ("ollivier", lambda rows, budget: ops.rewire_borf(*rows, budget)),
}


@pytest.mark.parametrize("method", STEPS)
@pytest.mark.parametrize("seed", range(8))
def test_every_greedy_step_against_recomputation(method, seed):
    graph = connected_graph(seed, 14, 3 * seed) if seed < 7 else nx.gnm_random_graph(8, 20, seed)
    kind, run = STEPS[method]
    rows, original = adjacency(graph), curvatures.edges(graph)
    added, treated, values, _ = run(rows, 12)

    def recomputed():
        found = relcore.curvature(as_data(graph), kind)
        return dict(zip(map(tuple, found.edge_index.T.tolist()), found.values.tolist()))

    for step, (pair, edge, value) in enumerate(
        zip(added.T.tolist(), treated.T.tolist(), values.tolist())
    ):
        now = recomputed()
        worst = min((c, e) for e, c in now.items() if candidates(method, graph, *e))
        assert (value, tuple(edge)) == worst
        options = candidates(method, graph, *edge)
        assert tuple(pair) in options
        if method == "sdrf":
            assert tuple(pair) == max(
                options, key=lambda p, e=edge: curvatures.balanced(with_edge(graph, p), *e)
            )
        graph.add_edge(*pair)
        now, kept = recomputed(), run(rows, step + 1)[3].tolist()
        exact = [now[e] for e in original]
        assert (
            kept == exact if method.startswith("afr") else all(k <= e for k, e in zip(kept, exact))
        )
    assert len(values) == 12 or not any(candidates(method, graph, *e) for e in graph.edges)


def test_sdrf_on_neighbourhoods_of_several_words():
    graph = nx.disjoint_union(nx.gnp_random_graph(70, 0.03, 1), nx.gnp_random_graph(70, 0.03, 2))
    graph.add_edges_from(
        [
            (0, 70),
            *((hub, hub + v) for hub in (0, 70) for v in range(1, 70)),
            (5, 99),
            (66, 139),
            (66, 99),
        ]
    )
    added, treated, _, _ = ops.rewire_sdrf(*adjacency(graph), 1, 0, math.inf)
    edge = tuple(treated[:, 0].tolist())
    options = candidates("sdrf", graph, *edge)
    after = relcore.curvature(
        [as_data(with_edge(graph, p), channels=0) for p in options[::7] + added.T.tolist()],
        "balanced",
    )
    values = after.values[(after.edge_index % 140 == torch.tensor(edge)[:, None]).all(0)]
    assert edge == (0, 70)
    assert values[-1] == values.max()


def test_sdrf_draws_with_the_stated_probabilities():
    graph = connected_graph(3, 9, 9)
    rows, tau, draws = adjacency(graph), 3.0, 4000
    results = [ops.rewire_sdrf(*rows, 1, seed, tau) for seed in range(draws)]
    edge = results[0][1][:, 0].tolist()
    seen = Counter(tuple(result[0][:, 0].tolist()) for result in results)
    weights = {
        p: math.exp(tau * curvatures.balanced(with_edge(graph, p), *edge))
        for p in candidates("sdrf", graph, *edge)
    }
    assert set(seen) == set(weights)
    for pair, weight in weights.items():
        expected = draws * weight / sum(weights.values())
        assert abs(seen[pair] - expected) < 4.5 * math.sqrt(expected)


def test_sdrf_gains_on_two_k4_with_a_bridge():
    graph = nx.barbell_graph(4, 0)
    before = curvatures.balanced(graph, 3, 4)
    gains = Counter(
        float(curvatures.balanced(with_edge(graph, p), 3, 4) - before)
        for p in candidates("sdrf", graph, 3, 4)
    )
    assert gains == {11 / 20: 6, 1 / 2: 9}
    assert pairs(relcore.rewire(graph, "sdrf", 1, tau=math.inf)) == [(0, 4)]


def test_borf_joins_the_costliest_shipment():
    # Across the bridge, the mass that is left over travels three steps from clique to clique.
    ((u, v),) = pairs(relcore.rewire(nx.barbell_graph(5, 0), "borf", 1))
    assert u < 4
    assert v > 5


@pytest.mark.parametrize("method", ["afr3", "afr4"])
def test_threshold_rule_treats_the_bridges_once(method):
    graph = nx.ring_of_cliques(4, 6)
    added = pairs(relcore.rewire(graph, method, "auto"))
    assert len(added) == 4
    assert all(u // 6 != v // 6 for u, v in added)
    assert pairs(relcore.rewire(nx.cycle_graph(8), method, "auto")) == []


@pytest.mark.parametrize("seed", range(6))
def test_fosr_matches_its_dense_form(seed):
    graph = connected_graph(seed, 13, 9)
    weighted = np.triu(dense(graph) * np.random.default_rng(seed).uniform(0.5, 3, (13, 13)))
    weighted += weighted.T  # with unequal weights, no two pairs tie
    offsets, neighbours, ptr = adjacency(graph)
    found = ops.rewire_fosr(offsets, neighbours, torch.tensor(weighted[weighted > 0]), ptr, 100, 0)
    assert list(map(tuple, found.T.tolist())) == matrices.fosr(weighted, 100)


@pytest.mark.parametrize("size", [5, 6])
def test_fosr_joins_the_ends_of_a_path(size):
    assert pairs(relcore.rewire(nx.path_graph(size), "fosr", 1)) == [(0, size - 1)]


@pytest.mark.parametrize(
    ("graph", "before", "after"),
    [
        (nx.path_graph(5), 20, 10),
        (nx.cycle_graph(6), 35 / 2, 71 / 5),
        (nx.barbell_graph(4, 0), 34, 64 / 3),
    ],
)
def test_gtr_known_resistances(graph, before, after):
    (pair,) = pairs(relcore.rewire(graph, "gtr", 1))
    assert [
        matrices.total_resistance(dense(g)) for g in (graph, with_edge(graph, pair))
    ] == pytest.approx([before, after])


def test_gtr_matches_brute_force_on_lifts():
    s = relcore.lift([connected_graph(seed, 6, 2) for seed in range(4)], "clique")
    for own, rewired in zip(s, relcore.rewire(s, "gtr", 5)):
        assert pairs(rewired) == sorted(matrices.gtr(own.to_scipy().toarray(), 5))
    with pytest.raises(relcore.SizeLimitError, match="fosr"):
        relcore.rewire(nx.path_graph(20_001), "gtr")


@pytest.mark.parametrize("graph", [nx.cycle_graph(12), nx.balanced_tree(2, 4), nx.path_graph(100)])
def test_influence_rewiring_raises_the_weakest_influences(graph):
    s = relcore.lift(graph, "clique")

    def out_of_reach(s):
        power = relcore.influence(s, normalize=True).power(4, scaled=True).to_dense()
        return int((power[: len(graph), : len(graph)] == 0).sum())

    rewired = relcore.rewire(s, "influence", 6, depth=4)
    assert max(map(max, pairs(rewired))) < len(graph)
    assert out_of_reach(rewired) <= out_of_reach(relcore.rewire(s, "fosr", 6)) < out_of_reach(s)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["none", "ring"])
def test_only_new_pairs_within_a_graph(method, kind, device):
    graphs = [
        *(random_graph(seed, 9) for seed in range(12)),
        *map(nx.empty_graph, (0, 1, 4)),
        nx.complete_graph(4),
    ]
    s = relcore.lift([as_data(g, device) for g in graphs], kind)
    before = contents(s)
    once = relcore.rewire(s, method, 3)
    twice = relcore.rewire(once, method, 3)
    assert contents(s) == before
    assert all(twice.relations[name] is relation for name, relation in s.relations.items())
    assert set(pairs(once)) < set(pairs(twice))
    index = twice.relations["rewired"].index
    assert index.device.type == device.type
    assert sorted(index.T.tolist()) == sorted(index.flip(0).T.tolist())
    assert len(set(pairs(twice))) * 2 == index.shape[1]
    assert torch.equal(s.batch[index[0]], s.batch[index[1]])
    assert not s.to_scipy().toarray()[tuple(index.cpu())].any()
    for own, rewired in zip(s, once):
        free = len(matrices.free_pairs(own.to_scipy().toarray()))
        assert (
            len(pairs(rewired)) == min(3, free)
            if method in ("fosr", "gtr")
            else len(pairs(rewired)) <= 3
        )
        assert pairs(relcore.rewire(own, method, 3)) == pairs(rewired)


@pytest.mark.parametrize("method", ["fosr", "gtr"])
def test_components_are_joined_first(method):
    graph = nx.disjoint_union_all([nx.path_graph(4), nx.empty_graph(2), nx.cycle_graph(5)])
    graph.add_edges_from(pairs(relcore.rewire(graph, method, 3)))
    assert nx.is_connected(graph)


def test_a_huge_data_set_is_rewired_in_parts_alike(monkeypatch):
    s = relcore.lift([random_graph(seed) for seed in range(9)], "clique")
    whole = pairs(relcore.rewire(s, "afr4", 3))
    monkeypatch.setattr(sys.modules["relcore.rewiring.rewire"], "_ENTITIES_AT_ONCE", 30)
    assert pairs(relcore.rewire(s, "afr4", 3)) == whole


def test_a_callable_sees_each_collapsed_graph():
    s, seen = relcore.lift([nx.path_graph(3), nx.path_graph(4)], "clique"), []

    def method(data, num_edges):
        seen.append((data.num_nodes, num_edges, float(data.edge_weight.sum())))
        return [(1, 1), (0, 1), (2, 0), (0, 2), (0, data.num_nodes - 1), (2, 3)]

    assert pairs(relcore.rewire(s, method, 2)) == [(0, 2), (0, 4), (5, 7), (5, 11)]
    assert seen == [(own.num_entities, 2, own.to_scipy().sum()) for own in s]
    with pytest.raises(IndexError):
        relcore.rewire(s, lambda data, n: [(0, 5)])


def pruned_plainly(s, budget, kind, keep_connected):
    tuples = {name: r.index.T.tolist() for name, r in s.relations.items()}

    def support(tuples):
        graph = nx.empty_graph(s.num_entities)
        graph.add_edges_from(
            (t[0], e) for own in tuples.values() for t in own for e in t[1:] if e != t[0]
        )
        return graph

    for _ in range(budget):
        graph = support(tuples)
        for u, v in sorted(
            curvatures.edges(graph), key=lambda e: -curvatures.KINDS[kind](graph, *e)
        ):
            left = {
                n: [
                    t for t in own if not ((t[0] == u and v in t[1:]) or (t[0] == v and u in t[1:]))
                ]
                for n, own in tuples.items()
            }
            if not keep_connected or nx.number_connected_components(
                support(left)
            ) == nx.number_connected_components(graph):
                tuples = left
                break
    return tuples


@pytest.mark.parametrize("kind", ["balanced", "forman"])
@pytest.mark.parametrize("keep_connected", [True, False])
def test_pruning_matches_the_definition(kind, keep_connected, device):
    lifted = [
        relcore.lift(as_data(connected_graph(seed, 6, 4), device), lift)
        for seed, lift in enumerate(["none", "clique", "ring"])
    ]
    for s in [*lifted, random_structure(12, device=device, tuples=8)]:
        pruned = relcore.prune(s, 25, kind, keep_connected=keep_connected)
        assert {n: r.index.T.tolist() for n, r in pruned.relations.items()} == pruned_plainly(
            s, 25, kind, keep_connected
        )


@pytest.mark.parametrize(
    "name",
    ["sgc", "gcn", "gin", "rgcn", "rgin", "sin", "cin", "cin++", "published-cin++", "boundary"],
)
def test_layers_run_on_pruned_structures(name):
    s = relcore.lift(mixed_graphs(), "ring")
    pruned = relcore.prune(s, 6)
    assert contents(pruned[[4, 0]]) == contents(relcore.prune(s[[4, 0]], 6))
    model = relcore.nn.Model(name, pruned, 2, hidden=8).eval()
    torch.testing.assert_close(model(pruned[[4, 0]]), model(pruned)[[4, 0]])


@pytest.mark.parametrize(
    ("arguments", "options", "error"),
    [
        (["fsor"], {}, ValueError),
        (["fosr", -1], {}, ValueError),
        (["fosr", "auto"], {}, ValueError),
        (["fosr", 1.5], {}, TypeError),
        (["fosr"], {"tau": 1}, TypeError),
        (["sdrf"], {"tau": math.nan}, ValueError),
        (["influence"], {"depth": 0}, ValueError),
    ],
)
def test_bad_arguments(arguments, options, error):
    with pytest.raises(error):
        relcore.rewire(nx.path_graph(4), *arguments, **options)
