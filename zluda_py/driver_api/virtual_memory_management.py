"""Virtual Memory Management."""

import ctypes
from enum import IntEnum

from zluda_py.core import gpus, virtual_memory
from zluda_py.core.gpus import Gpu
from zluda_py.core.locations import LocationType
from zluda_py.core.virtual_memory import Memory, Reservation, Usage
from zluda_py.driver_api.library import driver
from zluda_py.driver_api.locations import CUmemAccessDesc, CUmemLocation, location_of
from zluda_py.driver_api.stream_ordered_allocator import AllocationType, HandleTypes
from zluda_py.errors import CudaError, require
from zluda_py.sharing import GRANULARITY, Access
from zluda_py.shim import (
    Address,
    DevicePointer,
    In,
    Int,
    Out,
    Size,
    UChar,
    UInt,
    UInt64,
    UShort,
    c_layout,
    decoded,
)
from zluda_py.status import Status


class GranularityOption(IntEnum):
    MINIMUM = 0
    RECOMMENDED = 1


@c_layout
class AllocationFlags(ctypes.Structure):
    compressionType: UChar  # a hint; the properties of the handle say that it was not followed
    gpuDirectRDMACapable: UChar
    usage: UShort
    reserved: UInt


@c_layout
class CUmemAllocationProp(ctypes.Structure):
    type: Int
    requestedHandleTypes: UInt
    location: CUmemLocation
    win32HandleMetaData: Address
    allocFlags: AllocationFlags


def require_descriptor(handle_type: HandleTypes) -> None:
    require(handle_type)
    if handle_type != HandleTypes.POSIX_FILE_DESCRIPTOR:
        raise CudaError(Status.NOT_SUPPORTED)


def _gpu_at(given: CUmemLocation) -> Gpu:
    location = location_of(given)
    if location.type in (LocationType.HOST, LocationType.HOST_NUMA):
        raise CudaError(Status.NOT_SUPPORTED, "virtual memory is only for devices, not for the host")
    require(location.type is LocationType.DEVICE)
    return gpus.gpu_at(location.id)


def _gpu_for(properties: CUmemAllocationProp) -> Gpu:
    require(properties.type == AllocationType.PINNED and not properties.win32HandleMetaData)
    return _gpu_at(properties.location)


@driver.export()
def cuMemAddressReserve(
    pointer: Out[DevicePointer], size: Size, alignment: Size, hint: DevicePointer, flags: UInt64
) -> None:
    require(not flags)
    pointer.set(Reservation(size, alignment, hint).address)


@driver.export()
def cuMemAddressFree(pointer: DevicePointer, size: Size) -> None:
    virtual_memory.free_addresses(pointer, size)


@driver.export()
def cuMemGetAllocationGranularity(
    granularity: Out[Size], properties: CUmemAllocationProp, option: GranularityOption
) -> None:
    _gpu_for(properties)
    granularity.set(GRANULARITY)


@driver.export()
def cuMemCreate(memory: Out[Memory], size: Size, properties: CUmemAllocationProp, flags: UInt64) -> None:
    require(not flags)
    gpu = _gpu_for(properties)
    if handle_types := decoded(HandleTypes, properties.requestedHandleTypes):
        require_descriptor(handle_types)
    if properties.allocFlags.gpuDirectRDMACapable:
        raise CudaError(Status.NOT_SUPPORTED, "there is no RDMA")
    usage = decoded(Usage, properties.allocFlags.usage)
    created = virtual_memory.create(gpu, size, exportable=bool(handle_types))
    created.usage = usage
    memory.set(created)


@driver.export()
def cuMemRelease(memory: Memory) -> None:
    memory.release()


@driver.export()
def cuMemRetainAllocationHandle(memory: Out[Memory], address: Address) -> None:
    memory.set(virtual_memory.retain_memory_at(address))


@driver.export()
def cuMemGetAllocationPropertiesFromHandle(properties: Out[CUmemAllocationProp], memory: Memory) -> None:
    location = CUmemLocation(LocationType.DEVICE, memory.gpu.ordinal)
    flags = AllocationFlags(usage=memory.usage)
    properties.set(CUmemAllocationProp(AllocationType.PINNED, memory.handle_types, location, 0, flags))


@driver.export()
def cuMemMap(pointer: DevicePointer, size: Size, offset: Size, memory: Memory, flags: UInt64) -> None:
    require(not (offset or flags))
    virtual_memory.map_memory(pointer, size, memory)


@driver.export()
def cuMemUnmap(pointer: DevicePointer, size: Size) -> None:
    virtual_memory.unmap(pointer, size)


@driver.export()
def cuMemSetAccess(
    pointer: DevicePointer, size: Size, descriptions: In[CUmemAccessDesc], count: Size
) -> None:
    require(count)
    grants = {_gpu_at(each.location): decoded(Access, each.flags) for each in descriptions.get_all(count)}
    virtual_memory.set_access(pointer, size, grants)


@driver.export()
def cuMemGetAccess(flags: Out[UInt64], location: CUmemLocation, pointer: DevicePointer) -> None:
    flags.set(virtual_memory.mapping_at(pointer).access(_gpu_at(location)))


@driver.export()
def cuMemExportToShareableHandle(
    descriptor: Out[Int], memory: Memory, handle_type: HandleTypes, flags: UInt64
) -> None:
    require(not flags and handle_type == HandleTypes.POSIX_FILE_DESCRIPTOR)
    descriptor.set(memory.export())


@driver.export()
def cuMemImportFromShareableHandle(
    memory: Out[Memory], descriptor: Address, handle_type: HandleTypes
) -> None:
    require_descriptor(handle_type)
    memory.set(virtual_memory.import_(descriptor))
