"""The command line. Each command imports Darts only when it runs, so that `--help` is quick."""

from darts_cz.cli.commands import main

__all__ = ["main"]
