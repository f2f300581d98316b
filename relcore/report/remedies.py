"""The least change that leaves nothing squashed: a few pairs, a layer or two, or a virtual node."""

from collections.abc import Iterator
from typing import Any

from relcore.lifting.finding import VIRTUAL
from relcore.report.naming import added_counts
from relcore.report.pairs import Reach
from relcore.rewiring import rewire

_USUAL_BUDGET = 40  # pairs for each graph, which count as few however few edges it has
_MOST_PAIRS, _MORE_LAYERS, MOST_DEPTH = 500, 2, 256
_QUICK_VERTICES = 1000  # of a graph that is searched in any case
_SEARCH_WORK = 1e7  # pairs times entities
_TOLERATED = 0.1  # of all pairs may be faint, as those between two hubs' leaves always are
# Of an even share, for every sender of a chosen receiver. Mere reach is too little to learn from
# where many senders compete, as the leaves of a tree do for its root.
_STRONG = 0.1


def is_sound(reach: Reach, before: Reach, is_aimed: bool) -> bool:
    """Whether what the data links is heard. Components are the data's own, and no bottleneck."""
    linked = before.is_linked
    tolerated = 0 if is_aimed else _TOLERATED * before.pairs.fraction(linked)
    return not reach.unreachable(linked) and reach.squashed(linked) <= tolerated


def _by_influence(before: Reach, few: int, aims: dict[str, Any], seed: int) -> Iterator[Reach]:
    """The pairs that reach needs, and then twice as many, for as long as they are few."""
    s, layers, linked = before.structure, before.layers, before.is_linked
    lost = before.unreachable(linked) / before.pairs.fraction(linked)
    # A new pair brings in about as many vertices as one hears now; at one layer, only itself.
    are_many = before.unreachable() * before.pairs.in_all > few
    if are_many and (1 - lost) * few < 2 * len(s) and s.num_vertices > _QUICK_VERTICES * len(s):
        return
    if layers == 1 and before.unreachable() * before.pairs.in_all > 2 * few:
        return
    options = {"depth": min(layers, MOST_DEPTH), **aims}
    budget: int | str = "auto"
    most = 0
    while budget == "auto" or int(budget) * s.num_entities <= _SEARCH_WORK:
        rewired = rewire(s, "influence", budget, seed, **options)
        counts = added_counts(s, rewired)
        if counts.sum() > few or (budget != "auto" and counts.max() <= most):
            return
        if most := int(counts.max()):
            yield Reach(rewired, layers, before.pairs)
        budget = max(2 * most, 1)


def _until_strong(ladder: Iterator[Reach]) -> Iterator[Reach]:
    """The first whose every sender is strong, or else the one with the strongest weakest."""
    best, most = None, -1.0
    for reach in ladder:
        weakest = reach.weakest_against_even()
        if weakest > most:
            best, most = reach, weakest
        if weakest >= _STRONG:
            break
    if best is not None:
        yield best


def _fewest_layers(before: Reach) -> int:
    """A bound on those that reach needs. Rings, hyperedges and rewiring can skip steps."""
    first, *later = before.structure.recipe or [{}]
    is_stepwise = first.get("kind") in ("none", "clique") and "relations" not in first
    if not is_stepwise or any(step["step"] != "encode" for step in later):
        return 0
    return int(before.pairs.distance.nan_to_num(posinf=0).where(before.is_linked, 0).max())


def _candidates(before: Reach, num_edges: int, aims: dict[str, Any], seed: int) -> Iterator[Reach]:
    s, layers, pairs = before.structure, before.layers, before.pairs
    few = min(num_edges, max(_USUAL_BUDGET * len(s), min(num_edges // 10, _MOST_PAIRS)))
    ladder = _by_influence(before, few, aims, seed)
    yield from _until_strong(ladder) if aims else ladder
    for deeper in range(max(layers + 1, _fewest_layers(before)), layers + _MORE_LAYERS + 1):
        yield Reach(s, deeper, pairs)
    if VIRTUAL not in s.relations:
        yield Reach(rewire(s, "virtual"), max(layers, 2), pairs)


def find_remedy(before: Reach, num_edges: int, aims: dict[str, Any], seed: int) -> Reach | None:
    """The first that cures; or else the one that leaves least, if it gains at all."""
    if is_sound(before, before, bool(aims)):
        return None

    def left(reach: Reach) -> tuple[float, float]:
        return reach.unreachable(before.is_linked), reach.squashed(before.is_linked)

    best = None
    for remedy in _candidates(before, num_edges, aims, seed):
        if is_sound(remedy, before, bool(aims)):
            return remedy
        if left(remedy) < left(best or before):
            best = remedy
    return best
