"""A user's layer, autocast, and the public pieces, forward and backward."""

import time
from argparse import Namespace
from collections.abc import Callable

import torch
import torch.nn.functional as F
import torch_geometric.utils as pyg
from torch import Tensor, nn
from torch_geometric.nn import HypergraphConv

import relcore
from benchmarks import training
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
from benchmarks.scores.hypergraphs import cocitation
from relcore import aggregate
from relcore.data.named import data_root
from relcore.nn import MLP, Linear


class OwnCIN(nn.Module):
    """CIN++'s equation, as a user would write it."""

    def __init__(self, a: int, b: int) -> None:
        super().__init__()
        self.epsilons = nn.ParameterList(torch.zeros(1) for _ in range(3))
        self.messages = nn.ModuleList(Linear(2 * a, a) for _ in range(2))
        self.mlps, self.update = nn.ModuleList(MLP(a, b) for _ in range(3)), MLP(3 * b, b)

    def forward(self, x: Tensor, s: relcore.Structure) -> Tensor:
        heard = [aggregate(s.relation("boundary"), x)]
        for r, message in zip(map(s.relation, ("upper", "lower")), self.messages):
            heard.append(message([aggregate(r, x), aggregate(r, (None, None, x))], bias_over=r))
        branches = zip(self.mlps, self.epsilons, heard)
        return self.update([mlp((1 + epsilon) * x + own) for mlp, epsilon, own in branches])


class OwnLayer(OwnCIN, relcore.nn.Layer):
    pass


def _own_layers() -> None:
    table = Table(
        "An epoch of a user's CIN++", "data", "built-in", "as a Layer", "over built-in",
        "PyG ratio", "as a Module", "over built-in", "PyG ratio",
    )  # fmt: skip
    for data in ("NCI1", "PROTEINS, distinct"):
        s, cells = training.structure(data), []
        epochs = [training.our_epoch(s, name)[0] for name in ("cin++", OwnLayer, OwnCIN)]
        built_in, *others = map(min, zip(*([best_time(each) for each in epochs] for _ in range(3))))
        peer = best_time(training.pyg_epoch(s, "cin++"), 1)
        for own in others:
            over = f"{own / built_in - 1:+.0%}" + " (missed)" * (own > 1.15 * built_in)
            cells += [duration(own), over, ratio(peer, own, 3)]
        table.row(data, duration(built_in), *cells)


def _autocast() -> None:
    table = Table("An epoch of NCI1 under autocast", "model", "float32", "bfloat16", "ratio")
    s = training.structure("NCI1")[:256]
    for name in ("gcn", "cin++", "published-cin++", "attention"):
        epoch = training.our_epoch(s, name)[0]
        both = epoch, torch.autocast("cpu", torch.bfloat16)(epoch)
        plain, cast = map(min, zip(*([best_time(each, 0.2) for each in both] for _ in range(3))))
        table.row(name, duration(plain), duration(cast), f"{plain / cast:.2f}×")


def _both_ways(ours: Callable, peer: Callable, *inputs: Tensor, target: float) -> list[str]:
    """Times, after checking that the two agree in their results and gradients."""
    seed = torch.randn_like(ours())

    def run(function: Callable) -> list[Tensor]:
        out = function()
        return [out, *torch.autograd.grad(out, inputs, seed)]

    for found, expected in zip(run(ours), run(peer)):
        torch.testing.assert_close(
            found, expected, rtol=1e-3, atol=1e-4 * (1 + float(expected.detach().abs().max()))
        )
    a, b = (best_time(lambda: run(each), 0.3) for each in (ours, peer))
    return [duration(a), duration(b), ratio(b, a, target)]


def _attention() -> None:
    table = Table(
        "Attention over the lower tuples of 64 graphs, 4 × 16",
        "data",
        "kind",
        "relcore",
        "PyG",
        "ratio",
    )
    for name, kind in [
        (n, k) for n in ("NCI1", "PROTEINS", "IMDB-BINARY") for k in ("additive", "dot")
    ]:
        s = relcore.lift(dataset(name), "clique")[::15][:64]
        relation, n = s.relation("lower"), s.num_entities
        (to, of, _), scored = relation.index, (n, 4, 16) if kind == "dot" else (n, 4)
        q, k, v = (torch.randn(shape, requires_grad=True) for shape in (scored, scored, (n, 4, 16)))

        def peer() -> Tensor:
            a, b = q.index_select(0, to), k.index_select(0, of)
            scores = (a * b).sum(2) / 4 if kind == "dot" else F.leaky_relu(a + b, 0.2)
            shares = pyg.softmax(scores, to, num_nodes=n)
            return pyg.scatter(shares[:, :, None] * v.index_select(0, of), to, 0, n)

        table.row(
            name,
            kind,
            *_both_ways(
                lambda: relcore.attention(relation, q, k, v, kind), peer, q, k, v, target=5
            ),
        )


def _reddit_epoch() -> tuple[float, float, int]:
    s = relcore.lift(dataset(str(data_root(None) / "social" / "reddit-binary.s6")), "clique")
    s.y = torch.arange(len(s)) % 2
    epoch, start = training.our_epoch(s, "attention")[0], time.perf_counter()
    return peak_memory(epoch), time.perf_counter() - start, len(s.relation("lower"))


def _reddit() -> None:
    memory, seconds, tuples = in_fresh_process(_reddit_epoch)
    table = Table(
        "The attention model on clique-lifted REDDIT-BINARY", "lower tuples", "epoch", "memory"
    )
    table.row(f"{tuples:,}", duration(seconds), megabytes(memory) + " (missed)" * (memory > 2e9))


def _scatter() -> None:
    table = Table(
        "scatter and softmax, by an index in random order",
        "rows × width",
        "sum",
        "mean",
        "max",
        "softmax",
    )
    for rows, width in (
        (1000, 4),
        (1000, 64),
        (20_000, 4),
        (20_000, 64),
        (500_000, 1),
        (500_000, 64),
    ):
        src, index = torch.randn(rows, width, requires_grad=True), torch.randint(rows // 8, (rows,))
        calls = [
            lambda of, r=r: of.scatter(src, index, 0, rows // 8, r) for r in ("sum", "mean", "max")
        ]
        calls.append(lambda of: of.softmax(src, index, num_nodes=rows // 8))
        found = [
            _both_ways(lambda: call(relcore), lambda: call(pyg), src, target=target)
            for call, target in zip(calls, (1, 2, 2, 2))
        ]
        table.row(f"{rows:,} × {width}", *(f"{ours}, {times}" for ours, _, times in found))


def _csr(s: relcore.Structure, name: str, rows: Tensor, columns: Tensor) -> Tensor:
    matrix = s.to_scipy(name)[rows.numpy()][:, columns.numpy()].astype("float32")
    return torch.sparse_csr_tensor(matrix.indptr, matrix.indices, matrix.data, matrix.shape)


def _hgnn(table: Table, name: str, s: relcore.Structure) -> None:
    layer, is_vertex = relcore.nn.HGNNConv(64, 64), s.dim == 0
    x, h = (
        torch.randn(s.num_entities, 64, requires_grad=True),
        _csr(s, "cells", is_vertex, ~is_vertex),
    )
    back, own, weight = (
        h.t().to_sparse_csr(),
        x[is_vertex].detach().requires_grad_(),
        layer.dense.weight,
    )
    by_vertex, by_edge = (m.crow_indices().diff().clamp(min=1)[:, None].float() for m in (h, back))
    conv, index = HypergraphConv(64, 64, bias=False), h.to_sparse_coo().coalesce().indices().long()

    def by_csr() -> Tensor:
        return (
            h @ (back @ (F.linear(own, weight) * by_vertex.rsqrt()) / by_edge) * by_vertex.rsqrt()
        ).relu()

    torch.testing.assert_close(layer(x, s)[is_vertex], by_csr(), atol=1e-4, rtol=1e-3)
    ours, *peers = (
        best_time(lambda: f().sum().backward())
        for f in (lambda: layer(x, s), by_csr, lambda: conv(own, index).relu())
    )
    table.row("HGNN", name, duration(ours), *map(duration, peers), ratio(min(peers), ours, 3))


def _scnn(table: Table, name: str, s: relcore.Structure) -> None:
    layer, x = relcore.nn.SCNNConv(64, 64), torch.randn(s.num_entities, 64, requires_grad=True)
    steps = [
        _csr(s, key, s.dim >= 0, s.dim >= 0) for key in ("signed_boundary", "signed_coboundary")
    ]

    def by_csr() -> Tensor:
        terms = [x]
        for first, t in [(first, t) for first in (0, 1) for t in range(3)]:
            terms.append(steps[(first + t) % 2] @ (terms[-1] if t else x))
        return F.linear(torch.cat(terms, dim=1), layer.dense.weight).tanh()

    ours, peer, times = _both_ways(lambda: layer(x, s), by_csr, x, layer.dense.weight, target=3)
    table.row("SCNN", name, ours, peer, "", times)


def _sparse_layers() -> None:
    table = Table(
        "One layer of width 64", "layer", "data", "relcore", "torch CSR", "HypergraphConv", "ratio"
    )
    _hgnn(table, "Cora co-citation", cocitation("cora"))
    for name in ("NCI1", "PROTEINS", "IMDB-BINARY"):
        _hgnn(table, f"{name}, k-hop", relcore.lift(dataset(name), "khop")[::15][:64])
    for name in ("NCI1", "PROTEINS", "IMDB-BINARY"):
        _scnn(table, f"{name}, cliques", relcore.lift(dataset(name), "clique")[::15][:64])


PARTS = {
    "own": _own_layers,
    "autocast": _autocast,
    "attention": _attention,
    "scatter": _scatter,
    "sparse": _sparse_layers,
    "reddit": _reddit,
}


def main(options: Namespace) -> None:
    for part in options.data or PARTS:
        PARTS[part]()
