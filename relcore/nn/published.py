"""CIN (Bodnar et al. 2021) and CIN++ (Giusti et al. 2024) as their authors published them.

Unlike the forms in cellular.py, the message relu(W [h_τ ‖ h_δ] + b) is nonlinear inside the sum,
each stage is (linear, norm, relu), and each dimension has its own weights.
"""

from typing import Any, ClassVar

from torch import Tensor, nn

from relcore.functional import aggregate
from relcore.nn.cellular import CellularLayer
from relcore.nn.convolutions import heard
from relcore.nn.dense import MLP, Dense, Linear
from relcore.nn.layer import no_tuples
from relcore.nn.norms import NormChoice
from relcore.relations import Relation
from relcore.structure import Structure


class SharedCellMessages(nn.Module):
    """Σ relu(W [h_τ ‖ h_δ] + b). Each half of W is chosen by the dimension of its own cell."""

    def __init__(self, channels: int, num_dims: int) -> None:
        super().__init__()
        self.sender = Linear(channels, channels, num_dims)
        self.shared = Linear(channels, channels, num_dims, bias=False)

    def forward(self, x: Tensor, relation: Relation, s: Structure) -> Tensor:
        sender, shared = self.sender(x, s), self.shared(x, s)
        if relation.arity < 3:  # h_δ = 0
            return aggregate(relation, sender, activation="relu") + aggregate(no_tuples(s), shared)
        parts = [None, sender, shared, *[None] * (relation.arity - 3)]
        return aggregate(relation, parts, activation="relu")


class PublishedCINConv(CellularLayer):
    """h'_σ = Dense(‖_r MLP_r(h_σ + Σ messages over r)), over the boundary and upper neighbours.

    A boundary message is h_τ, and an upper one is relu(W [h_τ ‖ h_δ] + b) for the shared cell δ.

    Example:
        >>> s = relcore.lift(nx.wheel_graph(6), "clique")  # 21 entities
        >>> relcore.nn.PublishedCINConv(1, 8)(s.x, s).shape
        torch.Size([21, 8])
    """

    OWN: ClassVar[tuple[str, ...]] = ("boundary", "upper")

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        relations: Any = (),
        *,
        num_dims: int = 3,
        norm: NormChoice = "batch",
    ) -> None:
        super().__init__(in_channels, out_channels, relations)
        self.messages = nn.ModuleDict(
            {name: SharedCellMessages(in_channels, num_dims) for name in self.OWN[1:]}
        )
        self.mlps = nn.ModuleList(
            MLP(in_channels, out_channels, num_dims, norm, norm_first=True) for _ in self.relations
        )
        width = out_channels * len(self.relations)
        self.update = Dense(width, out_channels, num_dims, norm, norm_first=True)

    def forward(self, x: Tensor, s: Structure) -> Tensor:
        outputs = []
        for name, mlp in zip(self.relations, self.mlps):
            relation = self.relation(s, name)
            is_mapped = name in self.messages
            messages = self.messages[name](x, relation, s) if is_mapped else heard(relation, x)
            outputs.append(mlp(x + messages, s))
        return self.update(outputs, s)


class PublishedCINPPConv(PublishedCINConv):
    """The published CIN with the same branch over lower neighbours.

    h'_σ = Dense(‖_r MLP_r(h_σ + Σ messages over r)), for r in boundary, upper and lower.

    Example:
        >>> s = relcore.lift(nx.wheel_graph(6), "clique")  # 21 entities
        >>> relcore.nn.PublishedCINPPConv(1, 8)(s.x, s).shape
        torch.Size([21, 8])
    """

    OWN = ("boundary", "upper", "lower")
