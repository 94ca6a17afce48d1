"""Starts workers when they are needed, talks to them, and replaces those that are lost."""

import contextlib
import ctypes
import fcntl
import os
import pickle
import select
import socket
import threading
from collections import deque
from collections.abc import Iterator, Sequence

from zluda_py import config
from zluda_py.compiler import notices, toolchain
from zluda_py.compiler.protocol import REPLY_MARK, Failure, Prepare, Request, TextWanted
from zluda_py.errors import CudaError
from zluda_py.status import Status

PATIENCE_SECONDS = 900.0
# A request that has waited for about as long as a worker takes to start gets another.
QUEUE_SECONDS = 0.2
MOST_WORKERS = min(len(os.sched_getaffinity(0)), 4)  # each may hold hundreds of megabytes
_REPORTED_LINES = 40


class Worker:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            theirs.setblocking(True)
            command = toolchain.command_for("zluda_py.compiler.worker")
            self.pid = spawn(command, _environment(), theirs.fileno())
            # A host that has closed its standard streams must not find our socket in their place.
            self._socket = socket.socket(fileno=fcntl.fcntl(ours, fcntl.F_DUPFD_CLOEXEC, 3))
        self._identity = os.fstat(self._socket.fileno())
        self._request: Request | None = None  # the latest

    def is_waiting(self) -> bool:
        """An idle worker is silent, so anything to read is the sign of its end."""
        if not self._socket_is_ours():
            return False
        poll = select.poll()
        poll.register(self._socket, select.POLLIN)
        return not poll.poll(0)

    def write(self, data: bytes) -> None:
        """For pickle, which then sends a large text without copying it."""
        self._socket.sendall(data, socket.MSG_NOSIGNAL)

    def send(self, message: object) -> None:
        with contextlib.suppress(ConnectionError):  # a dead worker's last words can still be read
            pickle.dump(message, self)

    def exchange(self, message: object) -> object:
        output: deque[bytes] = deque(maxlen=_REPORTED_LINES)
        try:
            self._socket.settimeout(PATIENCE_SECONDS)
            self.send(message)
            if isinstance(message, Request):
                self._request = message
            if self._request:
                notices.await_reply(self._socket, self._request, PATIENCE_SECONDS)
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


_lock = threading.Condition()
_workers: list[Worker] = []  # the oldest first, which holds the most modules
_busy: set[Worker] = set()
_under_way: dict[Request, list[object]] = {}  # each list gets the reply, unless its worker is lost


def prepare(backend: str) -> None:
    """Gets a worker ready, without waiting for it."""
    with _lock, contextlib.suppress(CudaError, OSError):  # a request will say what is wrong
        if not _workers:
            current_worker().send(Prepare(backend))


def ask(request: Request, ptx: bytes) -> object:
    """Threads that ask the same at the same time share one answer."""
    replies: list[object] = []
    try:
        with _lock:
            while not replies and (theirs := _under_way.setdefault(request, replies)) is not replies:
                _lock.wait()
                replies += theirs
        if not replies:
            with _borrowed_worker() as worker:
                reply = worker.exchange(request)
                replies.append(worker.exchange(ptx) if isinstance(reply, TextWanted) else reply)
    finally:
        with _lock:
            if _under_way.get(request) is replies:
                del _under_way[request]
            _lock.notify_all()
    if isinstance(reply := replies[0], Failure):
        raise reply.error()
    return reply


def current_worker() -> Worker:
    """An idle one, which is started if there is none."""
    for worker in _workers[:]:
        if worker not in _busy:
            if worker.is_waiting():
                return worker
            _dismiss(worker)
    try:
        _workers.append(Worker())
    except OSError as error:
        raise CudaError(Status.OPERATING_SYSTEM, f"the compiler does not start: {error}") from None
    return _workers[-1]


@contextlib.contextmanager
def _borrowed_worker() -> Iterator[Worker]:
    worker = None
    try:
        with _lock:
            if not _lock.wait_for(lambda: len(_busy) < max(len(_workers), 1), QUEUE_SECONDS):
                _lock.wait_for(lambda: len(_busy) < MOST_WORKERS)
            _busy.add(worker := current_worker())
        yield worker
    except BaseException:
        # Even after a KeyboardInterrupt, or this request's answer would be taken for the next one's.
        with _lock:
            if worker in _workers:
                _dismiss(worker)
        raise
    finally:
        with _lock:
            _busy.discard(worker)


def _dismiss(worker: Worker) -> None:
    _workers.remove(worker)
    _busy.discard(worker)
    worker.dismiss()


def _forget_parents_workers() -> None:
    global _lock
    _lock = threading.Condition()
    _under_way.clear()
    while _workers:
        _dismiss(_workers[0])


os.register_at_fork(after_in_child=_forget_parents_workers)


def _environment() -> list[str]:
    kept = {k: v for k, v in os.environ.items() if not k.startswith("PYTHON") and k != "LD_PRELOAD"}
    # comgr 3 would keep a second copy of everything that we cache.
    return [f"{name}={value}" for name, value in (kept | {"AMD_COMGR_CACHE": "0"}).items()]


def spawn(command: Sequence[str], environment: Sequence[str], stream: int) -> int:
    def c_strings(strings: Sequence[str]) -> ctypes.Array[ctypes.c_char_p]:
        return (ctypes.c_char_p * (len(strings) + 1))(*map(os.fsencode, strings))

    library = ctypes.CDLL(str(config.NATIVE_LIBRARIES / "compiler/libzluda_py_spawn.so"))
    result: int = library.zluda_py_spawn(c_strings(command), c_strings(environment), stream)
    if result < 0:
        raise OSError(-result, os.strerror(-result), command[0])
    return result
