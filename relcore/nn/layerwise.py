"""A model's exact outputs on a complex of any size: one layer at a time, a few cells at a time.

First it finds the cells that each layer must give, from the last layer down. Each layer's are the
first of those below, so one numbering serves all. States that are large go to a temporary file.
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from relcore.engine.trimming import Plan, Trimmed, trimmed
from relcore.errors import SizeLimitError
from relcore.nn.layer import in_float32
from relcore.nn.readout import check_fits_sample
from relcore.sampling.batch import Sample
from relcore.sampling.drawing import draw, draw_levels
from relcore.sampling.numbering import Numbering
from relcore.sampling.planning import evaluating, plan_of_part
from relcore.sampling.source import ALL, NO_LIMIT, Source

TUPLES_AT_ONCE = 1 << 20  # in each relation
CELLS_AT_ONCE = 1 << 15  # that receive
BYTES_IN_MEMORY = 1 << 29  # of one layer's states


class _Stage(NamedTuple):
    run: Callable[[Sample, Any, Any], Any]  # of a batch, the states so far and the initial ones
    plan: Plan
    takes_initial: bool


def _in_pieces[T](cells: Tensor, work: Callable[[Tensor, int], T]) -> Iterator[T]:
    """`work(some cells, the most tuples)` raises SizeLimitError if they are too many."""
    start, size, successes = 0, CELLS_AT_ONCE, 0
    while start < len(cells):
        piece = cells[start : start + size]
        try:
            yield work(piece, TUPLES_AT_ONCE if len(piece) > 1 else NO_LIMIT)
        except SizeLimitError:
            if len(piece) == 1:
                raise
            size, successes = len(piece) // 2, 0
            continue
        start, successes = start + len(piece), successes + 1
        if successes % 4 == 0:
            size = min(size + size // 2 + 1, CELLS_AT_ONCE)


def _room_for(count: int, like: Tensor) -> Tensor:
    size = count * like[0].nbytes
    if size <= BYTES_IN_MEMORY:
        return like.new_empty((count, *like.shape[1:]), device="cpu")
    with tempfile.TemporaryFile() as file:  # it has no name, and goes with the tensor
        mapped = torch.from_numpy(np.memmap(file, np.uint8, "w+", shape=size))
    return mapped.view(like.dtype).view(count, *like.shape[1:])


def _stages(model: Any, source: Source) -> list[_Stage]:
    """The encoder, and then each layer."""
    stages: list[_Stage] = []
    widths: list[Tensor] = []

    def add(run: Callable[[Sample, Any, Any], Any], takes_initial: bool) -> None:
        def trace(s: Sample) -> None:
            rows = [each.new_zeros(s.num_entities, each.shape[1]) for each in widths]
            given = [trimmed(rows[i], s.levels) if rows else None for i in (-1, 0)]
            widths.append(trimmed(run(s, *given), s.levels).seeds)

        stages.append(_Stage(run, plan_of_part(source, model, trace), takes_initial))

    add(lambda s, *_: model.encoder(s), False)
    for conv in model.convs:
        if getattr(conv, "takes_initial", False):
            add(lambda s, x, initial, conv=conv: conv(x, s, initial), True)  # type: ignore[misc]
        else:
            add(lambda s, x, _, conv=conv: conv(x, s), False)  # type: ignore[misc]
    return stages


class _Inference:
    def __init__(self, model: Any, source: Source, seeds: Tensor) -> None:
        self._model, self._source, self._stages = model, source, _stages(model, source)
        self._device = next(model.parameters()).device
        self._numbering = Numbering(source.width)
        self._numbering.numbers(source.cells_of(seeds))
        # The most cells are needed as inputs. An encoder that reads no neighbours makes them anew.
        self._first = int(not self._stages[0].plan and len(self._stages) > 1)
        self._states: dict[int, Tensor] = {}

    def _counts(self) -> list[int]:
        """Of the cells that each stage gives, from the first that is stored."""
        numbering, counts = self._numbering, [self._numbering.count]
        for stage in reversed(self._stages[self._first + 1 :]):
            for found in _in_pieces(numbering.cells, partial(self._senders, stage.plan)):
                numbering.numbers(found)
            counts.insert(0, numbering.count)
        return counts

    def _senders(self, plan: Plan, cells: Tensor, most: int) -> Tensor:
        return draw_levels(self._source, cells, plan, (ALL,), 0, most)[0]

    def _read(self, number: int, drawn: Sample, s: Sample) -> Trimmed:
        """A stage's states, for the cells of a batch."""
        if number < self._first:
            return trimmed(self._model.encoder(s), s.levels)
        places = self._numbering.numbers(drawn.levels.rows_of(drawn.origin.cells(), 0))
        return Trimmed(self._states[number].index_select(0, places).to(s.device), s.levels, 0)

    def _piece(self, number: int, cells: Tensor, most: int) -> Tensor:
        stage = self._stages[number]
        drawn = draw(self._source, cells, (ALL,), 0, stage.plan, most)
        s: Any = drawn if self._device.type == "cpu" else drawn.to(self._device)
        x = self._read(number - 1, drawn, s) if number else None
        initial = self._read(0, drawn, s) if stage.takes_initial else None
        out = trimmed(stage.run(s, x, initial), s.levels)
        return self._model.head(out, s) if number == len(self._stages) - 1 else out.seeds

    def outputs(self) -> Tensor:
        for number, count in enumerate(self._counts(), self._first):
            start, cells = 0, self._numbering.cells[:count]
            for rows in _in_pieces(cells, partial(self._piece, number)):
                if not start:
                    self._states[number] = _room_for(count, rows)
                self._states[number][start : start + len(rows)] = rows
                start += len(rows)
            if number > 1 or not any(stage.takes_initial for stage in self._stages):
                self._states.pop(number - 1, None)
        return self._states[number].to(self._device)


def exact_outputs(model: Any, source: Source, seeds: Tensor) -> Tensor:
    """`model(whole)[seeds]` in eval mode."""
    check_fits_sample(model.readout)
    if not model.runs_layers_in_turn:
        raise TypeError("a model with its own forward or propagate cannot be run layer by layer")
    if not len(seeds):
        return next(model.head.parameters()).new_zeros(0, model.out_channels)
    with evaluating(model), in_float32():
        return _Inference(model, source, seeds).outputs()
