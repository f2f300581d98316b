"""What the commands that read and write files share."""

import os
from argparse import Namespace

from relcore.atomic import check_writable
from relcore.cli.arguments import given_settings
from relcore.data import Dataset
from relcore.experiments import preparation
from relcore.settings import Settings


def load_input(arguments: Namespace, output: str | None) -> tuple[Dataset, Settings]:
    """Checks the settings and the output's place first, so that no long job ends in vain."""
    settings = Settings.of(given_settings(arguments))
    preparation.check_names(settings)
    if output is not None:
        target = check_writable(output)
        for source in (arguments.data, settings.targets):
            if source and target.exists() and os.path.exists(source) and target.samefile(source):
                raise ValueError(f"{output} is the input too; name another output")
    return preparation.load(arguments.data, settings, arguments.data_dir), settings
