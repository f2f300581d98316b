"""Chooses among settings by their validation scores. No test score is passed to it."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from statistics import fmean

from relcore.experiments.metrics import METRICS
from relcore.experiments.splits import Split


def keeps_tests_apart(split: Split, seeds: Iterable[int]) -> bool:
    """Whether no trial trains or validates on an example that any trial is tested on."""
    seen: set[int] = set()
    tested: set[int] = set()
    for seed in seeds:
        with suppress(ValueError):  # that trial fails too, and says why
            training, validation, test = (part.tolist() for part in split.parts(seed))
            seen.update(training, validation)
            tested.update(test)
    return seen.isdisjoint(tested)


def choose[Candidate](
    validation: Mapping[Candidate, Mapping[int, float]], metric: str, may_pool: bool
) -> tuple[dict[int, Candidate], bool]:
    """The candidate for each seed, and whether the mean over the seeds chose it. Of equals, the
    first is taken.

    Args:
        validation: each candidate's score by seed. A trial that failed is missing.
        may_pool: whether the trials keep their test examples apart. If they do not, a mean would
            let each trial's test labels into its choice, through the other trials.
    """
    best = min if METRICS[metric].is_error else max
    seeds = sorted({seed for scores in validation.values() for seed in scores})
    # Means over different seeds cannot be compared.
    means = {each: fmean(s.values()) for each, s in validation.items() if len(s) == len(seeds)}
    if may_pool and means:
        return dict.fromkeys(seeds, best(means, key=means.__getitem__)), True
    chosen = {}
    for seed in seeds:
        scores = {each: s[seed] for each, s in validation.items() if seed in s}
        chosen[seed] = best(scores, key=scores.__getitem__)
    return chosen, False
