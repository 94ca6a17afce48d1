"""Runs what may crash or hang in a process of its own, so that either is a finding."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from typing import IO, Any, NamedTuple

from zluda_py import config
from zluda_py.cli.environment import settings_for
from zluda_py.compiler import toolchain

_SHOWN_LINES = 6
_READ_BYTES = 1 << 16
# These would make a test write to the user's files, or test something else.
_LEFT_OUT = (config.TRACE, config.DRIVER, config.VERIFY, "ZLUDA_PY_SIM_COUNTS")


class Outcome(NamedTuple):
    status: int | None  # None if it had to be ended
    ending: str  # completes "it ..."
    stdout: list[str]
    stderr: list[str]

    @property
    def last_words(self) -> list[str]:
        return self.stderr[-_SHOWN_LINES:]


def environment_for(device: str) -> dict[str, str]:
    """As under `zluda-py run`."""
    environment = {name: value for name, value in os.environ.items() if name not in _LEFT_OUT}
    return environment | settings_for(device, environment)


def ask(question: str, environment: Mapping[str, str], patience: int) -> tuple[Any, Outcome]:
    """Calls a function of `probe`. Its answer is None unless the process ended well."""
    outcome = run(toolchain.command_for(f"{__package__}.probe"), environment, patience, question)
    if outcome.status == 0:
        for line in outcome.stdout:  # the libraries may print too
            with contextlib.suppress(ValueError, TypeError, KeyError):
                return json.loads(line)["answer"], outcome
        outcome = outcome._replace(ending="ended without an answer")
    return None, outcome


def run(command: Sequence[str], environment: Mapping[str, str], patience: int, given: str = "") -> Outcome:
    # Files, because whatever the child leaves behind would keep a pipe open.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        try:
            child = subprocess.Popen(
                command, env=environment, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr, process_group=0
            )
        except OSError as error:
            return Outcome(126, "did not start", [], [f"{command[0]}: {error.strerror}"])
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.communicate(given.encode(), patience)
            status = child.returncode
        finally:
            if child.returncode is None:
                _end(child)
        return Outcome(status, _ending(status, patience), _last_lines(stdout), _last_lines(stderr))


def _end(child: subprocess.Popen[bytes]) -> None:
    os.killpg(child.pid, signal.SIGKILL)
    with contextlib.suppress(subprocess.TimeoutExpired):  # one that is stuck in the GPU's driver cannot die
        child.wait(2)


def _ending(status: int | None, patience: int) -> str:
    if status is None:
        return f"did not end within {patience} s"
    return f"crashed ({signal.strsignal(-status)})" if status < 0 else "failed"


def _last_lines(file: IO[bytes]) -> list[str]:
    file.seek(max(file.seek(0, os.SEEK_END) - _READ_BYTES, 0))
    return [line for line in file.read().decode(errors="replace").split("\n") if line.strip()]
