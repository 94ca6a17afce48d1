"""The `zluda-py` command. `main` is its click group."""

import sys


def start() -> None:
    """A plain `run` goes without click, whose import would be most of its time."""
    from zluda_py.cli import launch

    if plain := launch.plain_run(sys.argv[1:]):
        launch.become(*plain)

    from zluda_py.cli.commands import commands

    commands(prog_name="zluda-py")


def __getattr__(name: str) -> object:
    if name != "main":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from zluda_py.cli.commands import commands

    return commands
