import networkx as nx
import pytest
import torch
from samples import as_data, contents, mixed_graphs
from torch_geometric.data import Batch, Data, InMemoryDataset
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GINEConv
from torch_geometric.transforms import VirtualNode
from torch_geometric.utils import to_undirected

import relcore
from relcore.rewiring.methods import METHODS, all_methods
from relcore.transforms import Lift, Rewire


class Stored(InMemoryDataset):
    def __init__(self, graphs, transform=None):
        super().__init__(transform=transform)
        self.data, self.slices = self.collate(graphs)


def graphs_with_everything():
    torch.manual_seed(0)
    shapes = nx.path_graph(9), nx.cycle_graph(7), nx.empty_graph(2), nx.barbell_graph(3, 2)
    graphs = [as_data(shape) for shape in shapes]
    for number, data in enumerate(graphs):
        n, m = data.num_nodes, data.num_edges
        data.x, data.pos, data.y = torch.randn(n, 3), torch.randn(n, 2), torch.tensor([number])
        data.edge_attr, data.edge_code = torch.randn(m, 2), torch.arange(m)
        data.train_mask, data.name = torch.ones(n).bool(), f"graph {number}"
        data.pair_index = torch.tensor([[0], [1]])
    return graphs


def items(data):
    return {k: (v.dtype, v.tolist()) if torch.is_tensor(v) else v for k, v in data.items()}


def budget(method):
    return 2 if method in METHODS else None


@pytest.mark.parametrize("method", all_methods())
def test_the_graphs_stay_the_users_in_every_form(method):
    graphs = graphs_with_everything()
    before, dataset = list(map(items, graphs)), Stored(graphs)
    expected = [items(Rewire(method, budget(method))(data)) for data in graphs]
    for given in (graphs, dataset, Batch.from_data_list(graphs), Stored(graphs, lambda d: d)):
        out = relcore.rewire_graphs(given, method, budget(method))
        assert type(out) is type(given)
        assert [items(out[i]) for i in range(4)] == expected
    for order in ([3, 0, 1], [1]):
        out = relcore.rewire_graphs(dataset[order], method, budget(method))
        assert list(map(items, out)) == [expected[i] for i in order]
    assert list(map(items, graphs)) == before == list(map(items, dataset))

    for data, out in zip(graphs, relcore.rewire_graphs(graphs, method, budget(method))):
        assert out.validate()
        for key, value in data.items():
            if torch.is_tensor(value):
                assert torch.equal(out[key][tuple(map(slice, value.shape))], value)
        assert out.name == data.name
        new = [
            r
            for n, r in relcore.rewire(data, method, budget(method)).relations.items()
            if n != "upper"
        ]
        assert out.edge_rewired.tolist() == [False] * data.num_edges + [True] * sum(map(len, new))
        assert not out.edge_attr[out.edge_rewired].any()
        for number, relation in enumerate(new, 1):
            assert torch.equal(out.edge_index[:, out.edge_type == number].flip(0), relation.index)


def test_ready_for_gine():
    graphs = graphs_with_everything()
    for flag, width in ((False, 2), (True, 3)):
        (batch,) = DataLoader(relcore.rewire_graphs(Stored(graphs), "fosr", 2, flag=flag), 4)
        layer = GINEConv(torch.nn.Linear(3, 5), edge_dim=width)
        assert layer(batch.x, batch.edge_index, batch.edge_attr).shape == (26, 5)
    assert torch.equal(batch.edge_attr[:, -1].bool(), batch.edge_rewired)
    bare = relcore.rewire_graphs(Data(edge_index=torch.tensor([[0, 1], [1, 2]])), "fosr", flag=True)
    assert (bare.x.tolist(), bare.edge_attr.tolist()) == ([[1]] * 3, [[0], [0], [1], [1]])


def test_the_virtual_node_is_pygs():
    data = graphs_with_everything()[0]
    del data.pair_index
    data.node_text = list("abcdefghi")
    ours, theirs = Rewire("virtual")(data), VirtualNode()(data)
    for key in ("x", "pos", "train_mask", "edge_attr", "y"):
        assert torch.equal(ours[key], theirs[key])
    assert sorted(ours.edge_index.T.tolist()) == sorted(theirs.edge_index.T.tolist())
    assert ours.node_virtual.tolist() == [False] * 9 + [True]
    assert ours.node_text == [*"abcdefghi", None]


def test_digls_weights_reach_both_kinds_of_model():
    data = as_data(nx.path_graph(5))
    out, expected = (
        Rewire("digl", k=3)(data),
        relcore.rewire(data, "digl", k=3).relations["rewired"],
    )
    assert torch.equal(out.edge_weight, torch.cat([torch.ones(4), expected.weight]))
    assert torch.equal(relcore.from_pyg(out).relations["rewired"].weight, expected.weight)


def test_what_cannot_be_joined_still_follows_the_edges():
    graphs = graphs_with_everything()
    for number, data in enumerate(graphs):
        data.edge_wide, data.edge_text = torch.ones(data.num_edges, number), ["a"] * data.num_edges
    for out in relcore.rewire_graphs(graphs, "fosr", 1):
        assert len(out.edge_wide) == len(out.edge_text) == out.num_edges


def test_aims_and_refusals():
    graphs = [
        Data(edge_index=to_undirected(g.edge_index), num_nodes=g.num_nodes, root=torch.tensor([0]))
        for g in graphs_with_everything()
    ]
    out = relcore.rewire_graphs(Stored(graphs), "influence", "auto", receivers="root")
    assert [int(data.edge_rewired.sum()) // 2 for data in out] == [1, 0, 1, 1]
    with pytest.raises(IndexError, match="edge_index"):
        relcore.rewire_graphs(Data(edge_index=torch.tensor([[0], [2]]), num_nodes=2), "virtual")
    for given in (nx.path_graph(3), Lift()(graphs[0]), [graphs[0], "text"]):
        with pytest.raises(TypeError, match="plain PyG"):
            relcore.rewire_graphs(given)


@pytest.mark.parametrize("kind", ["none", "ring", "khop", "ksets"])
@pytest.mark.parametrize("method", ["fosr", "sdrf", "gtr"])
def test_the_short_way_for_a_lifted_graph_gives_the_same(kind, method):
    for data in mixed_graphs():
        out = Rewire(method, 3)(Lift(kind)(data))
        expected = relcore.rewire(relcore.lift(data, kind), method, 3)
        assert contents(relcore.from_pyg(out)) == contents(expected)
        assert relcore.from_pyg(out).recipe == expected.recipe
        assert torch.equal(out.edge_index, expected.to_pyg().edge_index)


def test_an_edited_lifted_graph_is_refused():
    data = Lift("ring")(as_data(nx.cycle_graph(6)))
    data.edge_index[0, 0] += 1
    with pytest.raises(ValueError, match="edited after"):
        Rewire()(data)


def test_a_promised_reach_is_refused_on_edges_that_go_one_way():
    one_way = Data(edge_index=torch.tensor([range(9), range(1, 10)]), num_nodes=10)
    both = Data(edge_index=torch.cat([one_way.edge_index, one_way.edge_index.flip(0)], 1))
    both.num_nodes = 10
    assert all(g.edge_rewired.any() for g in relcore.rewire_graphs([both] * 2, "influence", "auto"))
    for graphs in (one_way, [both, one_way]):
        with pytest.raises(ValueError, match="ToUndirected"):
            relcore.rewire_graphs(graphs, "influence", "auto")


def test_the_virtual_node_has_no_target():
    def last_target(y):
        data = Data(edge_index=torch.tensor([[0, 1], [1, 0]]), num_nodes=3, y=y)
        return relcore.rewire_graphs(data, "virtual").y[3]

    assert last_target(torch.ones(3)).isnan()
    assert last_target(torch.ones(3).long()) == -100
    with pytest.raises(ValueError, match="missing"):
        last_target(torch.ones(3).bool())
