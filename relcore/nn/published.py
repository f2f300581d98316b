"""CIN (Bodnar et al. 2021) and CIN++ (Giusti et al. 2024) as their authors published them.

Unlike the forms in cellular.py, the message relu(W [h_τ ‖ h_δ] + b) is nonlinear inside the sum,
each stage is (linear, batch norm, relu), and each dimension has its own weights.
"""

from typing import Any, ClassVar

from torch import Tensor, nn

from relcore._ops import Summand, linear_sum
from relcore._ops.dense import Source
from relcore.aggregation import aggregate, sum_type
from relcore.nn.cellular import branch_names
from relcore.nn.dense import MLP, Dense, value_of
from relcore.nn.groups import Groups
from relcore.nn.layer import Layer
from relcore.relations import Relation
from relcore.structure import Structure


class _SharedCellMessage(nn.Module):
    def __init__(self, channels: int, num_dims: int) -> None:
        super().__init__()
        # δ's dimension follows from τ's, so each half of W can be chosen by its own cell.
        self.sender = Dense(channels, channels, num_dims=num_dims)
        self.shared = Dense(channels, channels, bias=False, num_dims=num_dims)

    def forward(self, x: Tensor, relation: Relation, groups: Groups | None) -> Tensor:
        parts = [None, self.sender([Source(x, reach=relation.appearances(1))], groups).raw]
        if relation.arity > 2:
            parts.append(self.shared([Source(x, reach=relation.appearances(2))], groups).raw)
        return aggregate(
            relation, parts + [None] * (relation.arity - len(parts)), activation="relu"
        )


class PublishedCINConv(Layer, mergeable=True):
    """Branches MLP(h_σ + Σ messages) over the boundary and upper neighbours, then one stage."""

    OWN: ClassVar[tuple[str, ...]] = ("boundary", "upper")

    def __init__(
        self, in_channels: int, out_channels: int, relations: Any = (), *, num_dims: int = 3
    ) -> None:
        super().__init__(in_channels, out_channels, num_dims)
        self.relations = branch_names(self.OWN, relations)
        self.messages = nn.ModuleDict(
            {name: _SharedCellMessage(in_channels, num_dims) for name in self.OWN[1:]}
        )
        self.mlps = nn.ModuleList(
            MLP(in_channels, out_channels, "norm+relu", num_dims) for _ in self.relations
        )
        self.update = Dense(
            out_channels * len(self.relations), out_channels, "norm+relu", num_dims=num_dims
        )

    def _with_messages(self, name: str, x: Tensor, s: Structure, groups: Groups | None) -> Tensor:
        if name in self.OWN and name not in s.relations:
            return x
        relation = s.relation(name)
        if name in self.messages:
            return x + self.messages[name](x, relation, groups)
        return linear_sum(
            [Summand(relation.term(min(1, relation.arity - 1), sum_type(x)), x, x.new_zeros(1))]
        )

    def compute(self, x: Tensor, s: Structure, groups: Groups | None) -> Tensor:
        outputs = [
            mlp([Source(self._with_messages(name, x, s, groups))], groups)
            for name, mlp in zip(self.relations, self.mlps)
        ]
        return value_of(self.update(outputs, groups), groups)


class PublishedCINPPConv(PublishedCINConv, mergeable=True):
    """The published CIN with the same branch over lower neighbours."""

    OWN = ("boundary", "upper", "lower")
