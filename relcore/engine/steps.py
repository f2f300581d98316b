"""Writes steps into a program."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from relcore.engine import program as p
from relcore.engine.program import NONE, Program, Use
from relcore.internals import tensors_of
from relcore.relations import Product, Relation

_HALVES = (torch.float16, torch.bfloat16)
# On a GPU, torch's GEMM is the faster from this width on, once a product outlasts the dispatch.
_GEMM_WIDTH, _GEMM_PRODUCTS = 128, 1 << 30


class Unrecordable(BaseException):
    """The layer has done something that is no step of a program. Its own `except Exception` must
    not catch this."""


class Source(NamedTuple):
    """A step's result. Its batch norm and a relu after that are left for its reader to apply."""

    slot: int
    groups: int = 0  # of that norm
    relu: bool = False
    live_rows: tuple[Relation, int] | None = None  # the others are zero, or unread


class Entry(NamedTuple):
    """One summand: a source, through a relation or times a factor."""

    source: Source
    use: Use | None = None
    factor: Tensor | None = None


class Map(NamedTuple):
    """weight · [sources] + bias, with the bias once for each tuple of `bias_over` if given."""

    sources: Sequence[Source]
    weight: Tensor
    bias: Tensor | None
    bias_over: Relation | None
    groups: int


def is_narrowed(x: Tensor) -> bool:
    """Whether autocast has left it in 16 bits on a GPU, whose kernels read those as they are."""
    return x.is_cuda and x.dtype in _HALVES and torch.is_autocast_enabled("cuda")


class Steps:
    def __init__(self, rows: int, device: torch.device) -> None:
        self.rows, self.device, self.program = rows, device, Program(rows)
        self.is_on_cpu = device.type == "cpu"
        self.last = NONE
        self._slots: dict[int, int] = {}
        self._have_heard: set[int] = set()  # the results that depend on other rows

    def reserve(self, count: int = 1) -> int:
        tensors = self.program.tensors
        tensors += [None] * count
        return len(tensors) - count

    def tensor(self, tensor: Tensor | None) -> int:
        if tensor is None:
            return NONE
        slot = self._slots.get(id(tensor))
        if slot is None:
            is_readable = tensor.dtype is torch.float32 or is_narrowed(tensor)
            if not is_readable or tensor.is_cpu != self.is_on_cpu:
                raise Unrecordable
            slot = self._slots[id(tensor)] = len(self.program.tensors)
            self.program.tensors.append(tensor)
            self.program.learnt.append(slot)
        return slot

    def _late(self, count: int, *key: Any) -> tuple[int, list[int]]:
        late = self.program.late
        return late[key] if key in late else late.setdefault(key, (self.reserve(count), []))

    def _relation(self, *key: Any) -> None:
        first, flags = self._late(8, *key)
        self.program.code += first, 0
        flags.append(len(self.program.code) - 1)

    def _begin(
        self, kind: int, width: int, own: Sequence[Source], heard: Sequence[Source] = ()
    ) -> int:
        """A step that reads `own` in its own row, and `heard` in others."""
        known = self._have_heard
        if any(source.slot in known for source in heard):
            self.program.is_mergeable = False  # one round of colours would not be enough
        if heard or any(source.slot in known for source in own):
            known.add(self.last - 1)
        self.program.code += kind, width
        self.program.ends_in_relu = False
        self.last -= 1
        return self.last

    def sum(self, entries: Sequence[Entry], width: int, is_inner: bool = False) -> Source:
        """No source may have anything left to apply."""
        listed = []
        for source, use, factor in entries:
            relation = use and use.relation
            if (
                isinstance(relation, Product)
                and not (is_inner or relation.without_self)
                and use
                and use.position
            ):
                source = self.sum([Entry(source, use)], width, True)
            listed.append(Entry(source, use, factor))
        while len(listed) > p.MAX_SUMMANDS:  # what is summed here has had its inner products
            listed[-p.MAX_SUMMANDS :] = [Entry(self._sum(listed[-p.MAX_SUMMANDS :], width, False))]
        return self._sum(listed, width, is_inner)

    def _sum(self, entries: Sequence[Entry], width: int, is_inner: bool) -> Source:
        heard = [entry.source for entry in entries if entry.use is not None]
        slot, code = (
            self._begin(p.SUM, width, [entry.source for entry in entries], heard),
            self.program.code,
        )
        code.append(len(entries))
        for source, use, factor in entries:
            code += source.slot, self.tensor(factor)
            if use is None:
                code += NONE, 0
            else:
                self._relation(p.matrix, use.relation, use, is_inner)
        use = entries[0].use if len(entries) == 1 and not is_inner else None
        return Source(
            slot, live_rows=(use.relation, 0) if use and use.relation is not None else None
        )

    def shared_relu(
        self, relation: Relation, sender: Source, shared: Source | None, width: int
    ) -> Source:
        slot = self._begin(p.SHARED_RELU, width, (), [sender, shared or sender])
        self.program.code += sender.slot, NONE if shared is None else shared.slot
        self._relation(p.tuples, relation)
        return Source(slot, live_rows=(relation, 0))

    def stage(
        self,
        width: int,
        groups: int,
        mapped: Map | None,
        added: Sequence[Entry],
        relu: bool = False,
        norms: Sequence[Any] = (),
    ) -> Source:
        program, tensor = self.program, self.tensor
        if groups > 1 and groups not in program.groups:
            program.groups[groups] = self.reserve(2)
        sources, weight, bias, bias_over, _ = mapped or ((), None, None, None, 1)
        read_rows = [*sources, *[entry.source for entry in added]]
        slot, code = self._begin(p.STAGE, width, read_rows), program.code
        if bias_over is not None:
            self._have_heard.add(slot)
        code += program.groups.get(groups, NONE), len(sources) + len(added)
        inputs = [(source, 0, None) for source in sources] + [(e[0], p.ADDED, e[2]) for e in added]
        for (read, normed, relu_first, live_rows), flags, factor in inputs:
            flags += p.NORMED * (normed > 0) + p.RELU_FIRST * relu_first
            code += (
                flags,
                read,
                tensor(factor),
                self._late(1, p.live_rows, *live_rows)[0] if live_rows and self.is_on_cpu else NONE,
            )
        scale = NONE if bias_over is None else self._late(1, p.strength, bias_over)[0]
        code += tensor(weight), tensor(bias), scale, int(relu), int(len(norms) > 0)
        for norm in norms:
            learnt, kept = tensors_of(norm)
            code += (
                tensor(learnt["weight"]),
                tensor(learnt["bias"]),
                len(program.statistics),
                int(norm.training),
            )
            program.statistics += (
                kept["running_mean"],
                kept["running_var"],
                kept["num_batches_tracked"],
            )
            program.numbers += -1.0 if norm.momentum is None else float(norm.momentum), norm.eps
        program.ends_in_relu = relu
        if weight is not None:
            program.num_weights += weight.numel() // groups
            if not self.is_on_cpu and groups == 1 and min(weight.shape[-2:]) >= _GEMM_WIDTH:
                program.is_for_gemm |= self.rows * weight.numel() > _GEMM_PRODUCTS
        return Source(slot, len(norms))
