"""Starts the worker when it is first needed, talks to it, and replaces it when it is lost."""

import contextlib
import ctypes
import fcntl
import os
import pickle
import select
import socket
import threading
from collections import deque
from collections.abc import Sequence

from zluda_py import config
from zluda_py.compiler import toolchain
from zluda_py.compiler.protocol import REPLY_MARK, Failure, Request, TextWanted
from zluda_py.errors import CudaError
from zluda_py.status import Status

PATIENCE_SECONDS = 900.0
_REPORTED_LINES = 40


class Worker:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            theirs.setblocking(True)
            command = toolchain.command_for("zluda_py.compiler.worker")
            self.pid = _spawn(command, _environment(), theirs.fileno())
            # A host that has closed its standard streams must not find our socket in their place.
            self._socket = socket.socket(fileno=fcntl.fcntl(ours, fcntl.F_DUPFD_CLOEXEC, 3))
        self._identity = os.fstat(self._socket.fileno())

    def is_waiting(self) -> bool:
        """An idle worker is silent, so anything to read is the sign of its end."""
        if not self._socket_is_ours():
            return False
        poll = select.poll()
        poll.register(self._socket, select.POLLIN)
        return not poll.poll(0)

    def exchange(self, message: object) -> object:
        output: deque[bytes] = deque(maxlen=_REPORTED_LINES)
        try:
            self._socket.settimeout(PATIENCE_SECONDS)
            with contextlib.suppress(ConnectionError):  # a dead worker's last words can still be read
                self._socket.sendall(pickle.dumps(message), socket.MSG_NOSIGNAL)
            with self._socket.makefile("rb") as replies:
                for line in replies:
                    if line.endswith(REPLY_MARK):
                        return pickle.load(replies)
                    output.append(line)
        except TimeoutError:
            raise CudaError(
                Status.UNKNOWN, f"the compiler gave no answer in {PATIENCE_SECONDS:g} s"
            ) from None
        except (OSError, EOFError, pickle.UnpicklingError):
            pass
        if last_words := b"".join(output).decode(errors="replace").strip():
            raise CudaError(Status.UNKNOWN, f"the compiler crashed:\n{last_words}")
        raise CudaError(Status.UNKNOWN, "the compiler was killed, perhaps for want of memory")

    def dismiss(self) -> None:
        # Not `socket.close`, which waits for a reader that, after a fork, may never finish.
        ours = self._socket_is_ours()
        descriptor = self._socket.detach()
        if ours:
            os.close(descriptor)

    def _socket_is_ours(self) -> bool:
        """The host may have closed the descriptor, and even opened something else under its number."""
        try:
            return os.path.samestat(os.fstat(self._socket.fileno()), self._identity)
        except OSError:
            return False


_lock = threading.Lock()
_worker: Worker | None = None


def ask(request: Request, ptx: bytes) -> object:
    with _lock:
        worker = current_worker()
        try:
            reply = worker.exchange(request)
            if isinstance(reply, TextWanted):
                reply = worker.exchange(ptx)
        except BaseException:
            # Even after a KeyboardInterrupt, or this request's answer would be taken for the next one's.
            dismiss_worker()
            raise
    if isinstance(reply, Failure):
        raise reply.error()
    return reply


def current_worker() -> Worker:
    global _worker
    if not (_worker and _worker.is_waiting()):
        dismiss_worker()
        try:
            _worker = Worker()
        except OSError as error:
            raise CudaError(Status.OPERATING_SYSTEM, f"the compiler does not start: {error}") from None
    return _worker


def dismiss_worker() -> None:
    global _worker
    if _worker:
        _worker.dismiss()
        _worker = None


def _forget_parents_worker() -> None:
    global _lock
    _lock = threading.Lock()
    dismiss_worker()


os.register_at_fork(after_in_child=_forget_parents_worker)


def _environment() -> list[str]:
    kept = {k: v for k, v in os.environ.items() if not k.startswith("PYTHON") and k != "LD_PRELOAD"}
    # comgr 3 would keep a second copy of everything that we cache.
    return [f"{name}={value}" for name, value in (kept | {"AMD_COMGR_CACHE": "0"}).items()]


def _spawn(command: Sequence[str], environment: Sequence[str], stream: int) -> int:
    def c_strings(strings: Sequence[str]) -> ctypes.Array[ctypes.c_char_p]:
        return (ctypes.c_char_p * (len(strings) + 1))(*map(os.fsencode, strings))

    library = ctypes.CDLL(str(config.NATIVE_LIBRARIES / "compiler/libzluda_py_spawn.so"))
    result: int = library.zluda_py_spawn(c_strings(command), c_strings(environment), stream)
    if result < 0:
        raise OSError(-result, os.strerror(-result), command[0])
    return result
