"""cudaError_t: the driver's codes, some under other names, and a few of the runtime's own."""

from enum import IntEnum

from zluda_py.core.boxes import BadPitch
from zluda_py.core.functions import InvalidConfiguration
from zluda_py.core.textures import BadFilter
from zluda_py.errors import CudaError
from zluda_py.status import Status


class RuntimeStatus(IntEnum):
    INVALID_CONFIGURATION = 9
    INVALID_PITCH_VALUE = 12
    INVALID_SYMBOL = 13
    INVALID_HOST_POINTER = 16
    INVALID_DEVICE_POINTER = 17
    INVALID_TEXTURE = 18
    INVALID_TEXTURE_BINDING = 19
    INVALID_CHANNEL_DESCRIPTOR = 20
    INVALID_MEMCPY_DIRECTION = 21
    ADDRESS_OF_CONSTANT = 22
    TEXTURE_FETCH_FAILED = 23
    TEXTURE_NOT_BOUND = 24
    SYNCHRONIZATION_ERROR = 25
    INVALID_FILTER_SETTING = 26
    INVALID_NORM_SETTING = 27
    MIXED_DEVICE_EXECUTION = 28
    NOT_YET_IMPLEMENTED = 31
    MEMORY_VALUE_TOO_LARGE = 32
    INSUFFICIENT_DRIVER = 35
    INVALID_SURFACE = 37
    DUPLICATE_VARIABLE_NAME = 43
    DUPLICATE_TEXTURE_NAME = 44
    DUPLICATE_SURFACE_NAME = 45
    INCOMPATIBLE_DRIVER_CONTEXT = 49
    MISSING_CONFIGURATION = 52
    PRIOR_LAUNCH_FAILURE = 53
    LAUNCH_MAX_DEPTH_EXCEEDED = 65
    LAUNCH_FILE_SCOPED_TEX = 66
    LAUNCH_FILE_SCOPED_SURF = 67
    SYNC_DEPTH_EXCEEDED = 68
    LAUNCH_PENDING_COUNT_EXCEEDED = 69
    INVALID_DEVICE_FUNCTION = 98
    SOFTWARE_VALIDITY_NOT_ESTABLISHED = 103
    STARTUP_FAILURE = 127
    API_FAILURE_BASE = 10000


_RENAMED: dict[Status | RuntimeStatus, str] = {
    Status.OUT_OF_MEMORY: "MemoryAllocation",
    Status.NOT_INITIALIZED: "InitializationError",
    Status.DEINITIALIZED: "CudartUnloading",
    Status.DEVICE_UNAVAILABLE: "DevicesUnavailable",
    Status.INVALID_IMAGE: "InvalidKernelImage",
    Status.INVALID_CONTEXT: "DeviceUninitialized",
    Status.MAP_FAILED: "MapBufferObjectFailed",
    Status.UNMAP_FAILED: "UnmapBufferObjectFailed",
    Status.NO_BINARY_FOR_GPU: "NoKernelImageForDevice",
    Status.ECC_UNCORRECTABLE: "ECCUncorrectable",
    Status.CONTEXT_ALREADY_IN_USE: "DeviceAlreadyInUse",
    Status.UNSUPPORTED_DEVSIDE_SYNC: "UnsupportedDevSideSync",
    Status.INVALID_HANDLE: "InvalidResourceHandle",
    Status.NOT_FOUND: "SymbolNotFound",
    Status.PRIMARY_CONTEXT_ACTIVE: "SetOnActiveProcess",
    Status.LAUNCH_FAILED: "LaunchFailure",
}


_OWN_CODES: dict[type[CudaError], int] = {
    InvalidConfiguration: RuntimeStatus.INVALID_CONFIGURATION,
    BadPitch: RuntimeStatus.INVALID_PITCH_VALUE,
    BadFilter: RuntimeStatus.INVALID_FILTER_SETTING,
}


class RuntimeFailure(CudaError):
    """A failure with a code that the driver lacks."""

    def __init__(self, code: RuntimeStatus) -> None:
        super().__init__(Status.INVALID_VALUE)
        self.code = code


def code_of(error: CudaError) -> int:
    return error.code if isinstance(error, RuntimeFailure) else _OWN_CODES.get(type(error), error.status)


def status_of(code: int) -> Status | RuntimeStatus | None:
    return next((status for status in (*Status, *RuntimeStatus) if status == code), None)


def name_of(status: Status | RuntimeStatus) -> str:
    if status is Status.SUCCESS:
        return "cudaSuccess"
    return "cudaError" + (_RENAMED.get(status) or status.name.title().replace("_", ""))
