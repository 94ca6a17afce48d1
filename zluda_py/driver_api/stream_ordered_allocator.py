"""Stream Ordered Memory Allocator, apart from export and import."""

import ctypes
from enum import IntEnum, IntFlag
from typing import Annotated

from zluda_py.core import pool_choice, pools
from zluda_py.core.address_space import Access
from zluda_py.core.locations import NOWHERE
from zluda_py.core.pools import Pool, PoolProperties
from zluda_py.device import MemoryKind
from zluda_py.driver_api.library import AnyStream, driver
from zluda_py.driver_api.locations import CUmemAccessDesc, CUmemLocation, location_of
from zluda_py.errors import require
from zluda_py.shim import Address, DevicePointer, In, Int, Out, Size, UInt, UShort, c_layout, decoded


class AllocationType(IntEnum):
    PINNED = 1
    MANAGED = 2


class HandleTypes(IntFlag):
    NONE = 0
    POSIX_FILE_DESCRIPTOR = 1
    WIN32 = 2
    WIN32_KMT = 4
    FABRIC = 8


class PoolAttribute(IntEnum):
    REUSE_FOLLOW_EVENT_DEPENDENCIES = 1
    REUSE_ALLOW_OPPORTUNISTIC = 2
    REUSE_ALLOW_INTERNAL_DEPENDENCIES = 3
    RELEASE_THRESHOLD = 4
    RESERVED_MEM_CURRENT = 5
    RESERVED_MEM_HIGH = 6
    USED_MEM_CURRENT = 7
    USED_MEM_HIGH = 8
    ALLOCATION_TYPE = 9
    EXPORT_HANDLE_TYPES = 10
    LOCATION_ID = 11
    LOCATION_TYPE = 12
    MAX_POOL_SIZE = 13
    HW_DECOMPRESS_ENABLED = 14
    LOCALITY_DOMAIN_ID = 15


USAGE_HW_DECOMPRESS = 2
_POLICIES = {
    PoolAttribute.REUSE_FOLLOW_EVENT_DEPENDENCIES: "follows_events",
    PoolAttribute.REUSE_ALLOW_OPPORTUNISTIC: "reuses_opportunistically",
    PoolAttribute.REUSE_ALLOW_INTERNAL_DEPENDENCIES: "adds_dependencies",
}


@c_layout
class CUmemPoolProps(ctypes.Structure):
    allocType: Int
    handleTypes: UInt
    location: CUmemLocation
    win32SecurityAttributes: Address
    maxSize: Size
    usage: UShort
    reserved: Annotated[bytes, ctypes.c_char * 54]


def properties_of(given: CUmemPoolProps) -> PoolProperties:
    require(not given.win32SecurityAttributes)
    require(given.usage in (0, USAGE_HW_DECOMPRESS))
    place = _place(given.location, decoded(AllocationType, given.allocType))
    return place._replace(
        handle_types=decoded(HandleTypes, given.handleTypes),
        max_size=given.maxSize,
        can_decompress=bool(given.usage),
    )


def _place(location: CUmemLocation, type: AllocationType) -> PoolProperties:
    return pool_choice.place(location_of(location), managed=type is AllocationType.MANAGED)


@driver.export()
def cuMemAllocAsync(pointer: Out[DevicePointer], size: Size, stream: AnyStream) -> None:
    pool = pool_choice.current(pool_choice.place_of_device(stream.context.gpu.ordinal))
    pointer.set(pools.allocate(stream, size, pool))


@driver.export()
def cuMemAllocFromPoolAsync(pointer: Out[DevicePointer], size: Size, pool: Pool, stream: AnyStream) -> None:
    pointer.set(pools.allocate(stream, size, pool))


@driver.export()
def cuMemFreeAsync(pointer: DevicePointer, stream: AnyStream) -> None:
    pools.free(stream, pointer)


@driver.export()
def cuMemPoolCreate(pool: Out[Pool], properties: CUmemPoolProps) -> None:
    pool.set(pool_choice.create(properties_of(properties)))


@driver.export()
def cuMemPoolDestroy(pool: Pool) -> None:
    pool_choice.destroy(pool)


@driver.export()
def cuMemPoolTrimTo(pool: Pool, keep: Size) -> None:
    pool.trim(keep)


@driver.export()
def cuDeviceGetDefaultMemPool(pool: Out[Pool], device: Int) -> None:
    pool.set(pool_choice.default(pool_choice.place_of_device(device)))


@driver.export()
def cuDeviceGetMemPool(pool: Out[Pool], device: Int) -> None:
    pool.set(pool_choice.current(pool_choice.place_of_device(device)))


@driver.export()
def cuDeviceSetMemPool(device: Int, pool: Pool) -> None:
    pool_choice.set_current(pool_choice.place_of_device(device), pool)


@driver.export()
def cuMemGetDefaultMemPool(pool: Out[Pool], location: CUmemLocation, type: AllocationType) -> None:
    pool.set(pool_choice.default(_place(location, type)))


@driver.export()
def cuMemGetMemPool(pool: Out[Pool], location: CUmemLocation, type: AllocationType) -> None:
    pool.set(pool_choice.current(_place(location, type)))


@driver.export()
def cuMemSetMemPool(location: CUmemLocation, type: AllocationType, pool: Pool) -> None:
    pool_choice.set_current(_place(location, type), pool)


@driver.export()
def cuMemPoolSetAccess(pool: Pool, grants: In[CUmemAccessDesc] | None, count: Size) -> None:
    require(grants or not count)
    given = grants.get_all(count) if grants else []
    pool_choice.set_access(
        pool, [(location_of(each.location), decoded(Access, each.flags)) for each in given]
    )


@driver.export()
def cuMemPoolGetAccess(access: Out[Access], pool: Pool, given: CUmemLocation) -> None:
    location = location_of(given)
    require(location != NOWHERE)
    access.set(pool.access_from(location))


@driver.export()
def cuMemPoolSetAttribute(pool: Pool, attribute: PoolAttribute, value: Address) -> None:
    require(value)
    if attribute in _POLICIES:
        setattr(pool, _POLICIES[attribute], bool(ctypes.c_int.from_address(value)))
    elif attribute is PoolAttribute.RELEASE_THRESHOLD:
        pool.release_threshold = ctypes.c_uint64.from_address(value).value
    else:
        require(attribute in (PoolAttribute.RESERVED_MEM_HIGH, PoolAttribute.USED_MEM_HIGH))
        require(not ctypes.c_uint64.from_address(value))
        gauge = pool.used if attribute is PoolAttribute.USED_MEM_HIGH else pool.reserved
        gauge.high = gauge.current


@driver.export()
def cuMemPoolGetAttribute(pool: Pool, attribute: PoolAttribute, value: Address) -> None:
    require(value)
    location, kind, handle_types, max_size, can_decompress = pool.properties
    sizes = {
        PoolAttribute.RELEASE_THRESHOLD: pool.release_threshold,
        PoolAttribute.RESERVED_MEM_CURRENT: pool.reserved.current,
        PoolAttribute.RESERVED_MEM_HIGH: pool.reserved.high,
        PoolAttribute.USED_MEM_CURRENT: pool.used.current,
        PoolAttribute.USED_MEM_HIGH: pool.used.high,
        PoolAttribute.MAX_POOL_SIZE: max_size,
    }
    type = AllocationType.MANAGED if kind is MemoryKind.MANAGED else AllocationType.PINNED
    numbers = {policy: getattr(pool, name) for policy, name in _POLICIES.items()} | {
        PoolAttribute.ALLOCATION_TYPE: type,
        PoolAttribute.EXPORT_HANDLE_TYPES: 0 if pool.is_imported else handle_types,
        PoolAttribute.LOCATION_ID: location.id,
        PoolAttribute.LOCATION_TYPE: location.type,
        PoolAttribute.HW_DECOMPRESS_ENABLED: can_decompress,
        PoolAttribute.LOCALITY_DOMAIN_ID: -1,
    }
    if attribute in sizes:
        ctypes.c_uint64.from_address(value).value = sizes[attribute]
    else:
        ctypes.c_int.from_address(value).value = numbers[attribute]
