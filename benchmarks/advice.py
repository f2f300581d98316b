"""What following the diagnosis's advice does to the test score, and how long a diagnosis takes."""

from argparse import Namespace
from typing import Any

import relcore
from benchmarks.harness import Table, best_time, duration
from benchmarks.inputs import FAMILIES, dataset, generated
from relcore.experiments import Result, run
from relcore.experiments.statistics import format_score, paired_difference
from relcore.report import diagnose
from relcore.structure import Structure

# The lift, trials and epochs of each. On real data, the advice is also tested with as many.
SYNTHETIC = {
    "RingTransfer": ("clique", 3, 10),
    "NeighborsMatch": ("none", 3, 15),
    "TreeLines": ("none", 3, 60),
}
REAL = {
    "MUTAG": ("none", 5, 40),
    "PROTEINS": ("none", 5, 10),
    "Cora": ("none", 5, 40),
    "texas": ("none", 5, 40),
}


def _followed(s: Structure, change: dict[str, Any], trials: int, epochs: int) -> Result:
    if change["method"] != "none":
        s = relcore.rewire(s, change["method"], **change["arguments"])
    return run(s, trials, layers=change["layers"], epochs=epochs)


def _in_words(change: dict[str, Any]) -> str:
    pairs = f", {change['num_edges']}" if change["method"] == "influence" else ""
    return change["method"] + pairs


def _against(result: Result, plain: Result) -> str:
    score = format_score(result.test, result.metric, len(result.trials))
    if result is plain:
        return score
    found = paired_difference(*({t.seed: t.test for t in r.trials} for r in (result, plain)))
    assert found is not None
    return f"{score} (p = {found.p_value:.2g})"


def _scores(chosen: list[str]) -> None:
    table = Table(
        "R-GIN's test accuracy at 4 layers",
        *("data", "lift", "trials × epochs", "as it is", "advice", "following it"),
        *("remedy", "with it", "trials on validation data", "advice after them"),
    )
    for name in chosen:
        lift, trials, epochs = (SYNTHETIC | REAL)[name]
        s = relcore.lift(dataset(name), lift)
        report, plain = diagnose(s).overview(), run(s, trials, epochs=epochs)
        advice, remedy = report["advice"], report["remedy"]
        changed = _followed(s, remedy, trials, epochs)
        followed = plain if advice["action"] == "nothing" else changed
        cells = [_in_words(advice), _against(followed, plain)]
        if name in REAL:
            tested = diagnose(s, trials=trials, epochs=epochs)
            assert tested.trials is not None
            verdict = tested.trials.variants["remedy"].verdict
            cells += [_in_words(remedy), _against(changed, plain), verdict, tested.advice.method]
        table.row(
            name,
            lift,
            f"{trials} × {epochs}",
            _against(plain, plain),
            *cells,
            *[""] * (6 - len(cells)),
        )


def _times() -> None:
    table = Table(
        "A diagnosis of a clique lift", "100,000 edges", "advice", "time", "with the JSON's details"
    )
    for family in FAMILIES:
        s = relcore.lift(generated(family, 100_000), "clique", features=None)
        s.y = None  # so that the remedy is advised
        quick = best_time(lambda: diagnose(s).overview())
        whole = best_time(lambda: diagnose(s).to_dict())
        table.row(family, diagnose(s).advice.method, duration(quick), duration(whole))


def main(options: Namespace) -> None:
    parts = options.data or [*SYNTHETIC, *REAL, "time"]
    if chosen := [name for name in parts if name != "time"]:
        _scores(chosen)
    if "time" in parts:
        _times()
