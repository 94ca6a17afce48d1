"""cuBLAS's result codes, which cuBLASLt shares, and the failures that give them."""

from enum import IntEnum

from zluda_py.errors import CudaError
from zluda_py.status import Status


class BlasStatus(IntEnum):
    SUCCESS = 0
    NOT_INITIALIZED = 1
    ALLOC_FAILED = 3
    INVALID_VALUE = 7
    ARCH_MISMATCH = 8
    MAPPING_ERROR = 11
    EXECUTION_FAILED = 13
    INTERNAL_ERROR = 14
    NOT_SUPPORTED = 15
    LICENSE_ERROR = 16


class BlasError(CudaError):
    """For a code that no error of the driver's turns into."""

    def __init__(self, code: BlasStatus, message: str = "") -> None:
        super().__init__(Status.UNKNOWN, message)
        self.code = code


def invalid(message: str) -> CudaError:
    return CudaError(Status.INVALID_VALUE, message)


def unsupported(message: str) -> CudaError:
    return CudaError(Status.NOT_SUPPORTED, message)


_CODES = {
    Status.NOT_INITIALIZED: BlasStatus.NOT_INITIALIZED,
    Status.DEINITIALIZED: BlasStatus.NOT_INITIALIZED,
    Status.NO_DEVICE: BlasStatus.NOT_INITIALIZED,
    Status.OUT_OF_MEMORY: BlasStatus.ALLOC_FAILED,
    Status.INVALID_VALUE: BlasStatus.INVALID_VALUE,
    Status.NOT_SUPPORTED: BlasStatus.NOT_SUPPORTED,
    Status.UNKNOWN: BlasStatus.INTERNAL_ERROR,
}


def code_of(error: CudaError) -> int:
    if isinstance(error, BlasError):
        return error.code
    return _CODES.get(error.status, BlasStatus.EXECUTION_FAILED)


_TEXTS = {
    BlasStatus.SUCCESS: "success",
    BlasStatus.NOT_INITIALIZED: "the library or the handle is not initialized",
    BlasStatus.ALLOC_FAILED: "memory could not be allocated",
    BlasStatus.INVALID_VALUE: "an argument is not valid",
    BlasStatus.ARCH_MISMATCH: "the device lacks a feature",
    BlasStatus.MAPPING_ERROR: "device memory could not be reached",
    BlasStatus.EXECUTION_FAILED: "the work could not be run on the device",
    BlasStatus.INTERNAL_ERROR: "an internal error",
    BlasStatus.NOT_SUPPORTED: "what was asked for is not supported",
    BlasStatus.LICENSE_ERROR: "a licence is missing",
}


def status_name(code: int) -> str:
    return f"CUBLAS_STATUS_{BlasStatus(code).name}" if code in _TEXTS else "<unknown>"


def status_text(code: int) -> str:
    return _TEXTS[BlasStatus(code)] if code in _TEXTS else "<unknown>"
