"""One of two processes under torchrun. It saves what it saw in the folder that it is given."""

import copy
import sys
from contextlib import nullcontext

import networkx as nx
import torch
from torch import nn

import relcore
from relcore.experiments import neighbourhoods

# Rings, then a graph without 2-cells, and one without edges.
GRAPHS = [nx.wheel_graph(5), nx.cycle_graph(4), nx.path_graph(4), nx.empty_graph(3)]
BATCHES = [([0, 1], [2]), ([3], [0]), ([2], [3])]  # of each step, for each process


class Relational(nn.Module):
    def __init__(self, a, b):
        super().__init__()
        self.upper, self.boundary = nn.Linear(a, b), nn.Linear(a, b)
        self.conv = relcore.nn.RelationalConv(
            {
                "upper": lambda own, other, shared: self.upper(other * shared),
                "boundary": lambda own, other: self.boundary(own - other),
            }
        )

    def __deepcopy__(self, _):
        other = Relational(self.upper.in_features, self.upper.out_features)
        other.load_state_dict(self.state_dict())
        return other

    def forward(self, x, s):
        return self.conv(x, s)


def structure(name):
    s = relcore.lift(GRAPHS, "ksets" if name == "kgnn" else "ring")
    s.x = torch.randn(s.num_entities, 3)
    return s


def gradients(model, batch):
    model.zero_grad()
    model(batch).square().sum().backward()
    return torch.cat([p.grad.flatten() for p in model.parameters()])


def steps(name, rank):
    """For each step, the gradient that the processes share, and this one's own."""
    torch.manual_seed(0)
    s = structure(name)
    alone = relcore.nn.Model(name, s, 2, hidden=8, layers=2, dropout=0)
    model = nn.parallel.DistributedDataParallel(copy.deepcopy(alone))
    batches = [s[each[rank]] for each in BATCHES]
    if rank == 1 and name in ("gcn", "gin", "sin", "cin", "cin++", "published-cin++"):
        # The others refuse a structure that lacks a relation even in name.
        batches[1] = batches[1].with_relations(["boundary"])
    return [(gradients(model, batch), gradients(alone, batch)) for batch in batches]


def sampled():
    graph = relcore.lift(nx.planted_partition_graph(2, 31, 0.3, 0.02, seed=0), "clique")
    graph.y = torch.arange(62) // 31
    graph.x = graph.pool(graph.y[:, None].float())
    loader = relcore.NeighborLoader(graph, [2], torch.arange(9), 2, True, shard=True)
    neighbourhoods._FEW_TUPLES = 1  # so that scoring is shared too
    options = {"model": "rgin", "hidden": 8, "epochs": 3, "batch_size": 8, "lr": 0.02}
    result = relcore.experiments.run(graph, 1, neighbors=[3, 3], **options)
    return {
        "seeds": [v for batch in loader for v in batch.n_id[: batch.batch_size].tolist()],
        "weights": result.models[0].state_dict(),
        "score": result.test.mean,
    }


def main(folder):
    torch.distributed.init_process_group("gloo")
    rank, found = torch.distributed.get_rank(), {}
    for name, layer in {
        **{name: name for name in relcore.nn.MODELS},
        "RelationalConv": Relational,
    }.items():
        for way, context in (("fused", nullcontext), ("unfused", relcore.nn.unfused)):
            with context():
                found[f"{name} {way}"] = steps(layer, rank)
    s = relcore.lift([nx.cycle_graph(3 + i) for i in range(9)], "ring")
    s.y = torch.arange(9)
    loader = relcore.Loader(s, 2, shuffle=True, shard=True)
    epochs = [[y for batch in loader for y in batch.y.tolist()] for _ in range(2)]
    torch.save({"steps": found, "epochs": epochs, **sampled()}, f"{folder}/{rank}.pt")
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(sys.argv[1])
