"""SIN, CIN and CIN++ as Appendix F.5 gives them: MLP_U over the branches, side by side.

A branch that the equations name keeps its MLP when the structure lacks its relation. Each relation
outside the four of a complex, such as `rewired`, gets a plain branch of its own.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

from torch import Tensor, nn

from relcore.aggregation import sum_type
from relcore.nn.branch import Branch, Heard, run_branches
from relcore.nn.dense import MLP, value_of
from relcore.nn.groups import Groups
from relcore.nn.layer import Layer, relation_names
from relcore.relations import COMPLEX_RELATIONS
from relcore.structure import Structure


def branch_names(own: Sequence[str], relations: Any) -> list[str]:
    return [*own, *(name for name in relation_names(relations) if name not in COMPLEX_RELATIONS)]


class _CellularConv(Layer):
    OWN: ClassVar[tuple[str, ...]]
    WITH_SHARED_CELL: ClassVar[tuple[str, ...]]

    def __init__(
        self, in_channels: int, out_channels: int, relations: Any = (), *, num_dims: int = 1
    ) -> None:
        super().__init__(in_channels, out_channels, num_dims)
        self.relations = branch_names(self.OWN, relations)
        self.branches = nn.ModuleList(
            Branch(
                in_channels,
                out_channels,
                num_dims,
                2 * (name in self.WITH_SHARED_CELL),
                message_bias=True,
            )
            for name in self.relations
        )
        self.update = MLP(out_channels * len(self.relations), out_channels, num_dims=num_dims)

    def _heard(self, name: str, x: Tensor, s: Structure) -> Heard:
        if name in self.OWN and name not in s.relations:
            return Heard([])
        relation, dtype = s.relation(name), sum_type(x)
        if name not in self.WITH_SHARED_CELL:
            return Heard([[relation.term(min(1, relation.arity - 1), dtype)]])
        return Heard(
            [[relation.term(j, dtype)] for j in range(1, min(relation.arity, 3))],
            relation.strength(dtype),
            relation.counts(dtype),
        )

    def compute(self, x: Tensor, s: Structure, groups: Groups | None) -> Tensor:
        heard = [self._heard(name, x, s) for name in self.relations]
        return value_of(
            self.update(run_branches(self.branches, x, s, heard, groups, self.maps_first), groups),
            groups,
        )


class SINConv(_CellularConv, mergeable=True):
    """Branches MLP((1 + ε) h_σ + Σ h_τ) over the boundary and over upper neighbours."""

    OWN, WITH_SHARED_CELL = ("boundary", "upper"), ()


class CINConv(_CellularConv, mergeable=True):
    """SIN with the upper message W [h_τ ‖ h_δ] + b, where δ is the shared coface."""

    OWN, WITH_SHARED_CELL = ("boundary", "upper"), ("upper",)


class CINPPConv(_CellularConv, mergeable=True):
    """CIN with a branch of the same form over lower neighbours and their shared face."""

    OWN, WITH_SHARED_CELL = ("boundary", "upper", "lower"), ("upper", "lower")
