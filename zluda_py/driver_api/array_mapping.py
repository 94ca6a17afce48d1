"""The part of Virtual Memory Management that maps arrays."""

import ctypes
from enum import IntEnum
from typing import Annotated

from zluda_py.core import array_mapping
from zluda_py.core.array_mapping import Placement
from zluda_py.core.arrays import Array, MipmappedArray
from zluda_py.core.virtual_memory import Memory
from zluda_py.driver_api.library import AnyStream, driver
from zluda_py.driver_api.texture_objects import ResourceType
from zluda_py.errors import require
from zluda_py.shim import Address, In, Int, UInt, UInt64, c_layout, decoded

HANDLE_TYPE_GENERIC = 0


class OperationType(IntEnum):
    MAP = 1
    UNMAP = 2


@c_layout
class CUarrayMapInfo(ctypes.Structure):
    resourceType: Int
    resource: Address
    subresourceType: Int  # this and the next are only for sparse arrays
    subresource: Annotated[bytes, ctypes.c_uint64 * 4]
    memOperationType: Int
    memHandleType: Int
    memHandle: UInt64
    offset: UInt64
    deviceBitMask: UInt
    flags: UInt
    reserved: UInt64


def _placement(given: CUarrayMapInfo, device: int) -> Placement:
    require(given.resourceType in (ResourceType.ARRAY, ResourceType.MIPMAPPED_ARRAY))
    require(given.deviceBitMask == 1 << device and not (given.flags or given.reserved))
    kind = Array if given.resourceType == ResourceType.ARRAY else MipmappedArray
    array = kind.from_handle(given.resource)
    if decoded(OperationType, given.memOperationType) is OperationType.UNMAP:
        require(not given.memHandle)
        return Placement(array, None)
    require(given.memHandleType == HANDLE_TYPE_GENERIC)
    return Placement(array, Memory.from_handle(given.memHandle), given.offset)


@driver.export()
def cuMemMapArrayAsync(requests: In[CUarrayMapInfo], count: UInt, stream: AnyStream) -> None:
    device = stream.context.gpu.ordinal
    array_mapping.place(stream, [_placement(each, device) for each in requests.get_all(count)])
