"""The log of calls: a line for each call of a routine, with its arguments."""

import contextlib
import ctypes
import functools
import os
from collections.abc import Callable

from zluda_py.libraries.cublas.library import cublas
from zluda_py.libraries.cublas.status import invalid
from zluda_py.shim import Address, Out

Outlet = Callable[[bytes], object]

outlets: list[Outlet] = []  # none while the log is off
_files: list[Outlet] = []
_is_on = False
_callback = 0


def record(routine: str, arguments: dict[str, int]) -> None:
    line = f"{routine}({', '.join(f'{name}={value}' for name, value in arguments.items())})\n"
    for outlet in outlets:
        with contextlib.suppress(OSError):
            outlet(line.encode())


def _append(path: str, line: bytes) -> None:
    with open(path, "ab") as file:
        file.write(line)


def _connect() -> None:
    callbacks = [ctypes.CFUNCTYPE(None, ctypes.c_char_p)(_callback)] if _callback else []
    outlets[:] = [*_files, *callbacks] if _is_on else []


@cublas.export()
def cublasLoggerConfigure(is_on: bool, to_stdout: bool, to_stderr: bool, path: str | None) -> None:
    global _is_on
    chosen = [descriptor for descriptor, wanted in ((1, to_stdout), (2, to_stderr)) if wanted]
    files: list[Outlet] = [functools.partial(os.write, descriptor) for descriptor in chosen]
    if is_on and path:
        try:
            _append(path, b"")
        except OSError as error:
            raise invalid(f"logFileName {path} cannot be written: {error.strerror}") from None
        files.append(functools.partial(_append, os.path.abspath(path)))
    _is_on, _files[:] = is_on, files
    _connect()


@cublas.export()
def cublasSetLoggerCallback(callback: Address) -> None:
    global _callback
    _callback = callback
    _connect()


@cublas.export()
def cublasGetLoggerCallback(callback: Out[Address]) -> None:
    callback.set(_callback)
