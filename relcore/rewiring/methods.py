"""The rewiring methods. Each gives the pairs to add, as `[2, pairs]` entity numbers.

To add one, write a function like these and list it in METHODS. Its keyword-only parameters become
options of `rewire`.
"""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from relcore._ops import ops
from relcore.relations import Collapsed
from relcore.rewiring.by_influence import by_influence
from relcore.rewiring.gtr import gtr
from relcore.rewiring.rules import digl, laser
from relcore.rewiring.virtual import with_virtual_entity
from relcore.structure import Structure


def fosr(s: Structure, graph: Collapsed, budget: int, seed: int) -> Tensor:
    return ops.rewire_fosr(*graph.adjacency, graph.weight, s.ptr, budget, seed)


def sdrf(s: Structure, graph: Collapsed, budget: int, seed: int, *, tau: float = 200.0) -> Tensor:
    return ops.rewire_sdrf(*graph.adjacency, s.ptr, budget, seed, float(tau))[0]


def afr3(s: Structure, graph: Collapsed, budget: int | None, seed: int) -> Tensor:
    return ops.rewire_afr(*graph.adjacency, s.ptr, budget, seed, 3)[0]


def afr4(s: Structure, graph: Collapsed, budget: int | None, seed: int) -> Tensor:
    return ops.rewire_afr(*graph.adjacency, s.ptr, budget, seed, 4)[0]


def borf(s: Structure, graph: Collapsed, budget: int, seed: int) -> Tensor:
    return ops.rewire_borf(*graph.adjacency, s.ptr, budget)[0]


METHODS: dict[str, Callable[..., Tensor]] = {
    "fosr": fosr,
    "sdrf": sdrf,
    "afr3": afr3,
    "afr4": afr4,
    "borf": borf,
    "gtr": gtr,
    "influence": by_influence,
}
WITH_AUTO = ("afr3", "afr4", "influence")  # they take None for a budget, and find one
# These follow a rule instead of a budget, and each gives the whole new structure.
WITHOUT_BUDGET: dict[str, Callable[..., Structure]] = {
    "virtual": with_virtual_entity,
    "digl": digl,
    "laser": laser,
}


def all_methods() -> dict[str, Callable[..., Any]]:
    return {**METHODS, **WITHOUT_BUDGET}
