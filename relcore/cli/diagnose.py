"""relcore diagnose"""

import shlex
import shutil
from argparse import Namespace
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from relcore._ops import progress
from relcore.cli.arguments import given_settings
from relcore.cli.entry import Outcome
from relcore.cli.files import Input, load_input
from relcore.curvatures import CURVATURES
from relcore.errors import check_choice
from relcore.experiments import preparation
from relcore.experiments.paired import at_depth, training_options
from relcore.experiments.usage import check_is_diagnosable
from relcore.report import Diagnosis, diagnose
from relcore.report.summary import as_text
from relcore.settings import DATA, LIFT, TRAIN, Settings, setting_of
from relcore.structure import Structure

_MEASURED_BY = ("layers", "depth", "receivers", "senders")  # whatever the rewiring


def _flags(values: dict[str, Any]) -> list[str]:
    words = []
    for name, value in values.items():
        flag = name.replace("_", "-")
        text = ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
        if isinstance(value, bool):
            words.append(f"--{'' if value else 'no-'}{flag}")
        elif value is not None:
            words += [f"--{flag}={text}"] if text.startswith("-") else [f"--{flag}", text]
    return words


def _command(arguments: Namespace, source: Input, diagnosis: Diagnosis) -> str | None:
    """Trains as advised where there are targets, and otherwise writes the new pairs."""
    advice, s = diagnosis.advice, diagnosis.before.structure
    trains = s.y is not None
    if advice.action == "nothing" or (advice.action == "layers" and not trains):
        return None
    stages = (DATA, LIFT, TRAIN) if trains else (DATA, LIFT)
    names = [each.name for each in fields(Settings) if each.metadata["stage"] in stages]
    values = {"data_dir": arguments.data_dir, "seed": source.settings.seed or None}
    values |= {name: getattr(arguments, name) for name in names if name in arguments}
    if not isinstance(source.dataset.graphs, Structure):  # the commands' defaults differ
        values["lift"] = source.settings.lift
    values = at_depth(values, advice.layers) if trains else values
    values |= {} if advice.method == "none" else {"rewire": advice.method}
    known = {each.name for each in fields(Settings)}
    values |= {key: v for k, v in advice.arguments.items() if (key := setting_of(k)) in known}
    output = "new_pairs.csv" if advice.action == "rewire" and advice.added_pairs else "new.relcore"
    data = f"./{arguments.data}" if arguments.data.startswith("-") else arguments.data
    output = f"rewired_{output}" if Path(data).resolve() == Path(output).resolve() else output
    words = ["run" if trains else "rewire", data, *_flags(values)]
    return shlex.join(["relcore", *words, *([] if trains else ["-o", output])])


def main(arguments: Namespace) -> Outcome:
    check_choice("curvature", arguments.curvature, CURVATURES)
    dataset, settings, unused = load_input(arguments, arguments.report)
    check_is_diagnosable(settings.model)
    shows, layers = not arguments.quiet, settings.depth or settings.layers
    given = {
        name: value
        for name, value in given_settings(arguments).items()
        if name in training_options() and name in arguments and name not in _MEASURED_BY
    }
    unused = {name: reason for name, reason in unused.items() if name not in _MEASURED_BY}
    if "layers" in arguments and layers != settings.layers:
        unused["layers"] = f"the depth is {layers}"

    plain = replace(settings, encode=None)  # each trial encodes for itself
    s = preparation.lifted(dataset.graphs, plain, shows, with_features=bool(arguments.trials))
    ends = [end for end in ("receivers", "senders") if getattr(settings, end) == "all"]
    everywhere: dict[str, Any] = dict.fromkeys(ends)
    rewired = preparation.rewired(s, replace(settings, **everywhere), shows)
    with progress("Measuring", shows and not arguments.trials):
        diagnosis = diagnose(
            s,
            None if settings.rewire == "none" else rewired,
            layers=layers,
            receivers=settings.receivers,
            senders=settings.senders,
            trials=arguments.trials,
            curvature=arguments.curvature,
            top=arguments.top,
            seed=settings.seed,
            **(given | {"progress": shows} if arguments.trials else {}),
        )
        found = diagnosis.trials
        unused |= found.not_used if found else dict.fromkeys(given, "no trials were run")
        source = Input(dataset, settings, {k: v for k, v in unused.items() if k in arguments})
        command = _command(arguments, source, diagnosis)
        diagnosis.advice = replace(diagnosis.advice, command=command)
        is_whole = arguments.json or arguments.details
        report = diagnosis.to_dict(arguments.details) if is_whole else diagnosis.overview()
        width = min(max(shutil.get_terminal_size().columns, 40), 100)
        text = f"\n{diagnosis.advice.as_text(width)}\n\n{as_text(report)}"
        if not arguments.details:
            text += "\n\n--details lists the bottlenecks and the weakest pairs."
        if arguments.report is not None:
            from relcore.report.page import write_report

            title = f"Where messages get squashed in {dataset.name}"
            write_report(diagnosis, arguments.report, title, arguments.details)
            text += f"\nWrote {arguments.report}"
    return source.outcome(text, report | {"data": dataset.name})
