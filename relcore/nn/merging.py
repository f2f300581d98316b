"""Runs a model's layers once for each set of entities that they cannot tell apart.

Entities with one colour after k rounds of refinement have one state after k layers. So layer k
runs on the structure of those colours, and batch norm counts each as often as it occurs. Outputs
and the parameters' gradients are those of the whole structure, up to rounding.
"""

from itertools import takewhile
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from relcore._ops import Rows, Summand, Term, linear_sum
from relcore.nn.dense import fuses
from relcore.nn.encoder import Encoder
from relcore.relations import Relation
from relcore.relations.colours import Colouring, among_colours, refined
from relcore.relations.derived import parse_name
from relcore.structure import Structure

# In products of one weight with one row: what a round of refinement costs for each entity, and what
# a level costs in all and for each of its tuples.
_ROUND_COST, _LEVEL_COST, _TUPLE_COST = 4000, 20_000_000, 250


class _Level(NamedTuple):
    """Consecutive layers that run on one colouring."""

    structure: Structure
    colouring: Colouring
    layers: int


class _Plan(NamedTuple):
    levels: list[_Level]
    picks: list[Term]  # from the entities to the first level, on to the next, and back at last


def _is_mergeable(module: nn.Module) -> bool:
    """A hook expects a row for each entity."""
    return (type(module) is Encoder or getattr(module, "is_mergeable", False)) and not (
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
    )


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
    s: Structure, colouring: Colouring, relations: dict[str, Relation], most_tuples: int
) -> Structure | None:
    """One entity for each colour, whose `copies` count the colour's entities."""
    found = among_colours(colouring, [*relations.values()], most_tuples)
    if found is None:
        return None
    size, dim = colouring.firsts.shape[0], s.stored_dim
    ptr = torch.arange(0, size + 1, size)
    return Structure.blank(
        ptr,
        size,
        ptr,
        size,
        relations=dict(zip(relations, found)),
        copies=colouring.of_entity.bincount(minlength=size).float(),
        stored_dim=None if dim is None else dim.index_select(0, colouring.firsts),
        max_dim=s.max_dim,
    )


def _levels(convs: list[Any], s: Structure, start: Colouring) -> list[_Level]:
    read = {name: None for conv in convs for name in getattr(conv, "relations", s.relations)}
    names = [*(name for name in s.relations if name in read), *filter(parse_name, read)]
    relations = {name: s.relation(name) for name in names}
    if any(relation.plain_rows() is None for relation in relations.values()):
        return []
    widest = max(conv.num_weights for conv in convs)
    colourings = _colourings(s, start, [*relations.values()], len(convs), widest)
    levels: list[_Level] = []
    # A layer can run on a later layer's colours too, so it gets its own only if that pays.
    for conv, colouring in reversed([*zip(convs, colourings)]):
        rows = (levels[0].structure if levels else s).num_entities
        gain = (rows - len(colouring.firsts)) * conv.num_weights - _LEVEL_COST
        merged = _quotient(s, colouring, relations, gain // _TUPLE_COST) if gain > 0 else None
        if merged is not None:
            levels.insert(0, _Level(merged, colouring, 1))
        elif levels:
            levels[0] = levels[0]._replace(layers=levels[0].layers + 1)
    return levels


def _plan(levels: list[_Level], size: int) -> _Plan:
    def picking(rows: Tensor, size: int) -> Term:
        picks = Rows(torch.arange(rows.shape[0] + 1), rows)
        return Term(picks, picks.transpose(size))

    picks, row_of_entity = [], None
    for _, (colours, firsts), _ in levels:
        rows = firsts if row_of_entity is None else row_of_entity.index_select(0, firsts)
        picks.append(picking(rows, size))
        row_of_entity, size = colours, len(firsts)
    return _Plan(levels, [] if row_of_entity is None else [*picks, picking(row_of_entity, size)])


def _known_plan(encoder: Encoder, convs: list[Any], s: Structure) -> _Plan:
    known: dict[str, Any] = s.cached(("merging", *s.relations.items()), dict)
    shapes = [(conv.num_weights, getattr(conv, "relations", None)) for conv in convs]
    if known.get("shapes") == shapes and not known["plan"].levels:
        return known["plan"]
    with torch.inference_mode(False):
        # Features can change without a trace, so their colours are found anew each time.
        start = encoder.colouring(s)
        if known.get("shapes") != shapes or not torch.equal(known["start"], start.of_entity):
            plan = _plan(_levels(convs, s, start), s.num_entities)
            known.update(shapes=shapes, start=start.of_entity, plan=plan)
    return known["plan"]


def run_merged(
    encoder: Encoder, convs: nn.ModuleList, x: Tensor, s: Structure
) -> tuple[Tensor, int]:
    """Runs as many of the first layers as merging speeds up, on `x = encoder(s)`.

    Returns each entity's state after them, and their number.
    """
    if (
        not fuses(x)
        or not _is_mergeable(encoder)
        or nn.modules.module._has_any_global_hook()
        # Each entity has a gradient of its own.
        or any(given is not None and given.requires_grad for given in (s.x, s.edge_attr))
    ):
        return x, 0
    usable: list[Any] = list(takewhile(_is_mergeable, convs))
    if not any(_pays(s, 1, conv.num_weights) for conv in usable):
        return x, 0
    (levels, picks), done = _known_plan(encoder, usable, s), 0
    for level, pick in zip(levels, picks):
        x = linear_sum([Summand(pick, x)])
        for conv in usable[done : done + level.layers]:
            x = conv(x, level.structure)
        done += level.layers
    return linear_sum([Summand(picks[-1], x)]) if levels else x, done
