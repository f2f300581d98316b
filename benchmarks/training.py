"""A training epoch, batching included, beside the same arithmetic in PyG."""

import copy
from argparse import Namespace
from collections.abc import Callable, Iterable
from typing import Any

import torch
import torch.nn.functional as F
from torch_geometric.loader import DataLoader

import relcore
from benchmarks.baselines.pyg_models import PygModel, to_data
from benchmarks.baselines.pyg_published import PygPublished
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

MODELS = [
    "sgc",
    "gcn",
    "gin",
    "rgcn",
    "rgin",
    "sin",
    "cin",
    "cin++",
    "published-cin",
    "published-cin++",
]
# The lift, the target against eager PyG, and the graphs in an epoch where 80% take PyG too long.
CASES = {
    "MUTAG": ("ring", 4, None),
    "PROTEINS": ("clique", 4, None),
    "PROTEINS, distinct": ("clique", 4, 512),  # with features that no two cells share
    "NCI1": ("ring", 4, 1024),
    "ZINC": ("ring", 4, 1024),
    "IMDB-BINARY": ("clique", 20, 64),
    "Cora": ("clique", 2, None),
}


def structure(name: str) -> relcore.Structure:
    kind, _, count = CASES[name]
    graphs = dataset(name.partition(",")[0])
    if name == "ZINC":  # one-hot atoms and two classes, so that one baseline serves all
        graphs.vertex_data.setdefault("atoms", graphs.vertex_data["x"])
        graphs.vertex_data["x"] = F.one_hot(graphs.vertex_data["atoms"][:, 0]).float()
    s = relcore.lift(graphs, kind)
    s.edge_attr, s.y = None, s.y if name != "ZINC" else (s.y > 0).long()
    s.x = torch.randn_like(s.x) if name.endswith("distinct") else s.x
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


def our_epoch(s: relcore.Structure, name: Any) -> tuple[Callable[[], None], relcore.nn.Model]:
    model = relcore.nn.Model(
        name, s, int(s.y.max()) + 1, readout="node" if len(s) == 1 else None
    ).to(s.device)
    return _epoch(
        model, lambda: [s] if len(s) == 1 else relcore.Loader(s, 64, shuffle=True), model
    ), model


def _check(ours: Any, theirs: Any, call: Callable, s: relcore.Structure, batch: Any) -> None:
    """On the timed path: a whole batch, in float32, in training. On constant features batch norm
    magnifies rounding, so there relcore may be as far from float64 as PyG itself is."""
    ours, theirs, wide = map(copy.deepcopy, (ours, theirs, theirs))
    for module in (*ours.modules(), *theirs.modules(), *wide.modules()):
        module.training = not isinstance(module, torch.nn.Dropout)
    found, peer = ours(s), call(batch, theirs).detach()
    batch.x = batch.x.double()
    with torch.no_grad():
        expected = call(batch, wide.double())
    allowed = 1e-4 * expected.abs().max() + 3 * (peer - expected).abs().max()
    torch.testing.assert_close(found.double(), expected, rtol=0, atol=float(allowed))


def pyg_side(s: relcore.Structure, name: str) -> tuple[list[Any], Any, Callable]:
    """The graphs on the CPU, the model, and a function that calls it on a batch."""
    graphs = [to_data(graph, name) for graph in s.cpu()]
    classes, is_single, is_published = int(s.y.max()) + 1, len(s) == 1, name.startswith("published")
    keys = [key for key in graphs[0].to_dict() if key.endswith("_index")]
    model = (
        PygPublished(keys, s.x.shape[1], classes)
        if is_published
        else PygModel(name, graphs[0], classes)
    ).to(s.device)

    def call(batch: object, forward: Callable = model) -> torch.Tensor:
        return forward(
            batch.x,
            [batch[key] for key in keys],
            *((None, s.num_vertices) if is_single else (batch.batch, batch.num_graphs)),
            *([batch.cell_dim] if is_published else []),
        )

    return graphs, model, call


def pyg_epoch(
    s: relcore.Structure, name: str, like: relcore.nn.Model | None = None, compiled: bool = False
) -> Callable[[], None]:
    (graphs, model, call), is_single = pyg_side(s, name), len(s) == 1
    if like is not None:
        model.copy_weights(like)
        first = next(iter(DataLoader(graphs[:64], 64))).to(s.device)
        _check(like, model, call, s if is_single else s[:64], first)
    torch.compiler.reset()
    forward = torch.compile(model, dynamic=not is_single) if compiled else model
    whole = [graphs[0].to(s.device)] if is_single else None

    def batches() -> Iterable[Any]:
        """Collated on the CPU, where that takes the fewest launches."""
        loader = DataLoader(graphs, 64, shuffle=True)
        return whole or (batch.to(s.device, non_blocking=True) for batch in loader)

    return _epoch(model, batches, lambda batch: call(batch, forward))


def product_floor(s: relcore.Structure, model: relcore.nn.Model) -> float:
    """The layers' matrix products, forward and backward, at the rate of torch's fastest GEMM."""
    x, weight = torch.randn(30_000, 64), torch.randn(64, 64)
    routes = [
        lambda: x @ weight,
        lambda: torch.ops.mkldnn._linear_pointwise(x, weight, None, "none", [], ""),
    ]
    per_weight_and_row = min(best_time(route, 0.05) for route in routes) / (30_000 * 64 * 64)
    weights = sum(
        p.shape[-2:].numel()
        for k, p in model.convs.named_parameters()
        if p.ndim > 1 and "weight" in k
    )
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
            if len(s) == 1 and name.startswith("published"):
                continue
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
