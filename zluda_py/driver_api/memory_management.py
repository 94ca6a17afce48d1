"""Memory Management.

The names without `_v2` take 32-bit sizes and pointers, and no 64-bit program calls them.
"""

from zluda_py.core import address_space, lessons, memory, transfers
from zluda_py.core.memory import AttachFlags, PinnedFlags
from zluda_py.core.transfers import Direction
from zluda_py.device import MemoryKind
from zluda_py.driver_api.library import AnyStream, CurrentContext, DefaultStream, driver
from zluda_py.errors import CudaError, require
from zluda_py.shim import Address, DevicePointer, Out, Size, UInt
from zluda_py.shim.shortcuts import Form, shortcut
from zluda_py.status import Status


@driver.export("cuMemGetInfo_v2")
def cuMemGetInfo(context: CurrentContext, free: Out[Size] | None, total: Out[Size] | None) -> None:
    if free:
        free.set(context.device.free_memory())
    if total:
        total.set(context.device.info.total_memory)


@driver.export("cuMemAlloc_v2")
def cuMemAlloc(context: CurrentContext, pointer: Out[DevicePointer], size: Size) -> None:
    require(size)
    pointer.set(memory.allocate(context, size, MemoryKind.DEVICE))


@driver.export()
def cuMemAllocManaged(
    context: CurrentContext, pointer: Out[DevicePointer], size: Size, flags: AttachFlags
) -> None:
    require(size)
    pointer.set(memory.allocate(context, size, MemoryKind.MANAGED))


@driver.export("cuMemFree_v2")
def cuMemFree(pointer: DevicePointer) -> None:
    memory.free(pointer, memory.DEVICE_KINDS)


@driver.export("cuMemAllocHost_v2")
def cuMemAllocHost(context: CurrentContext, pointer: Out[Address], size: Size) -> None:
    pointer.set(memory.allocate(context, size, MemoryKind.PINNED))


@driver.export()
def cuMemHostAlloc(context: CurrentContext, pointer: Out[Address], size: Size, flags: PinnedFlags) -> None:
    pointer.set(memory.allocate(context, size, MemoryKind.PINNED, flags))


@driver.export()
def cuMemFreeHost(pointer: Address) -> None:
    memory.free(pointer, memory.HOST_KINDS)


@driver.export()
def cuMemHostGetFlags(flags: Out[UInt], pointer: Address) -> None:
    flags.set(memory.pinned_flags(pointer))


@driver.export("cuMemHostGetDevicePointer_v2")
def cuMemHostGetDevicePointer(device_pointer: Out[DevicePointer], pointer: Address, flags: UInt) -> None:
    device_pointer.set(memory.device_pointer(pointer, flags))


@driver.export("cuMemGetAddressRange_v2")
def cuMemGetAddressRange(
    base: Out[DevicePointer] | None, size: Out[Size] | None, pointer: DevicePointer
) -> None:
    allocation = address_space.find(pointer)
    if allocation is None:
        raise CudaError(Status.NOT_FOUND)
    if base:
        base.set(allocation.address)
    if size:
        size.set(allocation.size)


def _export_copies(name: str, async_name: str, direction: Direction) -> None:
    @driver.export(name)
    def copy(stream: DefaultStream, destination: Address, source: Address, size: Size) -> None:
        transfers.copy(stream, destination, source, size, direction, asynchronous=False)

    @driver.export(async_name)
    @shortcut(Form.WORK, lambda to, start, size, stream: lessons.copy(stream, to, start, size))
    def copy_async(destination: Address, source: Address, size: Size, stream: AnyStream) -> None:
        transfers.copy(stream, destination, source, size, direction, asynchronous=True)


def _export_fills(name: str, async_name: str, element_size: int) -> None:
    @driver.export(name)
    def fill(stream: DefaultStream, destination: DevicePointer, value: UInt, elements: Size) -> None:
        transfers.fill(stream, destination, value, element_size, elements, asynchronous=False)

    @driver.export(async_name)
    @shortcut(
        Form.WORK, lambda to, value, count, stream: lessons.fill(stream, to, value, element_size, count)
    )
    def fill_async(destination: DevicePointer, value: UInt, elements: Size, stream: AnyStream) -> None:
        transfers.fill(stream, destination, value, element_size, elements, asynchronous=True)


_export_copies("cuMemcpy", "cuMemcpyAsync", transfers.INFERRED)
_export_copies("cuMemcpyHtoD_v2", "cuMemcpyHtoDAsync_v2", transfers.HOST_TO_DEVICE)
_export_copies("cuMemcpyDtoH_v2", "cuMemcpyDtoHAsync_v2", transfers.DEVICE_TO_HOST)
_export_copies("cuMemcpyDtoD_v2", "cuMemcpyDtoDAsync_v2", transfers.DEVICE_TO_DEVICE)
_export_fills("cuMemsetD8_v2", "cuMemsetD8Async", element_size=1)
_export_fills("cuMemsetD16_v2", "cuMemsetD16Async", element_size=2)
_export_fills("cuMemsetD32_v2", "cuMemsetD32Async", element_size=4)
