"""A process that answers requests, and is replaced when one of them crashes or hangs it."""

import contextlib
import os
import pickle
import select
import signal
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
DYING_SECONDS = 10


class Failure(NamedTuple):
    reason: str
    output: str = ""
    spoils_worker: bool = True


class Worker:
    def __init__(self, command, patience):
        self._command, self.patience = command, patience
        self._process = None

    def ask(self, request):
        """Gives the answer, or a `Failure`."""
        if self._process is None:
            self._output = tempfile.TemporaryFile()  # noqa: SIM115
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._output}
            self._process = subprocess.Popen(self._command, cwd=ROOT, start_new_session=True, **pipes)
        start = self._output.seek(0, os.SEEK_END)
        answer = self._exchange(request)
        if not isinstance(answer, Failure):
            return answer
        if answer.spoils_worker:
            self.close()
        self._output.seek(start)
        return answer._replace(output=self._output.read().decode(errors="replace") + answer.output)

    def _exchange(self, request):
        try:
            os.write(self._process.stdin.fileno(), pickle.dumps(request))
            if not select.select([self._process.stdout], [], [], self.patience)[0]:
                return Failure(f"no answer in {self.patience:g} s")
            return pickle.load(self._process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            return Failure(describe_end(kill(self._process, after=DYING_SECONDS)))

    def close(self):
        if self._process is not None:
            kill(self._process)
            self._process.stdin.close()
            self._process.stdout.close()
            self._process = None


def kill(process, after=0):
    """Ends the process's whole group. Gives its status, or None if it is stuck in the kernel's driver."""
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(after)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(DYING_SECONDS)
    return process.returncode


def describe_end(status):
    if status is None:
        return "the process is stuck, and cannot be killed"
    ending = f"signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"status {status}"
    return f"the process ended with {ending}"


class Server:
    """The worker's side. It takes the standard streams away from libraries, tests and their children."""

    def __init__(self):
        self._requests, self._answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def serve(self, answer):
        while self._requests.peek(1):
            request = pickle.load(self._requests)
            try:
                reply = answer(request)
            except Exception as error:
                reply = Failure(str(error).partition("\n")[0] or repr(error), traceback.format_exc())
            sys.stdout.flush()
            pickle.dump(reply, self._answers)
            self._answers.flush()
