"""The paper's upper bounds on ‖∂h_σ / ∂h_τ‖₁.

α and β bound the Jacobians of the update and message functions (Assumption 1). Each is one number,
or one for each layer.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from relcore._ops import Term, sum_terms
from relcore.errors import check_integer
from relcore.influences.curvature import directed_transport, extended_forman
from relcore.influences.matrices import InfluenceMatrices, Sparse, max_by_graph

Constants = float | Sequence[float]


class EdgeBound(NamedTuple):
    """A bound after two layers, for edges τ → σ with the source τ in row 0."""

    edge_index: Tensor
    values: Tensor


class LipschitzConstants(NamedTuple):
    alpha: list[float]
    beta: list[float]


def _by_layer(name: str, constants: Constants, layers: int) -> Tensor:
    values = torch.as_tensor(constants, dtype=torch.float64)
    if values.shape not in ((), (layers,)) or not bool((values.isfinite() & (values >= 0)).all()):
        raise ValueError(
            f"{name} must be a non-negative number, or {layers} of them, got {constants}"
        )
    return values.expand(layers)


def _log_product(alpha: Constants, beta: Constants, layers: int) -> float:
    return float(
        (_by_layer("alpha", alpha, layers).log() + _by_layer("beta", beta, layers).log()).sum()
    )


def lipschitz_constants(
    message_widths: Sequence[int],
    output_widths: Sequence[int],
    weight_bound: float,
    update_slope: float = 1.0,
    message_slope: float = 1.0,
) -> LipschitzConstants:
    """Remark B.3: each layer's α = C_w C_f C_g p and β = C_w p', for a shallow network whose
    weights are at most C_w in size. In `sensitivity_bound` they give Equation 13.

    Example:
        >>> relcore.lipschitz_constants([8, 8], [8, 4], weight_bound=0.5)
        LipschitzConstants(alpha=[4.0, 2.0], beta=[4.0, 4.0])
    """
    if len(message_widths) != len(output_widths):
        raise ValueError("message_widths and output_widths must have one entry for each layer")
    alpha = [weight_bound * update_slope * message_slope * width for width in output_widths]
    return LipschitzConstants(alpha, [weight_bound * width for width in message_widths])


def sensitivity_bound(
    m: InfluenceMatrices, t: int, pairs: Any, alpha: Constants, beta: Constants
) -> Tensor:
    scaled = m.power_at(t, pairs, scaled=True)
    gamma = m.gamma[m.structure.batch[m.checked_pairs(pairs)[0]]]
    # In logarithms, since Bᵗ may overflow where the bound does not.
    return (scaled.log() + torch.xlogy(t, 2 * gamma) + _log_product(alpha, beta, t)).exp()


def _strengths(m: InfluenceMatrices) -> tuple[Tensor, Tensor]:
    """Each entity's weighted out-degree and in-degree."""
    augmented = m.sparse_augmented
    incoming = augmented.row_sums()
    return torch.zeros_like(incoming).index_add_(
        0, augmented.rows.columns, augmented.values
    ), incoming


def forman_bound(m: InfluenceMatrices, alpha: Constants, beta: Constants) -> EdgeBound:
    (edges, curvature), (outgoing, incoming) = extended_forman(m), _strengths(m)
    bracket = curvature + outgoing[edges[0]] + incoming[edges[1]] - 4
    return EdgeBound(edges, math.exp(_log_product(alpha, beta, 2)) * bracket / 3)


def ollivier_bound(m: InfluenceMatrices, alpha: Constants, beta: Constants) -> EdgeBound:
    # The pair (τ, σ) of a bound is B's entry for the reverse edge σ → τ.
    pairs = m.sparse_augmented.rows.entries()
    (cost, longest), (outgoing, incoming) = directed_transport(m, pairs.flip(0)), _strengths(m)
    values = outgoing[pairs[0]] * incoming[pairs[1]] * (1 - cost / longest)
    return EdgeBound(pairs, math.exp(_log_product(alpha, beta, 2)) * values)


def depth_bound(
    m: InfluenceMatrices, t: int, pairs: Any, alpha: Constants, beta: Constants
) -> Tensor:
    t, pairs, s = check_integer("t", t, 1), m.checked_pairs(pairs), m.structure
    gain = float(_by_layer("alpha", alpha, t).max() * _by_layer("beta", beta, t).max())
    rows, values = m.sparse_matrix
    support = Sparse(*sum_terms([Term(rows, rows)], loops=True))
    walks = torch.stack([m.entries_of_power(support, length, pairs) for length in range(t + 1)])
    distance = (walks == 0).long().cumprod(0).sum(0)  # t + 1 where τ is out of reach
    extra = (t - distance).clamp(min=0)
    graph = s.batch[pairs[0]]
    largest = max_by_graph(
        s, torch.segment_reduce(values, "max", offsets=rows.offsets, unsafe=True, initial=0)
    )[graph]
    constant = (gain * (1 + extra) * (m.gamma[graph] + largest)) ** extra
    bound = constant * walks.sum(0) * (2 * gain * largest) ** distance
    return torch.where(distance > t, 0, torch.where(extra < distance, bound, math.inf))
