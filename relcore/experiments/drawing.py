"""Ways to divide examples, numbered from 0, into training, validation and test.

`shares` cuts them once. `fold` tests on one of so many folds, which depend on `shuffle` alone, and
draws the validation examples from the others by `seed`.
"""

import heapq
from fractions import Fraction

import torch
from torch import Tensor

from relcore.experiments.targets import CLASSES, LABELS, Targets

_QUANTILES = 10


def shuffled(examples: Tensor, seed: int) -> Tensor:
    return examples[torch.randperm(len(examples), generator=torch.Generator().manual_seed(seed))]


def _count(share: Fraction, total: int) -> int:
    return max(1, round(share * total))


class AtRandom:
    def __init__(self, size: int) -> None:
        self.size = size

    def _order(self, examples: Tensor, seed: int) -> Tensor:
        return shuffled(examples, seed)

    def _take(self, order: Tensor, count: int, seed: int) -> tuple[Tensor, Tensor]:
        """About so many examples, and the rest."""
        return order[:count], order[count:]

    def _folds(self, folds: int, shuffle: int) -> Tensor:
        """Each example's fold."""
        return self._order(torch.arange(self.size), shuffle).argsort() % folds

    def shares(self, validation: Fraction, test: Fraction, seed: int) -> list[Tensor]:
        order = self._order(torch.arange(self.size), seed)
        held, order = self._take(order, _count(validation, self.size), seed)
        tested, order = self._take(order, _count(test, self.size), seed)
        return [order, held, tested]

    def fold(
        self, validation: Fraction, fold: int, folds: int, shuffle: int, seed: int
    ) -> list[Tensor]:
        is_tested = self._folds(folds, shuffle) == fold
        order = self._order((~is_tested).nonzero().view(-1), seed)
        held, order = self._take(order, _count(validation, self.size), seed)
        return [order, held, is_tested.nonzero().view(-1)]


def strata_of(targets: Targets, rows: Tensor) -> Tensor:
    """For each of these rows, its class, its rarest yes, or its number's decile."""
    values = targets.values[rows]
    if targets.kind == CLASSES:
        return values
    if targets.kind == LABELS:
        by_rarity = values[:, values.sum(0).argsort(stable=True)]
        return by_rarity.argmax(1).where(by_rarity.any(1), values.shape[1])
    if values.shape[1] > 1:
        raise ValueError(
            f"a stratified split follows one column of numbers, and there are {values.shape[1]}; "
            "pass --split random"
        )
    numbers = values.view(-1)
    return torch.searchsorted(numbers.sort().values, numbers) * _QUANTILES // len(numbers)


class Stratified(AtRandom):
    """Takes evenly spaced examples from a list of one stratum after another. Unlike scikit-learn's
    splitters, that allows for strata with fewer examples than there are parts."""

    def __init__(self, strata: Tensor) -> None:
        super().__init__(len(strata))
        self._strata = strata

    def _order(self, examples: Tensor, seed: int) -> Tensor:
        order = shuffled(examples, seed)
        return order[self._strata[order].argsort(stable=True)]

    def _take(self, order: Tensor, count: int, seed: int) -> tuple[Tensor, Tensor]:
        size = max(len(order), 1)
        start = torch.randint(size, (), generator=torch.Generator().manual_seed(seed))
        is_taken = (start + count * torch.arange(len(order))) % size < count
        return order[is_taken], order[~is_taken]


class ByGroup(AtRandom):
    """Keeps the examples of each group together. Groups are numbered as they first appear."""

    def __init__(self, groups: Tensor) -> None:
        super().__init__(len(groups))
        self._groups, self._sizes = groups, groups.bincount()

    def _largest_first(self, groups: Tensor) -> list[tuple[int, int]]:
        """Each with its size. Those of one size keep their order."""
        sizes, order = self._sizes[groups].sort(descending=True, stable=True)
        return list(zip(groups[order].tolist(), sizes.tolist()))

    def _take(self, order: Tensor, count: int, seed: int) -> tuple[Tensor, Tensor]:
        groups, taken = shuffled(self._groups[order].unique(), seed), []
        for group, size in zip(groups.tolist(), self._sizes[groups].tolist()):
            if size <= count:
                taken.append(group)
                count -= size
        if not taken and len(groups):
            taken.append(int(groups[self._sizes[groups].argmin()]))
        is_taken = torch.isin(self._groups[order], torch.tensor(taken, dtype=torch.long))
        return order[is_taken], order[~is_taken]

    def _folds(self, folds: int, shuffle: int) -> Tensor:
        loads, chosen = [(0, fold) for fold in range(folds)], [0] * len(self._sizes)
        for group, size in self._largest_first(shuffled(torch.arange(len(chosen)), shuffle)):
            load, chosen[group] = loads[0]
            heapq.heapreplace(loads, (load + size, chosen[group]))
        return torch.tensor(chosen)[self._groups]

    def shares(self, validation: Fraction, test: Fraction, seed: int) -> list[Tensor]:
        """MoleculeNet's rule, which has no seed: from the largest group to the smallest, and the
        later of equal ones first, each goes to the first part that has room."""
        room, both = int((1 - validation - test) * self.size), int((1 - test) * self.size)
        counts, chosen = [0, 0, 0], [0] * len(self._sizes)
        for group, size in self._largest_first(torch.arange(len(chosen)).flip(0)):
            part = 0 if counts[0] + size <= room else 1 if sum(counts[:2]) + size <= both else 2
            chosen[group] = part
            counts[part] += size
        parts = torch.tensor(chosen)[self._groups]
        return [(parts == part).nonzero().view(-1) for part in range(3)]
