"""The `relcore` command. Nothing heavy is imported before the arguments have been read."""

from relcore.cli.entry import main

__all__ = ["main"]
