"""SIN, CIN and CIN++ as Appendix F.5 gives them: an MLP over the branches, side by side.

A branch that the equations name keeps its MLP when the structure lacks its relation. Each relation
outside the four of a complex, such as `rewired`, gets a plain branch of its own.
"""

from typing import Any, ClassVar

from torch import Tensor, nn

from relcore.functional import aggregate
from relcore.nn.convolutions import heard
from relcore.nn.dense import MLP, Linear
from relcore.nn.gin import Branch
from relcore.nn.layer import Layer, no_tuples, relation_names
from relcore.nn.norms import NormChoice
from relcore.relations import COMPLEX_RELATIONS, Relation
from relcore.structure import Structure


class CellularLayer(Layer):
    """Has a branch for each relation in OWN, and for each other one that is not a complex's."""

    OWN: ClassVar[tuple[str, ...]]

    def __init__(self, in_channels: int, out_channels: int, relations: Any) -> None:
        super().__init__(in_channels, out_channels)
        others = [name for name in relation_names(relations) if name not in COMPLEX_RELATIONS]
        self.relations = [*self.OWN, *others]
        if isinstance(relations, Structure) or not relations:
            self.known_relations = frozenset([*COMPLEX_RELATIONS, *others])

    def relation(self, s: Structure, name: str) -> Relation:
        return no_tuples(s) if name in self.OWN and name not in s.relations else s.relation(name)


class CINPPConv(CellularLayer):
    """h'_σ = MLP(‖_r MLP_r((1 + ε_r) h_σ + Σ messages over r)).

    A boundary message is h_τ. An upper or a lower one is W [h_τ ‖ h_δ] + b, where δ is the cell
    that σ and τ share.

    Example:
        >>> s = relcore.lift(nx.wheel_graph(6), "clique")  # 21 entities
        >>> relcore.nn.CINPPConv(1, 8)(s.x, s).shape
        torch.Size([21, 8])
    """

    OWN: ClassVar[tuple[str, ...]] = ("boundary", "upper", "lower")
    WITH_SHARED_CELL: ClassVar[tuple[str, ...]] = ("upper", "lower")

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        relations: Any = (),
        *,
        num_dims: int = 1,
        norm: NormChoice = "batch",
    ) -> None:
        super().__init__(in_channels, out_channels, relations)
        self.branches: Any = nn.ModuleList()
        for name in self.relations:
            is_mapped = name in self.WITH_SHARED_CELL
            message = Linear(2 * in_channels, in_channels, num_dims) if is_mapped else None
            self.branches.append(Branch(in_channels, out_channels, num_dims, norm, message))
        self.update = MLP(out_channels * len(self.relations), out_channels, num_dims, norm)

    def forward(self, x: Tensor, s: Structure) -> Tensor:
        outputs = []
        for name, branch in zip(self.relations, self.branches):
            relation = self.relation(s, name)
            messages = heard(relation, x)
            if branch.message is not None:  # a linear map commutes with the sum
                messages = branch.message(
                    [messages, shared_cells(relation, x, s)], s, bias_over=relation
                )
            outputs.append(branch(x, messages, s))
        return self.update(outputs, s)


def shared_cells(relation: Relation, x: Tensor, s: Structure) -> Tensor:
    """Σ h_δ, which is 0 where the tuples have no δ."""
    if relation.arity < 3:
        return aggregate(no_tuples(s), x)
    return aggregate(relation, [x if position == 2 else None for position in range(relation.arity)])


class CINConv(CINPPConv):
    """CIN++ without the branch over lower neighbours.

    h'_σ = MLP(MLP_b((1 + ε_b) h_σ + Σ_faces h_τ) ‖ MLP_u((1 + ε_u) h_σ + Σ_upper m)), where
    m = W [h_τ ‖ h_δ] + b.

    Example:
        >>> s = relcore.lift(nx.wheel_graph(6), "clique")  # 21 entities
        >>> relcore.nn.CINConv(1, 8)(s.x, s).shape
        torch.Size([21, 8])
    """

    OWN, WITH_SHARED_CELL = ("boundary", "upper"), ("upper",)


class SINConv(CINPPConv):
    """CIN with h_τ itself as the upper message.

    h'_σ = MLP(MLP_b((1 + ε_b) h_σ + Σ_faces h_τ) ‖ MLP_u((1 + ε_u) h_σ + Σ_upper h_τ)).

    Example:
        >>> s = relcore.lift(nx.wheel_graph(6), "clique")  # 21 entities
        >>> relcore.nn.SINConv(1, 8)(s.x, s).shape
        torch.Size([21, 8])
    """

    OWN, WITH_SHARED_CELL = ("boundary", "upper"), ()
