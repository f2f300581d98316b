"""A training epoch, batching included, beside the same arithmetic in PyG."""

import copy
from argparse import Namespace
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch_geometric.loader import DataLoader

import relcore
from benchmarks.baselines.pyg_models import PygModel, to_data
from benchmarks.harness import (
    Table,
    best_time,
    duration,
    in_fresh_process,
    megabytes,
    peak_memory,
    ratio,
)
from benchmarks.inputs import dataset

MODELS = ["sgc", "gcn", "gin", "rgcn", "rgin", "sin", "cin", "cin++"]
# The lift, the target against eager PyG, and the graphs in an epoch where 80% take PyG too long.
CASES = {
    "MUTAG": ("ring", 4, None),
    "PROTEINS": ("clique", 4, None),
    "NCI1": ("ring", 4, 1024),
    "ZINC": ("ring", 4, 1024),
    "IMDB-BINARY": ("clique", 20, 64),
    "Cora": ("clique", 2, None),
}


def structure(name: str) -> relcore.Structure:
    kind, _, count = CASES[name]
    graphs = dataset(name)
    if name == "ZINC":  # one-hot atoms and two classes, so that one baseline serves all
        graphs.vertex_data.setdefault("atoms", graphs.vertex_data["x"])
        graphs.vertex_data["x"] = F.one_hot(graphs.vertex_data["atoms"][:, 0]).float()
    s = relcore.lift(graphs, kind)
    s.edge_attr, s.y = None, s.y if name != "ZINC" else (s.y > 0).long()
    order = torch.randperm(len(s), generator=torch.Generator().manual_seed(0))
    return s if len(s) == 1 else s[order[: count or len(s) * 4 // 5]]


def _epoch(model: torch.nn.Module, batches: Callable, call: Callable) -> Callable[[], None]:
    optimizer = torch.optim.Adam(model.parameters(), fused=True)

    def epoch() -> None:
        for batch in batches():
            optimizer.zero_grad()
            F.cross_entropy(call(batch), batch.y).backward()
            optimizer.step()

    return epoch


def our_epoch(s: relcore.Structure, name: str) -> tuple[Callable[[], None], relcore.nn.Model]:
    model = relcore.nn.Model(
        name, s, int(s.y.max()) + 1, readout="node" if len(s) == 1 else "mean"
    ).to(s.device)
    return _epoch(
        model, lambda: [s] if len(s) == 1 else relcore.Loader(s, 64, shuffle=True), model
    ), model


def pyg_epoch(
    s: relcore.Structure, name: str, like: relcore.nn.Model | None = None, compiled: bool = False
) -> Callable[[], None]:
    graphs = [to_data(graph, name) for graph in s]
    model = PygModel(name, graphs[0], int(s.y.max()) + 1).to(s.device)
    is_single = len(s) == 1

    def call(batch: object, forward: Callable = model) -> torch.Tensor:
        indices = [batch[key] for key in model.keys]
        return forward(
            batch.x,
            indices,
            *((None, s.num_vertices) if is_single else (batch.batch, batch.num_graphs)),
        )

    if like is not None:
        model.copy_weights(like)
        # In float64: on constant features, batch norm magnifies float32 rounding on both sides.
        ours, theirs = (copy.deepcopy(each).double() for each in (like, model))
        for module in (*ours.modules(), *theirs.modules()):
            module.training = not isinstance(module, torch.nn.Dropout)
        sample = next(iter(DataLoader(graphs[:8], 8)))
        sample.x = sample.x.double()
        torch.testing.assert_close(ours(s[:8]), call(sample, theirs), rtol=1e-5, atol=1e-5)
    torch.compiler.reset()
    forward = torch.compile(model, dynamic=not is_single) if compiled else model
    return _epoch(
        model,
        lambda: graphs if is_single else DataLoader(graphs, 64, shuffle=True),
        lambda batch: call(batch, forward),
    )


def product_floor(s: relcore.Structure, model: relcore.nn.Model) -> float:
    """The layers' matrix products, forward and backward, at the rate of torch's fastest GEMM."""
    x, weight = torch.randn(30_000, 64), torch.randn(64, 64)
    routes = [
        lambda: x @ weight,
        lambda: torch.ops.mkldnn._linear_pointwise(x, weight, None, "none", [], ""),
    ]
    per_weight_and_row = min(best_time(route, 0.05) for route in routes) / (30_000 * 64 * 64)
    weights = sum(p.numel() for p in model.convs.parameters() if p.ndim == 2)
    return 3 * weights * s.num_entities * per_weight_and_row


def _memory(data: str, name: str, is_ours: bool) -> float:
    s = structure(data)
    return peak_memory(lambda: (our_epoch(s, name)[0] if is_ours else pyg_epoch(s, name))())


def main(options: Namespace) -> None:
    table = Table(
        "A training epoch",
        "data",
        "model",
        "relcore",
        "products alone",
        "eager PyG",
        "ratio",
        "compiled PyG",
        "ratio",
    )
    for data in options.data or CASES:
        s = structure(data)
        for name in options.models or MODELS:
            epoch, model = our_epoch(s, name)
            eager = best_time(pyg_epoch(s, name, model), 1.0)
            ours, compiled = best_time(epoch, 0.7), None
            if options.compile:
                peer = pyg_epoch(s, name, compiled=True)
                peer()
                compiled = best_time(peer, 1.0)
            floor = duration(product_floor(s, model)) if name != "sgc" else ""
            table.row(
                data,
                name,
                duration(ours),
                floor,
                duration(eager),
                ratio(eager, ours, CASES[data][1]),
                duration(compiled),
                ratio(compiled, ours, 2),
            )
    if options.memory:
        table = Table(
            "Peak memory of an epoch on IMDB-BINARY", "model", "relcore", "eager PyG", "ratio"
        )
        for name in options.models or MODELS:
            ours, theirs = (
                in_fresh_process(_memory, "IMDB-BINARY", name, side) for side in (True, False)
            )
            table.row(name, megabytes(ours), megabytes(theirs), ratio(theirs, ours, 2))
