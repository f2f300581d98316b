"""Finds what a model needs drawn, by running it on one cell that has no tuples."""

import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import nn

from relcore.engine.trimming import NOTHING, Block, Levels, Plan, Step, Trimmed, Use
from relcore.engine.trimming.levels import FOR_MODEL
from relcore.sampling.batch import Sample
from relcore.sampling.drawing import draw
from relcore.sampling.source import Source

_KNOWN: "weakref.WeakKeyDictionary[nn.Module, tuple[Any, Plan]]" = weakref.WeakKeyDictionary()


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    modes = [(module, module.training) for module in model.modules()]
    try:
        model.eval()
        with torch.no_grad():
            yield
    finally:
        for module, mode in modes:
            module.training = mode


class _Tracing(Levels):
    """Has as many levels as are asked of it, and notes each use."""

    def __init__(self, like: Levels) -> None:
        super().__init__(
            (), like.sizes, (), like.entities, like.dim, like.num_entities, like.device
        )
        self.readers: dict[Use, set[Use]] = {}
        self.depth = 0

    def size(self, level: int) -> int:
        return self.sizes[0]

    def above(self, level: int) -> int:
        self.depth = max(self.depth, level + 1)
        return level + 1

    def block(self, use: Use, arity: int, read: frozenset[Use]) -> Block:
        if use[1] != NOTHING:
            self.readers.setdefault(use, set())
            for other in read & self.readers.keys():
                self.readers[other].add(use)
        return self.empty_block(use[0], arity)

    def steps(self, ends: Sequence[int], hops: Sequence[int]) -> Plan:
        """`ends` rise to the depth, and each has its hop."""
        plan = []
        for level in range(1, self.depth + 1):
            end, hop = next((end, hop) for end, hop in zip(ends, hops) if end >= level)
            readers = {
                name: frozenset(reader for reader in found if reader[0] <= end)
                for (at, name), found in self.readers.items()
                if at == level
            }
            plan.append(Step(hop, end, readers))
        return tuple(plan)


def _stand_in(source: Source, model: nn.Module, names: Iterable[str]) -> tuple[Sample, _Tracing]:
    batch = draw(source, source.cells_of(torch.zeros(1, dtype=torch.long)), (1,), 0, ())
    batch = batch.to(next(model.parameters(), batch.ptr).device)  # type: ignore[assignment]
    tracing = _Tracing(batch.levels)
    return batch.on_levels(tracing, names), tracing


def plan_of_relations(names: Iterable[str], hops: int) -> Plan:
    """For layers that aggregate once, over any of these relations."""
    readers = dict.fromkeys(names, frozenset[Use]())
    return tuple(Step(hops - level, level, readers) for level in range(1, hops + 1))


def plan_of_part(source: Source, model: nn.Module, run: Callable[[Sample], Any]) -> Plan:
    """Of the model, as one hop."""
    batch, tracing = _stand_in(source, model, source.template.relations)
    with evaluating(model):
        run(batch)
    return tracing.steps([tracing.depth], [0])


def plan_of_model(source: Source, model: Any, names: Iterable[str] | None = None) -> Plan:
    """Each layer that aggregates is one hop. An encoder that does so shares the outermost."""
    key = [*(source.template.relations if names is None else names)], [*map(id, model.convs)]
    if (known := _KNOWN.get(model)) is not None and known[0] == key:
        return known[1]
    batch, tracing = _stand_in(source, model, key[0])
    encoded, ends = [0], set[int]()
    with evaluating(model), ExitStack() as hooks:

        def note(module: nn.Module, _: Any, out: Any) -> None:
            if type(out) is Trimmed:
                encoded.append(out.level) if module is model.encoder else ends.add(out.level)

        for part in (model.encoder, *model.convs):
            hooks.enter_context(part.register_forward_hook(note))
        model.forward(batch)
    layers = sorted(end for end in ends | {tracing.depth} if end > encoded[-1])
    hops = [max(len(layers) - 1, 0), *reversed(range(len(layers)))]
    _KNOWN[model] = key, tracing.steps([encoded[-1], *layers], hops)
    return _KNOWN[model][1]


def hops_of(plan: Plan) -> int:
    return plan[0].hop + 1 if plan else 0


def _serves(drawn: Plan, wanted: Plan) -> bool:
    """Whether the steps nearest to the seeds will do."""
    skipped = len(drawn) - len(wanted)
    return drawn == wanted or (
        skipped >= 0
        and all(
            own.hop == step.hop and own.end == level and step.readers.keys() <= own.readers.keys()
            for level, (own, step) in enumerate(zip(drawn[skipped:], wanted), skipped + 1)
        )
    )


def fitted(batch: Sample, model: Any) -> Sample:
    """The batch as this model needs it, which may mean drawing around its seeds again."""
    levels, (source, fanouts, _, redraw, turns) = batch.levels, batch.origin
    if isinstance(levels, _Tracing):
        return batch
    if not all(r.is_sampled and r.name == name for name, r in batch.relations.items()):  # type: ignore[attr-defined]
        raise ValueError("give relations to the whole structure, and not to a sampled batch")
    plan = plan_of_model(source, model, batch.relations)
    if hops_of(plan) > len(fanouts):
        raise ValueError(
            f"the model has {hops_of(plan)} layers that aggregate, so num_neighbors needs as many "
            f"fan-outs; got {list(fanouts)}"
        )
    if _serves(levels.plan, plan):
        first = len(levels.plan) - len(plan)
        return batch.on_levels(levels.starting_at(first), batch.relations) if first else batch
    if not batch.is_as_drawn:
        raise ValueError(
            "this model needs other cells than the batch has, and drawing them now would undo your "
            f"changes to the batch; {FOR_MODEL}"
        )
    other = redraw(plan)
    other.relations = {name: other.derived(name) for name in batch.relations}
    for turn in turns:
        other = other.copied(turn)
    return other
