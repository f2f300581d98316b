"""Whether padding changes a pass by more than rounding does."""

import math
import pickle
import random
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from relcore.capturing.modes import WithoutDropout
from relcore.capturing.passes import Passes, Result
from relcore.structure import Structure

# A relu that rounding tips over changes a gradient far more than it changes an output.
_GRADIENT_SLACK = 30
# A deep model magnifies rounding. It may differ by so many times its own noise, up to a limit.
_NOISES, _MOST_ERROR = 5, 30


class _Outcome(NamedTuple):
    output: list[Any]
    buffers: list[Tensor]
    gradients: list[Tensor | None]


class Check:
    """Runs passes that leave the buffers and the seeds as they were, the first on `plain`."""

    def __init__(self, passes: Passes, plain: Structure, buffers: list[Tensor]) -> None:
        self._passes, self._plain, self._buffers = passes, plain, buffers
        self._draws_on_host = False
        self._expected = self._rehearse(passes.plain, plain)

    def difference(self, padded: Structure) -> str | None:
        """What a replay on this form of the batch would change, if anything."""
        if self._draws_on_host:
            return "the step draws random numbers on the host"
        errors = self._errors(self._rehearse(self._passes.padded, padded))
        if all(error <= 1 for error in errors):
            return None
        # The graphs in reverse order give the same sums, rounded differently.
        reverse = self._rehearse(self._passes.plain, self._plain[::-1])
        noises = self._errors(reverse._replace(output=[reverse.output[0].flip(0)]))
        for part, error, noise in zip(_Outcome._fields, errors, noises):
            if not error <= min(max(1, _NOISES * noise), _MOST_ERROR):
                return f"padding changes the model's {part}"
        return None

    def _rehearse(self, run: Callable[..., Result], s: Structure) -> _Outcome:
        saved, seeds = [buffer.clone() for buffer in self._buffers], _host_seeds()
        try:
            with torch.random.fork_rng([s.device] if s.device.type == "cuda" else []):
                out, _, gradients = run(s, WithoutDropout())
                self._draws_on_host |= pickle.dumps(_host_seeds()) != pickle.dumps(seeds)
            return _Outcome([out], [buffer.clone() for buffer in self._buffers], gradients)
        finally:
            random.setstate(seeds[0])
            np.random.set_state(seeds[1])
            for buffer, before in zip(self._buffers, saved):
                buffer.copy_(before)

    def _errors(self, found: _Outcome) -> list[float]:
        expected = self._expected
        return [
            _error(found.output, expected.output),
            _error(found.buffers, expected.buffers, floor=1e-3),
            _error(found.gradients, expected.gradients, _GRADIENT_SLACK, floor=1),
        ]


def _host_seeds() -> tuple[Any, ...]:
    return random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()


def _error(found: list[Any], expected: list[Any], slack: float = 1, floor: float = 0) -> float:
    """The largest, where 1 is half of the digits of a tensor, or of `floor` times all of them."""
    shapes = [[None if t is None else t.shape for t in each] for each in (found, expected)]
    pairs = [(a, b) for a, b in zip(found, expected) if b is not None and b.numel()]
    if shapes[0] != shapes[1] or not pairs:
        return 0 if shapes[0] == shapes[1] else math.inf
    is_double = all(b.dtype == torch.float64 or not b.is_floating_point() for _, b in pairs)
    dtype = torch.float64 if is_double else torch.float32
    ours, theirs = ([t.detach().to(dtype) for t in each] for each in zip(*pairs))
    errors = torch.stack(torch._foreach_norm(torch._foreach_sub(ours, theirs)))
    sizes = torch.stack(torch._foreach_norm(theirs))
    unit = torch.finfo(dtype).eps ** 0.5 * (slack * sizes + floor * sizes.norm())
    return float((errors / unit).where(errors != 0, 0).max())
