"""Reserved addresses, physical memory, and the mappings between them. None of it belongs to a context."""

import itertools
import mmap
import os
import threading
from collections.abc import Sequence
from enum import IntFlag

from zluda_py.core import address_space, context, gpus
from zluda_py.core.address_space import Allocation, Owner
from zluda_py.core.gpus import Gpu
from zluda_py.device import MemoryKind
from zluda_py.errors import CudaError, require
from zluda_py.sharing import GRANULARITY, Access, PhysicalMemory
from zluda_py.shim import Handle
from zluda_py.status import Status

POSIX_FILE_DESCRIPTOR = 1
_ADDRESS_LIMIT = 1 << 47

_lock = threading.RLock()
_block_ids = itertools.count(1 << 48)  # clear of the allocations' serials


class Usage(IntFlag):
    TILE_POOL = 1
    HW_DECOMPRESS = 2


class Reservation:
    def __init__(self, size: int, alignment: int, hint: int) -> None:
        require(size and not (size | hint) % mmap.PAGESIZE and alignment.bit_count() <= 1)
        alignment = max(alignment, GRANULARITY)
        if size + alignment > _ADDRESS_LIMIT:
            raise CudaError(Status.OUT_OF_MEMORY)
        sharing = self._sharing = gpus.gpu_at(0).device.sharing
        self._taken = sharing.reserve(size, hint), size
        if self._taken[0] % alignment:
            sharing.unreserve(*self._taken)
            self._taken = sharing.reserve(size + alignment, 0), size + alignment
        self.address = self._taken[0] + -self._taken[0] % alignment
        self.size = size
        self.mappings = 0
        _reservations[self.address] = self

    def free(self) -> None:
        require(not self.mappings)
        del _reservations[self.address]
        self._sharing.unreserve(*self._taken)


class Memory(Handle):
    """It lives while the program holds a reference to it, or has it mapped."""

    invalid_status = Status.INVALID_VALUE
    usage = Usage(0)

    def __init__(self, gpu: Gpu, physical: PhysicalMemory, size: int, *, exportable: bool, imported: bool):
        self.gpu, self.physical, self.size = gpu, physical, size
        self.handle_types = POSIX_FILE_DESCRIPTOR if exportable else 0
        self.block_id = next(_block_ids)
        self.references, self.mappings = 1, 0
        self._imported = imported

    def serves_for(self, usage: Usage) -> bool:
        """A descriptor does not tell what its memory was made for."""
        return self._imported or usage in self.usage

    def export(self) -> int:
        with _lock:
            require(self.references and self.handle_types and not self._imported)
            return self.physical.export()

    def release(self) -> None:
        with _lock:
            require(self.references)
            self.references -= 1
            self.free_if_unused()

    def free_if_unused(self) -> None:
        if not (self.references or self.mappings):
            self.retire()
            self.physical.release()


class Mapping(Owner):
    joins_neighbours = True

    def __init__(self, reservation: Reservation, memory: Memory, address: int, size: int) -> None:
        self.memory, self._reservation = memory, reservation
        self.handle_types = memory.handle_types
        self.can_decompress = memory.serves_for(Usage.HW_DECOMPRESS)
        self._access: dict[Gpu, Access] = {}
        memory.physical.map(address, size)
        memory.mappings += 1
        reservation.mappings += 1
        self.allocation = address_space.file(address, size, MemoryKind.DEVICE, self, memory.gpu)

    def address_range(self, allocation: Allocation) -> tuple[int, int]:
        return self._reservation.address, self._reservation.size

    def block_id(self, allocation: Allocation) -> int:
        return self.memory.block_id

    def access(self, gpu: Gpu) -> Access:
        return self._access.get(gpu, Access.NONE)

    def grant(self, grants: dict[Gpu, Access]) -> None:
        access = self._access | grants
        by_device = {gpu.device.sharing: allowed for gpu, allowed in access.items()}
        self.memory.gpu.device.sharing.set_access(self.allocation.address, self.allocation.size, by_device)
        self._access = access

    def unmap(self) -> None:
        """The caller has unfiled it."""
        with _lock:
            self.memory.gpu.device.sharing.unmap(self.allocation.address, self.allocation.size)
            self._reservation.mappings -= 1
            self.memory.mappings -= 1
            self.memory.free_if_unused()


_reservations: dict[int, Reservation] = {}


def reservation_holding(address: int, size: int) -> Reservation | None:
    around = (
        each for each in tuple(_reservations.values()) if 0 <= address - each.address <= each.size - size
    )
    return next(around, None)


def free_addresses(address: int, size: int) -> None:
    with _lock:
        require(address in _reservations and _reservations[address].size == size)
        _reservations[address].free()


def create(gpu: Gpu, size: int, exportable: bool) -> Memory:
    require(size and not size % GRANULARITY)
    if size > gpu.device.info.total_memory:
        raise CudaError(Status.OUT_OF_MEMORY)
    return Memory(
        gpu, gpu.device.sharing.create(size, exportable), size, exportable=exportable, imported=False
    )


def import_(descriptor: int) -> Memory:
    """HIP puts it on the current device, and does not tell where it came from."""
    current = context.top()
    gpu = current.gpu if current else gpus.gpu_at(0)
    try:
        size = os.fstat(descriptor).st_size
    except (OSError, OverflowError):
        raise CudaError(Status.INVALID_VALUE) from None
    require(size)
    return Memory(gpu, gpu.device.sharing.import_(descriptor), size, exportable=True, imported=True)


def map_memory(address: int, size: int, memory: Memory, unit: int = GRANULARITY) -> Mapping:
    with _lock:
        require(memory.references and 0 < size <= memory.size and not (address | size) % unit)
        reservation = reservation_holding(address, size)
        # Every mapping starts at a multiple of the granularity.
        if not reservation or any(map(address_space.find, range(address, address + size, GRANULARITY))):
            raise CudaError(Status.INVALID_VALUE)
        return Mapping(reservation, memory, address, size)


def unmap(address: int, size: int) -> None:
    """Takes one whole mapping, or several that touch."""
    _mappings_in(address, size)
    wait_for_all_work()
    with _lock:
        for mapping in _mappings_in(address, size):
            address_space.unfile(mapping.allocation)
            mapping.unmap()


def set_access(address: int, size: int, grants: dict[Gpu, Access]) -> None:
    mappings = _mappings_in(address, size)
    for mapping, (gpu, access) in itertools.product(mappings, grants.items()):
        home = mapping.memory.gpu
        if access and gpu != home and not gpu.device.link_to(home.device):
            raise CudaError(Status.INVALID_DEVICE)
    if any(access < mapping.access(gpu) for mapping in mappings for gpu, access in grants.items()):
        wait_for_all_work()
    with _lock:
        for mapping in _mappings_in(address, size):
            mapping.grant(grants)


def mapping_at(address: int) -> Mapping:
    owner = address_space.require(address).owner
    if not isinstance(owner, Mapping):
        raise CudaError(Status.INVALID_VALUE)
    return owner


def retain_memory_at(address: int) -> Memory:
    with _lock:
        memory = mapping_at(address).memory
        memory.references += 1
        return memory


def wait_for_all_work() -> None:
    """Any context may be using memory that belongs to none."""
    for each in context.open_contexts():
        each.finish_work()


def _mappings_in(address: int, size: int) -> Sequence[Mapping]:
    mappings, end = [], address + size
    while address < end:
        mappings.append(mapping_at(address))
        require(mappings[-1].allocation.address == address)
        address += mappings[-1].allocation.size
    require(mappings and address == end)
    return mappings
