"""The functions that share allocations, events and pools between processes."""

import ctypes
from enum import IntFlag
from typing import Annotated

from zluda_py.core import ipc_handles, ipc_memory, pool_sharing
from zluda_py.core.events import Event
from zluda_py.core.ipc_events import SharedEvent
from zluda_py.core.ipc_handles import IpcHandle, Subject
from zluda_py.core.pools import Pool
from zluda_py.driver_api.library import CurrentContext, driver
from zluda_py.driver_api.stream_ordered_allocator import HandleTypes
from zluda_py.errors import CudaError, require
from zluda_py.shim import Address, ByValue, DevicePointer, Int, Out, UInt64, c_layout
from zluda_py.status import Status


class OpenFlags(IntFlag):
    """The opening device always gets access."""

    NONE = 0
    LAZY_ENABLE_PEER_ACCESS = 1


@c_layout
class OpaqueHandle(ctypes.Structure):
    """CUipcMemHandle, CUipcEventHandle and CUmemPoolPtrExportData."""

    reserved: Annotated[bytes, ctypes.c_ubyte * ipc_handles.SIZE]


def _opaque(handle: IpcHandle) -> OpaqueHandle:
    return OpaqueHandle.from_buffer_copy(bytes(handle))


@driver.export()
def cuIpcGetMemHandle(handle: Out[OpaqueHandle], pointer: DevicePointer) -> None:
    handle.set(_opaque(ipc_memory.export(pointer)))


@driver.export("cuIpcOpenMemHandle", "cuIpcOpenMemHandle_v2")
def cuIpcOpenMemHandle(
    context: CurrentContext, pointer: Out[DevicePointer], handle: ByValue[OpaqueHandle], flags: OpenFlags
) -> None:
    pointer.set(ipc_memory.open_memory(context, IpcHandle.received(bytes(handle), Subject.MEMORY)))


@driver.export()
def cuIpcCloseMemHandle(pointer: DevicePointer) -> None:
    ipc_memory.close_memory(pointer)


@driver.export()
def cuIpcGetEventHandle(handle: Out[OpaqueHandle], event: Event) -> None:
    if not isinstance(event, SharedEvent):
        raise CudaError(Status.INVALID_HANDLE)
    handle.set(_opaque(IpcHandle(Subject.EVENT, event.ticket)))


@driver.export()
def cuIpcOpenEventHandle(context: CurrentContext, event: Out[Event], handle: ByValue[OpaqueHandle]) -> None:
    event.set(SharedEvent(context, ticket=IpcHandle.received(bytes(handle), Subject.EVENT).ticket))


@driver.export()
def cuMemPoolExportToShareableHandle(
    descriptor: Out[Int], pool: Pool, handle_type: HandleTypes, flags: UInt64
) -> None:
    require(not flags and handle_type == HandleTypes.POSIX_FILE_DESCRIPTOR)
    descriptor.set(pool_sharing.export_pool(pool))


@driver.export()
def cuMemPoolImportFromShareableHandle(
    pool: Out[Pool], descriptor: Address, handle_type: HandleTypes, flags: UInt64
) -> None:
    require(not flags and handle_type == HandleTypes.POSIX_FILE_DESCRIPTOR)
    pool.set(pool_sharing.import_pool(descriptor))


@driver.export()
def cuMemPoolExportPointer(data: Out[OpaqueHandle], pointer: DevicePointer) -> None:
    data.set(_opaque(pool_sharing.export_block(pointer)))


@driver.export()
def cuMemPoolImportPointer(pointer: Out[DevicePointer], pool: Pool, data: OpaqueHandle) -> None:
    pointer.set(pool_sharing.import_block(pool, bytes(data)))
