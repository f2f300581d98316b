"""A task on one large graph, in batches of sampled neighbourhoods."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from relcore.errors import SizeLimitError
from relcore.experiments import processes
from relcore.experiments.own_model import builds_whole_models
from relcore.experiments.task import Batch, Scored, Task
from relcore.graphs.edge_lists import VERTEX
from relcore.lifting import LIFTS
from relcore.nn.layerwise import exact_outputs
from relcore.sampling import NeighborLoader
from relcore.sampling.drawing import draw
from relcore.sampling.planning import hops_of, plan_of_model
from relcore.sampling.source import ALL, Source, Stored
from relcore.sampling.unlifted import Unlifted
from relcore.settings import Settings
from relcore.structure import Structure

UNLIFTED = "relcore_unlifted"  # in a graph's shared data: its cells are found for each batch
_FEW_TUPLES = 1 << 20  # in each relation of each layer; up to there, scores take all neighbours


def source_for(s: Structure, settings: Settings) -> Source:
    if not s.shared_data.get(UNLIFTED):
        return Stored(s)
    options = {name: getattr(settings, name) for name in LIFTS[settings.lift].__kwdefaults__ or ()}
    options |= {"relations": settings.relations, "features": settings.features}
    return Unlifted(s, settings.lift, **options)


def why_not_sampled(s: Structure, level: str, settings: Settings) -> str | None:
    if len(s) != 1 or level != VERTEX:
        got = f"{len(s)} graphs" if len(s) != 1 else f"targets for each {level}"
        return f"neighbors is for the vertices of one graph, and this data has {got}"
    if not s.has_vertex_entities:
        return "targets on vertices need those among the entities, and k-sets with k > 1 have none"
    if builds_whole_models(settings.model):
        return "neighbors takes a layer of your own, but not a whole model"
    return None


class _Epochs:
    """With a `seed`, every pass has the same batches."""

    def __init__(self, task: "SampledTask", seeds: Tensor, seed: int | None) -> None:
        self._task, self._seeds, self._seed = task, seeds, seed

    def __iter__(self) -> Iterator[Batch]:
        task, is_training = self._task, self._seed is None
        # From torch's generator, which a checkpoint restores.
        seed = processes.of_first(int(torch.randint(2**62, ()))) if is_training else self._seed
        loader = NeighborLoader(
            task.source,
            task.fanouts,
            self._seeds if is_training else processes.share_of(self._seeds),
            task.batch_size,
            is_training,
            seed,
            model=task.model,
            shard=is_training and processes.are_several(),
        )
        return map(task.batch_of, loader)


class SampledTask(Task):
    """The data stays on the CPU, and each batch goes to the device."""

    def __init__(self, s: Structure, settings: Settings, device: torch.device) -> None:
        super().__init__(s.cpu() if s.device.type != "cpu" else s, settings)
        if reason := why_not_sampled(s, self.targets.level, settings):
            raise ValueError(reason)
        graph = self.structure.shallow_copy()
        del graph.vertex_data["y"]
        if s.shared_data.get(UNLIFTED) and settings.edge_features and "edge_attr" in s.edge_data:
            graph.edge_ends, graph.edge_data = s.edge_ends, {"edge_attr": s.edge_data["edge_attr"]}
        self.source, self.device = source_for(graph, settings), device
        self.batch_size, self._settings = settings.batch_size, settings
        self.model: Any = None
        self.fanouts: tuple[int, ...] = ()

    def seen_in(self, training: Tensor) -> Structure:
        return self.source.template

    def attach(self, model: nn.Module) -> None:
        given = self._settings.neighbors or ()
        self.model, self._plan = model, plan_of_model(self.source, model)
        self.fanouts = given * hops_of(self._plan) if len(given) == 1 else given
        processes.seed_apart()

    def after_backward(self, model: nn.Module) -> None:
        processes.average_gradients(model)

    def _scored(self, seeds: Tensor) -> tuple[Tensor, Tensor | None]:
        known = self.targets.is_labelled[seeds]
        target = self.structure.y[seeds].to(self.device)
        return target, None if known.all() else known.to(self.device)

    def batch_of(self, s: Structure) -> Batch:
        moved = s if self.device.type == "cpu" else s.to(self.device)
        return Batch(moved, *self._scored(s.n_id[: s.batch_size]))

    def batches(self, examples: Tensor, shuffle: bool = False) -> Iterable[Batch]:
        return _Epochs(self, examples, None if shuffle else self._settings.seed)

    def held_out(self, examples: Tensor) -> Iterable[Batch]:
        """With all neighbours where those are few. Otherwise with the same samples each time."""
        cells, fanouts = self.source.cells_of(examples), (ALL,) * len(self.fanouts)
        try:
            whole = draw(self.source, cells, fanouts, 0, self._plan, _FEW_TUPLES)
        except SizeLimitError:
            return self.batches(examples)
        return [self.batch_of(whole)]

    def gathered(self, model: nn.Module, batches: Iterable[Batch]) -> list[Scored]:
        processes.copy_first_buffers(model)
        own = [Scored(*(t.cpu() for t in each)) for each in super().gathered(model, batches)]
        return processes.joined(own) if isinstance(batches, _Epochs) else processes.of_first(own)

    def test(self, model: nn.Module, examples: Tensor) -> tuple[float, bool]:
        batches = self.held_out(examples)
        is_sampled = isinstance(batches, _Epochs) and set(self.fanouts) != {ALL}
        if not (is_sampled and self._settings.exact_test):
            return self.evaluate(model, batches)[0], is_sampled
        processes.copy_first_buffers(model)
        out = exact_outputs(model, self.source, examples)
        scored = self.scored(out, Batch(self.structure, *self._scored(examples)))
        return processes.of_first(self.score_of([scored])[0]), False
