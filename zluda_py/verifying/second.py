"""The program's end of the replica."""

import contextlib
import ctypes
import fcntl
import os
import pickle
import socket
from typing import Any

from zluda_py import config
from zluda_py.amdgpu_backend import rocm
from zluda_py.compiler import Program, client, toolchain
from zluda_py.verifying.protocol import CHUNK, Code, NotVerifiedError, Refusal
from zluda_py.verifying.regions import Region
from zluda_py.verifying.settings import Settings


class Second:
    """Whatever goes wrong raises `NotVerifiedError`. Once it is closed, another must take its place."""

    def __init__(self, settings: Settings) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            theirs.setblocking(True)
            _send_standard_error(ours)
            command = toolchain.command_for("zluda_py.verifying.replica")
            client.spawn(command, _environment(settings.device), theirs.fileno())
            self._socket = socket.socket(fileno=fcntl.fcntl(ours, fcntl.F_DUPFD_CLOEXEC, 3))
        self._identity = os.fstat(self._socket.fileno())
        self._buffer = ctypes.create_string_buffer(CHUNK)
        self._modules: set[str] = set()
        self.is_closed = False
        try:
            self.name: str = self.ask("open", settings)
        except NotVerifiedError:
            self.close()
            raise

    def load(self, program: Program, code: Code) -> tuple[str, ...]:
        """Gives the symbols that the second device's code needs."""
        if code.digest not in self._modules:
            self.ask("add_module", code.digest, program.text())
            self._modules.add(code.digest)
        return tuple(self.ask("load", code))

    def ask(
        self, method: str, *arguments: object, contents: Region | None = None, seconds: float | None = None
    ) -> Any:
        try:
            if not self._socket_is_ours():
                raise NotVerifiedError("the program closed the link to the second device")
            self._socket.settimeout(seconds or client.PATIENCE_SECONDS)
            self._socket.sendall(pickle.dumps((method, arguments)), socket.MSG_NOSIGNAL)
            if contents:
                self._send(contents)
            with self._socket.makefile("rb") as replies:
                reply = pickle.load(replies)
        except BaseException as error:
            self.close()  # even after a KeyboardInterrupt, or this reply would be taken for the next one
            if isinstance(error, TimeoutError):
                raise NotVerifiedError("it did not end in time on the second device") from None
            if isinstance(error, (OSError, EOFError, pickle.UnpicklingError)):
                raise NotVerifiedError(
                    "the second device crashed, perhaps at an address that was not copied"
                ) from None
            raise
        if isinstance(reply, Refusal):
            if reply.is_last:
                self.close()
            raise NotVerifiedError(reply.reason)
        return reply

    def close(self) -> None:
        self.is_closed = True
        ours = self._socket_is_ours()
        descriptor = self._socket.detach()
        if ours:
            os.close(descriptor)

    def _socket_is_ours(self) -> bool:
        try:
            return os.path.samestat(os.fstat(self._socket.fileno()), self._identity)
        except OSError:
            return False

    def _send(self, region: Region) -> None:
        for offset in range(0, region.size, CHUNK):
            size = min(CHUNK, region.size - offset)
            region.read(ctypes.addressof(self._buffer), offset, size)
            self._socket.sendall(memoryview(self._buffer)[:size], socket.MSG_NOSIGNAL)


def _send_standard_error(link: socket.socket) -> None:
    """With one byte, which goes alone if the program has closed that stream."""
    with contextlib.suppress(OSError):
        if link.fileno() > 2:
            socket.send_fds(link, [b"\0"], [2])
            return
    link.sendall(b"\0")


def _environment(device: str) -> list[str]:
    dropped = (
        "PYTHON",
        "LD_PRELOAD",
        "ZLUDA_PY_VERIFY",
        "ZLUDA_PY_TRACE",
        "ZLUDA_PY_DEVICE",
        config.VISIBLE_DEVICES,
    )
    kept = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    kept |= {"ZLUDA_PY_DEVICE": device, "OPENBLAS_NUM_THREADS": "1"}
    if device != "cpu":
        kept["LD_PRELOAD"] = ":".join(map(str, rocm.preloads()))
    return [f"{name}={value}" for name, value in kept.items()]
