"""The `zluda-py` command."""

import sys


def main() -> None:
    """A plain `run` goes without click, whose import would be most of its time."""
    from zluda_py.cli import launch

    if plain := launch.plain_run(sys.argv[1:]):
        launch.become(*plain)

    from zluda_py.cli.commands import commands

    commands(prog_name="zluda-py")
