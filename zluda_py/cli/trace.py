"""The commands that read what `run --trace` wrote."""

import contextlib
import itertools
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

import click

from zluda_py.tracing import nesting, reading, text, timeline
from zluda_py.tracing import summary as summarising
from zluda_py.tracing.phrases import Line

file_argument = click.argument("file", type=click.Path(path_type=Path, readable=False))


@click.group()
def trace() -> None:
    """Read a trace that `run --trace FILE` wrote."""


@trace.command()
@file_argument
@click.option("--failures", is_flag=True, help="Only the calls that failed or never returned.")
def show(file: Path, failures: bool) -> None:
    """Print every call, indented under its caller."""
    view = text.failure_lines if failures else text.lines
    _print(view(_events(file)))


@trace.command()
@file_argument
def summary(file: Path) -> None:
    """Print the first failure, counts, times and kernels."""
    _print(summarising.lines(_events(file)))


@trace.command()
@file_argument
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, dir_okay=False, readable=False),
    help="The JSON file to write. The default is standard output.",
)
def export(file: Path, output: Path | None) -> None:
    """Write a timeline that Perfetto opens."""
    events = _events(file)
    output = None if output == Path("-") else output
    if output and output.exists() and output.samefile(file):
        raise click.BadParameter("that is the trace itself", param_hint="--output")
    with output.open("w") if output else contextlib.nullcontext(_standard_output()) as stream:
        stream.writelines(timeline.pieces(events))
        stream.flush()


def _events(file: Path) -> Iterator[nesting.Event]:
    """Fails at once if `file` is no trace, before any output is opened."""
    records = reading.read(file)
    return nesting.nest(itertools.chain([next(records)], records))


def _standard_output() -> TextIO:
    if sys.stdout is None:
        raise OSError("standard output is closed")
    return sys.stdout


def _print(lines: Iterable[Line]) -> None:
    """Writes to the stream itself, since a trace may have millions of lines and rich is slow at each."""
    from zluda_py.cli.terminal import console, printable

    stream, terminal = _standard_output(), console()
    styled = terminal.color_system is not None and not terminal.no_color
    for line in lines:
        words = printable(line.text)
        if styled and line.is_alarm:
            words = click.style(words, fg="red")
        elif styled and line.is_heading:
            words = click.style(words, bold=True)
        stream.write(words + "\n")
    stream.flush()  # here, a closed pipe or a full disk gets the commands' usual treatment
