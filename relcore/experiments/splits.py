"""Which examples are trained on, which choose the epoch, and which are scored."""

from collections.abc import Mapping
from fractions import Fraction
from functools import cached_property
from itertools import combinations
from typing import Any

import torch
from torch import Tensor

from relcore.data.molecules import scaffolds
from relcore.errors import as_indices, as_tensor, check_choice, check_range
from relcore.experiments.drawing import AtRandom, ByGroup, Stratified, shuffled, strata_of
from relcore.experiments.metrics import METRICS, has_both_answers
from relcore.experiments.targets import PLURALS, Targets, locate_targets
from relcore.graphs.edge_lists import EDGE, GRAPH, VERTEX
from relcore.graphs.masks import MASKS, PARTS, mask_name
from relcore.settings import Settings
from relcore.structure import Structure

SPLITS = ("random", "stratified", "scaffold", "given")
_TRAIN, _VALIDATION, _TEST = MASKS
_REMEDY = "Correct that, or pass --split random to ignore the masks"


def _unprefixed(edge_data: dict[str, Tensor]) -> dict[str, Tensor]:
    """A name like edge_test_mask or test_edge_mask tells a mask on edges from one on vertices."""
    return {key.replace("edge_", ""): value for key, value in edge_data.items()} | edge_data


def _given_mask(key: str, value: Any, s: Structure, levels: list[str]) -> tuple[str, Tensor]:
    """Numbers count the first of the levels, and a mask is on the first that it fits."""
    name = f"split[{key!r}]"
    given = as_tensor(name, value).cpu()
    if given.dtype == torch.bool:
        for level in levels:
            if given.ndim in (1, 2) and len(given) == s.count(level):
                return level, given
        fitting = " or ".join(f"{s.count(level)} {PLURALS[level]}" for level in levels)
        raise ValueError(f"{name} must have a row for each of {fitting}, got {list(given.shape)}")
    numbers, size = as_indices(name, given), s.count(levels[0])
    if numbers.ndim != 1 or len(numbers.unique()) < len(numbers):
        raise ValueError(f"{name} must be a list of different numbers, or a mask of True and False")
    check_range(name, numbers, size)
    return levels[0], torch.zeros(size, dtype=torch.bool).index_fill_(0, numbers, True)


def with_given_split(s: Structure, parts: Mapping[str, Any]) -> Structure:
    """A copy with this split in place of any that it had.

    Args:
        parts: "train", "valid" and "test", each as a mask or as numbers. Numbers count graphs, or
            the vertices or edges that have a single graph's targets.
    """
    if not isinstance(parts, Mapping):
        raise TypeError(f"split must be a name or a dict of parts, got {type(parts).__name__}")
    level = locate_targets(s)[0]
    levels = [level] if len(s) == 1 or level == GRAPH else [GRAPH, level]
    out, keys = s.shallow_copy(), dict[str, str]()
    for data in out.data_tables.values():
        for name in [name for name in data if mask_name(name.replace("edge_", ""))]:
            del data[name]
    for key, value in parts.items():
        name = mask_name(key) or PARTS.get(str(key).removesuffix("_idx"), "")
        if not name:
            raise ValueError(f"the parts of a split are train, valid and test, not {key!r}")
        if keys.setdefault(name, key) != key:
            raise ValueError(f"the split has both {keys[name]!r} and {key!r}; keep one")
        table, mask = _given_mask(key, value, s, levels)
        if not mask.any():
            raise ValueError(f"split[{key!r}] has no examples")
        out.data_tables[table][name] = mask.to(s.device)
    if _TEST not in keys:
        raise ValueError("the split has no 'test' part")
    return out


def _masks_in(table: dict[str, Tensor]) -> dict[str, Tensor]:
    """Each as a matrix, with a column for each split that the data offers."""
    masks = {}
    for key, value in table.items():
        if (name := mask_name(key)) and (name == key or name not in table):
            if not ((value == 0) | (value == 1)).all():
                raise ValueError(f"{key} must hold only True and False")
            masks[name] = value.cpu().bool().reshape(len(value), -1)
    return {name: mask for name, mask in masks.items() if name == _TRAIN or mask.any()}


def _own_split(s: Structure, level: str) -> tuple[str | None, dict[str, Tensor]]:
    """What the data's masks are on, and the masks. `level` is that of the targets."""
    tables = {VERTEX: s.vertex_data, GRAPH: s.graph_data}
    if level == EDGE:
        tables[EDGE] = _unprefixed(s.edge_data)
    found = [(table, masks) for table, data in tables.items() if (masks := _masks_in(data))]
    if not found:
        words = s.graph_data.get("split", [None])[0] if level == EDGE else None
        if isinstance(words, list) and any(str(word).lower() in PARTS for word in words):
            raise ValueError("a split of edges must be masks, such as test_mask, and not words")
        for key in filter(mask_name, [*s.cell_data, *s.edge_data]):
            raise ValueError(f"{key} is on edges or cells, and the targets are not. {_REMEDY}")
        return None, {}
    (table, masks), *others = found
    if others or table not in (GRAPH, level):
        what, where = ("other masks", others[0][0]) if others else ("the targets", level)
        raise ValueError(
            f"there are masks on {PLURALS[table]}, but {what} are on {PLURALS[where]}. {_REMEDY}"
        )
    if len(s) == 1 and table != level:
        raise ValueError(
            f"the masks are on the graph, and its targets on {PLURALS[level]}. {_REMEDY}"
        )
    if _TEST not in masks:
        raise ValueError(f"the data's split has no test_mask, or no test examples. {_REMEDY}")
    if len({mask.shape[1] for mask in masks.values()} - {1}) > 1:
        raise ValueError(f"the masks have different numbers of columns. {_REMEDY}")
    return table, masks


def _shares(settings: Settings, is_given: bool) -> tuple[Fraction, Fraction]:
    """Of validation and test, as the decimals that were written."""
    names = ("folds", "validation_share", "test_share")
    changed = [name for name in names if getattr(settings, name) != getattr(Settings, name)]
    if is_given and changed:
        raise ValueError(
            f"the data has its own split, which {changed[0]} cannot change. Leave that out, or "
            "pass --split random, stratified or scaffold"
        )
    if settings.folds and "test_share" in changed:
        raise ValueError("with folds, each fold is tested in turn; leave test_share out")
    validation = Fraction(str(settings.validation_share))
    test = Fraction(1, settings.folds) if settings.folds else Fraction(str(settings.test_share))
    if not (validation > 0 and test > 0 and validation + test < 1):
        raise ValueError(
            "validation_share and test_share must be above 0, and leave a share for training; got "
            f"{float(validation):g} and {float(test):g}"
        )
    return validation, test


def _scaffold_groups(smiles: Any, graphs: Tensor) -> Tensor:
    """Numbered as they first appear among these graphs."""
    found, numbers = scaffolds(smiles)[graphs], dict[int, int]()
    for graph in graphs[found < 0].tolist():
        raise ValueError(f"graph {graph} has no scaffold, as RDKit cannot read {smiles[graph]!r}")
    return torch.tensor([numbers.setdefault(each, len(numbers)) for each in found.tolist()])


class Split:
    """The data's own masks if it has any, or else as the settings say. Only labelled examples take
    part. Without masks, several graphs are split, and a single graph's vertices or edges are."""

    def __init__(self, s: Structure, targets: Targets, settings: Settings) -> None:
        check_choice("split", settings.split, (None, *SPLITS))
        is_drawn = settings.split not in (None, "given")
        level, masks = (None, {}) if is_drawn else _own_split(s, targets.level)
        if settings.split == "given" and not masks:
            raise ValueError(f"split is 'given', but the data has none of {', '.join(MASKS)}")
        self.name = settings.split or ("given" if masks else "random")
        self.level = level or (targets.level if len(s) == 1 else GRAPH)  # what the parts number
        self._masks, self._targets, self._settings = masks, targets, settings
        self._validation_share, self._test_share = _shares(settings, bool(masks))
        self._graph_of_row = torch.repeat_interleave(s.sizes(targets.level).cpu())
        self._usable = targets.has_label
        if self.level != targets.level:
            self._usable = self._graph_of_row[self._usable].bincount(minlength=len(s)) > 0
        # Both directions of an edge get one output, so to train on one is to see the other.
        self._pairs = targets.pairs if self.level == EDGE else None
        self._smiles = s.graph_data.get("smiles")
        if self.name == "scaffold" and (self.level != GRAPH or not isinstance(self._smiles, list)):
            raise ValueError(
                "a scaffold split needs molecules, each with its smiles; for a table, name their "
                "column with --smiles"
            )
        if self.name == "stratified" and self.level != targets.level:
            raise ValueError(
                f"a stratified split of graphs needs targets on graphs, and these are on "
                f"{PLURALS[targets.level]}; pass --split random"
            )
        self._check_apart()

    def _check_apart(self) -> None:
        for (a, first), (b, second) in combinations(self._masks.items(), 2):
            first, second = (mask & self._usable[:, None] for mask in (first, second))
            if self._pairs is not None:
                first = torch.zeros_like(first).index_add_(0, self._pairs, first)[self._pairs]
            if shared := int((first & second).any(1).sum()):
                what = "examples" if self._pairs is None else "edges, in either direction"
                raise ValueError(f"{a} and {b} share {shared} labelled {what}. {_REMEDY}")

    @property
    def of_vertices(self) -> bool:
        return self.level == VERTEX

    def rows(self, examples: Tensor) -> Tensor:
        """For each row of the targets, whether it belongs to these examples."""
        is_chosen = torch.zeros_like(self._usable).index_fill_(0, examples, True)
        return is_chosen if self.level == self._targets.level else is_chosen[self._graph_of_row]

    def graphs(self, examples: Tensor) -> Tensor:
        """Those that hold these examples."""
        return examples if self.level == GRAPH else self._graph_of_row[examples].unique()

    def describe(self, seed: int) -> str:
        how = "the data's masks" if self._masks else self.name
        if self._masks and _VALIDATION not in self._masks:
            how += ", with a ninth of the training examples held out for validation"
        if folds := self._settings.folds:
            how += f", fold {(seed - self._settings.seed) % folds + 1} of {folds}"
        train, validation, test = map(len, self.parts(seed))
        examples = PLURALS[self.level]
        return f"{how}: {train:,} training, {validation:,} validation and {test:,} test {examples}"

    def parts(self, seed: int) -> list[Tensor]:
        """The training, validation and test examples. They depend on the seed alone."""
        parts = self._given(seed) if self._masks else self._drawn(seed)
        if not all(map(len, parts)):
            remedy = "a scaffold is never divided, so " * (self.name == "scaffold")
            remedy += "check the masks" if self._masks else "change the shares or the folds"
            raise ValueError(
                "training, validation and test each need a labelled example, got "
                f"{[len(part) for part in parts]}; {remedy}, or label more examples"
            )
        if METRICS[self._targets.metric].ranks:
            for name, part in zip(("training", "validation", "test"), parts):
                self._check_answers(name, self.rows(part), seed)
        return parts

    def _check_answers(self, part: str, rows: Tensor, seed: int) -> None:
        targets = self._targets
        answers, known = targets.as_answers(targets.values[rows], targets.is_labelled[rows])
        if not has_both_answers(answers.numpy(), known.numpy()).any():
            remedy = "" if self.name == "stratified" else "--split stratified, "
            raise ValueError(
                f"no target has both classes among the {part} examples (seed {seed}), so they "
                f"have no {METRICS[targets.metric].label}. Pass {remedy}larger shares or another "
                "--metric"
            )

    def _units(self, examples: Tensor) -> Tensor:
        """Those that stand for the others when a split is drawn: one listing of each edge."""
        if self._pairs is None:
            return examples
        firsts = torch.full_like(self._pairs, len(self._pairs))
        firsts.scatter_reduce_(0, self._pairs[examples], examples, "amin")
        return firsts[firsts < len(firsts)]

    def _members(self, units: Tensor, examples: Tensor) -> Tensor:
        if self._pairs is None:
            return units
        return examples[torch.isin(self._pairs[examples], self._pairs[units])]

    @cached_property
    def _drawing(self) -> tuple[Tensor, AtRandom]:
        units = self._units(self._usable.nonzero().view(-1))
        if self.name == "scaffold":
            return units, ByGroup(_scaffold_groups(self._smiles, units))
        if self.name == "stratified":
            return units, Stratified(strata_of(self._targets, units))
        return units, AtRandom(len(units))

    def _drawn(self, seed: int) -> list[Tensor]:
        units, drawing = self._drawing
        if folds := self._settings.folds:
            if folds > len(units):
                raise ValueError(f"{folds} folds are too many for {len(units)} labelled examples")
            fold = (seed - self._settings.seed) % folds
            places = drawing.fold(self._validation_share, fold, folds, seed - fold, seed)
        else:
            places = drawing.shares(self._validation_share, self._test_share, seed)
        examples = self._usable.nonzero().view(-1)
        return [self._members(units[each], examples) for each in places]

    def _given(self, seed: int) -> list[Tensor]:
        masks = {name: mask[:, seed % mask.shape[1]] for name, mask in self._masks.items()}
        if _TRAIN not in masks:
            is_held = torch.stack(list(masks.values())).any(0)
            if self._pairs is not None:
                is_held = torch.isin(self._pairs, self._pairs[is_held])
            masks[_TRAIN] = ~is_held
        parts = {name: (mask & self._usable).nonzero().view(-1) for name, mask in masks.items()}
        if _VALIDATION not in parts:
            examples = parts[_TRAIN]
            order = shuffled(self._units(examples), seed)
            held = max(1, round(len(order) / 9))
            parts[_TRAIN] = self._members(order[held:], examples)
            parts[_VALIDATION] = self._members(order[:held], examples)
        return [parts[name] for name in MASKS]
