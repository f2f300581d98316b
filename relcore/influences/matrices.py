"""The influence matrices of Section 3 (Equations 5 to 7), and their powers."""

import math
import warnings
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from relcore._ops import Rows, Term, ops, sum_terms
from relcore.errors import as_indices, check_integer, check_range
from relcore.relations import Relation
from relcore.structure import Structure


class Sparse(NamedTuple):
    rows: Rows
    values: Tensor

    def to_torch(self, num_columns: int) -> Tensor:
        offsets, columns = self.rows
        shape = offsets.shape[0] - 1, num_columns
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
            return torch.sparse_csr_tensor(
                offsets, columns.long(), self.values, shape, check_invariants=False
            )

    def row_sums(self) -> Tensor:
        return torch.segment_reduce(self.values, "sum", offsets=self.rows.offsets, unsafe=True)


def max_by_graph(s: Structure, values: Tensor) -> Tensor:
    """Each graph's largest value over its entities, or 0."""
    return values.new_zeros(len(s)).scatter_reduce_(0, s.batch, values, "amax")


def _diagonal(s: Structure, values: Tensor | None = None) -> Term:
    identity = Rows.identity(s.num_entities, s.device)
    return Term(identity, identity, row_scale=values)


def _magnitudes(relation: Relation) -> tuple[list[Term], Tensor]:
    """For each position, how strongly a receiver hears it; and each receiver's total weight."""
    # A relation of arity 1 counts on the diagonal, as the identity does in Appendix H.
    positions, weight = range(1, relation.arity) or [0], relation.weight
    if weight is None or not bool((weight < 0).any()):
        return [*map(relation.explicit_term, positions)], relation.strength(torch.float64)
    if relation.arity > 2:
        terms = [relation.weighted(position, weight.abs()) for position in positions]
        return terms, relation.strength(torch.float64, absolute=True)
    rows, values = relation.matrix(positions[0])  # repeats carry one message, and may cancel
    merged = Relation.of_tuples(rows.entries(), values.abs(), len(rows.offsets) - 1)
    return [merged.explicit_term(1)], Sparse(rows, values.abs()).row_sums()


@torch.no_grad()
def message_terms(
    s: Structure, names: Iterable[str], normalize: bool, identity: bool
) -> list[Term]:
    """The summands of Ã, as factored as the relations are."""
    zeros = None if identity else s.ptr.new_zeros(s.num_entities, dtype=torch.float64)
    terms = [_diagonal(s, zeros)]
    for relation in map(s.relation, dict.fromkeys(names)):
        own, strength = _magnitudes(relation)
        scale = torch.where(strength > 0, 1 / strength, 0) if normalize else None
        terms += [term.scaled(scale) for term in own]
    return terms


class InfluenceMatrices:
    """Ã, γ and B of a structure, with rows for receivers and columns for senders."""

    def __init__(
        self, s: Structure, relations: Sequence[str] | None, normalize: bool, identity: bool
    ) -> None:
        self.structure = s
        names = (
            s.relations
            if relations is None
            else [relations]
            if isinstance(relations, str)
            else relations
        )
        with torch.no_grad():
            terms = message_terms(s, names, normalize, identity)
            self.sparse_matrix = Sparse(*sum_terms(terms, loops=True))

    @cached_property
    def matrix(self) -> Tensor:
        """Ã (Equation 6)."""
        return self.sparse_matrix.to_torch(self.structure.num_entities)

    @cached_property
    def gamma(self) -> Tensor:
        """The largest row sum of Ã, for each graph."""
        return max_by_graph(self.structure, self.sparse_matrix.row_sums())

    @cached_property
    def sparse_augmented(self) -> Sparse:
        s, (rows, values) = self.structure, self.sparse_matrix
        terms = [Term(rows, rows, weight=values), _diagonal(s, self.gamma[s.batch])]
        return Sparse(*sum_terms(terms, loops=True))

    @cached_property
    def augmented(self) -> Tensor:
        """B = γI + Ã (Equation 7)."""
        return self.sparse_augmented.to_torch(self.structure.num_entities)

    @cached_property
    def _scaled(self) -> Sparse:
        rows, values = self.sparse_augmented
        entries = rows.offsets[self.structure.ptr].diff()
        return Sparse(rows, values / (2 * self.gamma).repeat_interleave(entries))

    def power(self, t: int, rows: Any = None, *, scaled: bool = False) -> Tensor:
        """Bᵗ, or the given rows of it, as a sparse CSR tensor.

        With `scaled`, it is (B / 2γ)ᵗ, whose rows sum to at most 1 at any depth.
        """
        n = self.structure.num_entities
        chosen = torch.arange(n) if rows is None else as_indices("rows", rows).reshape(-1)
        check_range("rows", chosen, n)
        base = self._scaled if scaled else self.sparse_augmented
        t = check_integer("t", t)
        offsets, columns, values = ops.power_rows(
            *base.rows, base.values, chosen.to(self.structure.device), t
        )
        return Sparse(Rows(offsets, columns), self._finite(values, t)).to_torch(n)

    def power_at(self, t: int, pairs: Any, *, scaled: bool = False) -> Tensor:
        """(Bᵗ)[σ, τ] for each column (σ, τ) of the `[2, pairs]` tensor."""
        t = check_integer("t", t)
        return self._finite(
            self.entries_of_power(self._scaled if scaled else self.sparse_augmented, t, pairs), t
        )

    def checked_pairs(self, pairs: Any) -> Tensor:
        checked = as_indices("pairs", pairs).to(self.structure.device)
        if checked.ndim != 2 or len(checked) != 2:
            raise ValueError(f"pairs must have shape [2, pairs], got {list(checked.shape)}")
        check_range("pairs", checked, self.structure.num_entities)
        return checked

    def entries_of_power(self, base: Sparse, t: int, pairs: Any) -> Tensor:
        receivers, senders = self.checked_pairs(pairs)
        offsets, order = ops.group(receivers.int(), self.structure.num_entities)
        rows = offsets.diff().nonzero().view(-1)
        offsets = torch.cat([offsets[rows], offsets[-1:]])
        found = ops.power_entries(
            *base.rows, base.values, rows, offsets, senders.int().index_select(0, order), t
        )
        return torch.empty_like(found).index_copy_(0, order.long(), found)

    def _finite(self, values: Tensor, t: int) -> Tensor:
        if values.numel() and not math.isfinite(values.max()):
            raise OverflowError(
                f"B to the power {t} overflows float64; pass scaled=True for (B / 2γ)ᵗ"
            )
        return values
