"""Relational rewiring (Algorithm 1) and pruning (Appendix D.8)."""

from collections.abc import Callable, Iterator
from typing import Any

import torch

from relcore._ops import ops
from relcore._ops import progress as progress_bar
from relcore.errors import check_choice, check_integer
from relcore.lifting import check_options, structure_of
from relcore.lifting.finding import REWIRED as REWIRED
from relcore.relations import Product, Relation, collapse, symmetric_relation
from relcore.rewiring.custom import with_callable
from relcore.rewiring.methods import METHODS, WITH_THRESHOLD
from relcore.structure import Structure
from relcore.structure.values import described

_ENTITIES_AT_ONCE = 1 << 21


def rewire(
    s: Any,
    method: str | Callable[..., Any] = "fosr",
    num_edges: int | str = 40,
    seed: int = 0,
    *,
    progress: bool = False,
    **options: Any,
) -> Structure:
    """A new structure with up to `num_edges` more pairs for each graph in the relation `rewired`.

    Args:
        s: a structure. Plain graphs are lifted with "none".
        method: "fosr", "sdrf" (option `tau=200`), "afr3", "afr4", "borf", "gtr", "influence"
            (option `depth=4`), or a callable `method(data, num_edges)`. That gets each collapsed
            graph as a PyG `Data`, and returns a `[2, pairs]` tensor or a list of pairs.
        num_edges: the budget, or "auto" for one round of AFR's threshold rule.
        progress: shows a bar on standard error if the work takes over a second.
    """
    if not callable(method):
        check_choice("method", method, METHODS)
        check_options(f"the method {method!r}", METHODS[method], options)
    is_auto = isinstance(num_edges, str) and num_edges == "auto"
    if is_auto and method not in WITH_THRESHOLD:
        raise ValueError(f'num_edges="auto" goes with "afr3" or "afr4", not with {method!r}')
    budget = None if is_auto else check_integer("num_edges", num_edges)
    seed, s = check_integer("seed", seed, -(2**63)), structure_of(s)
    earlier = s.relation(REWIRED) if REWIRED in s.relations else None
    if earlier is not None and earlier.arity != 2:
        raise ValueError(
            f"the relation {REWIRED!r} must be binary to be added to, got arity {earlier.arity}"
        )
    with progress_bar("Rewiring", progress):
        found = []
        for first, part in _parts(s):
            if callable(method):
                found.append(
                    first + with_callable(method, part, collapse(part), budget or 0, **options)
                )
            else:
                found.append(first + METHODS[method](part, collapse(part), budget, seed, **options))
    pairs = torch.cat(found, dim=1)
    step = described("rewire", {"method": method, "num_edges": num_edges, "seed": seed, **options})
    return s.after(step, {**s.relations, REWIRED: _extended(earlier, pairs, s.num_entities)})


def _parts(s: Structure) -> Iterator[tuple[int, Structure]]:
    """Runs of graphs with their first entity, so that no collapsed graph of a huge data set is held
    whole. A graph's result does not depend on its company."""
    if s.num_entities <= _ENTITIES_AT_ONCE or len(s) == 1:
        yield 0, s
        return
    ptr = s.ptr.cpu()
    for graphs in torch.arange(len(s)).split(
        (ptr[:-1] // _ENTITIES_AT_ONCE).unique_consecutive(return_counts=True)[1].tolist()
    ):
        yield int(ptr[graphs[0]]), s[graphs]


def _extended(earlier: Relation | None, pairs: torch.Tensor, size: int) -> Relation:
    if earlier is None or (earlier.is_symmetric and not isinstance(earlier, Product)):
        return symmetric_relation(
            pairs if earlier is None else torch.cat([earlier.index, pairs], dim=1), size
        )
    weight = earlier.weight
    if weight is not None:
        weight = torch.cat([weight, weight.new_ones(2 * pairs.shape[1])])
    return Relation.of_tuples(torch.cat([earlier.index, pairs, pairs.flip(0)], dim=1), weight, size)


def prune(
    s: Any,
    num_edges: int = 40,
    curvature: str = "balanced",
    *,
    keep_connected: bool = True,
    progress: bool = False,
) -> Structure:
    """A new structure without the tuples on each graph's `num_edges` most curved pairs.

    Args:
        curvature: "balanced" or "forman", on the collapsed graph, kept up to date.
        keep_connected: skips any pair whose removal would split a component.
    """
    check_choice("curvature", curvature, ("balanced", "forman"))
    budget, s = check_integer("num_edges", num_edges), structure_of(s)
    # Copies, so that the listed tuples do not stay cached in the caller's structure.
    relations = {name: s.relation(name).to(s.device) for name in s.relations}
    groupings = [relation.grouping(0) for relation in relations.values()]
    with progress_bar("Pruning", progress):
        *kept, _ = ops.prune(
            *collapse(s).adjacency,
            s.ptr,
            [relation.tuples() for relation in relations.values()],
            [g.offsets for g in groupings],
            [g.columns for g in groupings],
            budget,
            curvature == "balanced",
            not keep_connected,
        )
    options = {"num_edges": budget, "curvature": curvature, "keep_connected": keep_connected}
    return s.after(
        described("prune", options),
        {
            name: Relation.of_tuples(
                r.stored_index[:, keep],
                None if r.weight is None else r.weight[keep],
                s.num_entities,
            )
            for (name, r), keep in zip(relations.items(), kept)
        },
    )
