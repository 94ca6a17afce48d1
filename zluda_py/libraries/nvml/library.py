"""The library, its result codes and its devices."""

import uuid
from enum import IntEnum

from zluda_py.device import DeviceInfo
from zluda_py.errors import CudaError
from zluda_py.shim import Handle, Library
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
    UNKNOWN = 999


class TooSmall(CudaError):
    def __init__(self) -> None:
        super().__init__(Status.INVALID_VALUE)


class Card(Handle):
    def __init__(self, index: int, info: DeviceInfo) -> None:
        self.index = index
        self.name = info.name
        self.uuid = f"GPU-{uuid.UUID(bytes=info.uuid)}"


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
    if isinstance(error, TooSmall):
        return Result.INSUFFICIENT_SIZE
    return _RESULTS.get(error.status, Result.UNKNOWN)


session = Session()
nvml = Library("libnvidia-ml.so.1", package=__package__, guard=session.require_open, on_failure=_result_of)
