"""Curvature of the directed, weighted influence graph, whose edge τ → σ weighs B[σ, τ]."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from relcore._ops import ops
from relcore.curvatures import Curvature
from relcore.curvatures.transport import Distances, transport_cost
from relcore.influences.matrices import InfluenceMatrices


def edges_of(matrices: InfluenceMatrices) -> Tensor:
    """Sources in row 0, in the order of B's entries. Loops are edges too."""
    return matrices.sparse_augmented.rows.entries().flip(0)


def extended_forman(matrices: InfluenceMatrices) -> Curvature:
    rows, values = matrices.sparse_augmented
    return Curvature(edges_of(matrices), ops.extended_forman(*rows, values))


class Transport(NamedTuple):
    """For edges a → b: the cost of moving μ_a^in to μ_b^out, and the longest of the three-step
    paths from an in-neighbour of a over the edge to an out-neighbour of b."""

    cost: Tensor
    longest: Tensor


def directed_transport(matrices: InfluenceMatrices, edges: Tensor) -> Transport:
    from scipy.sparse import csr_array

    s, ((offsets, columns), values) = matrices.structure, matrices.sparse_augmented
    arrays = tuple(part.cpu().numpy() for part in (values, columns, offsets))
    whole = csr_array(arrays, shape=(s.num_entities,) * 2)
    ptr, graph_of = s.ptr.tolist(), s.batch[edges[0]].cpu().numpy()
    ends = edges.T.cpu().numpy()
    found = np.empty((2, len(ends)))
    loaded = -1
    for edge in np.lexsort((ends[:, 0], graph_of)):
        g = graph_of[edge]
        if g != loaded:
            incoming, loaded = whole[ptr[g] : ptr[g + 1], ptr[g] : ptr[g + 1]], g
            outgoing = incoming.T.tocsr()
            distances = Distances(outgoing)
        a, b = ends[edge] - ptr[g]
        into, out_of = slice(*incoming.indptr[a : a + 2]), slice(*outgoing.indptr[b : b + 2])
        supply, demand = incoming.data[into], outgoing.data[out_of]
        cost = distances.between(incoming.indices[into], outgoing.indices[out_of])
        own = slice(*outgoing.indptr[a : a + 2])
        weight = outgoing.data[own][outgoing.indices[own] == b][0]
        found[:, edge] = transport_cost(supply, demand, cost), supply.max() + weight + demand.max()
    return Transport(*torch.from_numpy(found).to(s.device))


def directed_ollivier(matrices: InfluenceMatrices) -> Curvature:
    edges = edges_of(matrices)
    return Curvature(
        edges, 1 - directed_transport(matrices, edges).cost / matrices.sparse_augmented.values
    )
