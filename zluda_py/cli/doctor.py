"""`zluda-py doctor`."""

import collections
import signal
import sys
from typing import TYPE_CHECKING

import click

from zluda_py.cli.launch import is_device

if TYPE_CHECKING:
    from zluda_py.cli.diagnosis.findings import Finding

_STYLES = {"ok": "green", "note": "cyan", "warning": "yellow", "problem": "bold red"}
_LEVEL_WIDTH, _SUBJECT_WIDTH = 9, 11


def _check_device(context: click.Context, option: click.Parameter, choice: str | None) -> str | None:
    if choice is not None and not is_device(choice):
        raise click.BadParameter(f"{choice!r} is not auto, hip, cpu, sim or sim:gfxN")
    return choice


@click.command()
@click.option(
    "--device",
    callback=_check_device,
    metavar="auto|hip|cpu|sim[:gfxN]",
    help="Check only what this device needs. The default is ZLUDA_PY_DEVICE, or else auto: every device.",
)
@click.option(
    "--timeout",
    type=click.IntRange(1, 86_400),
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="How long each test may take.",
)
def doctor(device: str | None, timeout: int) -> None:
    """Check this machine, and say how to fix what is wrong.

    Looks at Python, the cache, the GPU's driver and ROCm, and runs a test kernel on each device.
    The exit status is 1 if there is a problem. Warnings leave it at 0, and so does having no AMD GPU.
    """
    from zluda_py.cli import diagnosis

    for ending in (signal.SIGTERM, signal.SIGHUP):  # unwind, so that a test which hangs is not left behind
        signal.signal(ending, lambda number, frame: sys.exit(128 + number))
    counts: collections.Counter[str] = collections.Counter()
    for finding in diagnosis.examine(device, timeout):
        _show(finding)
        counts[finding.level] += 1
    problems, warnings = _counted(counts["problem"], "problem"), _counted(counts["warning"], "warning")
    click.echo(f"\nFound {problems} and {warnings}.")
    raise SystemExit(1 if counts["problem"] else 0)


def _show(finding: "Finding") -> None:
    from rich.text import Text

    from zluda_py.cli.terminal import console, printable

    text = Text.assemble(
        (finding.level.ljust(_LEVEL_WIDTH), _STYLES[finding.level]),
        finding.subject.ljust(_SUBJECT_WIDTH),
        printable(finding.text),
    )
    next_line = "\n" + " " * (_LEVEL_WIDTH + _SUBJECT_WIDTH)
    for line in finding.output:
        text.append(f"{next_line}| {printable(line)}")
    if finding.fix:
        text += Text.assemble(next_line, ("Fix: ", "bold"), printable(finding.fix))
    console().print(text)


def _counted(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'' if count == 1 else 's'}"
