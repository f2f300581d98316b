import pytest
import torch
from samples import contents, mixed_graphs, random_structure
from torch_geometric.data import Batch, InMemoryDataset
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
