"""MLP((1 + ε) h_σ + Σ messages): the branch that GIN, R-GIN, SIN, CIN and CIN++ are made of."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from relcore._ops import Summand, Term, linear_sum, linear_sums
from relcore._ops.dense import Source
from relcore.nn.dense import MLP, Dense
from relcore.nn.groups import Groups
from relcore.nn.layer import mapped_by_each
from relcore.structure import Structure


class Heard(NamedTuple):
    """What a branch sums: for each part of its message, the terms that add up to that part."""

    parts: list[list[Term]]
    strength: Tensor | None = None  # how often a message's bias arrives
    reach: Tensor | None = None  # 0 where nothing arrives


class Branch(nn.Module):
    """A message is h_τ itself, or with `message_parts`, a linear map of that many cells' states."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        num_dims: int,
        message_parts: int = 0,
        message_bias: bool = False,
    ) -> None:
        super().__init__()
        self.epsilon = nn.Parameter(torch.zeros(1))
        self.message = (
            Dense(message_parts * in_channels, in_channels, None, message_bias, num_dims)
            if message_parts
            else None
        )
        self.mlp = MLP(in_channels, out_channels, num_dims=num_dims)

    def sums(self, x: Tensor, heard: Heard) -> list[list[Summand]]:
        if self.message is not None:
            return [[Summand(term, x) for term in part] for part in heard.parts]
        # The branch's own term rides along with its first sum.
        return [
            [Summand(term, x, None if i else self.epsilon) for i, term in enumerate(part)]
            for part in heard.parts
        ]

    def forward(
        self, x: Tensor, sums: Sequence[Tensor], heard: Heard, groups: Groups | None
    ) -> Source:
        if not sums:
            return self.mlp([Source((1 + self.epsilon) * x)], groups)
        if self.message is None:
            return self.mlp([Source(sums[0])], groups)
        sources = [Source(each, reach=heard.reach) for each in sums]
        missing = self.message.weight.shape[-1] // x.shape[1] - len(
            sums
        )  # h_δ = 0 where there is no δ
        if missing:
            sources += [Source(x.detach(), reach=x.new_zeros(x.shape[0]))] * missing
        total = self.message([*sources, Source(x).added(self.epsilon)], groups, heard.strength)
        return self.mlp([total], groups)

    def first_maps(self, heard: Heard) -> list[Tensor]:
        """The first linear map, applied to the entity's own state and to each part of a message."""
        first = self.mlp.first.weight
        if self.message is None:
            return [first]
        return [
            first,
            *(first @ self.message.weight).split(first.shape[1], dim=1)[: len(heard.parts)],
        ]

    def after_maps(self, mapped: Sequence[Tensor], heard: Heard, groups: Groups | None) -> Source:
        own, parts = mapped[0], mapped[1:] if self.message is not None else mapped
        products = [Summand(term, each) for part, each in zip(heard.parts, parts) for term in part]
        sources = [Source(own).added(self.epsilon)] + (
            [Source(linear_sum(products)).added()] if products else []
        )
        if (
            self.message is not None
            and self.message.bias is not None
            and heard.strength is not None
        ):
            bias = nn.functional.linear(self.message.bias, self.mlp.first.weight)
            sources.append(Source(heard.strength[:, None].to(bias.dtype) * bias).added())
        return self.mlp(sources, groups)


def run_branches(
    branches: nn.ModuleList,
    x: Tensor,
    s: Structure,
    heard: Sequence[Heard],
    groups: Groups | None,
    maps_first: bool,
) -> list[Source]:
    """All branches of a layer, with their sums in one call."""
    typed: list[Branch] = list(branches)  # type: ignore[arg-type]
    out, start = [], 0
    if maps_first and typed:
        weights = [branch.first_maps(own) for branch, own in zip(typed, heard)]
        mapped = mapped_by_each(x, s, [weight for own in weights for weight in own])
        for branch, own, maps in zip(typed, heard, weights):
            out.append(branch.after_maps(mapped[start : start + len(maps)], own, groups))
            start += len(maps)
        return out
    sums = linear_sums([each for branch, own in zip(typed, heard) for each in branch.sums(x, own)])
    for branch, own in zip(typed, heard):
        out.append(branch(x, sums[start : start + len(own.parts)], own, groups))
        start += len(own.parts)
    return out
