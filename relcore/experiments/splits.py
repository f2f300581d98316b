"""Which examples are trained on, which choose the epoch, and which are scored."""

from itertools import combinations

import torch
from torch import Tensor

from relcore.experiments.targets import Targets
from relcore.graphs.masks import MASKS, mask_name
from relcore.settings import Settings
from relcore.structure import Structure

_TRAIN, _VALIDATION, _TEST = MASKS


def _masks_in(table: dict[str, Tensor]) -> dict[str, Tensor]:
    """Each as a matrix, with a column for each split that the data offers."""
    masks = {}
    for key, value in table.items():
        if (name := mask_name(key)) and (name == key or name not in table):
            if not ((value == 0) | (value == 1)).all():
                raise ValueError(f"{key} must hold only True and False")
            masks[name] = value.cpu().bool().reshape(len(value), -1)
    return {name: mask for name, mask in masks.items() if name == _TRAIN or mask.any()}


def _shuffled(examples: Tensor, seed: int) -> Tensor:
    return examples[torch.randperm(len(examples), generator=torch.Generator().manual_seed(seed))]


class Split:
    """The data's own masks if it has any, or else 80/10/10 at random. Only labelled examples
    take part. Without masks, the vertices of a single graph are split, and several graphs are."""

    def __init__(self, s: Structure, targets: Targets, settings: Settings) -> None:
        on_vertices, on_graphs = (
            {} if settings.split == "random" else _masks_in(table)
            for table in (s.vertex_data, s.graph_data)
        )
        remedy = "Correct that, or pass --split random to ignore the masks"
        if on_vertices and (on_graphs or not targets.is_per_vertex):
            other = "other masks are" if on_graphs else "the targets are"
            raise ValueError(f"there are masks on vertices, but {other} on graphs. {remedy}")
        if settings.split != "random" and not (on_vertices or on_graphs):
            for key in filter(mask_name, [*s.cell_data, *s.edge_data]):
                raise ValueError(f"{key} is on edges or cells, and the targets are not. {remedy}")
        self._masks = masks = on_vertices or on_graphs
        if settings.split == "given" and not masks:
            raise ValueError(f"split is 'given', but the data has none of {', '.join(MASKS)}")
        if masks and _TEST not in masks:
            raise ValueError(f"the data's split has no test_mask, or no test examples. {remedy}")
        if len({mask.shape[1] for mask in masks.values()} - {1}) > 1:
            raise ValueError(f"the masks have different numbers of columns. {remedy}")

        self.of_vertices = bool(on_vertices) or (targets.is_per_vertex and len(s) == 1)
        self._usable = targets.has_label
        if targets.is_per_vertex and not self.of_vertices:
            before = torch.cat([torch.zeros(1, dtype=torch.long), self._usable.cumsum(0)])
            self._usable = before[s.vertex_ptr.cpu()].diff() > 0
        if any(len(mask) != len(self._usable) for mask in masks.values()):
            raise ValueError(f"the masks are on the graph, and its targets on vertices. {remedy}")
        for (a, first), (b, second) in combinations(masks.items(), 2):
            if shared := int(((first & second).any(1) & self._usable).sum()):
                raise ValueError(f"{a} and {b} share {shared} labelled examples. {remedy}")

    @property
    def name(self) -> str:
        return "given" if self._masks else "random"

    def describe(self, seed: int) -> str:
        how = "the data's masks" if self._masks else "random"
        if self._masks and _VALIDATION not in self._masks:
            how += ", with a ninth of the training examples held out for validation"
        train, validation, test = map(len, self.parts(seed))
        examples = "vertices" if self.of_vertices else "graphs"
        return f"{how}: {train:,} training, {validation:,} validation and {test:,} test {examples}"

    def parts(self, seed: int) -> list[Tensor]:
        """The training, validation and test examples. They depend on the seed alone."""
        if self._masks:
            parts = self._given(seed)
        else:
            order = _shuffled(self._usable.nonzero().view(-1), seed)
            held = max(1, round(len(order) / 10))
            parts = [order[2 * held :], order[:held], order[held : 2 * held]]
        if not all(map(len, parts)):
            raise ValueError(
                "training, validation and test each need a labelled example, got "
                f"{[len(part) for part in parts]}; label more examples, or check the masks"
            )
        return parts

    def _given(self, seed: int) -> list[Tensor]:
        masks = {name: mask[:, seed % mask.shape[1]] for name, mask in self._masks.items()}
        masks.setdefault(_TRAIN, ~torch.stack(list(masks.values())).any(0))
        parts = {name: (mask & self._usable).nonzero().view(-1) for name, mask in masks.items()}
        if _VALIDATION not in parts:
            order = _shuffled(parts[_TRAIN], seed)
            held = max(1, round(len(order) / 9))
            parts |= {_TRAIN: order[held:], _VALIDATION: order[:held]}
        return [parts[name] for name in MASKS]
