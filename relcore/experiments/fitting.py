"""Whether a step on the whole of one graph fits in memory, and the fan-outs to use if not."""

from dataclasses import replace
from typing import Any

import torch

from relcore._ops import native
from relcore.experiments.neighbourhoods import why_not_sampled
from relcore.experiments.targets import locate_targets
from relcore.graphs import EdgeLists
from relcore.lifting import lift
from relcore.sampling.unlifted import LOCAL_LIFTS, estimated_entities
from relcore.settings import SEEDS_IN_BATCH, Settings
from relcore.structure import Structure

# What a step holds for each entity and layer, in states of the hidden width.
_STATES = {"sgc": 1, "gcn": 2, "hgnn": 2, "rgcn": 3, "kgnn": 3, "gin": 3, "boundary": 3}
_USUAL_STATES = 7
_CELLS_FOR_A_SEED = 2500  # at most, under the fan-outs that are chosen


def step_bytes(entities: float, channels: int, settings: Settings) -> float:
    states = _STATES.get(settings.model, _USUAL_STATES)  # type: ignore[arg-type]
    return 4.0 * entities * (channels + states * settings.hidden * settings.layers)


def _estimated_size(graphs: EdgeLists | Structure, settings: Settings) -> tuple[Structure, float]:
    """The data under no lift, or as it was given, and its entities under the run's."""
    if isinstance(graphs, Structure):
        return graphs, graphs.num_entities
    s = lift(graphs, "none") if graphs.edge_index.shape[1] else lift(graphs, settings.lift)
    if settings.lift in LOCAL_LIFTS and s.cell_rows is None:
        size = {"max_size": settings.max_size} if settings.lift == "ring" else {}
        return s, estimated_entities(s, settings.lift, **(size or {"max_dim": settings.max_dim}))
    return s, s.num_entities * (1 + (settings.lift == "khop"))


def _fanout(settings: Settings, is_complex: bool) -> int:
    def growth(fanout: int) -> int:
        return 1 + fanout * (3 if is_complex else 1) * (
            fanout + 1 if settings.model == "scnn" else 1
        )

    fitting = (k for k in (10, 5, 3, 2) if growth(k) ** settings.layers <= _CELLS_FOR_A_SEED)
    return next(fitting, 1)


def sampled_if_too_large(
    graphs: EdgeLists | Structure, settings: Settings, given: dict[str, Any]
) -> tuple[Settings, str | None]:
    """Settings under which a step fits, and a note if they differ."""
    is_open = settings.neighbors is None and settings.layers > 0
    if not is_open or len(graphs.ptr) != 2 or settings.rewire != "none":
        return settings, None
    s, entities = _estimated_size(graphs, settings)
    wanted = step_bytes(entities, 1 if s.x is None else s.x[:1].numel(), settings)
    if settings.device == "cpu":
        limit = native.module.memory_limit()
    else:
        card = settings.device  # what torch has in its cache counts as used, but can be had
        cached = torch.cuda.memory_reserved(card) - torch.cuda.memory_allocated(card)
        limit = torch.cuda.mem_get_info(card)[0] + cached
    if wanted <= limit or why_not_sampled(s, locate_targets(s)[0], settings):
        return settings, None
    fanouts = (_fanout(settings, entities > s.num_vertices),) * settings.layers
    size = settings.batch_size if "batch_size" in given else SEEDS_IN_BATCH
    note = (
        f"a step on the whole would take about {wanted / 1e9:.3g} GB, over the limit of "
        f"{limit / 1e9:.3g} GB, so this run samples with --neighbors "
        f"{','.join(map(str, fanouts))}; --neighbors none trains on the whole"
    )
    return replace(settings, neighbors=fanouts, batch_size=size), note
