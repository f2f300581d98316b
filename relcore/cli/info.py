"""relcore info"""

from argparse import Namespace

from relcore._ops import build_info
from relcore.cli.entry import Outcome


def main(arguments: Namespace) -> Outcome:
    info = build_info()
    return Outcome("\n".join(f"{key}: {value}" for key, value in info.items()), info)
