import sys

import networkx as nx
import pytest
import torch
from reference.rewirings import within_reach
from samples import as_data, pairs, random_graph

import relcore
from relcore.data.synthetic import neighbors_match

BOTTLENECKS = [
    nx.path_graph(23),
    nx.barbell_graph(6, 7),
    nx.balanced_tree(2, 4),
    nx.disjoint_union_all([nx.cycle_graph(6), nx.empty_graph(2), nx.star_graph(4)]),
]


def added(s):
    return len(s.relations["rewired"]) // 2


@pytest.mark.parametrize("depth", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("kind", ["none", "clique", "ring", "khop"])
def test_auto_joins_all_and_no_pair_is_spare(kind, depth):
    s = relcore.lift([*BOTTLENECKS, *(random_graph(seed, 12) for seed in range(4))], kind)
    rewired = relcore.rewire(s, "influence", "auto", depth=depth)
    for before, after in zip(s, rewired):
        assert within_reach(after, depth).all()
        assert (added(after) == 0) == within_reach(before, depth).all()
        index = after.relations["rewired"].index
        for pair in index.T[:2]:
            rest = relcore.Relation(index[:, ~torch.isin(index, pair).all(0)])
            less = before.with_relations({**before.relations, "rewired": rest})
            assert not within_reach(less, depth).all()


def test_auto_on_known_graphs():
    def count(graph, depth):
        return added(relcore.rewire(graph, "influence", "auto", depth=depth))

    assert count(nx.path_graph(6), 1) == 10
    assert count(nx.empty_graph(7), 2) == 6
    assert count(nx.path_graph(9), 4) == 1
    assert count(nx.les_miserables_graph(), 4) <= 2
    assert count(nx.balanced_tree(2, 5), 4) == 16


def test_auto_beyond_one_block_of_searches():
    graph = nx.barabasi_albert_graph(600, 3, seed=0)
    nx.add_path(graph, [599, 600, 601])
    s = relcore.rewire(graph, "influence", "auto", depth=5)
    assert 0 < added(s) < 4
    assert within_reach(s, 5).all()


@pytest.mark.parametrize("seed", range(12))
def test_auto_follows_directions_and_aims(seed):
    generator, depth = torch.Generator().manual_seed(seed), 1 + seed % 4
    arcs = torch.randint(14, (2, 16), generator=generator)
    receivers, senders = torch.rand(2, 14, generator=generator) < torch.tensor([[0.3], [0.7]])
    s = relcore.Structure(14, {"arcs": relcore.Relation(arcs)})
    assert within_reach(relcore.rewire(s, "influence", "auto", depth=depth), depth).all()
    aimed = relcore.rewire(
        s, "influence", "auto", depth=depth, receivers=receivers, senders=senders
    )
    assert within_reach(aimed, depth)[receivers][:, senders].all()


@pytest.mark.parametrize("graph", [*BOTTLENECKS, nx.grid_2d_graph(9, 9)])
def test_the_budget_that_auto_finds_is_enough(graph):
    budget = added(relcore.rewire(graph, "influence", "auto"))
    for each in (budget, budget + 2):
        s = relcore.rewire(graph, "influence", each)
        assert added(s) == each
        assert within_reach(s, 4).all()


def test_aimed_at_the_root_one_pair_brings_all_keys_near(device):
    s = relcore.lift(neighbors_match(count=2), "clique").to(device)
    aimed = relcore.rewire(s, "influence", 1, receivers="root")
    assert within_reach(aimed[1], 2)[14, :4].all()
    assert aimed.recipe[-1]["receivers"] == "root"


def test_each_way_to_name_the_receivers(monkeypatch):
    data = as_data(nx.path_graph(20), y=torch.full((20,), -1))
    data.y[17], data.root = 2, torch.tensor([17])
    data.train_mask = data.y > 0
    s = relcore.lift([data, data], "ring")
    monkeypatch.setattr(sys.modules["relcore.rewiring.rewire"], "_ENTITIES_AT_ONCE", 10)
    found = [
        pairs(relcore.rewire(s, "influence", "auto", receivers=each))
        for each in ("root", "labelled", "train_mask", s.train_mask, [17, 37])
    ]
    assert all(each == found[0] for each in found)
    assert len(found[0]) == 2 * 2


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"receivers": "root"}, ValueError),
        ({"receivers": "labelled"}, ValueError),
        ({"senders": "weights"}, TypeError),
        ({"senders": [4]}, IndexError),
        ({"senders": torch.ones(3).bool()}, ValueError),
    ],
)
def test_aims_that_name_nothing(options, error):
    with pytest.raises(error, match=next(iter(options))):
        relcore.rewire(as_data(nx.path_graph(4), weights=torch.ones(4)), "influence", **options)


def test_auto_past_the_memory_limit(monkeypatch):
    monkeypatch.setenv("RELCORE_MEMORY_LIMIT", "0.01")
    with pytest.raises(relcore.SizeLimitError, match="Raise the depth"):
        relcore.rewire(nx.path_graph(2000), "influence", "auto", depth=1)
