"""IPC, shared pools and external memory: the driver's functions under other names."""

from collections.abc import Callable

from zluda_py.core.pools import Pool
from zluda_py.driver_api import external_memory, interprocess
from zluda_py.driver_api.stream_ordered_allocator import HandleTypes
from zluda_py.runtime_api.library import runtime
from zluda_py.shim import Address, Int, Out, UInt

_TWINS: dict[str, Callable[..., None]] = {
    "cudaDestroyExternalMemory": external_memory.cuDestroyExternalMemory,
    "cudaExternalMemoryGetMappedBuffer": external_memory.cuExternalMemoryGetMappedBuffer,
    "cudaImportExternalMemory": external_memory.cuImportExternalMemory,
    "cudaIpcCloseMemHandle": interprocess.cuIpcCloseMemHandle,
    "cudaIpcGetEventHandle": interprocess.cuIpcGetEventHandle,
    "cudaIpcGetMemHandle": interprocess.cuIpcGetMemHandle,
    "cudaIpcOpenEventHandle": interprocess.cuIpcOpenEventHandle,
    "cudaIpcOpenMemHandle": interprocess.cuIpcOpenMemHandle,
    "cudaMemPoolExportPointer": interprocess.cuMemPoolExportPointer,
    "cudaMemPoolImportPointer": interprocess.cuMemPoolImportPointer,
}

for _name, _function in _TWINS.items():
    runtime.export(_name)(_function)


# These two have narrower flags than the driver's.
@runtime.export()
def cudaMemPoolExportToShareableHandle(
    descriptor: Out[Int], pool: Pool, handle_type: HandleTypes, flags: UInt
) -> None:
    interprocess.cuMemPoolExportToShareableHandle(descriptor, pool, handle_type, flags)


@runtime.export()
def cudaMemPoolImportFromShareableHandle(
    pool: Out[Pool], descriptor: Address, handle_type: HandleTypes, flags: UInt
) -> None:
    interprocess.cuMemPoolImportFromShareableHandle(pool, descriptor, handle_type, flags)
