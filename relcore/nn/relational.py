"""Relational message passing in full (Definition 2.5), with the user's own functions."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from relcore._ops import ops
from relcore.errors import check_integer
from relcore.nn.layer import checked_input
from relcore.structure import Relation, SharedCellRelation

IDENTITY = "identity"
_Chunk = Callable[[], tuple[Tensor, Tensor | None]]  # lists some tuples, with their weights


def _listed_chunks(relation: Relation, size: int) -> Iterator[_Chunk]:
    def part(chosen: Tensor) -> tuple[Tensor, Tensor | None]:
        return relation.index[:, chosen], None if relation.weight is None else relation.weight[
            chosen
        ]

    return (partial(part, chosen) for chosen in relation.grouping(0).columns.split(size))


def _factored_chunks(relation: SharedCellRelation, size: int) -> Iterator[_Chunk]:
    """Runs of incidences, each listed only when its turn comes."""
    offsets, columns = relation.rows

    def part(start: int, stop: int) -> tuple[Tensor, None]:
        return ops.list_tuples(
            offsets.clamp(start, stop) - start, columns[start:stop], *relation.back
        ), None

    ends = (relation.back.sizes()[columns] - 1).cumsum(0)
    cuts = (
        torch.searchsorted(ends, torch.arange(size, len(relation), size, device=ends.device))
        .unique()
        .tolist()
    )
    return (partial(part, start, stop) for start, stop in zip([0, *cuts], [*cuts, len(columns)]))


class RelationalConv(nn.Module):
    """h'_σ = φ(m_1, ..., m_k), where m_i = Σ weight · ψ_i(h_σ, h_ξ1, ...) over relation i.

    Args:
        messages: for each relation's name, a function ψ of one `[tuples, channels]` tensor for
            each position. It must treat each row on its own. "identity" needs no such relation.
        update: φ, a function of the summed messages in that order. By default, their sum.
        chunk_size: how many tuples are in memory at once. Larger relations are recomputed chunk
            by chunk in the backward pass.

    Modules among the functions become part of the layer. A subclass may pass its own methods.
    """

    def __init__(
        self,
        messages: Mapping[str, Callable[..., Tensor]],
        update: Callable[..., Tensor] | None = None,
        chunk_size: int = 1 << 18,
    ) -> None:
        super().__init__()
        if (
            not isinstance(messages, Mapping)
            or not messages
            or not all(map(callable, messages.values()))
        ):
            raise TypeError("messages must map one or more relation names to functions")
        self.messages, self.update = dict(messages), update
        self.message_modules = nn.ModuleList(
            f for f in messages.values() if isinstance(f, nn.Module)
        )
        self.chunk_size = check_integer("chunk_size", chunk_size, 1)

    def forward(self, x: Tensor, s: Any) -> Tensor:
        s = checked_input(x, s)
        summed = [
            function(x)
            if name == IDENTITY and name not in s.relations
            else self._sum(function, s.relation(name), x)
            for name, function in self.messages.items()
        ]
        return sum(summed[1:], summed[0]) if self.update is None else self.update(*summed)

    def _sum(self, function: Callable[..., Tensor], relation: Relation, x: Tensor) -> Tensor:
        if torch.compiler.is_compiling() or len(relation) <= self.chunk_size:
            return _summed(
                _messages(function, x, relation.index, relation.weight),
                relation.index[0],
                x.shape[0],
            )

        def run(chunk: _Chunk, x: Tensor) -> tuple[Tensor, Tensor]:
            index, weight = chunk()
            receivers, place = index[0].unique_consecutive(return_inverse=True)
            return _summed(_messages(function, x, index, weight), place, len(receivers)), receivers

        if isinstance(relation, SharedCellRelation):
            chunks = _factored_chunks(relation, self.chunk_size)
        else:
            chunks = _listed_chunks(relation, self.chunk_size)
        sums, receivers = zip(*(checkpoint(run, chunk, x, use_reentrant=False) for chunk in chunks))
        return _summed(torch.cat(sums), torch.cat(receivers), x.shape[0])


def _messages(
    function: Callable[..., Tensor], x: Tensor, index: Tensor, weight: Tensor | None
) -> Tensor:
    messages = function(*[x.index_select(0, row) for row in index])
    if messages.ndim != 2 or messages.shape[0] != index.shape[1]:
        raise ValueError(
            f"a message function must return [{index.shape[1]}, channels], got "
            f"{list(messages.shape)}"
        )
    return messages if weight is None else messages * weight[:, None].to(messages.dtype)


def _summed(messages: Tensor, receivers: Tensor, size: int) -> Tensor:
    wide = messages.to(torch.promote_types(messages.dtype, torch.float32))
    return wide.new_zeros(size, wide.shape[1]).index_add_(0, receivers, wide).to(messages.dtype)
