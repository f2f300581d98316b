"""The paper's synthetic tasks. The answer is read at each graph's `root` vertex."""

from collections.abc import Callable
from itertools import combinations

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from relcore._ops import require_memory
from relcore.errors import check_choice, check_integer
from relcore.graphs import EdgeLists


def _copies(edges: list[tuple[int, int]], x: Tensor, y: Tensor, root: Tensor) -> EdgeLists:
    """One graph for each row of x, all with these edges."""
    count, size = x.shape[:2]
    steps = torch.arange(count + 1)
    index = torch.tensor(edges).T.repeat(1, count)
    return EdgeLists(
        index,
        steps * size,
        count * size,
        steps * len(edges),
        {"x": x.flatten(0, 1).float()},
        {},
        {"y": y, "root": root},
    )


def ring_transfer(size: int = 10, count: int = 1000, seed: int = 0) -> EdgeLists:
    """The root, all zeros, must name the class of the opposite vertex. The rest are all ones.

    Example:
        >>> len(relcore.lift(relcore.data.ring_transfer(size=6, count=20), "ring"))
        20
    """
    size, classes = check_integer("size", size, 3), 5
    require_memory(40.0 * count * size, "This task", "Lower its size")
    generator = torch.Generator().manual_seed(seed)
    y = torch.randperm(count, generator=generator) % classes  # balanced, so that chance is 1 in 5
    root = torch.randint(size, (count,), generator=generator)
    x, graphs = torch.ones(count, size, classes), torch.arange(count)
    x[graphs, root] = 0
    x[graphs, (root + size // 2) % size] = one_hot(y, classes).float()
    return _copies([(v, (v + 1) % size) for v in range(size)], x, y, root)


def _matching(
    edges: list[tuple[int, int]], holders: list[int], root: int, count: int, seed: int
) -> EdgeLists:
    """The holders carry a permutation of keys, and the root must name the one that has its own."""
    size, keys = 1 + max(map(max, edges)), len(holders)
    require_memory(4.0 * count * size * (size + keys), "This task", "Lower its size")
    generator = torch.Generator().manual_seed(seed)
    held = one_hot(torch.rand(count, keys, generator=generator).argsort(1), keys).float()
    y = torch.randperm(count, generator=generator) % keys
    x = torch.zeros(count, size, keys + size)
    x[:, :, keys:] = torch.eye(size)
    x[:, holders, :keys] = held
    x[:, root, :keys] = held[torch.arange(count), y]
    return _copies(edges, x, y, torch.full((count,), root))


def neighbors_match(size: int = 5, count: int = 1000, seed: int = 0) -> EdgeLists:
    """Three cliques of `size` in a path, with the keys in the first and the root in the last.

    Example:
        >>> relcore.lift(relcore.data.neighbors_match(size=5, count=1), "none").num_vertices
        15
    """
    size = check_integer("size", size, 2)
    require_memory(40.0 * count * size**2, "This task", "Lower its size")
    edges = [
        pair
        for first in (0, size, 2 * size)
        for pair in combinations(range(first, first + size), 2)
    ]
    edges += [(size - 1, size), (2 * size - 1, 2 * size)]
    return _matching(edges, list(range(size - 1)), 3 * size - 1, count, seed)


def tree_match(size: int = 3, count: int = 1000, seed: int = 0, ends: str = "lines") -> EdgeLists:
    """A binary tree of depth `size`. Each leaf carries a path of two more vertices ("lines") or a
    4-cycle ("cycles"), with a key on its far vertex.

    Example:
        >>> relcore.lift(relcore.data.tree_match(size=2, count=1), "none").num_vertices
        15
    """
    check_choice("ends", ends, ("lines", "cycles"))
    require_memory(
        64.0 * count * 4.0 ** min(check_integer("size", size, 1), 99), "This task", "Lower its size"
    )
    inner = 2 ** (size + 1) - 1
    edges, holders, far = [((v - 1) // 2, v) for v in range(1, inner)], [], inner
    sides = 1 if ends == "lines" else 2
    for leaf in range(inner // 2, inner):
        edges += [(end, far + side) for side in range(1, sides + 1) for end in (leaf, far)]
        holders.append(far)
        far += sides + 1
    return _matching(edges, holders, 0, count, seed)


SYNTHETIC: dict[str, Callable[..., EdgeLists]] = {
    "RingTransfer": ring_transfer,
    "NeighborsMatch": neighbors_match,
    "TreeLines": tree_match,
    "TreeCycles": lambda *size: tree_match(*size, ends="cycles"),  # type: ignore[misc]
}
