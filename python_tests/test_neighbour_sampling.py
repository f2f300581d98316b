"""Batches of neighbourhoods, against the whole complex."""

import networkx as nx
import pytest
import torch
from samples import as_data

import relcore
from relcore import NeighborLoader
from relcore.nn import MODELS, Model

NAMES = [name for name in MODELS if name != "kgnn"]


def graph(size=40, seed=0, channels=3):
    data = as_data(
        nx.disjoint_union(nx.powerlaw_cluster_graph(size, 2, 0.6, seed), nx.empty_graph(1))
    )
    generator = torch.Generator().manual_seed(seed)
    data.x = torch.randn(size + 1, channels, generator=generator, dtype=torch.float64)
    data.y = torch.randint(2, (size + 1,), generator=generator)
    return data


def built(name, s, layers=2, **options):
    """In float64 and in eval mode, with statistics that are not the initial ones."""
    torch.manual_seed(0)
    model = Model(name, s, 2, 4, layers, readout="node", dropout=0, **options).double()
    model(s)
    return model.eval()


def outputs(model, loader):
    return torch.cat([model(batch) for batch in loader])


@pytest.mark.parametrize("name", NAMES)
def test_all_neighbours_give_the_whole_outputs_and_gradients(name):
    data = graph()
    s = relcore.lift(data, "clique")
    model = built(name, s)
    expected = model(s)
    gradients = torch.autograd.grad(
        expected.square().sum(), [*model.parameters()], materialize_grads=True
    )
    for loader in (
        NeighborLoader(s, [-1, -1], batch_size=21),
        NeighborLoader(data, [-1, -1], batch_size=15, lift="clique", model=model),
    ):
        found = outputs(model, loader)
        torch.testing.assert_close(found, expected)
        pulled = torch.autograd.grad(
            found.square().sum(), [*model.parameters()], materialize_grads=True
        )
        torch.testing.assert_close(pulled, gradients)
