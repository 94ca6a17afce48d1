"""Error Handling."""

from enum import IntEnum

from zluda_py.driver_api.library import driver
from zluda_py.errors import CudaError
from zluda_py.shim import Int, Out
from zluda_py.status import Status

# The rest are described well enough by their names.
_DESCRIPTIONS: dict[IntEnum, str] = {
    Status.SUCCESS: "no error",
    Status.DEINITIALIZED: "the driver is shutting down",
    Status.NO_BINARY_FOR_GPU: "the program holds no PTX for this kernel",
    Status.INVALID_PTX: "invalid PTX",
    Status.NOT_FOUND: "no such symbol",
    Status.NOT_READY: "the work has not finished",
    Status.ILLEGAL_ADDRESS: "a kernel made an illegal memory access",
    Status.ASSERT: "a device-side assert failed",
    Status.LAUNCH_FAILED: "a kernel trapped or failed",
    Status.UNKNOWN: "unknown error",
}


def describe(status: IntEnum) -> str:
    return _DESCRIPTIONS.get(status) or status.name.lower().replace("_", " ")


@driver.export(guarded=False)
def cuGetErrorName(code: Int, name: Out[str | None]) -> None:
    name.set(None)
    status = _status(code)
    name.set(f"CUDA_ERROR_{status.name}" if status else "CUDA_SUCCESS")


@driver.export(guarded=False)
def cuGetErrorString(code: Int, description: Out[str | None]) -> None:
    description.set(None)
    description.set(describe(_status(code)))


def _status(code: int) -> Status:
    try:
        return Status(code)
    except ValueError:
        raise CudaError(Status.INVALID_VALUE) from None
