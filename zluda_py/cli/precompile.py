"""Fills the cache ahead of a run."""

import math
import os
import re
import signal
from pathlib import Path

import click

from zluda_py import log
from zluda_py.artifacts import Dim3
from zluda_py.cli.run import device_option

_MEMORY_OF_A_JOB = 1 << 30


def _usual_jobs() -> int:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(min(len(os.sched_getaffinity(0)), memory // _MEMORY_OF_A_JOB), 1)


def _read_blocks(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[Dim3]:
    return list(map(_read_block, texts))


def _read_block(text: str) -> Dim3:
    from zluda_py.core.attributes import MAX_BLOCK, MAX_THREADS_PER_BLOCK

    if not re.fullmatch(r"[1-9][0-9]{0,8}([,x][1-9][0-9]{0,8}){0,2}", text):
        raise click.BadParameter(f"{text!r} is not a shape such as 256 or 16,16")
    x, y, z, *_ = *map(int, re.split("[,x]", text)), 1, 1
    if math.prod((x, y, z)) > MAX_THREADS_PER_BLOCK or z > MAX_BLOCK[2]:
        most = f"{MAX_THREADS_PER_BLOCK} threads, and {MAX_BLOCK[2]} along z"
        raise click.BadParameter(f"{text!r} is too large: a block has at most {most}")
    return x, y, z


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path), metavar="[PATH]...")
@device_option
@click.option(
    "--trace",
    "traces",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Compile only the kernels that this trace used, for the shapes of their launches. Repeatable.",
)
@click.option(
    "--block",
    "blocks",
    multiple=True,
    callback=_read_blocks,
    metavar="X[,Y[,Z]]",
    help="A shape of block to compile for, in each kernel that allows it. Repeatable.",
)
@click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1, 1024),
    default=_usual_jobs,
    metavar="N",
    help="How many kernels to compile at once. The default is one a core, and at most one a GiB of memory.",
)
def precompile(
    paths: tuple[Path, ...], device: str, traces: tuple[Path, ...], blocks: list[Dim3], jobs: int
) -> None:
    """Compile kernels into the cache, so that a later run need not.

    A PATH is PTX, a fatbin, cubin, program or library, or a folder of them. With a trace from
    `zluda-py run --trace`, no PATH is needed. The exit status is 1 if anything failed.
    """
    if not (paths or traces):
        raise click.UsageError("give a PATH or --trace")
    try:
        from zluda_py.cli.precompiling.session import Session

        session = Session(jobs)
        session.run(paths, traces, device, blocks)
    except KeyboardInterrupt:
        log.say("interrupted; what was compiled stays in the cache")
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)  # so that a shell's loop stops too
        raise
    if session.has_failed:
        raise SystemExit(1)
