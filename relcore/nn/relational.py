"""Relational message passing in full (Definition 2.5), with the user's own functions."""

from collections.abc import Callable, Iterator, Mapping
from itertools import cycle
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from relcore.engine.trimming import SampledRelation, trimmed
from relcore.errors import check_choice, check_integer
from relcore.functional import scatter
from relcore.nn.layer import checked_input, reset_parts
from relcore.relations import Relation

IDENTITY = "identity"


def _ranges(total: int, size: int) -> Iterator[tuple[int, int]]:
    """Each range is a little shorter than the last. glibc cannot reuse a freed block for an aligned
    tensor of the very same size, so equal chunks would each take new memory."""
    start = 0
    for shortfall in cycle(range(0, size // 4 + 1, 16)):
        if start >= total:
            return
        yield start, (start := min(total, start + size - shortfall))


class RelationalConv(nn.Module):
    """h'_σ = φ(m_1, ..., m_k), where m_i reduces weight · ψ_i(h_σ, h_ξ1, ...) over relation i.

    Args:
        messages: for each relation's name, a function ψ of one `[tuples, channels]` tensor for
            each position. It must treat each row on its own. "identity" needs no such relation.
        update: φ, a function of the summed messages in that order. By default, their sum.
        chunk_size: how many tuples are in memory at once. Larger relations are recomputed chunk
            by chunk in the backward pass.
        reduce: "sum", "mean", "min" or "max", or a dict with one of them for each relation.

    Modules among the functions become part of the layer. A subclass may pass its own methods.

    Example:
        >>> layer = relcore.nn.RelationalConv({"upper": lambda own, other, shared: other * shared})
        >>> s = relcore.lift(nx.complete_graph(3), "clique")
        >>> layer(torch.arange(7.0)[:, None], s)[0]  # 1 · 3 + 2 · 4
        tensor([11.])
    """

    def __init__(
        self,
        messages: Mapping[str, Callable[..., Tensor]],
        update: Callable[..., Tensor] | None = None,
        chunk_size: int = 1 << 18,
        reduce: str | Mapping[str, str] = "sum",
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
        given = dict(reduce) if isinstance(reduce, Mapping) else dict.fromkeys(messages, reduce)
        for name, each in given.items():
            check_choice("each key of reduce", name, messages)
            check_choice("reduce", each, ("sum", "mean", "min", "max"))
        self.reduce = dict.fromkeys(messages, "sum") | given

    def reset_parameters(self) -> None:
        reset_parts(self)

    def forward(self, x: Tensor, s: Any) -> Tensor:
        s = checked_input(x, s)
        x = trimmed(x, s.levels) if s.is_sample else x  # type: ignore[assignment]
        summed = [
            function(x)
            if name == IDENTITY and name not in s.relations
            else self._reduced(function, s.relation(name), x, self.reduce[name], s.copies is None)
            for name, function in self.messages.items()
        ]
        return sum(summed[1:], summed[0]) if self.update is None else self.update(*summed)

    def _reduced(
        self,
        function: Callable[..., Tensor],
        relation: Relation,
        x: Tensor,
        reduce: str,
        is_counted: bool,
    ) -> Tensor:
        if isinstance(relation, SampledRelation):

            def on_block(block: Relation, rows: list[Tensor]) -> Tensor:
                index = block.stored_index
                messages = _messages(function, rows[-1], index, block.weight)
                return scatter(messages, index[0], 0, block.count_of(0), reduce)

            return relation.reduced(on_block, (x, x), (0, 1), reduce == "sum")
        if torch.compiler.is_compiling() or len(relation) <= self.chunk_size:
            # Where entities have copies, as in a padded batch, `len` may count unused room.
            index = relation.counted_index() if is_counted else relation.stored_index
            return scatter(
                _messages(function, x, index, relation.weight), index[0], 0, x.shape[0], reduce
            )
        step = "sum" if reduce == "mean" else reduce

        def run(x: Tensor, start: int, stop: int) -> tuple[Tensor, Tensor]:
            index, weight = relation.chunk(start, stop)
            receivers, place = index[0].unique_consecutive(return_inverse=True)
            messages = _messages(function, x, index, weight)
            wide = messages.to(torch.promote_types(messages.dtype, torch.float32))
            # A copy, without the storage of the whole chunk.
            return scatter(wide, place, 0, len(receivers), step), receivers.clone()

        ranges = _ranges(len(relation), self.chunk_size)
        parts, receivers = zip(
            *(checkpoint(run, x, *chunk, use_reentrant=False) for chunk in ranges)
        )
        out = scatter(torch.cat(parts), torch.cat(receivers), 0, x.shape[0], step)
        return (out * relation.inverse_counts(out.dtype)[:, None] if reduce == "mean" else out).to(
            x.dtype
        )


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
