"""The library, its result codes and its devices."""

import ctypes
import os
import uuid
from enum import IntEnum

from zluda_py.errors import CudaError, require
from zluda_py.libraries.nvml.survey import Report
from zluda_py.shim import Handle, Library, write_text
from zluda_py.status import Status


class Result(IntEnum):
    """The members of nvmlReturn_t that we give."""

    SUCCESS = 0
    UNINITIALIZED = 1
    INVALID_ARGUMENT = 2
    NOT_SUPPORTED = 3
    NOT_FOUND = 6
    INSUFFICIENT_SIZE = 7
    DRIVER_NOT_LOADED = 9
    ARGUMENT_VERSION_MISMATCH = 25
    UNKNOWN = 999


class NvmlError(CudaError):
    """A failure that the driver has no status for."""

    def __init__(self, result: Result) -> None:
        super().__init__(Status.INVALID_VALUE)
        self.result = result


class Card(Handle):
    def __init__(self, index: int, report: Report) -> None:
        self.index = index
        self.info = report.info
        self.links = report.links
        self.uuid = f"GPU-{uuid.UUID(bytes=self.info.uuid)}"


class Session:
    """Calls of nvmlInit are counted, and the last nvmlShutdown ends it."""

    def __init__(self) -> None:
        self.users = 0
        self.cards: list[Card] = []

    def require_open(self) -> None:
        if not self.users:
            raise CudaError(Status.NOT_INITIALIZED)


_RESULTS = {
    Status.NOT_INITIALIZED: Result.UNINITIALIZED,
    Status.DEINITIALIZED: Result.UNINITIALIZED,
    Status.INVALID_VALUE: Result.INVALID_ARGUMENT,
    Status.INVALID_HANDLE: Result.INVALID_ARGUMENT,
    Status.NOT_SUPPORTED: Result.NOT_SUPPORTED,
    Status.NOT_FOUND: Result.NOT_FOUND,
    Status.NO_DEVICE: Result.DRIVER_NOT_LOADED,
}


def _result_of(error: CudaError) -> int:
    return error.result if isinstance(error, NvmlError) else _RESULTS.get(error.status, Result.UNKNOWN)


def write_whole(address: int, capacity: int, text: str) -> None:
    require(address)
    if len(os.fsencode(text)) >= capacity:
        raise NvmlError(Result.INSUFFICIENT_SIZE)
    write_text(address, capacity, text)


def require_version(struct: ctypes.Structure, version: int) -> None:
    """The caller puts a struct's size and version in its first field."""
    if struct.version != ctypes.sizeof(struct) | version << 24:
        raise NvmlError(Result.ARGUMENT_VERSION_MISMATCH)


session = Session()
nvml = Library("libnvidia-ml.so.1", package=__package__, guard=session.require_open, on_failure=_result_of)
