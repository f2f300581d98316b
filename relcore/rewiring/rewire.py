"""Relational rewiring (Algorithm 1) and pruning (Appendix D.8)."""

from collections.abc import Callable, Iterator
from typing import Any

import torch

from relcore._ops import ops
from relcore._ops import progress as progress_bar
from relcore.errors import check_choice, check_integer
from relcore.lifting import check_options, structure_of
from relcore.lifting.finding import REWIRED as REWIRED
from relcore.lifting.input_graph import simple_graph_of
from relcore.relations import Collapsed, Product, Relation, collapse, symmetric_relation
from relcore.rewiring.by_influence import with_named_aims
from relcore.rewiring.custom import with_callable
from relcore.rewiring.methods import METHODS, WITH_AUTO, WITHOUT_BUDGET, all_methods
from relcore.structure import Structure
from relcore.structure.values import described

_ENTITIES_AT_ONCE = 1 << 21


def rewire(
    s: Any,
    method: str | Callable[..., Any] = "fosr",
    num_edges: int | str | None = None,
    seed: int = 0,
    *,
    progress: bool = False,
    **options: Any,
) -> Structure:
    """A new structure with up to `num_edges` more pairs for each graph in the relation `rewired`.

    Args:
        s: a structure. Plain graphs are lifted with "none"; `rewire_graphs` keeps them plain.
        method: "fosr", "sdrf" (option `tau=200`), "afr3", "afr4", "borf", "gtr", "influence"
            (options `depth=4`, `receivers` and `senders`), or a callable `method(data, num_edges)`.
            That gets each collapsed graph as a PyG `Data`, and returns a `[2, pairs]` tensor or a
            list of pairs. These take no budget: "virtual", which adds an entity to each graph and
            the relation `virtual`; "digl" (options `k=64`, `alpha=0.15`, `eps=1e-4`), whose
            `rewired` has weights; and "laser" (options `radius=3`, `rho=0.5`), which adds the
            relations `distance_2` and so on.
        num_edges: the budget, by default 40. With "auto", "influence" adds as few pairs as it can
            so that `depth` layers join every two vertices, and AFR runs its threshold rule.
        progress: shows a bar on standard error if the work takes over a second.

    Example:
        >>> s = relcore.rewire(nx.path_graph(9), "influence", num_edges="auto", depth=4)
        >>> len(s.relations["rewired"])
        2
    """
    num_edges, seed = checked_arguments(method, num_edges, seed, options)
    s, step = structure_of(s), recipe_step(method, num_edges, seed, options)
    with progress_bar("Rewiring", progress):
        if num_edges is None:
            assert isinstance(method, str)
            out = WITHOUT_BUDGET[method](s, **options)
            return out.after(step, out.relations)
        _check_extensible(s)
        pairs = new_pairs(s, method, num_edges, seed, options)
    earlier = s.relation(REWIRED) if REWIRED in s.relations else None
    return s.after(step, {**s.relations, REWIRED: _extended(earlier, pairs, s.num_entities)})


def checked_arguments(
    method: Any, num_edges: Any, seed: Any, options: dict[str, Any]
) -> tuple[int | str | None, int]:
    """The budget, which is None for a method that takes none, and the seed."""
    seed = check_integer("seed", seed, -(2**63))
    if not callable(method):
        check_choice("method", method, known := all_methods())
        check_options(f"the method {method!r}", known[method], options)
        if method in WITHOUT_BUDGET:
            if num_edges is not None:
                raise ValueError(f"the method {method!r} takes no num_edges, got {num_edges!r}")
            return None, seed
    if not (isinstance(num_edges, str) and num_edges == "auto"):
        return 40 if num_edges is None else check_integer("num_edges", num_edges), seed
    if method not in WITH_AUTO:
        listed = ", ".join(map(repr, WITH_AUTO))
        raise ValueError(f'num_edges="auto" goes with one of {listed}, not with {method!r}')
    return num_edges, seed


def recipe_step(method: Any, num_edges: Any, seed: int, options: dict[str, Any]) -> dict[str, Any]:
    fixed = (
        WITHOUT_BUDGET[method].__kwdefaults__ or {}
        if num_edges is None
        else {"num_edges": num_edges, "seed": seed}
    )
    return described("rewire", {"method": method, **fixed, **options})


def _check_extensible(s: Structure) -> None:
    if REWIRED in s.relations and (arity := s.relations[REWIRED].arity) != 2:
        raise ValueError(
            f"the relation {REWIRED!r} must be binary to be added to, got arity {arity}"
        )


def new_pairs(
    s: Structure, method: Any, num_edges: int | str, seed: int, options: dict[str, Any]
) -> torch.Tensor:
    budget = None if isinstance(num_edges, str) else num_edges
    if method == "influence":
        s, options = with_named_aims(s, options)
    found = []
    for first, part in _parts(s):
        if callable(method):
            pairs = with_callable(method, part, _collapsed(part), budget or 0, **options)
        else:
            graph = None if method == "influence" else _collapsed(part)
            pairs = METHODS[method](part, graph, budget, seed, **options)
        found.append(pairs + first if first else pairs)
    return found[0] if len(found) == 1 else torch.cat(found, dim=1)


def _collapsed(s: Structure) -> Collapsed:
    """A simple graph is its own."""
    if (graph := simple_graph_of(s)) is None:
        return collapse(s)
    return Collapsed(graph, graph.columns.new_ones(graph.columns.shape, dtype=torch.float64))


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

    Example:
        >>> s = relcore.prune(nx.complete_graph(4), num_edges=1)
        >>> len(s.relations["upper"])  # five edges, both ways
        10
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
