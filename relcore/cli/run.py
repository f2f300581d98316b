"""relcore run"""

from argparse import Namespace
from typing import Any, cast

from relcore.cli.arguments import given_settings
from relcore.cli.entry import Outcome
from relcore.cli.files import check_output, unused_lines
from relcore.data.description import in_words
from relcore.experiments import Result, processes, run, usage
from relcore.experiments.metrics import METRICS
from relcore.experiments.own_model import builds_whole_models
from relcore.experiments.statistics import format_score
from relcore.lifting.finding import is_added
from relcore.nn import Model

# The answer is five steps from the root, and the network has four layers.
_DEMONSTRATION: dict[str, Any] = {"model": "rgcn", "rewire": "fosr", "num_edges": 10, "epochs": 20}


def _score(result: Result, which: str = "test") -> str:
    text = format_score(getattr(result, which), result.metric, len(result.trials))
    metric = METRICS[result.metric]
    return f"{which} {metric.label} {text}{metric.unit}"


def _sampling(result: Result) -> list[str]:
    settings = result.settings
    if not settings.neighbors:
        return []
    is_sampled = any(trial.is_test_sampled for trial in result.trials)
    tested = "on samples too (--exact-test takes all)" if is_sampled else "on all neighbours"
    fanouts = ",".join(map(str, settings.neighbors))
    line = f"sampling  fan-outs {fanouts}, {settings.batch_size} seeds in a batch; tested {tested}"
    return [line, *[f"note      {result.note}"] * bool(result.note)]


def _summary(result: Result) -> str:
    s, settings, seconds = result.structure, result.settings, result.seconds
    tuples = ", ".join(f"{count:,} {name}" for name, count in result.tuples.items())
    cells = f"{s.num_entities:,} entities" if result.is_lifted_whole else "found around each batch"
    best = ", ".join(str(trial.best_epoch) for trial in result.trials)
    budget = "" if "num_edges" in result.idle else f", budget {settings.num_edges}"
    rewiring = f"{settings.rewire}{budget} ({seconds['rewire']:.2f} s)"
    if settings.rewire == "none" or settings.num_edges == 0 or "rewire" in result.idle:
        rewiring = (
            "as in the structure" if any(map(is_added, s.relations)) and settings.layers else "none"
        )
    if diverged := sum(trial.has_diverged for trial in result.trials):
        best += f"; {diverged} diverged after that epoch"
    return "\n".join(
        [
            f"data      {in_words(result.read)}",
            f"targets   {result.targets}",
            f"split     {result.split_in_words}",
            f"lift      {result.lift}: {cells} ({seconds['lift']:.2f} s)",
            f"rewiring  {rewiring}",
            *[f"tuples    {tuples}"] * result.is_lifted_whole,
            *_sampling(result),
            f"model     {settings.model}, {settings.layers} layers of {settings.hidden}, on "
            f"{settings.device}",
            *unused_lines(result.not_used),
            f"trials    {len(result.trials)} ({seconds['train']:.1f} s); best epochs {best}",
            f"result    {_score(result)} ({_score(result, 'validation')})",
        ]
    )


def _on_data(arguments: Namespace, options: dict[str, Any]) -> Outcome:
    if arguments.save is not None:
        check_output(arguments.save, arguments.data, options.get("targets"))
        if builds_whole_models(options.get("model", "")):
            raise ValueError("--save is for relcore's models, which may have a layer of your own")
    result = run(arguments.data, arguments.trials, **options)
    if processes.is_follower(result.settings):
        raise SystemExit(0)
    summary, report = _summary(result), result.to_dict()
    if arguments.save is not None:
        best = result.best_trial
        cast(Model, result.models[best]).save(arguments.save)
        summary += f"\nsaved     {arguments.save}: trial {best + 1}, the best by validation"
        report |= {"saved": arguments.save, "saved_trial": best}
    return Outcome(summary, report)


def main(arguments: Namespace) -> Outcome:
    settings = given_settings(arguments)
    common: dict[str, Any] = {"data_dir": arguments.data_dir, "progress": not arguments.quiet}
    common |= {"workers": arguments.workers, "checkpoints": arguments.checkpoints}
    if arguments.data is not None:
        return _on_data(arguments, common | settings)
    if arguments.save is not None:
        raise ValueError("--save needs DATA to train on")

    trials, settings = (
        3 if arguments.trials is None else arguments.trials,
        _DEMONSTRATION | settings,
    )
    if settings["rewire"] == "none" or not settings["num_edges"] or settings.get("layers") == 0:
        raise ValueError(
            "the demonstration compares rewiring with none; name data, such as RingTransfer"
        )
    rewired = run("RingTransfer", trials, **common, **settings)
    settings["rewire"] = "none"
    plain = run("RingTransfer", trials, **common, **settings)
    used = rewired.settings
    budget = "" if "num_edges" in rewired.idle else f"{used.num_edges} edges from "
    summary = (
        f"RingTransfer: the root of a ring of {used.size or 10} must name the class of the "
        "opposite vertex (chance is 20%).\n"
        f"{used.model} with {used.layers} layers, {used.lift} lift, {trials} "
        f"trial{'s' * (trials != 1)}:\n"
        f"  without rewiring: {_score(plain)}\n"
        f"  with {budget}{used.rewire}: {_score(rewired)}"
    )
    unused = usage.only(rewired.not_used, given_settings(arguments))
    summary = "\n".join([summary, *unused_lines(unused)])
    return Outcome(
        summary,
        {
            "data": "RingTransfer",
            "without_rewiring": plain.to_dict(),
            "with_rewiring": rewired.to_dict(),
        },
    )
