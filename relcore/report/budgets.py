"""How far each rewiring method gets with each budget."""

from typing import NamedTuple

import torch

from relcore.lifting.finding import VIRTUAL
from relcore.report.diagnosis import Diagnosis
from relcore.report.naming import added_counts
from relcore.report.pairs import Pairs, Reach
from relcore.report.remedies import MOST_DEPTH
from relcore.rewiring import rewire
from relcore.rewiring.by_influence import vertex_mask
from relcore.structure import Structure

# The most entities of one graph on which each is still quick.
_METHODS = {"influence": 500_000, "fosr": 20_000, "gtr": 1_000, "afr4": 20_000, "sdrf": 2_000}
_ENTITIES = 5_000  # of the graphs that stand for a data set
_NUMBERS = 1 << 19  # entities times receivers, in each of the many measurements

Point = tuple[float, float]  # the fractions of pairs that are out of reach, and squashed


class ReachByBudget(NamedTuple):
    budgets: list[int]
    curves: dict[str, dict[int, Point]]
    virtual: Point | None
    note: str  # what was left out


def _some_graphs(diagnosis: Diagnosis) -> tuple[Structure, dict[str, str]]:
    """With the aims as masks among their data, which follow the choice."""
    s, aims = diagnosis.before.structure.shallow_copy(), {}
    for end, value in diagnosis.aims.items():
        aims[end] = f"aimed {end}"
        s.vertex_data[aims[end]] = vertex_mask(s, end, value)
    pairs, generator = diagnosis.pairs, torch.Generator().manual_seed(diagnosis.seed)
    judged = pairs.graph[pairs.is_pair.any(1)].unique()
    order = judged[torch.randperm(len(judged), generator=generator)]
    count = max(1, int((s.ptr.diff()[order].cumsum(0) <= _ENTITIES).sum()))
    return (s[order[:count].sort().values] if 0 < count < len(s) and len(order) else s), aims


def reach_by_budget(diagnosis: Diagnosis) -> ReachByBudget:
    (s, aims), layers, seed = _some_graphs(diagnosis), diagnosis.layers, diagnosis.seed
    pairs, largest = Pairs(s, aims, seed, _NUMBERS), int(s.ptr.diff().max())

    def point(changed: Structure) -> Point:
        reach = Reach(changed, layers, pairs)
        return reach.unreachable(), reach.squashed()

    budgets = [1, 2, 4, 8, 16, 32, 64, 128] if s.num_entities <= 2 * _ENTITIES else [4, 64]
    start, curves = point(s), {}
    for method in (name for name, most in _METHODS.items() if largest <= most):
        options = {"depth": min(layers, MOST_DEPTH), **aims} if method == "influence" else {}
        curve = curves[method] = {0: start}
        for budget in budgets:
            rewired = rewire(s, method, budget, seed, **options)  # type: ignore[arg-type]
            curve[added := int(added_counts(s, rewired).max())] = point(rewired)
            if added < budget:
                break
    notes = [f"On {len(s):,} of the {len(diagnosis.graph):,} graphs."] * (
        len(s) < len(diagnosis.graph)
    )
    if slow := [name for name in _METHODS if name not in curves]:
        notes.append(f"Left out as slow at this size: {', '.join(slow)}.")
    virtual = None if VIRTUAL in s.relations else point(rewire(s, "virtual"))
    return ReachByBudget([0, *budgets], curves, virtual, " ".join(notes))
