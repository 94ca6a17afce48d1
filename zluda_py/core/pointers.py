"""What a program can ask about an address."""

from collections.abc import Callable
from enum import IntEnum

from zluda_py.core import address_space, context
from zluda_py.core.address_space import Access, Allocation
from zluda_py.core.context import Context
from zluda_py.core.locations import DEVICE_INVALID
from zluda_py.device import MemoryKind
from zluda_py.errors import CudaError
from zluda_py.status import Status


class MemoryType(IntEnum):
    HOST = 1
    DEVICE = 2
    ARRAY = 3
    UNIFIED = 4


class PointerAttribute(IntEnum):
    CONTEXT = 1
    MEMORY_TYPE = 2
    DEVICE_POINTER = 3
    HOST_POINTER = 4
    P2P_TOKENS = 5
    SYNC_MEMOPS = 6
    BUFFER_ID = 7
    IS_MANAGED = 8
    DEVICE_ORDINAL = 9
    IS_LEGACY_CUDA_IPC_CAPABLE = 10
    RANGE_START_ADDR = 11
    RANGE_SIZE = 12
    MAPPED = 13
    ALLOWED_HANDLE_TYPES = 14
    IS_GPU_DIRECT_RDMA_CAPABLE = 15
    ACCESS_FLAGS = 16
    MEMPOOL_HANDLE = 17
    MAPPING_SIZE = 18
    MAPPING_BASE_ADDR = 19
    MEMORY_BLOCK_ID = 20
    IS_HW_DECOMPRESS_CAPABLE = 21
    LOCALITY_DOMAIN_ORDINAL = 22


class Pointer:
    """An address in an allocation."""

    def __init__(self, address: int, allocation: Allocation) -> None:
        self.address = address
        self.allocation = allocation
        self.owner = address_space.owner_of(allocation)

    def access_from(self, user: Context) -> Access:
        home = self.allocation.context
        if self.allocation.kind is MemoryKind.DEVICE and home and home.gpu != user.gpu:
            return Access.READ_WRITE if home.id in user.peers else Access.NONE
        return self.owner.access(user.gpu)

    def on_device(self, user: Context) -> int | None:
        return self.address + self.owner.to_device if self.access_from(user) else None

    def on_host(self) -> int | None:
        return None if self.allocation.kind is MemoryKind.DEVICE else self.address + self.owner.to_host


_ANSWERS: dict[PointerAttribute, Callable[[Pointer], int | None]] = {
    PointerAttribute.CONTEXT: lambda p: p.allocation.context.handle if p.allocation.context else 0,
    PointerAttribute.MEMORY_TYPE: lambda p: (
        MemoryType.HOST if p.allocation.kind is MemoryKind.PINNED else MemoryType.DEVICE
    ),
    PointerAttribute.DEVICE_POINTER: lambda p: p.on_device(context.current()),
    PointerAttribute.HOST_POINTER: Pointer.on_host,
    PointerAttribute.SYNC_MEMOPS: lambda p: p.allocation.notes.sync_memops,
    PointerAttribute.BUFFER_ID: lambda p: p.allocation.serial,
    PointerAttribute.IS_MANAGED: lambda p: p.allocation.kind is MemoryKind.MANAGED,
    PointerAttribute.DEVICE_ORDINAL: lambda p: p.allocation.gpu.ordinal,
    PointerAttribute.IS_LEGACY_CUDA_IPC_CAPABLE: lambda p: p.owner.is_ipc_capable,
    PointerAttribute.RANGE_START_ADDR: lambda p: p.owner.address_range(p.allocation)[0],
    PointerAttribute.RANGE_SIZE: lambda p: p.owner.address_range(p.allocation)[1],
    PointerAttribute.MAPPED: lambda p: True,
    PointerAttribute.ALLOWED_HANDLE_TYPES: lambda p: p.owner.handle_types,
    PointerAttribute.IS_GPU_DIRECT_RDMA_CAPABLE: lambda p: False,
    PointerAttribute.ACCESS_FLAGS: lambda p: p.access_from(context.current()),
    PointerAttribute.MEMPOOL_HANDLE: lambda p: p.owner.pool.handle if p.owner.pool else 0,
    PointerAttribute.MAPPING_SIZE: lambda p: p.allocation.size,
    PointerAttribute.MAPPING_BASE_ADDR: lambda p: p.allocation.address,
    PointerAttribute.MEMORY_BLOCK_ID: lambda p: p.owner.block_id(p.allocation),
    PointerAttribute.IS_HW_DECOMPRESS_CAPABLE: lambda p: p.owner.can_decompress,
    PointerAttribute.LOCALITY_DOMAIN_ORDINAL: lambda p: -1,
}
_OF_RESERVATIONS = (PointerAttribute.RANGE_START_ADDR, PointerAttribute.RANGE_SIZE, PointerAttribute.MAPPED)
_NULLS = {PointerAttribute.DEVICE_ORDINAL: DEVICE_INVALID, PointerAttribute.LOCALITY_DOMAIN_ORDINAL: -1}


def find(address: int) -> Pointer | None:
    allocation = address_space.find(address)
    return Pointer(address, allocation) if allocation else None


def attribute_of(address: int, attribute: PointerAttribute) -> int:
    value = _answer(address, find(address), attribute)
    if value is None:
        raise CudaError(Status.INVALID_VALUE)
    return value


def attributes_of(address: int, attributes: list[PointerAttribute]) -> list[int]:
    """What has no answer gets a null one. Libraries ask this from threads that have no context."""
    pointer, values = find(address), []
    for attribute in attributes:
        if pointer and attribute is PointerAttribute.DEVICE_POINTER and not context.top():
            value: int | None = address + pointer.owner.to_device
        else:
            value = _answer(address, pointer, attribute)
        values.append(_NULLS.get(attribute, 0) if value is None else value)
    return values


def set_sync_memops(address: int, enabled: bool) -> None:
    """Setting it waits for the copies and fills that did not."""
    allocation = address_space.require(address)
    if enabled and not allocation.notes.sync_memops and (user := allocation.context or context.top()):
        user.legacy_stream.synchronize()
    allocation.notes.sync_memops = enabled


def _answer(address: int, pointer: Pointer | None, attribute: PointerAttribute) -> int | None:
    if attribute is PointerAttribute.P2P_TOKENS:
        raise CudaError(Status.INVALID_DEVICE)  # they are for NVIDIA's kernel module
    if pointer:
        return _ANSWERS[attribute](pointer)
    if attribute in _OF_RESERVATIONS:
        from zluda_py.core.virtual_memory import reservation_holding

        if reservation := reservation_holding(address, 1):
            return (reservation.address, reservation.size, False)[_OF_RESERVATIONS.index(attribute)]
    return None
