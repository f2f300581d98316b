"""Runs a model's programs once for each set of entities that they cannot tell apart.

Entities with one colour after k rounds of refinement have one state after k layers. So layer k
runs on the structure of those colours, and batch norm counts each as often as it occurs. Outputs
and the parameters' gradients are those of the whole structure, up to rounding.
"""

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import torch
from torch import Tensor

from relcore._ops import Rows, Summand, Term, linear_sum
from relcore.engine.program import Program
from relcore.relations import Relation
from relcore.relations.colours import Colouring, among_colours, refined
from relcore.structure import Structure

# In products of one weight with one row: what a round of refinement costs for each entity, and what
# a level costs in all and for each of its tuples.
_ROUND_COST, _LEVEL_COST, _TUPLE_COST = 4000, 20_000_000, 250


class _Level(NamedTuple):
    """Consecutive layers that run on one colouring."""

    structure: Structure
    relations: dict[Relation, Relation]  # in place of the whole structure's
    colouring: Colouring
    layers: int


class _Plan(NamedTuple):
    levels: list[_Level]
    picks: list[Term]  # from the entities to the first level, on to the next, and back at last


def _pays(s: Structure, colours: int, weights: int) -> bool:
    return (s.num_entities - colours) * weights > _LEVEL_COST + _ROUND_COST * s.num_entities


def _colourings(
    s: Structure, start: Colouring, relations: list[Relation], layers: int, weights: int
) -> list[Colouring]:
    """One for each of the first layers, for as long as enough entities are alike."""
    found = [start]
    while len(found) <= layers and _pays(s, len(found[-1].firsts), weights):
        is_stable = len(found) > 1 and len(found[-1].firsts) == len(found[-2].firsts)
        found.append(found[-1] if is_stable else refined(found[-1], relations))
    return found[1:]


def _quotient(
    s: Structure, colouring: Colouring, relations: list[Relation], most_tuples: int
) -> _Level | None:
    """One entity for each colour, whose `copies` count the colour's entities."""
    found = among_colours(colouring, relations, most_tuples)
    if found is None:
        return None
    size, dim = colouring.firsts.shape[0], s.stored_dim
    ptr = torch.arange(0, size + 1, size)
    copies = colouring.of_entity.bincount(minlength=size).float()
    dim = None if dim is None else dim.index_select(0, colouring.firsts)
    merged = Structure.blank(ptr, size, ptr, size, copies=copies, stored_dim=dim)
    return _Level(merged, dict(zip(relations, found)), colouring, 1)


def _levels(
    s: Structure, start: Colouring, relations: list[Relation], weights: list[int]
) -> list[_Level]:
    colourings = _colourings(s, start, relations, len(weights), max(weights))
    levels: list[_Level] = []
    # A layer can run on a later layer's colours too, so it gets its own only if that pays.
    for own, colouring in reversed([*zip(weights, colourings)]):
        rows = (levels[0].structure if levels else s).num_entities
        gain = (rows - len(colouring.firsts)) * own - _LEVEL_COST
        level = _quotient(s, colouring, relations, gain // _TUPLE_COST) if gain > 0 else None
        if level is not None:
            levels.insert(0, level)
        elif levels:
            levels[0] = levels[0]._replace(layers=levels[0].layers + 1)
    return levels


def _plan(levels: list[_Level], size: int) -> _Plan:
    def picking(rows: Tensor, size: int) -> Term:
        picks = Rows(torch.arange(rows.shape[0] + 1), rows)
        return Term(picks, picks.transpose(size))

    picks, row_of_entity = [], None
    for _, _, (colours, firsts), _ in levels:
        rows = firsts if row_of_entity is None else row_of_entity.index_select(0, firsts)
        picks.append(picking(rows, size))
        row_of_entity, size = colours, len(firsts)
    return _Plan(levels, [] if row_of_entity is None else [*picks, picking(row_of_entity, size)])


def _known_plan(programs: list[Program], s: Structure, colouring: Callable[[], Colouring]) -> _Plan:
    relations = list({relation: None for program in programs for relation in program.relations})
    shapes = [program.num_weights for program in programs], relations
    known: dict[str, Any] = s.cached("merging", dict)
    if known.get("shapes") == shapes and not known["plan"].levels:
        return known["plan"]
    with torch.inference_mode(False):
        # Features can change without a trace, so their colours are found anew each time.
        start = colouring()
        if known.get("shapes") != shapes or not torch.equal(known["start"], start.of_entity):
            plan = _plan(_levels(s, start, relations, shapes[0]), s.num_entities)
            known.update(shapes=shapes, start=start.of_entity, plan=plan)
    return known["plan"]


def run_programs(
    programs: Sequence[Program], x: Tensor, s: Structure, colouring: Callable[[], Colouring] | None
) -> Tensor:
    """One after another. `colouring` tells which rows of x are sure to be equal, if any are."""
    usable, done = list(takewhile(lambda program: program.is_mergeable, programs)), 0
    # Colours are found on the host, for which a GPU would have to wait.
    if (
        x.is_cpu
        and colouring is not None
        and any(_pays(s, 1, program.num_weights) for program in usable)
    ):
        levels, picks = _known_plan(usable, s, colouring)
        for level, pick in zip(levels, picks):
            x = linear_sum([Summand(pick, x)])
            for program in usable[done : done + level.layers]:
                x = program.run(x, level.structure, level.relations)
            done += level.layers
        x = linear_sum([Summand(picks[-1], x)]) if levels else x
    for program in programs[done:]:
        x = program.run(x, s)
    return x
