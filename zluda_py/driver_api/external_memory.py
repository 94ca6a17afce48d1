"""External Resource Interoperability, as far as it concerns buffers. The structs omit their reserved ends."""

import ctypes
from enum import IntEnum, IntFlag
from typing import Annotated

from zluda_py.core.external_memory import ExternalMemory, MappedBuffer
from zluda_py.driver_api.library import CurrentContext, driver
from zluda_py.errors import CudaError, require
from zluda_py.shim import DevicePointer, Int, Out, UInt, UInt64, c_layout, decoded
from zluda_py.status import Status


class HandleType(IntEnum):
    OPAQUE_FD = 1
    OPAQUE_WIN32 = 2
    OPAQUE_WIN32_KMT = 3
    D3D12_HEAP = 4
    D3D12_RESOURCE = 5
    D3D11_RESOURCE = 6
    D3D11_RESOURCE_KMT = 7
    NVSCIBUF = 8
    DMABUF_FD = 9


class ImportFlags(IntFlag):
    NONE = 0
    DEDICATED = 1  # matters only to images


@c_layout
class SystemHandle(ctypes.Union):
    fd: Int
    win32: Annotated[bytes, ctypes.c_void_p * 2]


@c_layout
class CUDA_EXTERNAL_MEMORY_HANDLE_DESC(ctypes.Structure):
    type: Int
    handle: SystemHandle
    size: UInt64
    flags: UInt


@c_layout
class CUDA_EXTERNAL_MEMORY_BUFFER_DESC(ctypes.Structure):
    offset: UInt64
    size: UInt64
    flags: UInt


@driver.export()
def cuImportExternalMemory(
    context: CurrentContext, memory: Out[ExternalMemory], description: CUDA_EXTERNAL_MEMORY_HANDLE_DESC
) -> None:
    decoded(ImportFlags, description.flags)
    if decoded(HandleType, description.type) is not HandleType.OPAQUE_FD:
        raise CudaError(Status.NOT_SUPPORTED, "external memory must come as an opaque file descriptor")
    memory.set(ExternalMemory(context, description.handle.fd, description.size))


@driver.export()
def cuExternalMemoryGetMappedBuffer(
    pointer: Out[DevicePointer], memory: ExternalMemory, description: CUDA_EXTERNAL_MEMORY_BUFFER_DESC
) -> None:
    require(not description.flags)
    pointer.set(MappedBuffer(memory, description.offset, description.size).allocation.address)


@driver.export()
def cuDestroyExternalMemory(memory: ExternalMemory) -> None:
    memory.destroy()
