"""Where each receiver's state comes from, in shares of its own.

B divides every row by one γ, so a new relation anywhere weakens all pairs alike. Here each row of
the normalised Ã is divided by its own sum, and two structures can be compared pair by pair.
"""

import numpy as np
import torch
from torch import Tensor

from relcore._ops import Summand, linear_sum
from relcore.influences.matrices import message_terms
from relcore.structure import Structure

_LEAST, _SAFE_STEPS = 1e-150, 10  # so that no share underflows to "out of reach"


class Shares:
    """The walk in which an entity splits evenly among itself and each kind of message it gets."""

    @torch.no_grad()
    def __init__(self, s: Structure) -> None:
        self._structure = s
        self._terms = terms = message_terms(s, s.relations, normalize=True, identity=True)
        ones = torch.ones(s.num_entities, 1, dtype=torch.float64)
        inverse = 1 / linear_sum([Summand(term, ones) for term in terms])[:, 0]
        self._backwards = [term.scaled(inverse).transpose() for term in terms]

    @torch.no_grad()
    def of(self, receivers: Tensor, depth: int) -> Tensor:
        """Of all that a receiver hears from vertices in `depth` layers, each vertex's share.

        `receivers` is `[graphs, columns]`, with vertex numbers or -1. The result is
        `[vertices, columns]`: the graphs never mix, so their receivers share the columns.
        """
        s, vertices = self._structure, self._structure.vertex_entities()
        graph, column = (receivers >= 0).nonzero().T
        x = torch.zeros(s.num_entities, receivers.shape[1], dtype=torch.float64)
        x[vertices[receivers[graph, column]], column] = 1
        for step in range(1, depth + 1):
            x = linear_sum([Summand(term, x) for term in self._backwards])
            if step % _SAFE_STEPS == 0:
                x.add_(x > 0, alpha=_LEAST)
        x = x.index_select(0, vertices)
        totals = torch.segment_reduce(x, "sum", offsets=s.vertex_ptr, unsafe=True)
        return x.div_(totals.clamp_(min=_LEAST).index_select(0, s.batch[vertices]))

    def components(self) -> Tensor:
        """For each vertex, a number that it shares with those that any messages link it to."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        s, vertices = self._structure, self._structure.vertex_entities().numpy()
        count, fewest = s.num_entities, int((s.vertex_ptr.diff() > 0).sum())
        label = np.arange(count, dtype=np.int32)
        # A factored term's rows lead to the shared cells, which link the same entities. The small
        # terms come first, and leave the large ones little or nothing to join.
        patterns = {term.rows.columns.data_ptr(): term.rows for term in self._terms[1:]}
        for offsets, columns in sorted(patterns.values(), key=lambda rows: len(rows.columns)):
            u, v = label.repeat(offsets.diff().numpy()), label[columns.numpy()]
            if (joins := u != v).any():
                links = coo_array((np.ones(joins.sum()), (u[joins], v[joins])), (count, count))
                count, merged = connected_components(links, connection="weak")
                label = merged[label]
                if np.count_nonzero(np.bincount(label[vertices])) == fewest:
                    break
        return torch.from_numpy(label[vertices])
