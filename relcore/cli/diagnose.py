"""relcore diagnose"""

from argparse import Namespace

from relcore._ops import progress
from relcore.cli.entry import Outcome
from relcore.cli.files import load_input
from relcore.curvature import CURVATURES
from relcore.errors import check_choice
from relcore.experiments import preparation
from relcore.report import diagnose
from relcore.report.summary import as_text


def main(arguments: Namespace) -> Outcome:
    check_choice("curvature", arguments.curvature, CURVATURES)
    dataset, settings, _ = source = load_input(arguments, arguments.report)
    s = preparation.lifted(dataset.graphs, settings, not arguments.quiet, with_features=False)
    rewired = (
        None if settings.rewire == "none" else preparation.rewired(s, settings, not arguments.quiet)
    )
    with progress("Measuring", not arguments.quiet):
        layers = settings.depth or settings.layers
        diagnosis = diagnose(
            s,
            rewired,
            layers=layers,
            curvature=arguments.curvature,
            top=arguments.top,
            seed=settings.seed,
        )
        report = {"data": dataset.name, **diagnosis.to_dict()}
        text = as_text(dataset.name, report)
        if arguments.report is not None:
            from relcore.report.page import write_report

            write_report(
                diagnosis, arguments.report, f"Where messages get squashed in {dataset.name}"
            )
            text += f"\n\nWrote {arguments.report}"
    return source.outcome(text, report)
