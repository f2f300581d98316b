"""The object that `relcore.influence` returns."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from relcore.curvatures import Curvature
from relcore.errors import check_choice
from relcore.influences import bounds
from relcore.influences.bounds import Constants, EdgeBound
from relcore.influences.curvature import directed_ollivier, extended_forman
from relcore.influences.matrices import InfluenceMatrices
from relcore.lifting import structure_of


class Influence(InfluenceMatrices):
    """A structure's influence matrices, the curvature of their graph, and the bounds they give.

    `pairs` is `[2, pairs]`, with the receiver σ in row 0 and the sender τ in row 1. `alpha` and
    `beta` are the constants of Assumption 1: one number, or one for each layer.
    """

    def curvature(self, kind: str = "forman") -> Curvature:
        """Extended Forman (Definition 3.3) or directed Ollivier (Remark B.1) curvature of every
        edge τ → σ of B's graph, with the source τ in row 0."""
        check_choice("kind", kind, ("forman", "ollivier"))
        return extended_forman(self) if kind == "forman" else directed_ollivier(self)

    def sensitivity_bound(
        self, t: int, pairs: Any, alpha: Constants = 1.0, beta: Constants = 1.0
    ) -> Tensor:
        """Lemma 3.2: (∏ αβ) · Bᵗ[σ, τ]."""
        return bounds.sensitivity_bound(self, t, pairs, alpha, beta)

    def forman_bound(self, alpha: Constants = 1.0, beta: Constants = 1.0) -> EdgeBound:
        """Proposition 3.4, for two layers, on every edge."""
        return bounds.forman_bound(self, alpha, beta)

    def ollivier_bound(self, alpha: Constants = 1.0, beta: Constants = 1.0) -> EdgeBound:
        """Remark B.2, for two layers, on every pair τ → σ whose reverse σ → τ is an edge."""
        return bounds.ollivier_bound(self, alpha, beta)

    def depth_bound(
        self, t: int, pairs: Any, alpha: Constants = 1.0, beta: Constants = 1.0
    ) -> Tensor:
        """Theorem 3.5 for t = r + m layers at distance r, with the constant (αβ(1+m)(γ+M))ᵐ.

        It is 0 for a pair out of reach, and infinite where m ≥ r, which the theorem leaves out.
        """
        return bounds.depth_bound(self, t, pairs, alpha, beta)

    def __repr__(self) -> str:
        s = self.structure
        return (
            f"Influence(graphs={len(s)}, entities={s.num_entities}, "
            f"entries={len(self.sparse_matrix.values)})"
        )


def influence(
    s: Any, relations: Sequence[str] | None = None, normalize: bool = False, identity: bool = True
) -> Influence:
    """The influence analysis of a structure (Section 3). Plain graphs are lifted with "none".

    Bᵗ[σ, τ] bounds how much τ's input can change σ's state after t layers. B = γ I + Ã, where Ã
    adds up how often σ hears τ in all relations, and γ is Ã's largest row sum.

    Args:
        relations: the relations that carry messages; by default all. Each one's `weight` is its
            shift operator, of which the magnitude counts.
        normalize: scales each relation so that every receiver's weights sum to 1 (Assumption 2).
        identity: counts the identity relation, as Appendix H does.

    Example:
        >>> found = relcore.influence(relcore.lift(nx.path_graph(3), "clique"))
        >>> found.gamma.tolist(), found.power(3, rows=[0]).to_dense()[0, 2].item()
        ([7.0], 32.0)
    """
    return Influence(structure_of(s), relations, normalize, identity)
