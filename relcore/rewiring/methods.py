"""The rewiring methods. Each gives the pairs to add, as `[2, pairs]` entity numbers.

To add one, write a function like these and list it in METHODS. Its keyword-only parameters become
options of `rewire`.
"""

from collections.abc import Callable

from torch import Tensor

from relcore._ops import ops
from relcore.errors import check_integer
from relcore.influence import influence
from relcore.relations import Collapsed
from relcore.rewiring.gtr import gtr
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


def by_influence(
    s: Structure, graph: Collapsed, budget: int, seed: int, *, depth: int = 4
) -> Tensor:
    depth = check_integer("depth", depth, 1)
    rows, values = influence(s, normalize=True).sparse_matrix
    vertices = (s.vertex_ptr if s.has_vertex_entities else s.ptr).diff()
    return ops.rewire_influence(
        *graph.adjacency, s.ptr, *rows, values, vertices, budget, seed, depth
    )


METHODS: dict[str, Callable[..., Tensor]] = {
    "fosr": fosr,
    "sdrf": sdrf,
    "afr3": afr3,
    "afr4": afr4,
    "borf": borf,
    "gtr": gtr,
    "influence": by_influence,
}
WITH_THRESHOLD = ("afr3", "afr4")
