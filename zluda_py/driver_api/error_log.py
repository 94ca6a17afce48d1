"""Error Log Management. The log holds our messages, and a line for each call that fails without one."""

import ctypes
from collections.abc import Callable
from enum import IntEnum
from pathlib import Path

from zluda_py import log
from zluda_py.driver_api.library import driver
from zluda_py.errors import CudaError, require
from zluda_py.shim import Address, Handle, InOut, Int, Out, Size, UChar, UInt
from zluda_py.status import Status

_LOST = b"[older messages are missing]\n"

LogsCallback = Callable[[Address, Int, Address, Size], None]


class LogLevel(IntEnum):
    ERROR = 0
    WARNING = 1


class Listener(Handle):
    invalid_status = Status.INVALID_VALUE

    def __init__(self, function: LogsCallback, user_data: int) -> None:
        self._function = function
        self._user_data = user_data

    def __call__(self, entry: log.Entry) -> None:
        text = ctypes.create_string_buffer(entry.text.encode(errors="replace"))
        level = LogLevel.ERROR if entry.is_error else LogLevel.WARNING
        self._function(self._user_data, level, ctypes.addressof(text), len(text) - 1)


@driver.export(guarded=False)
def cuLogsRegisterCallback(function: LogsCallback, user_data: Address, handle: Out[Listener] | None) -> None:
    listener = Listener(function, user_data)
    log.listeners.append(listener)
    if handle:
        handle.set(listener)


@driver.export(guarded=False)
def cuLogsUnregisterCallback(listener: Listener) -> None:
    listener.retire()
    log.listeners.remove(listener)


@driver.export(guarded=False)
def cuLogsCurrent(iterator: Out[UInt], flags: UInt) -> None:
    require(not flags)
    iterator.set(log.history[-1].number + 1 if log.history else 0)


@driver.export(guarded=False)
def cuLogsDumpToFile(iterator: InOut[UInt] | None, path: str, flags: UInt) -> None:
    require(not flags)
    lines, end = _lines_since(iterator)
    try:
        Path(path).write_bytes(b"".join(lines))
    except OSError as error:
        raise CudaError(Status.INVALID_VALUE, f"cannot write {path}: {error.strerror}") from None
    if iterator:
        iterator.set(end)


@driver.export(guarded=False)
def cuLogsDumpToMemory(
    iterator: InOut[UInt] | None, buffer: Out[UChar], size: InOut[Size], flags: UInt
) -> None:
    """If they do not all fit, the newest lines are the ones kept."""
    capacity = size.get()
    size.set(0)
    require(capacity and not flags)
    lines, end = _lines_since(iterator)
    text = b"".join(lines)
    while len(text) >= capacity:
        del lines[0]
        require(lines)
        text = _LOST + b"".join(lines)
    buffer.set_all(text + b"\0")
    size.set(len(text))
    if iterator:
        iterator.set(end)


def _lines_since(iterator: InOut[UInt] | None) -> tuple[list[bytes], int]:
    """Also gives where the iterator is to stand after them."""
    start = iterator.get() if iterator else 0
    entries = [entry for entry in list(log.history) if entry.number >= start]
    lines = [
        f"[{'E' if entry.is_error else 'W'}] {entry.text}\n".encode(errors="replace") for entry in entries
    ]
    if not entries:
        return [], start
    return [_LOST, *lines] if entries[0].number > start else lines, entries[-1].number + 1
