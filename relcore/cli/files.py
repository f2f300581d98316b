"""What the commands that read and write files share."""

import os
from argparse import Namespace
from typing import Any, NamedTuple

from relcore.atomic import check_writable
from relcore.cli.arguments import given_settings
from relcore.cli.entry import Outcome
from relcore.data import Dataset
from relcore.data.description import describe, in_words
from relcore.experiments import preparation, usage
from relcore.settings import Settings


def unused_lines(unused: dict[str, str]) -> list[str]:
    return [f"not used  --{name.replace('_', '-')}: {reason}" for name, reason in unused.items()]


class Input(NamedTuple):
    dataset: Dataset
    settings: Settings
    unused: dict[str, str]  # of the options that were given

    def heading(self) -> tuple[str, dict[str, Any]]:
        """What was read, for the terminal and for JSON."""
        read = describe(self.dataset)
        lines = [f"Read {in_words(read)}", *unused_lines(self.unused)]
        return "\n".join(lines), {"read": read, "not_used": self.unused}

    def outcome(self, summary: str, report: dict[str, Any]) -> Outcome:
        text, fields = self.heading()
        return Outcome(f"{text}\n{summary}", report | fields)


def check_output(output: str, *inputs: str | None) -> None:
    target = check_writable(output)
    for source in inputs:
        if source and target.exists() and os.path.exists(source) and target.samefile(source):
            raise ValueError(f"{output} is the input too; name another output")


def load_input(arguments: Namespace, output: str | None) -> Input:
    """Checks the settings and the output's place first, so that no long job ends in vain."""
    settings = Settings.of(given_settings(arguments))
    preparation.check_names(settings)
    if output is not None:
        check_output(output, arguments.data, settings.targets)
    dataset = preparation.load(arguments.data, settings, arguments.data_dir, not arguments.quiet)
    unused = usage.unused_before_training(settings, dataset)
    return Input(dataset, settings, usage.only(unused, vars(arguments)))
