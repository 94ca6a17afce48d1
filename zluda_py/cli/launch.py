"""Starts a program on our libraries."""

import os
import re
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from zluda_py import config, log
from zluda_py.cli.environment import inherited_environment, settings_for

DEMO_PROGRAM = config.NATIVE_LIBRARIES / "demo" / "mandelbrot"
DEMO_PTX = Path(__file__).parent / "native" / "mandelbrot.ptx"


def is_device(choice: str) -> bool:
    return bool(re.fullmatch(r"auto|hip|cpu|sim(:gfx[0-9a-f]+(,gfx[0-9a-f]+)*)?", choice))


def plain_run(arguments: list[str]) -> tuple[list[str], str] | None:
    """The command and the device, if the arguments are a usual and valid form of `run`."""
    match arguments:
        case ["run", "--device", device, *command]:
            pass
        case ["run", *command]:
            device = config.device_choice()
        case _:
            return None
    if command[:1] == ["--"]:
        del command[0]
    return (command, device) if command and not command[0].startswith("-") and is_device(device) else None


def become(command: Sequence[str], device: str, options: Mapping[str, str] | None = None) -> NoReturn:
    """Replaces this process, so that streams, signals and the exit status need no passing on."""
    environment = inherited_environment() | dict(options or {})
    environment |= settings_for(device, environment)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvpe(command[0], list(command), environment)
    except (OSError, ValueError) as error:
        log.say(f"cannot run {command[0]!r}: {getattr(error, 'strerror', error)}")
        raise SystemExit(127 if isinstance(error, FileNotFoundError) else 126) from None  # as a shell does
