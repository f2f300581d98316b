import copy
import pickle

import networkx as nx
import numpy as np
import pytest
import torch
from reference import matrices
from samples import contents, mixed_graphs, random_structure

import relcore
from relcore import Loader, Relation, Structure

LIFTS = ["none", "clique", "ring", "ksets"]


@pytest.mark.parametrize("kind", LIFTS)
@pytest.mark.parametrize("which", [[3, 0, 0, 4], [2], [], [-1, 1]])
def test_a_slice_equals_the_lift_of_its_graphs(kind, which, device):
    graphs = mixed_graphs(device)
    s = relcore.rewire(relcore.lift(graphs, kind), "afr3", 2)
    if which:
        assert contents(s[which]) == contents(
            relcore.rewire(relcore.lift([graphs[i] for i in which], kind), "afr3", 2)
        )
        assert contents(s[which][0]) == contents(s[which[0]])
    else:
        assert (len(s[which]), s[which].num_entities, len(s[which].relations["rewired"])) == (
            0,
            0,
            0,
        )


def test_ways_to_index():
    s = relcore.lift(mixed_graphs(), "ring")
    expected = contents(s[[1, 3]])
    for which in (
        slice(1, None, 2),
        np.array([1, 3], np.int32),
        torch.tensor([0, 1, 0, 1, 0]).bool(),
        range(1, 4, 2),
    ):
        assert contents(s[which]) == expected
    for which, error in ((5, IndexError), (-6, IndexError), ([0.5], TypeError), ("a", TypeError)):
        with pytest.raises(error):
            s[which]


def test_listed_relations_pack_and_slice(device):
    parts = [random_structure(size, device=device) for size in (4, 9, 6)]
    s = relcore.pack(parts)
    assert [contents(s[i]) for i in range(3)] == [contents(part) for part in parts]
    assert contents(s[[2, 0]]) == contents(relcore.pack([parts[2], parts[0]]))


def test_slices_follow_changed_data_and_pass_gradients():
    s = relcore.lift(mixed_graphs(), "clique")
    first = s[0]
    s.x = torch.randn(s.num_entities, 2, requires_grad=True)
    s.y = torch.arange(5.0)
    s.relations["extra"] = Relation([[0], [1]])
    assert s[3].y.tolist() == [3.0]
    assert (len(s[0].relations["extra"]), len(s[1].relations["extra"])) == (1, 0)
    s[0].x.sum().backward()
    assert s.x.grad.sum() == 2 * first.num_entities


def test_loader_visits_each_graph_once(device):
    s = relcore.lift(mixed_graphs(device), "ring")
    s.y = torch.arange(5, device=device)
    loader = Loader(s, 2, shuffle=True, seed=1)
    epochs = [[batch.y.tolist() for batch in loader] for _ in range(3)]
    assert len(loader) == 3
    assert all(sorted(g for batch in epoch for g in batch) == list(range(5)) for epoch in epochs)
    assert epochs[0] != epochs[1] or epochs[1] != epochs[2]
    assert [batch.y.tolist() for batch in Loader(s, 2, shuffle=True, seed=1)] == epochs[0]
    assert [batch.y.tolist() for batch in Loader(s, 2, indices=[4, 1, 2], drop_last=True)] == [
        [4, 1]
    ]
    with pytest.raises(ValueError, match="batch_size"):
        Loader(s, 0)


@pytest.mark.parametrize("kind", LIFTS)
def test_copies(kind, device):
    s = relcore.rewire(relcore.lift(mixed_graphs(), kind), "fosr", 2)
    for other in (
        pickle.loads(pickle.dumps(s)),
        copy.deepcopy(s),
        s.to(device),
        s.to(device).to("cpu"),
        relcore.pack(list(s)),
    ):
        assert contents(other) == contents(s)
        assert contents(other[[3, 0]]) == contents(s[[3, 0]])


def test_collapsed_graph_counts_tuples(device):
    lifted = [relcore.lift(mixed_graphs(device), kind) for kind in LIFTS]
    subsets = [
        relcore.lift(mixed_graphs(device), "ring", relations=names)
        for names in (["lower"], ["boundary", "upper"], [])
    ]
    for s in [*lifted, *subsets, random_structure(5, device=device)]:
        expected = matrices.collapsed([r.index for r in s.relations.values()], s.num_entities)
        np.testing.assert_array_equal(s.to_scipy().toarray(), expected)


def test_exports_name_the_cells():
    s = relcore.lift(nx.Graph([("a", "b")]), "clique")
    assert s.to_scipy("boundary").toarray().tolist() == [[0, 0, 0], [0, 0, 0], [1, 1, 0]]
    graph = s.to_networkx("boundary")
    assert sorted(graph.edges) == [(0, 2), (1, 2)]
    assert graph.nodes[2] == {"cell": ("a", "b"), "dim": 1, "graph": 0}
    assert "'boundary': 2" in repr(s)


@pytest.mark.parametrize(
    ("build", "error"),
    [
        (lambda: Relation([[0, -1], [1, 0]]), IndexError),
        (lambda: Relation([[0.0], [1.0]]), TypeError),
        (lambda: Relation([0, 1]), ValueError),
        (lambda: Relation([[0], [1]], [float("nan")]), ValueError),
        (lambda: Relation([[0], [1]], [1.0, 2.0]), ValueError),
        (lambda: Structure(2, {"r": Relation([[0], [2]])}), IndexError),
        (lambda: Structure(2, {"r": Relation([[0], [2**40]])}), IndexError),
        (lambda: Structure(2, {"r": [[0], [1]]}), TypeError),
        (lambda: Structure(-1, {}), ValueError),
        (lambda: Structure(2, {}, x=torch.zeros(3, 1)), ValueError),
        (lambda: Structure(2, {"r": Relation([[0], [1]])}, ptr=[0, 1, 2]), ValueError),
        (lambda: Structure(4, {}, y=[1, 2, 3], ptr=[0, 1, 4]), ValueError),
        (lambda: Structure(2, {}).boundary_matrix(1), ValueError),
    ],
)
def test_bad_structures(build, error):
    with pytest.raises(error):
        build()
