"""GTR's dense start: each graph's inverse Laplacian, from a Cholesky factorisation."""

from collections.abc import Iterator

import torch
from torch import Tensor

from relcore._ops import ops, require_memory
from relcore.errors import SizeLimitError
from relcore.relations import Collapsed
from relcore.structure import Structure

MAX_ENTITIES = 20_000  # of one graph; the factorisation is cubic
_BYTES_PER_ENTRY = 25  # three float64 matrices and a mask
_BATCH_ENTRIES = 1 << 20


def _batches(sizes: Tensor, wanted: Tensor) -> Iterator[Tensor]:
    """Graphs of nearly equal size, to be factorised together."""
    order = wanted[sizes[wanted].argsort(descending=True, stable=True)]
    ordered, start = sizes[order].tolist(), 0
    while start < len(order):
        stop, limit = start + 1, min(len(order), start + _BATCH_ENTRIES // ordered[start] ** 2)
        while stop < limit and ordered[stop] == ordered[start]:
            stop += 1
        yield order[start:stop]
        start = stop


def gtr(s: Structure, graph: Collapsed, budget: int, seed: int) -> Tensor:
    ptr, (offsets, columns), weight = (
        s.ptr.cpu(),
        (t.cpu() for t in graph.adjacency),
        graph.weight.cpu(),
    )
    sizes = ptr.diff()
    largest = int(sizes.max()) if len(s) else 0
    if largest > MAX_ENTITIES:
        raise SizeLimitError(
            f"GTR is dense and takes graphs of at most {MAX_ENTITIES} entities, got {largest}. "
            'Use "fosr", which is sparse.'
        )
    require_memory(
        _BYTES_PER_ENTRY * largest**2, f"GTR on {largest} entities", 'Use "fosr", which is sparse'
    )
    joins = ops.join_components(offsets, columns, ptr, budget)
    joined_graph = torch.searchsorted(ptr, joins[0].contiguous(), right=True) - 1
    left = budget - joined_graph.bincount(minlength=len(s))
    extents = torch.stack([ptr, offsets[ptr]])
    found = [joins]
    for batch in _batches(sizes, ((left > 0) & (sizes > 2)).nonzero().view(-1)):
        n, count = int(sizes[batch[0]]), len(batch)
        own_offsets, own_columns, own_weight, _ = ops.slice_graphs(
            [offsets, columns, weight], [0, 1, 1], [1, 0, -1], extents, batch
        )
        laplacian = torch.zeros(count, n, n, dtype=torch.float64)
        laplacian.view(-1, n)[
            torch.repeat_interleave(own_offsets.diff()), own_columns % n
        ] = -own_weight
        join, place = (joined_graph[:, None] == batch).nonzero().T if len(joined_graph) else joins
        u, v = joins[:, join] - ptr[batch[place]]
        laplacian[place, u, v] = laplacian[place, v, u] = -1
        is_taken = laplacian != 0
        laplacian.diagonal(dim1=1, dim2=2).copy_(-laplacian.sum(2))
        # Adding J / n makes it invertible, and changes nothing on vectors that sum to zero.
        inverse = torch.cholesky_inverse(
            torch.linalg.cholesky(laplacian.add_(1 / n))
        ).mT.contiguous()
        squared = torch.bmm(inverse, inverse, out=laplacian)
        found.append(
            ops.rewire_gtr(inverse, squared, is_taken, sizes[batch], ptr[batch], left[batch])
        )
    return torch.cat(found, dim=1).to(s.device)
