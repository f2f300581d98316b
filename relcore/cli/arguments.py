"""The commands and their options."""

import argparse
from collections.abc import Callable
from dataclasses import fields
from typing import Any, NoReturn

from relcore import __version__
from relcore.settings import DATA, LIFT, REWIRE, SHORT_EPOCHS, TRAIN, Settings, kinds_of

_DATA_HELP = (
    "a data set's name (MUTAG, ZINC, Cora, RingTransfer, ...), a file (an edge list, GraphML, "
    "GML, GEXF, Pajek, SIF, graph6, Matrix Market, ...), a TU folder or a saved structure"
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see --help)\n")


def _parser_of(kinds: list[type]) -> Callable[[str], Any]:
    if tuple in kinds:
        return lambda text: tuple(name.strip() for name in text.split(","))
    if kinds[:2] == [int, str]:
        return lambda text: int(text) if text.lstrip("-").isdigit() else text
    return kinds[0]


def _add_settings(parser: argparse.ArgumentParser, stages: list[str], **defaults: Any) -> None:
    """Only the options that the user gives appear among the parsed arguments."""
    parser.set_defaults(defaults=defaults, not_settings=())
    for stage in stages:
        group = parser.add_argument_group(stage)
        for each in (each for each in fields(Settings) if each.metadata["stage"] == stage):
            kinds, default = kinds_of(each.type), defaults.get(each.name, each.default)
            text = each.metadata["help"] + (
                "" if default in (None, False) else f" (default: {default})"
            )
            how: dict[str, Any] = (
                {"action": argparse.BooleanOptionalAction}
                if bool in kinds
                else {
                    "type": _parser_of(kinds),
                    "metavar": "N" if kinds[0] in (int, float) else "TEXT",
                }
            )
            flags = [
                f"--{each.name.replace('_', '-')}",
                *(["--method"] if each.name == "rewire" else []),
            ]
            group.add_argument(*flags, default=argparse.SUPPRESS, help=text, **how)


def given_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    return arguments.defaults | {
        each.name: getattr(arguments, each.name)
        for each in fields(Settings)
        if each.name in arguments and each.name not in arguments.not_settings
    }


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="relcore",
        description="Lift graphs, find where messages get squashed, rewire, and train.",
    )
    parser.add_argument("--version", action="version", version=f"relcore {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str) -> argparse.ArgumentParser:
        own = commands.add_parser(name, help=text, description=text[0].upper() + text[1:] + ".")
        own.add_argument(
            "--data-dir",
            metavar="DIR",
            help="the root of PyG's data sets (default: RELCORE_DATA, or ./data)",
        )
        own.add_argument(
            "--json", action="store_true", help="print one JSON object instead of a summary"
        )
        own.add_argument("--quiet", action="store_true", help="show no progress")
        return own

    run = command("run", "lift, rewire, train and report")
    run.epilog = "Molecules have other defaults, which the manual's page Molecules lists."
    run.add_argument(
        "data",
        nargs="?",
        metavar="DATA",
        help=f"{_DATA_HELP}; by default a demonstration on RingTransfer",
    )
    run.add_argument(
        "--trials",
        type=int,
        metavar="N",
        help="runs with different splits and weights (default: 10, or one for each fold)",
    )
    run.add_argument(
        "--workers",
        type=int,
        metavar="N",
        help="trials at a time (default: the cores, if that pays)",
    )
    run.add_argument(
        "--checkpoints", metavar="DIR", help="a folder from which a killed run goes on"
    )
    run.add_argument(
        "--save", metavar="FILE", help="for the model of the trial with the best validation score"
    )
    _add_settings(run, [DATA, LIFT, REWIRE, TRAIN])

    predict = command("predict", "apply a saved model to new data")
    predict.add_argument("model", metavar="FILE", help="a model from `relcore run --save`")
    predict.add_argument("data", metavar="DATA", help=f"a table of molecules, {_DATA_HELP}")
    predict.add_argument(
        "-o", "--output", metavar="FILE.csv", help="a row for each input (default: standard output)"
    )
    predict.add_argument("--device", default="cpu", metavar="TEXT", help="cpu, cuda or cuda:N")
    _add_settings(predict, [DATA])
    predict.set_defaults(not_settings=("model", "device"))

    diagnose = command("diagnose", "tell whether messages get squashed, and what to do about it")
    diagnose.add_argument("data", metavar="DATA", help=_DATA_HELP)
    diagnose.add_argument("--report", metavar="FILE.html", help="also write a page with plots")
    diagnose.add_argument(
        "--details", action="store_true", help="also list the worst edges and pairs, and the gap"
    )
    diagnose.add_argument(
        "--trials",
        type=int,
        default=0,
        metavar="N",
        help="test the advice in so many paired trials on validation data, such as 5",
    )
    diagnose.add_argument(
        "--top",
        type=int,
        default=10,
        metavar="N",
        help="how many edges and pairs to list (default: 10)",
    )
    diagnose.add_argument(
        "--curvature",
        default="ollivier",
        metavar="KIND",
        help="forman, af3, af4, balanced or ollivier (the default)",
    )
    _add_settings(diagnose, [DATA, LIFT, REWIRE, TRAIN], epochs=SHORT_EPOCHS)

    lift = command("lift", "lift graphs and save the structure")
    lift.add_argument("data", metavar="DATA", help=_DATA_HELP)
    lift.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="FILE",
        help="the structure to write, such as graph.relcore",
    )
    _add_settings(lift, [DATA, LIFT])

    rewire = command("rewire", "rewire graphs, and write the new edges or the whole structure")
    rewire.add_argument("data", metavar="DATA", help=_DATA_HELP)
    rewire.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="FILE.relcore gets the structure; any other the new edges (default: standard output)",
    )
    _add_settings(rewire, [DATA, LIFT, REWIRE], lift="none", rewire="fosr")

    sweep = command("sweep", "run a grid of settings, resuming where it stopped")
    sweep.add_argument(
        "config",
        metavar="CONFIG.toml",
        help="a file, or the name of one that ships: table1, figure2a, zinc, ...",
    )
    sweep.add_argument(
        "-o",
        "--output",
        metavar="DIR",
        help="for trials, tables and plots (default: results/CONFIG)",
    )
    sweep.add_argument("--trials", type=int, metavar="N", help="instead of the file's number")
    sweep.add_argument(
        "--device", metavar="NAME", help="instead of the file's: cpu, cuda or cuda:N"
    )
    sweep.add_argument(
        "--workers", type=int, metavar="N", help="trials at a time (default: one for each core)"
    )
    sweep.add_argument("--ray", metavar="ADDRESS", help="run on this Ray cluster instead")

    command("info", "show what was built")
    return parser
