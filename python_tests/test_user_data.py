"""Whatever comes with a graph is kept in its right place, or refused."""

import copy
import pickle

import networkx as nx
import numpy as np
import pytest
import torch
from samples import Packed, as_data, contents, mixed_graphs
from torch.utils.data import DataLoader, Subset, WeightedRandomSampler
from torch_geometric.data import Batch, Data
from torch_geometric.utils import add_self_loops

import relcore
from relcore.transforms import Lift

KINDS = ["none", "clique", "ring", "ksets", "khop"]


def rich_graphs(device="cpu"):
    graphs = mixed_graphs()
    for i, data in enumerate(graphs):
        n, edges = data.num_nodes, data.num_edges
        data.update(
            {
                "edge_attr": torch.randn(edges, 2),
                "edge_weight": torch.rand(edges),
                "bond_order": torch.randint(3, (edges,)),
                "charge": torch.randn(n, 2, 2),
                "edge_label_index": torch.randint(n, (2, i + 1)),
                "edge_label": torch.rand(i + 1),
                "peaks": torch.rand(2 * i + 7, 2),
                "smiles": "C" * i + "é",
                "number": i,
                "notes": {"tags": ("a", i), "seen": [None, 1.5]},
            }
        )
    return [data.to(device) for data in graphs]


def assert_holds(s, graphs):
    batch = Batch.from_data_list([data.cpu() for data in map(copy.copy, graphs)])
    s = s.cpu()
    for key in ("charge", "edge_label_index", "edge_label", "peaks", "number", "y"):
        assert torch.equal(getattr(s, key), batch[key]), key
    assert (s.smiles, s.notes) == (batch.smiles, [data.notes for data in graphs])
    assert torch.equal(s.input_edge_index, batch.edge_index)
    for key in ("edge_attr", "edge_weight", "bond_order"):
        assert torch.equal(s.edge_data[key], batch[key])
        if s.recipe[0]["kind"] in ("clique", "ring"):
            assert torch.equal(s.on_edges(key), batch[key])


@pytest.mark.parametrize("kind", KINDS)
def test_everything_survives_everything(kind, device, tmp_path):
    graphs = rich_graphs(device)
    s = relcore.rewire(relcore.lift(graphs, kind), "afr3", 1)
    s.save(tmp_path / "s")
    for other in (
        s,
        s.clone(),
        s.to("cpu", non_blocking=False).to(device, non_blocking=True),
        copy.deepcopy(s),
        pickle.loads(pickle.dumps(s)),
        relcore.load(tmp_path / "s"),
        relcore.pack([s[:2], s[2:]]),
        relcore.from_pyg(s.to_pyg()),
    ):
        assert_holds(other, graphs)
        assert_holds(other[[4, 2, 0]][1:], [graphs[2], graphs[0]])
        assert other.recipe == s.recipe
    assert [step["step"] for step in relcore.prune(s, 1).recipe] == ["lift", "rewire", "prune"]


@pytest.mark.parametrize("with_dict", [False, True])
def test_all_forms_of_a_data_set_say_the_same(with_dict):
    graphs, lift = rich_graphs(), Lift("ring")
    for data in graphs if not with_dict else ():
        data.notes = "plain"
    for form in (
        Packed(graphs),
        Batch.from_data_list(graphs, follow_batch=["x"]),
        [Batch.from_data_list(graphs[:2]), Packed(graphs)[2:]],
    ):
        assert_holds(relcore.lift(form, "ring"), graphs)
    assert_holds(relcore.lift(Packed(graphs)[[3, 1]], "ring"), [graphs[3], graphs[1]])
    lifted = [lift(data) for data in graphs]
    assert (lifted[1].smiles, lifted[1].number) == ("Cé", 1)
    batch = Batch.from_data_list(lifted)
    assert_holds(relcore.from_pyg(batch), graphs)
    ends = torch.cat([data.x[data.edge_label_index] for data in graphs], dim=1)
    assert torch.equal(batch.x[batch.edge_label_index], ends)


def test_names_decide_where_sizes_match():
    data = as_data(nx.cycle_graph(4), edge_weight=torch.rand(4), node_weight=torch.rand(4))
    data.edge_label_index, data.edge_label = data.edge_index.flip(1), torch.rand(4)
    for s in (relcore.lift(data), relcore.lift([data, data])[1]):
        assert (list(s.vertex_data), list(s.edge_data)) == (["node_weight"], ["edge_weight"])
        assert torch.equal(s.edge_label, data.edge_label)


def test_what_only_some_graphs_have_is_kept_graph_by_graph(tmp_path):
    graphs = mixed_graphs()[:3]
    graphs[0].odd, graphs[2].odd = torch.ones(2, 3, dtype=torch.int16), np.array(["a", "bc"])
    relcore.lift(graphs).save(tmp_path / "s")
    first, second, third = relcore.load(tmp_path / "s").odd
    assert (torch.equal(first, graphs[0].odd), second, third.tolist()) == (True, None, ["a", "bc"])


def test_what_cannot_be_saved_is_named(tmp_path):
    s = relcore.lift(as_data(nx.path_graph(2), mol=object()))
    with pytest.raises(TypeError, match=r"del s\.mol"):
        s.save(tmp_path / "s")
    del s.mol
    s.save(tmp_path / "s")


def test_names_of_the_users_never_replace_ours(tmp_path):
    odd = {
        key: torch.rand(3) for key in ("cell_size", "relcore_sizes", "lower_index", "a/b", "dim")
    }
    s = relcore.lift([as_data(nx.path_graph(3), **odd)] * 2)
    s.save(tmp_path / "s")
    assert (
        contents(relcore.from_pyg(s.to_pyg()))
        == contents(relcore.load(tmp_path / "s"))
        == contents(s)
    )
    assert set(s.vertex_data) == set(odd)


def test_networkx_attributes_are_kept():
    graph = nx.karate_club_graph()
    graph.edges[32, 33]["note"] = "last"
    s = relcore.lift([graph, nx.path_graph(2)])
    assert s.name == [graph.name, None]
    assert s.club == [[club for _, club in graph.nodes(data="club")], None]
    assert s.note[0].count("last") == 2
    alone = relcore.lift(graph)
    weights = {cell: w for cell, w in zip(alone.cells(), alone.weight.tolist()) if len(cell) == 2}
    assert weights == nx.get_edge_attributes(graph, "weight")
    assert torch.equal(s.weight[0], alone.edge_data["weight"])
    graph.edges[32, 33]["edge_attr"] = 1.0
    with pytest.raises(ValueError, match="every edge"):
        relcore.lift(graph)


def test_parallel_edges_keep_their_own_values():
    s = relcore.lift(nx.MultiDiGraph([(0, 1, {"weight": 2}), (0, 1, {"weight": 3})]))
    assert s.edge_data["weight"].tolist() == [2, 3]


@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4, 5], [5, 3, 1, 4, 2, 0]])
@pytest.mark.parametrize("dtype", [torch.float32, torch.int64])
def test_a_flow_has_one_sign_in_any_order(order, dtype, device):
    edges = torch.tensor([[0, 1, 2, 1, 2, 1], [1, 0, 1, 2, 0, 1]])[:, order]
    flow = torch.tensor([2, -2, -2, 2, 2, 0], dtype=dtype)[order]
    data = Data(edge_index=edges, edge_attr=flow, y=flow, num_nodes=3).to(device)
    s = relcore.lift([data, data], flows=["edge_attr", "y"])[1]
    assert s.edge_attr.view(-1).tolist() == s.y.tolist() == [0, 0, 0, 2, -2, 2, 0]
    assert not relcore.aggregate(s.relation("down_laplacian-1"), s.y).any()  # it circulates
    assert s.on_edges("y").tolist() == s.on_edges(s.y, flow=True).tolist() == flow.tolist()
    assert s.on_edges("y", edge_index=[[2], [0]]).tolist() == [2]


def test_bad_flows():
    data = Data(edge_index=torch.tensor([[0, 1], [1, 0]]), edge_attr=torch.ones(2), num_nodes=3)
    for kind, flows, message in [
        ("ring", ["edge_attr"], "opposite signs"),
        ("ring", ["current"], "only \\['edge_attr'\\]"),
        ("none", ["edge_attr"], "among the entities"),
    ]:
        with pytest.raises(ValueError, match=message):
            relcore.lift(data, kind, flows=flows)
    with pytest.raises(ValueError, match=r"\[0, 2\] is no edge"):
        relcore.lift(data).on_edges(torch.ones(4), edge_index=[[0], [2]])


def test_gradients_pass_to_and_from_the_users_edges():
    def there_and_back(flow):
        data = Data(edge_index=torch.tensor([[2, 0, 2], [1, 1, 0]]), edge_flow=flow, num_nodes=3)
        s = relcore.lift([data, data], flows="edge_flow")[1]
        return s.on_edges(relcore.aggregate(s.relation("hodge_laplacian-1"), s.edge_flow), True)

    flow = torch.randn(3, dtype=torch.float64, requires_grad=True)
    torch.testing.assert_close(there_and_back(flow), 3 * flow)
    assert torch.autograd.gradcheck(there_and_back, flow)


def test_edge_targets_are_no_graph_targets():
    graphs = [as_data(nx.path_graph(n), y=torch.arange(n - 1)) for n in (3, 4)]
    s = relcore.lift(graphs)
    assert s.y.tolist() == [-100] * 3 + [0, 1] + [-100] * 4 + [0, 1, 2]
    del s.edge_data["y"]
    with pytest.raises(ValueError, match="are on cells"):
        relcore.experiments.run(s, 1)


def test_a_batch_whose_edges_were_edited():
    batch = Batch.from_data_list(rich_graphs()[:2])
    del batch.edge_attr, batch.bond_order
    batch.edge_index, batch.edge_weight = add_self_loops(batch.edge_index, batch.edge_weight)
    s = relcore.lift(batch)
    with pytest.raises(ValueError, match="pass edge_index"):
        s.on_edges("edge_weight")
    found = s.on_edges("edge_weight", edge_index=batch.edge_index)
    assert torch.equal(found[:12], batch.edge_weight[:12])
    assert s[1].edge_data["edge_weight"].tolist()[2:] == [1, 1, 1]
    batch.unowned = torch.ones(50)
    with pytest.raises(ValueError, match="unowned has 50 rows"):
        relcore.lift(batch)


def test_several_targets_through_a_transform():
    graphs = [as_data(nx.star_graph(n - 1), y=torch.rand(3)) for n in (2, 4, 3, 3)]
    batch = Batch.from_data_list(list(map(Lift(), graphs)))
    assert torch.equal(batch.y, torch.stack([data.y for data in graphs]))
    assert torch.equal(relcore.from_pyg(batch).graph_data["y"], batch.y)
    with pytest.raises(ValueError, match=r"\[1, \.\.\.\]"):
        list(map(Lift(), graphs[::-1]))


def test_assigned_data_follows_batches(device):
    s = relcore.lift(rich_graphs(device), "ring")
    s[0]
    s.charge = torch.arange(s.num_vertices)
    s.colour, s.weight = torch.arange(s.num_entities), np.arange(5.0)
    s.smiles, s.title = list("abcde"), "five graphs"
    s.edge_label_index = s.edge_label_index.flip(0)
    batch = s[[1]]
    assert (batch.charge.tolist(), batch.weight.tolist()) == ([6, 7, 8], [1])
    assert batch.colour.tolist() == list(range(*s.ptr[1:3].tolist()))
    assert (batch.smiles, batch.title) == (["b"], "five graphs")
    assert torch.equal(batch.edge_label_index, s.edge_label_index[:, 1:3] - 6)
    assert (list(s.vertex_data), "colour" in s.cell_data) == (["charge"], True)
    s.colour = None
    assert not hasattr(s[1], "colour")


def test_assignments_that_do_not_fit():
    s = relcore.lift(mixed_graphs(), "ring")
    for name in ("pe", "x", "y"):
        with pytest.raises(ValueError, match="a row for each"):
            setattr(s, name, torch.ones(7))
    s.vertex_data["pe"] = torch.ones(7)
    with pytest.raises(ValueError, match="pe must have a row for each of 20 vertices"):
        s[0]
    with pytest.raises(AttributeError, match="method"):
        s.pool = torch.ones(5)


def test_a_clone_shares_nothing():
    s = relcore.lift(rich_graphs(), "ring")
    before, other = contents(s), s.clone()
    other.x.zero_(), other.charge.zero_(), other.smiles.clear(), other.relations.clear()
    assert contents(s) == before


@pytest.mark.parametrize("reduce", ["mean", "sum"])
def test_pool(reduce, device):
    s = relcore.lift(as_data(nx.wheel_graph(5), device), "ring")
    x = torch.randn(5, 2, 3, dtype=torch.float64, device=device, requires_grad=True)
    expected = torch.stack([getattr(x[list(cell)], reduce)(0) for cell in s.cells()])
    torch.testing.assert_close(s.pool(x, reduce), expected)
    assert torch.autograd.gradcheck(lambda x: s.pool(x, reduce), x)
    with pytest.raises(ValueError, match="5 vertices"):
        s.pool(s.x)


def test_lists_follow_the_device(device):
    s = relcore.from_simplices([[0, 1, 2]], torch.ones(3, 2, device=device), [1])
    s.test_mask = [True, False, False]
    assert {s.device.type, s.x.device.type, s.y.device.type, s.test_mask.device.type} == {
        device.type
    }


@pytest.mark.parametrize("workers", [0, 2])
def test_torchs_loader(workers):
    graphs = rich_graphs()
    s = relcore.lift(graphs, "ring")
    sampler = WeightedRandomSampler([0, 1, 0, 0, 0], 3)
    first, second = DataLoader(s, 2, sampler=sampler, num_workers=workers)
    assert (first.num_graphs, second.num_graphs) == (2, 1)
    assert_holds(first, [graphs[1]] * 2)
    for data in (Subset(s, [3, 0]), [s[3], s[0]]):
        (batch,) = DataLoader(data, 2, num_workers=workers)
        assert contents(batch) == contents(s[[3, 0]])


def test_pinning_reaches_every_tensor(monkeypatch):
    s = relcore.lift(rich_graphs(), "ring")
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor.to("meta"))
    pinned = torch.utils.data._utils.pin_memory.pin_memory(s)
    assert all(t.is_meta for t in (pinned.x, pinned.charge, pinned.relations["lower"].pairs()[1]))


def test_lightning_logs_by_the_number_of_graphs():
    lightning = pytest.importorskip("pytorch_lightning")
    s = relcore.lift(mixed_graphs(), "ring")
    s.y = torch.arange(5.0)

    class Module(lightning.LightningModule):
        def validation_step(self, batch):
            self.log("mean", batch.y.mean())

    trainer = lightning.Trainer(
        accelerator="cpu", precision="64-true", logger=False, enable_progress_bar=False
    )
    for loader in (relcore.Loader(s, 3), DataLoader(s, 3)):
        assert trainer.validate(Module(), loader, verbose=False) == [{"mean": 2}]


def test_categories_of_ksets_mean_the_same_in_each_call():
    graphs = [
        as_data(nx.path_graph(3), channels=0, x=torch.tensor(x))
        for x in ([[0, 1]] * 3, [[4, 0], [2, 2], [0, 1]])
    ]
    s = relcore.lift(graphs, "ksets")
    model = relcore.nn.Model("kgnn", s, 2, hidden=8).eval()
    torch.testing.assert_close(model(relcore.lift(graphs[0], "ksets")), model(s)[:1])
    assert model.encoder(s)[3].tolist() == [0, 0, 0.5, 0, 0.5, 0.5, 0, 0.5]


def test_a_data_sets_own_split_goes_through_the_lift():
    dataset = Packed(mixed_graphs())
    dataset.train_idx, dataset.test_idx = [0, 1, 2], torch.tensor([4])
    assert relcore.lift(dataset).test_mask.tolist() == [False] * 4 + [True]


def test_an_edge_tensor_has_one_value():
    s = relcore.lift(as_data(nx.path_graph(3), edge_weight=torch.ones(2)))
    with pytest.raises(ValueError, match="each entity"):
        s.edge_weight = torch.zeros(2)
    s.edge_weight = 10 * s.edge_weight
    assert (s.on_edges("edge_weight").tolist(), s.edge_data) == ([10, 10], {})


def test_lists_with_rows_never_stay_behind():
    s = relcore.lift([nx.path_graph(3), nx.path_graph(4)])
    s.charge, s.name = list(range(7)), np.array(["a", "b"])
    assert (s[1].charge.tolist(), s[1].name) == ([3, 4, 5, 6], ["b"])
    with pytest.raises(ValueError, match="each graph"):
        s.node_names = list("abcdefg")


def test_pairs_keep_their_labels():
    s = relcore.lift([nx.path_graph(3)] * 2)
    s.edge_label, s.edge_label_index = torch.tensor([1, 0]), torch.tensor([[0, 0], [2, 1]])
    assert (s[0].edge_label.tolist(), s[1].edge_label.tolist()) == ([1, 0], [])
    data = as_data(
        nx.path_graph(3),
        edge_label_index=torch.tensor([[0, 0], [2, 1]]),
        edge_label_time=torch.arange(2),
    )
    assert relcore.lift(data).edge_label_time.tolist() == [0, 1]


def test_names_and_flows_outrank_sizes():
    triangle = as_data(nx.cycle_graph(3), current=torch.ones(3))
    assert relcore.lift(triangle, flows=["current"]).current.tolist() == [0, 0, 0, 1, 1, 1, 0]
    assert not relcore.lift(as_data(nx.path_graph(3), edge_size=torch.ones(3))).vertex_data
