"""A sampled batch: a structure that also knows its levels, and where it came from."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from relcore.engine.trimming import NOTHING, Levels, Plan, SampledRelation
from relcore.graphs.edge_lists import VERTEX
from relcore.relations import Relation
from relcore.relations.listed import Copier
from relcore.sampling.source import Source
from relcore.structure import Structure
from relcore.structure.table import CELL


class Origin(NamedTuple):
    source: Source
    fanouts: tuple[int, ...]
    cells: Callable[[], Tensor]  # of the source, for each entity
    redraw: Callable[[Plan], "Sample"]  # the same seeds for another plan
    turns: tuple[Callable[[Tensor], Tensor], ...] = ()  # the moves and casts since it was drawn


def _received(origin: Origin, name: str, device: torch.device, kind: str) -> Tensor:
    if name == NOTHING:
        return torch.zeros(len(origin.cells()), device=device)
    return origin.source.received(name, kind, origin.cells()).to(device)


class Sample(Structure):
    """The neighbourhood of some seeds, which are its first `batch_size` entities."""

    is_sample = True
    levels: Levels = None  # type: ignore[assignment]
    origin: Origin = None  # type: ignore[assignment]
    pool_scale: Tensor | None = None  # for the cells of which only some vertices were drawn
    _marks: Any = None  # of the data as it was drawn

    def on_levels(self, levels: Levels, names: Any) -> Self:
        out = self.shallow_copy(levels=levels, relations={})
        out.relations = {name: out.derived(name) for name in names}
        return out

    def relation(self, name: str) -> Relation:
        return self.relations[name] if name in self.relations else self.derived(name)

    def derived(self, name: str) -> Relation:
        def make() -> Relation:
            arity = 2 if name == NOTHING else self.origin.source.arity(name)
            of_whole = partial(_received, self.origin, name, self.device)
            return SampledRelation(name, arity, self.levels, of_whole)

        return self.cached(("sampled", name), make)

    def after(self, step: dict[str, Any], relations: dict[str, Relation]) -> Structure:
        if step["step"] != "with_relations":
            raise ValueError(
                f"{step['step']} needs the whole structure, and this is a sample of it"
            )
        return super().after(step, relations)

    def complex(self) -> Any:
        raise ValueError("a sampled batch lacks most of its cells' faces, so it is no complex")

    def pool(self, vertex_rows: Tensor, reduce: str = "mean") -> Tensor:
        out = super().pool(vertex_rows, reduce)
        if self.pool_scale is None or reduce == "mean":
            return out
        return out * self.pool_scale.to(out.dtype).view(-1, *[1] * (out.ndim - 1))

    def _marks_now(self) -> Any:
        data = [*self.data_tables[CELL].items(), *self.data_tables[VERTEX].items()]
        return {name: (t, t._version, t.requires_grad) for name, t in data if name != "y"}

    def mark_as_drawn(self) -> None:
        self._marks = self._marks_now()

    @property
    def is_as_drawn(self) -> bool:
        """Whether drawing it again would lose nothing that the user did to it."""
        data = self.data_tables[CELL] | self.data_tables[VERTEX]
        if self._marks is None or any(t.is_inference() for t in data.values()):
            return False
        now = self._marks_now()
        return now.keys() == self._marks.keys() and all(
            now[name][0] is tensor and now[name][1:] == tuple(state)
            for name, (tensor, *state) in self._marks.items()
        )

    def copied(self, turn: Callable[[Tensor], Tensor]) -> Self:
        own = {k: r for k, r in self.relations.items() if not isinstance(r, SampledRelation)}
        with torch.inference_mode(False):  # or changes to the copies would leave no trace
            out = Structure.copied(self.shallow_copy(relations=own), turn)
            # Their numbers keep their precision, whatever the features are cast to.
            copier = Copier(lambda t: t.to(out.device, non_blocking=out.device.type != "cpu"))
            out.levels = self.levels.copied(copier, out.device)
            out.pool_scale = None if self.pool_scale is None else copier.slots(self.pool_scale)
        out.origin = self.origin._replace(turns=(*self.origin.turns, turn))
        out.relations = {
            name: out.derived(r.name) if isinstance(r, SampledRelation) else out.relations[name]
            for name, r in self.relations.items()
        }
        out._marks = out._marks_now() if self.is_as_drawn else None
        return out

    def __getitem__(self, which: Any) -> Structure:
        raise TypeError("a sampled batch is one piece, and has no graphs to choose from")

    __getitems__ = __getitem__
