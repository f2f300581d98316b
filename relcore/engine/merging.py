"""Runs a model's programs once for each set of entities that they cannot tell apart.

Entities with one colour after k rounds of refinement have one state after k layers. So layer k
runs on the structure of those colours, and batch norm counts each as often as it occurs. Outputs
and the parameters' gradients are those of the whole structure, up to rounding.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise, takewhile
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
    picks: list[Term]  # from each level to the next


class Merged(NamedTuple):
    """The entities' states, where equal ones may share a row."""

    rows: Tensor
    row_of_entity: Tensor | None = None  # without it, each has its own

    def whole(self) -> Tensor:
        if self.row_of_entity is None:
            return self.rows
        return linear_sum([Summand(_picking(self.row_of_entity, len(self.rows)), self.rows)])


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


def _picking(rows: Tensor, size: int) -> Term:
    picks = Rows(torch.arange(rows.shape[0] + 1), rows)
    return Term(picks, picks.transpose(size))


def _plan(levels: list[_Level]) -> _Plan:
    picks = [
        _picking(coarse.of_entity.index_select(0, fine.firsts), len(coarse.firsts))
        for coarse, fine in pairwise(level.colouring for level in levels)
    ]
    return _Plan(levels, picks)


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
            plan = _plan(_levels(s, start, relations, shapes[0]))
            known.update(shapes=shapes, start=start.of_entity, plan=plan)
    return known["plan"]


def run_programs(
    programs: Sequence[Program],
    start: Callable[[Tensor | None], Tensor],
    s: Structure,
    colouring: Callable[[], Colouring] | None,
) -> Merged:
    """One after another.

    Args:
        start: gives the input rows of some entities, or with None of all.
        colouring: tells which of those rows are sure to be equal, if any are.
    """
    usable = list(takewhile(lambda program: program.is_mergeable, programs))
    plan = _Plan([], [])
    # Colours are found on the host, for which a GPU would have to wait.
    if s.ptr.is_cpu and colouring and any(_pays(s, 1, program.num_weights) for program in usable):
        plan = _known_plan(usable, s, colouring)
    x = start(plan.levels[0].colouring.firsts if plan.levels else None)
    done, row_of_entity = 0, None
    for level, pick in zip(plan.levels, [None, *plan.picks]):
        x = x if pick is None else linear_sum([Summand(pick, x)])
        for program in usable[done : done + level.layers]:
            x = program.run(x, level.structure, level.relations)
        done, row_of_entity = done + level.layers, level.colouring.of_entity
    states = Merged(x, row_of_entity)
    for program in programs[done:]:
        states = Merged(program.run(states.whole(), s))
    return states
