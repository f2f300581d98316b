"""Hypergraph layers. Every cell above the vertices counts as a hyperedge on its vertices.

They read the vertices' rows. In the result, a hyperedge's row holds the state that it passed on.
H is the incidence of vertices and hyperedges, and d_v and d_e are its row and column sums.
"""

import torch
from torch import Tensor, nn

from relcore.functional import aggregate, attention
from relcore.nn.attending import checked_heads
from relcore.nn.dense import MLP, Linear
from relcore.nn.layer import Layer, reset_parts
from relcore.nn.norms import NormChoice
from relcore.relations import Relation
from relcore.structure import Structure


def _inverse_root_degrees(s: Structure, dtype: torch.dtype, of_edges: bool = False) -> Tensor:
    """A column of d_v^−½, or of the same for each hyperedge's mean degree; 1 in place of 1 / √0."""

    def compute() -> Tensor:
        degree = s.relation("cells").counts(torch.float64)
        degree = aggregate(s.relation("vertices"), degree, "mean") if of_edges else degree
        return degree.clamp(min=1).rsqrt()[:, None].to(dtype)

    return s.cached(("inverse_root_degrees", dtype, of_edges), compute)


class HGNNConv(Layer):
    """X' = relu(D_v^−½ H D_e^−1 Hᵀ D_v^−½ X W), from Feng et al. (2019).

    Example:
        >>> s = relcore.from_hyperedges([[0, 1, 2], [2, 3]], x=torch.randn(4, 8))
        >>> relcore.nn.HGNNConv(8, 4)(s.x, s).shape  # four vertices and two hyperedges
        torch.Size([6, 4])
    """

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels)
        self.dense = Linear(in_channels, out_channels, bias=False, fan_in=in_channels)

    def forward(self, x: Tensor, s: Structure) -> Tensor:
        vertices, cells = s.relation("vertices"), s.relation("cells")
        scale = _inverse_root_degrees(s, self.dense.weight.dtype)
        edges = aggregate(vertices, self.dense(x) * scale, "mean")
        return (aggregate(cells, edges) * scale + edges).relu()


class UniGCNIIConv(Layer):
    """From Huang and Yang (2021): x_e is the mean over e, and δ_e the mean degree in it.

    z = (1 − α) d_v^−½ Σ_e δ_e^−½ x_e + α x⁰, and x' = relu((1 − β) z + β W z). It is called as
    `layer(x, s, initial)`; without `initial`, x⁰ is x.

    Example:
        >>> s = relcore.from_hyperedges([[0, 1, 2], [2, 3]], x=torch.randn(4, 8))
        >>> relcore.nn.UniGCNIIConv(8)(s.x, s).shape  # four vertices and two hyperedges
        torch.Size([6, 8])
    """

    takes_initial = True

    def __init__(self, channels: int, *, alpha: float = 0.1, beta: float = 0.5) -> None:
        super().__init__(channels, channels)
        self.alpha, self.beta = alpha, beta
        self.dense = Linear(channels, channels, bias=False, fan_in=channels)

    def forward(self, x: Tensor, s: Structure, initial: Tensor | None = None) -> Tensor:
        vertices, cells, dtype = (
            s.relation("vertices"),
            s.relation("cells"),
            self.dense.weight.dtype,
        )
        edges = aggregate(vertices, x, "mean") * _inverse_root_degrees(s, dtype, of_edges=True)
        heard = aggregate(cells, edges) * _inverse_root_degrees(s, dtype) + edges
        z = heard * (1 - self.alpha) + (x if initial is None else initial) * self.alpha
        return (z * (1 - self.beta) + self.dense(z * self.beta)).relu()


class _SetAttention(nn.Module):
    """y = LN(q + Σ softmax(leaky_relu(q · K x)) V x) for a learnt q, and then LN(y + MLP y)."""

    def __init__(self, in_channels: int, channels: int, heads: int) -> None:
        super().__init__()
        self.query = nn.Parameter(torch.empty(heads, channels // heads))
        self.key, self.value = (
            Linear(in_channels, channels, bias=False),
            Linear(in_channels, channels),
        )
        self.mlp = MLP(channels, channels, norm=None)
        self.first_norm, self.second_norm = nn.LayerNorm(channels), nn.LayerNorm(channels)
        nn.init.xavier_uniform_(self.query)

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.query)
        reset_parts(self)

    def forward(self, x: Tensor, relation: Relation) -> Tensor:
        shape = self.query.shape
        scores = (self.key(x).unflatten(1, shape) * self.query).sum(2)
        value = self.value(x).unflatten(1, shape)
        pooled = attention(relation, torch.zeros_like(scores), scores, value, "additive")
        y = self.first_norm((self.query + pooled).flatten(1))
        return self.second_norm(y + self.mlp(y))


class AllSetConv(Layer):
    """AllSetTransformer (Chien et al. 2022): attention from vertices to hyperedges, and back.

    Each way, y = LN(q + Σ softmax(leaky_relu(q · K x)) V x) for a learnt q, and then LN(y + MLP y).

    Example:
        >>> s = relcore.from_hyperedges([[0, 1, 2], [2, 3]], x=torch.randn(4, 8))
        >>> relcore.nn.AllSetConv(8, 4, heads=2)(s.x, s).shape  # four vertices and two hyperedges
        torch.Size([6, 4])
    """

    def __init__(self, in_channels: int, out_channels: int, *, heads: int | None = None) -> None:
        super().__init__(in_channels, out_channels)
        heads = checked_heads(heads, out_channels)
        self.to_edges = _SetAttention(in_channels, out_channels, heads)
        self.to_vertices = _SetAttention(out_channels, out_channels, heads)

    def forward(self, x: Tensor, s: Structure) -> Tensor:
        edges = self.to_edges(x, s.relation("vertices"))
        return torch.where(
            (s.dim == 0)[:, None], self.to_vertices(edges, s.relation("cells")), edges
        )


class EDHNNConv(Layer):
    """From Wang et al. (2023): m_e = Σ_v f(x_v), m_v = Σ_e g([x_v ‖ m_e]), h((1 − α) m_v + α x⁰).

    f and h are MLPs, and g is linear, relu, linear. It is called as `layer(x, s, initial)`; without
    `initial`, x⁰ is x.

    Example:
        >>> s = relcore.from_hyperedges([[0, 1, 2], [2, 3]], x=torch.randn(4, 8))
        >>> relcore.nn.EDHNNConv(8)(s.x, s).shape  # four vertices and two hyperedges
        torch.Size([6, 8])
    """

    takes_initial = True

    def __init__(self, channels: int, *, alpha: float = 0.1, norm: NormChoice = "batch") -> None:
        super().__init__(channels, channels)
        self.alpha, self.f = alpha, MLP(channels, channels, norm=norm)
        self.own, self.edge = Linear(channels, channels), Linear(channels, channels, bias=False)
        self.g, self.h = Linear(channels, channels), MLP(channels, channels, norm=norm)

    def forward(self, x: Tensor, s: Structure, initial: Tensor | None = None) -> Tensor:
        vertices, cells = s.relation("vertices"), s.relation("cells")
        edges = aggregate(vertices, self.f(x))
        inner = aggregate(cells, (self.own(x), self.edge(edges)), activation="relu")
        messages = self.g(inner, bias_over=cells) + edges
        return self.h(
            messages * (1 - self.alpha) + (x if initial is None else initial) * self.alpha
        )
