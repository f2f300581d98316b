"""What the work asks of a card: no waits, no pageable copies, and scratch that follows it."""

import sys

import networkx as nx
import pytest
import torch
from samples import as_data, mixed_graphs

import relcore
from relcore._ops import ops
from relcore.nn import MODELS, RelationalConv

plugin = sys.modules.get("emulator.plugin")
emulated = pytest.mark.skipif(plugin is None, reason="needs the emulator")


def second_step(s, model):
    """The counts of a step on a new batch, once another has read the graphs' sizes."""
    model(s[[1]]).sum().backward()
    return plugin.count(lambda: model(s[[4, 0, 2]]).sum().backward())


@emulated
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("features", ["numbers", "categories"])
def test_a_cuda_step_neither_waits_nor_copies(name, features):
    graphs = mixed_graphs("cuda")
    for graph in graphs if features == "categories" else ():
        graph.x = (graph.x > 0).long()
        if name != "kgnn":
            graph.edge_attr = graph.edge_index.sum(0) % 3
    s = relcore.lift(graphs, "ksets" if name == "kgnn" else "ring")
    found = second_step(s, relcore.nn.Model(name, s, 2, hidden=8, layers=2).to("cuda"))
    assert (found.waits, found.copies) == (0, 0)
    assert found.launches > 0


def with_a_star(device, leaves):
    """With many leaves, the data set no longer lists the pairs of its lower adjacency."""
    star = as_data(nx.star_graph(leaves), device, y=torch.tensor([0]))
    s = relcore.lift([star, *mixed_graphs(device)], "ring")
    assert (s.relations["lower"].pairs() is None) == (leaves > 3)
    return s


@emulated
@pytest.mark.parametrize("leaves", [3, 40])
@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
def test_cuda_relational_conv_neither_waits_nor_copies(reduce, leaves):
    s = with_a_star("cuda", leaves)
    conv = RelationalConv(dict.fromkeys(s.relations, lambda *x: x[0] * x[-1]), reduce=reduce)
    found = second_step(s, lambda batch: conv(batch.x.requires_grad_(), batch))
    assert (found.waits, found.copies) == (0, 0)


@pytest.mark.parametrize("leaves", [3, 40])
def test_a_batch_knows_its_number_of_tuples(leaves, device):
    s = with_a_star(device, leaves)
    for batch in (s[[5, 0]], s[[5, 0, 1]][[1, 2]], s[[3]], s[[]]):
        lower = batch.relations["lower"]
        faces = batch.relations["boundary"].index.T.tolist()
        expected = [[a, b, d] for a, d in faces for b, e in faces if d == e and a != b]
        assert len(lower) == len(expected)
        assert sorted(lower.counted_index().T.tolist()) == sorted(expected)


def test_a_wrong_number_of_tuples_is_refused():
    groups, members = relcore.lift(nx.path_graph(3)).relations["lower"].plain_rows()
    with pytest.raises(ValueError, match="count must be -1 or 2, got 3"):
        ops.list_tuples(*groups, *members, 3)


def test_a_batch_of_more_pieces_than_one_launch_carries(device):
    s = relcore.lift([as_data(nx.path_graph(1 + i % 3), device) for i in range(100)], "none")
    order = torch.randperm(100).repeat(3)
    ptr = s.ptr.tolist()
    assert torch.equal(s[order].x, torch.cat([s.x[ptr[g] : ptr[g + 1]] for g in order]))


def small_graphs(count, device):
    graphs = [nx.wheel_graph(5), nx.path_graph(7), nx.cycle_graph(4), nx.empty_graph(1)]
    return [as_data(graphs[i % 4], device) for i in range(count)]


def matrices_of(graphs):
    found = relcore.influence(relcore.lift(graphs, "ring"))
    size = found.matrix.shape[0]
    rows = torch.arange(0, size, 7)
    results = [found.matrix, found.power(2, rows), found.power(9, rows[::5])]
    return [each.to_dense().cpu() for each in results] + [
        found.curvature()[1].cpu(),
        relcore.curvature(graphs, "af4").values.cpu(),
    ]


@pytest.mark.parametrize("shape", ["blocks", "band"])
@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_windows_of_columns_hold_all_that_rows_reach(shape, device):
    """The CPU has no windows, and other tests hold it to the definitions."""
    ladder = nx.convert_node_labels_to_integers(nx.grid_2d_graph(135, 2))
    graphs = small_graphs(64, "cpu") if shape == "blocks" else [as_data(ladder)]
    expected = matrices_of(graphs)
    torch.testing.assert_close(matrices_of([each.to(device) for each in graphs]), expected)


def identity_with_corners(size):
    """Its one block is as wide as the matrix."""
    columns = torch.arange(size, dtype=torch.int32)
    columns[0] = size - 1
    parts = torch.arange(size + 1), columns, torch.ones(size, dtype=torch.float64)
    return [part.to("cuda") for part in parts]


@pytest.mark.parametrize("columns", [[495, 0, 497], [495, 999, 497], [-3, 6, 7], [5, 6, 5000]])
def test_a_malformed_row_stays_in_its_window(columns, device):
    offsets = torch.tensor([0] * 501 + [3] * 500, device=device)
    columns = torch.tensor(columns, dtype=torch.int32, device=device)
    with pytest.raises(ValueError, match="columns must be in range and rise"):
        ops.power_rows(offsets, columns, columns.double(), offsets.new_tensor([500]), 2)


@emulated
def test_cuda_scratch_follows_the_graphs_and_is_zeroed_once():
    s = relcore.lift(small_graphs(60, "cuda"), "ring")
    largest, teams = int(s.ptr.diff().max()), s.num_entities
    found = plugin.count(lambda: relcore.influence(s).matrix)
    assert teams * 24 * largest < found.zeroed_bytes < teams * 24 * 3 * largest


@emulated
def test_cuda_scratch_fits_in_what_is_free():
    matrix, rows = identity_with_corners(30_000), torch.arange(200, device="cuda")
    results = []
    with plugin.only_free(100_000_000):  # a team for each row would take 144 MB
        found = plugin.count(lambda: results.extend(ops.power_rows(*matrix, rows, 1)))
    assert 20e6 < found.zeroed_bytes < found.scratch_bytes < 100e6
    assert results[1].tolist() == [0, 29_999, *range(1, 200)]
