from pathlib import Path

import networkx as nx
import pytest
import torch
from samples import as_data, contents, mixed_graphs, random_structure
from torch_geometric.data import Batch, Data, InMemoryDataset
from torch_geometric.loader import DataLoader
from torch_geometric.nn import RGCNConv
from torch_geometric.transforms import Compose

import relcore
from relcore.transforms import Lift, Prune, Rewire


def graphs_with_masks():
    graphs = mixed_graphs()
    for data in graphs:
        data.y, data.train_mask = (
            torch.randint(3, (data.num_nodes,)),
            torch.rand(data.num_nodes) < 0.5,
        )
        data.edge_attr, data.smiles = torch.randn(data.num_edges, 2), "C"
    return graphs


@pytest.mark.parametrize("kind", ["none", "clique", "ring", "ksets"])
@pytest.mark.parametrize("workers", [0, 1])
def test_pygs_loader_batches_to_the_packed_structure(kind, workers):
    graphs = graphs_with_masks()
    transform = Compose([Lift(kind), Rewire("sdrf", 2), Prune(1)])
    (batch,) = DataLoader([transform(data) for data in graphs], batch_size=5, num_workers=workers)
    expected = relcore.prune(relcore.rewire(relcore.lift(graphs, kind), "sdrf", 2), 1)
    assert (
        contents(relcore.from_pyg(batch))
        == contents(expected)
        == contents(relcore.from_pyg(expected.to_pyg()))
    )
    assert batch.smiles == ["C"] * 5


def test_masks_and_shared_cells_line_up_with_the_nodes():
    graphs = graphs_with_masks()
    batch, s = (
        Batch.from_data_list([Lift("ring")(data) for data in graphs]),
        relcore.lift(graphs, "ring"),
    )
    assert batch.validate()
    assert torch.equal(batch.lower_index, s.relations["lower"].index)
    assert torch.equal(
        batch.x[batch.train_mask], torch.cat([data.x[data.train_mask] for data in graphs])
    )
    assert torch.equal(batch.y[batch.train_mask], s.y[s.train_mask])
    model = relcore.nn.Model("cin++", batch, 3, hidden=8, readout="node").eval()
    torch.testing.assert_close(model(batch)[batch.train_mask], model(s)[s.train_mask])


def test_pygs_rgcn_agrees_with_ours():
    transform = Compose([Lift("clique"), Rewire("fosr", 2)])
    batch = Batch.from_data_list([transform(data) for data in mixed_graphs()])
    ours, theirs = relcore.nn.RGCNConv(3, 4, relcore.from_pyg(batch)), RGCNConv(3, 4, 5)
    root, *blocks = ours.dense.weight.T.split(3)
    theirs.load_state_dict({"root": root, "weight": torch.stack(blocks), "bias": ours.dense.bias})
    torch.testing.assert_close(
        ours(batch.x, batch), theirs(batch.x, batch.edge_index, batch.edge_type).relu()
    )


def test_as_pre_transform_and_as_transform(tmp_path):
    graphs = mixed_graphs()

    class Stored(InMemoryDataset):
        processed_file_names = ("data.pt",)

        def __init__(self, folder, **transforms):
            super().__init__(str(tmp_path / folder), log=False, **transforms)
            self.load(self.processed_paths[0])

        def process(self):
            self.save(
                [self.pre_transform(data) for data in graphs] if self.pre_transform else graphs,
                self.processed_paths[0],
            )

    expected = contents(relcore.rewire(relcore.lift(graphs, "ring"), "fosr", 3))
    for dataset in (
        Stored("a", pre_transform=Lift("ring"), transform=Rewire("fosr", 3)),
        Stored("b", transform=Compose([Lift("ring"), Rewire("fosr", 3)])),
    ):
        assert contents(relcore.from_pyg(next(iter(DataLoader(dataset, 5))))) == expected
    assert contents(relcore.rewire(Stored("a", pre_transform=Lift("ring")), "fosr", 3)) == expected
    assert repr(Lift("ring", max_size=5)) == "Lift('ring', max_size=5)"


def test_any_arity_and_weights_survive():
    s = relcore.pack([random_structure(size) for size in (4, 6)])
    assert contents(relcore.from_pyg(s.to_pyg())) == contents(s)


def test_changed_features_are_seen():
    data = Lift("clique")(mixed_graphs()[0])
    relcore.from_pyg(data)
    data.x = 2 * data.x
    assert torch.equal(relcore.from_pyg(data).x, data.x)


@pytest.mark.parametrize("join", [lambda graphs: graphs[0], Batch.from_data_list])
def test_a_plain_graph_stays_the_users(join):
    data = as_data(nx.path_graph(6), edge_attr=torch.randn(5, 2), edge_weight=torch.rand(5))
    data.x, data.name, data.y = torch.arange(6), "path", torch.arange(5)
    once = Rewire("fosr", 1)(data)
    out = Rewire("fosr", 1)(join([once]))
    assert out.edge_rewired.tolist() == [False] * 5 + [True] * 4
    assert torch.equal(out.edge_type, out.edge_rewired.long())
    assert torch.equal(out.x, data.x)
    assert torch.equal(out.edge_index[:, :5], data.edge_index)
    for key, fill in (("edge_attr", 0), ("edge_weight", 1), ("y", -100)):
        assert torch.equal(out[key][:5], data[key])
        assert (out[key][5:] == fill).all()
    expected = relcore.rewire(relcore.rewire(data, "fosr", 1), "fosr", 1)
    assert contents(relcore.from_pyg(out))[2] == contents(expected)[2]
    assert relcore.lift(out, "ring").edge_rewired.sum() == 2
    assert "edge_type" not in data


def test_new_edges_need_a_type_beside_the_users():
    data = as_data(nx.path_graph(4), edge_type=torch.tensor([0, 0, 0]))
    with pytest.raises(ValueError, match="edge_type="):
        Rewire("fosr", 1)(data)
    assert Rewire("fosr", 1, edge_type=7)(data).edge_type.tolist() == [0, 0, 0, 7, 7]


def test_a_pruned_plain_graph_keeps_its_edges_data():
    data = as_data(nx.lollipop_graph(4, 2))
    data.edge_attr = data.edge_index.T.float()
    out = Prune(2)(data)
    assert out.num_edges == 6
    assert torch.equal(out.edge_attr, out.edge_index.T.float())
    assert contents(relcore.from_pyg(out))[2] == contents(relcore.prune(data, 2))[2]


@pytest.mark.parametrize(
    "edit",
    [
        lambda data: data.update({"edge_index": data.edge_index[:, 1:]}),
        lambda data: data.update({k: data[k][..., 1:] for k in ("edge_index", "edge_type")}),
        lambda data: data.edge_index[0, 0].add_(1),
        lambda data: data.edge_type.zero_(),
        lambda data: data.update({"lower_index": data.lower_index[:, 1:]}),
    ],
)
def test_edges_edited_after_the_lift_are_refused(edit):
    batch = Batch.from_data_list(list(map(Lift("ring"), mixed_graphs())))
    layer = relcore.nn.CINConv(3, 4)
    layer(batch.x, batch)
    edit(batch)
    with pytest.raises(ValueError, match="edited after"):
        layer(batch.x, batch)


def test_weights_set_after_the_lift_are_used():
    batch = Batch.from_data_list(list(map(Lift("ring"), mixed_graphs())))
    batch.edge_weight = torch.randn(batch.num_edges, requires_grad=True)
    found = relcore.nn.SGCConv()(batch.x, batch)
    messages = batch.edge_weight[:, None] * batch.x[batch.edge_index[0]]
    expected = torch.zeros_like(batch.x).index_add(0, batch.edge_index[1], messages)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(y.sum(), batch.edge_weight) for y in (found, expected))
    )


def test_attributes_added_after_the_lift_are_kept():
    def add(data):
        data.pe, data.test_mask = torch.rand(data.num_nodes, 2), torch.ones(data.num_nodes).bool()
        data.pairs_index, data.word = torch.tensor([[0] * 50, [0] * 50]), "w"
        return data

    added = [add(Lift("ring")(data)) for data in mixed_graphs()]
    for graphs in (added, list(map(Rewire("fosr", 1), added))):
        s = relcore.from_pyg(Batch.from_data_list(graphs))
        assert torch.equal(s.cell_data["pe"], torch.cat([data.pe for data in added]))
        assert (s.word, s.test_mask.sum()) == (["w"] * 5, s.num_entities)
        assert s[3].pairs_index.tolist() == [[0] * 50] * 2


def test_what_an_earlier_release_stored_as_pre_transform_opens():
    stores = torch.load(Path(__file__).parent / "fixtures" / "lifted1.pt", weights_only=True)
    s = relcore.from_pyg(Batch.from_data_list([Data(**store) for store in stores]))
    assert (s.cells()[3:7], s.y.tolist()) == ([(0, 1), (0, 2), (1, 2), (0, 1, 2)], [0, 1])
    assert (s.edge_attr[3:7, 0].tolist(), s.smiles) == ([1, 3, 2, 0], ["C1CC1", "CCC"])
    assert (s.train_mask.tolist(), len(s.relations["rewired"])) == ([True, False, True] * 2, 4)


def test_nothing_added_after_the_lift_displaces_anything():
    data = Lift()(as_data(nx.path_graph(4), edge_attr=torch.ones(3), y=torch.arange(4)))
    data.edge_attr, data.y = torch.rand(data.num_edges), torch.arange(7)
    s = relcore.from_pyg(data)
    assert (s.edge_attr.sum(), s.cell_data["y"].tolist()) == (3, list(range(7)))
    with pytest.raises(ValueError, match="could not follow"):
        Rewire()(data)


def test_lists_follow_a_plain_graphs_edges():
    data = as_data(nx.complete_graph(4))
    data.kind = [str(edge) for edge in data.edge_index.T.tolist()]
    out = Prune(1)(data)
    assert out.kind == [str(edge) for edge in out.edge_index.T.tolist()]
    assert Rewire("fosr", 1)(out).kind == [*out.kind, None, None]


@pytest.mark.parametrize("kind", ["clique", "ring"])
@pytest.mark.parametrize("features", [lambda x: x, lambda x: (x > 0).long(), lambda x: None])
def test_later_graphs_are_lifted_as_the_first(kind, features):
    transform, unusual = Lift(kind), Lift(kind, features="mean")  # which has no short way
    for data in graphs_with_masks() * 2:
        data = data.clone().update({"num_nodes": data.num_nodes, "weight": 0.5})
        data.x = features(data.x)
        later, first = transform(data).to_dict(), unusual(data).to_dict()
        assert later.keys() == first.keys()
        for key, value in first.items():
            if torch.is_tensor(value):
                torch.testing.assert_close(later[key], value, rtol=0, atol=0)
            else:
                assert later[key] == value
