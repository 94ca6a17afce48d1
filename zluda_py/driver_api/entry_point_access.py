"""Driver Entry Point Access, and the private tables that NVIDIA's own libraries ask for."""

import functools
from enum import IntEnum

from zluda_py import log
from zluda_py.core.attributes import DRIVER_VERSION
from zluda_py.driver_api.device_management import CUuuid
from zluda_py.driver_api.library import driver
from zluda_py.errors import CudaError
from zluda_py.shim import Address, Int, Out
from zluda_py.shim.library import PER_THREAD_SUFFIXES
from zluda_py.status import Status

# The functions that each version of CUDA revised. A first revision is exported as `_v2`, the next as `_v3`.
_REVISED_IN = {
    3020: """
        cuArray3DCreate cuArray3DGetDescriptor cuArrayCreate cuArrayGetDescriptor cuCtxCreate
        cuDeviceTotalMem cuGraphicsResourceGetMappedPointer cuMemAlloc cuMemAllocHost cuMemAllocPitch
        cuMemFree cuMemGetAddressRange cuMemGetInfo cuMemHostGetDevicePointer cuMemcpy2D cuMemcpy2DAsync
        cuMemcpy2DUnaligned cuMemcpy3D cuMemcpy3DAsync cuMemcpyAtoA cuMemcpyAtoD cuMemcpyAtoH
        cuMemcpyAtoHAsync cuMemcpyDtoA cuMemcpyDtoD cuMemcpyDtoDAsync cuMemcpyDtoH cuMemcpyDtoHAsync
        cuMemcpyHtoA cuMemcpyHtoAAsync cuMemcpyHtoD cuMemcpyHtoDAsync cuMemsetD16 cuMemsetD2D16
        cuMemsetD2D32 cuMemsetD2D8 cuMemsetD32 cuMemsetD8 cuModuleGetGlobal cuTexRefGetAddress
        cuTexRefSetAddress cuTexRefSetAddress2D
    """,
    4000: "cuCtxDestroy cuCtxPopCurrent cuCtxPushCurrent cuEventDestroy cuStreamDestroy",
    4010: "cuTexRefSetAddress2D",
    6050: "cuGraphicsResourceSetMapFlags cuLinkAddData cuLinkAddFile cuLinkCreate cuMemHostRegister",
    10010: "cuStreamBeginCapture",
    11000: """
        cuDevicePrimaryCtxRelease cuDevicePrimaryCtxReset cuDevicePrimaryCtxSetFlags cuGraphInstantiate
        cuIpcOpenMemHandle
    """,
    11030: "cuStreamGetCaptureInfo",
    11040: "cuCtxCreate cuDeviceGetUuid",
    11070: """
        cuStreamBatchMemOp cuStreamWaitValue32 cuStreamWaitValue64 cuStreamWriteValue32 cuStreamWriteValue64
    """,
    12000: """
        cuGetProcAddress cuGraphAddKernelNode cuGraphExecKernelNodeSetParams cuGraphExecUpdate
        cuGraphKernelNodeGetParams cuGraphKernelNodeSetParams
    """,
    12020: "cuMemAdvise cuMemPrefetchAsync",
    12030: """
        cuGraphAddDependencies cuGraphAddNode cuGraphGetEdges cuGraphNodeGetDependencies
        cuGraphNodeGetDependentNodes cuGraphRemoveDependencies cuStreamGetCaptureInfo
        cuStreamUpdateCaptureDependencies
    """,
    12050: "cuCtxCreate cuStreamGetCtx",
    12080: "cuEventElapsedTime",
    13000: "cuCtxGetDevice cuCtxSynchronize cuMemcpy3DBatchAsync cuMemcpyBatchAsync",
}

# What NVIDIA's runtime asks for first. NVRTC asks for another table, and works without it.
_TABLE_OF_NVIDIAS_RUNTIME = bytes.fromhex("6bd5fb6c5bf4e74a8987d93912fd9df9")


class SearchFlags(IntEnum):
    DEFAULT = 0
    LEGACY_STREAM = 1
    PER_THREAD_DEFAULT_STREAM = 2


class SearchResult(IntEnum):
    SUCCESS = 0
    SYMBOL_NOT_FOUND = 1


@driver.export(guarded=False)
def cuGetProcAddress(symbol: str, function: Out[Address], version: Int, flags: SearchFlags) -> None:
    if not _look_up(symbol, function, version, flags):
        raise CudaError(Status.NOT_FOUND)


@driver.export(guarded=False)
def cuGetProcAddress_v2(
    symbol: str, function: Out[Address], version: Int, flags: SearchFlags, result: Out[SearchResult] | None
) -> None:
    found = _look_up(symbol, function, version, flags)
    if result:
        result.set(SearchResult.SUCCESS if found else SearchResult.SYMBOL_NOT_FOUND)


@driver.export(guarded=False)
def cuGetExportTable(table: Out[Address], identifier: CUuuid) -> None:
    """The tables are undocumented, and one proves that the driver is NVIDIA's. We hand out none."""
    table.set(0)
    if bytes(identifier) == _TABLE_OF_NVIDIAS_RUNTIME:
        log.say_once(
            "this program holds a copy of NVIDIA's CUDA runtime, which works only with NVIDIA's driver. "
            "nvcc links it statically by default; relink the program with `-cudart shared`."
        )
    raise CudaError(Status.NOT_SUPPORTED)


def _look_up(symbol: str, function: Out[Address], version: int, flags: SearchFlags) -> bool:
    function.set(0)
    if version > DRIVER_VERSION:
        raise CudaError(Status.INVALID_VALUE)
    revisions = sum(revised <= version for revised in _revisions().get(symbol, ()))
    name = f"{symbol}_v{revisions + 1}" if revisions else symbol
    twins = PER_THREAD_SUFFIXES if flags is SearchFlags.PER_THREAD_DEFAULT_STREAM else ()
    for suffix in (*twins, ""):
        if address := driver.address(name + suffix):
            function.set(address)
            return True
    return False


@functools.cache
def _revisions() -> dict[str, list[int]]:
    versions: dict[str, list[int]] = {}
    for version, names in _REVISED_IN.items():
        for name in names.split():
            versions.setdefault(name, []).append(version)
    return versions
