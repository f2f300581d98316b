"""A lean lift in pure Python: sets, dictionaries and itertools, then tensors."""

from collections.abc import Iterator
from itertools import chain, permutations

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data


def _triangles(neighbours: list[set[int]], edges: list[tuple[int, int]]) -> list[tuple[int, ...]]:
    return [(u, v, w) for u, v in edges for w in neighbours[u] & neighbours[v] if w > v]


def _rings(neighbours: list[set[int]], max_size: int) -> Iterator[tuple[int, ...]]:
    for root, around in enumerate(neighbours):
        stack = [((root, first), set()) for first in around if first > root]
        while stack:
            path, blocked = stack.pop()
            tip = neighbours[path[-1]]
            beyond = blocked | tip if len(path) + 1 < max_size else None
            for v in tip - blocked:
                if v > root and v != path[1]:
                    if v in around:
                        if v > path[1]:
                            yield (*path, v)
                    elif beyond is not None:
                        stack.append(((*path, v), beyond))


def _tensor(tuples: list[tuple[int, ...]], arity: int) -> Tensor:
    return torch.from_numpy(
        np.fromiter(chain.from_iterable(tuples), np.int64, arity * len(tuples)).reshape(-1, arity).T
    )


def _neighbours(data: Data) -> tuple[list[set[int]], list[tuple[int, int]]]:
    neighbours: list[set[int]] = [set() for _ in range(data.num_nodes)]
    arcs = list(zip(*data.edge_index.tolist()))
    for u, v in arcs:
        if u != v:
            neighbours[u].add(v)
            neighbours[v].add(u)
    return neighbours, arcs


def _relations(faces: list, n: int) -> dict[str, Tensor]:
    """From the faces of the cells that follow n vertices."""
    cofaces: list[list[int]] = [[] for _ in range(n + len(faces))]
    boundary = [(cell, face) for cell, own in enumerate(faces, n) for face in own]
    for cell, face in boundary:
        cofaces[face].append(cell)
    lower = [(a, b, d) for d, own in enumerate(cofaces) if own for a, b in permutations(own, 2)]
    upper = [(a, b, d) for d, own in enumerate(faces, n) for a, b in permutations(own, 2)]
    relations = {
        "boundary": _tensor(boundary, 2),
        "lower": _tensor(lower, 3),
        "upper": _tensor(upper, 3),
    }
    return relations | {"coboundary": relations["boundary"].flip(0)}


def balls(data: Data, hops: int, with_adjacency: bool) -> tuple[Tensor, dict[str, Tensor]]:
    """One graph's k-hop lift: its features, and its four relations or its incidence alone."""
    n, (neighbours, _) = data.num_nodes, _neighbours(data)
    found = [around | {v} for v, around in enumerate(neighbours)]
    for _ in range(hops - 1):
        found = [ball.union(*(neighbours[v] for v in ball)) for ball in found]
    relations = (
        _relations(found, n)
        if with_adjacency
        else {"boundary": _tensor([(e, v) for e, ball in enumerate(found, n) for v in ball], 2)}
    )
    x, (cell, vertex) = torch.ones(n, 1) if data.x is None else data.x, relations["boundary"]
    out = torch.cat([x, torch.zeros_like(x)]).index_add_(0, cell, x[vertex])
    return out / cell.bincount().clamp_(min=1)[:, None], relations


def lift(data: Data, kind: str) -> tuple[Tensor, dict[str, Tensor], Tensor | None]:
    """One graph's features, relations and edge features."""
    n, (neighbours, arcs) = data.num_nodes, _neighbours(data)
    x = torch.ones(n, 1) if data.x is None else data.x
    if kind == "none":
        return x, {"upper": _tensor([(u, v) for u in range(n) for v in neighbours[u]], 2)}, None
    edges = [(u, v) for u in range(n) for v in neighbours[u] if u < v]
    cells = _triangles(neighbours, edges) if kind == "clique" else list(_rings(neighbours, 7))
    number = {edge: i for i, edge in enumerate(edges, n)}
    number |= {(v, u): i for (u, v), i in number.items()}
    faces = [*edges, *([number[side] for side in zip(cell, cell[1:] + cell[:1])] for cell in cells)]
    relations = _relations(faces, n)
    edge_attr = data.edge_attr
    if edge_attr is not None:
        edge_attr = edge_attr.new_zeros(n + len(faces), *edge_attr.shape[1:])
        edge_attr[[number[arc] for arc in arcs]] = data.edge_attr
    if not x.is_floating_point():
        return torch.cat([x, x.new_full((len(faces), x.shape[1]), -1)]), relations, edge_attr
    cell, vertex = _tensor([(i, v) for i, own in enumerate(edges + cells) for v in own], 2)
    pooled = (
        x.new_zeros(len(faces), x.shape[1]).index_add_(0, cell, x[vertex])
        / cell.bincount()[:, None]
    )
    return torch.cat([x, pooled]), relations, edge_attr
