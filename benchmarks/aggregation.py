"""A sum over one relation, forward and backward, beside torch's sparse CSR product."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial

import torch

import relcore
from benchmarks.harness import Table, best_time, duration, ratio
from benchmarks.inputs import dataset


def sides(relation: relcore.Relation, size: int, width: int = 64) -> list[Callable[[], object]]:
    """relcore's work and torch's. Torch gets the matrix and its transpose ready made."""
    index = relation.index[:2]
    ones = torch.ones(index.shape[1], device=index.device)
    matrix, back = (
        torch.sparse_coo_tensor(i, ones, (size, size)).coalesce().to_sparse_csr()
        for i in (index, index.flip(0))
    )
    x, seed = (torch.randn(size, width, device=index.device) for _ in range(2))

    class Summand(torch.autograd.Function):
        @staticmethod
        def forward(ctx: object, x: torch.Tensor) -> torch.Tensor:
            return matrix @ x

        @staticmethod
        def backward(ctx: object, gradient: torch.Tensor) -> torch.Tensor:
            return back @ gradient

    def both_ways(function: object) -> tuple[torch.Tensor, torch.Tensor]:
        out = function(x.requires_grad_())
        return out, torch.autograd.grad(out, x, seed)[0]

    functions = [lambda x: relcore.aggregate(relation, x), Summand.apply]
    torch.testing.assert_close(*map(both_ways, functions), rtol=1e-3, atol=1e-2)
    return [partial(both_ways, function) for function in functions]


def main(options: Namespace) -> None:
    table = Table(
        "Aggregation at width 64, forward and backward",
        "64 graphs of",
        "relation",
        "tuples",
        "relcore",
        "torch CSR",
        "ratio",
    )
    for name, kind in (
        ("IMDB-BINARY", "clique"),
        ("PROTEINS", "ring"),
        ("NCI1", "ring"),
        ("Cora", "ring"),
    ):
        s = relcore.lift(dataset(name), kind, features=None)
        s = s[torch.randperm(len(s), generator=torch.Generator().manual_seed(0))[:64]]
        for key in ("boundary", "lower", "upper"):
            relation = s.relations[key]
            ours, theirs = map(best_time, sides(relation, s.num_entities))
            is_dense = len(relation) > 20 * s.num_entities
            table.row(
                name,
                key,
                f"{len(relation):,}",
                duration(ours),
                duration(theirs),
                ratio(theirs, ours, 3 if is_dense else 1),
            )
