"""The commands that start a program on our libraries, or say how to."""

import os
import re
import shlex
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import click

from zluda_py import config, log
from zluda_py.cli.environment import inherited_environment, settings_for

DEMO_PROGRAM = config.NATIVE_LIBRARIES / "demo" / "mandelbrot"
DEMO_PTX = Path(__file__).parent / "native" / "mandelbrot.ptx"


def _check_device(context: click.Context, option: click.Parameter, choice: str) -> str:
    if not re.fullmatch(r"auto|hip|cpu|sim(:gfx[0-9a-f]+(,gfx[0-9a-f]+)*)?", choice):
        raise click.BadParameter(f"{choice!r} is not auto, hip, cpu, sim or sim:gfxN")
    return choice


device_option = click.option(
    "--device",
    default=config.device_choice,
    callback=_check_device,
    metavar="auto|hip|cpu|sim[:gfxN]",
    help="An AMD GPU (hip), the CPU, or a simulated AMD GPU. The default is ZLUDA_PY_DEVICE, or else auto: "
    "an AMD GPU if there is one, else the CPU.",
)


@click.command(context_settings={"allow_interspersed_args": False})
@device_option
@click.argument("command", nargs=-1, required=True, metavar="-- PROGRAM [ARGS]...")
def run(device: str, command: tuple[str, ...]) -> None:
    """Run a CUDA program."""
    _become(command, device)


@click.command()
@device_option
def demo(device: str) -> None:
    """Run a small CUDA program, and check its result."""
    _become([str(DEMO_PROGRAM), str(DEMO_PTX)], device)


@click.command()
@device_option
def env(device: str) -> None:
    """Print the settings that do what `run` does.

    Apply them to a shell with: eval "$(zluda-py env)"
    """
    for name, value in settings_for(device, os.environ).items():
        click.echo(os.fsencode(f"export {name}={shlex.quote(value)}"))


def _become(command: Sequence[str], device: str) -> NoReturn:
    """Replaces this process, so that streams, signals and the exit status need no passing on."""
    environment = inherited_environment()
    environment |= settings_for(device, environment)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvpe(command[0], list(command), environment)
    except (OSError, ValueError) as error:
        log.say(f"cannot run {command[0]!r}: {getattr(error, 'strerror', error)}")
        raise SystemExit(127 if isinstance(error, FileNotFoundError) else 126) from None  # as a shell does
