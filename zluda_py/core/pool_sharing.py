"""Pools whose blocks other processes can import. A chunk is exported when one of its blocks first is."""

import os
import struct
import threading
from collections import Counter

from zluda_py.core import address_space, gpus, virtual_memory
from zluda_py.core.address_space import Access, Allocation, Owner
from zluda_py.core.context import Context
from zluda_py.core.free_ranges import Chunk
from zluda_py.core.gpus import Gpu
from zluda_py.core.ipc_handles import IpcHandle, Subject
from zluda_py.core.ipc_memory import Attachment, Exported
from zluda_py.core.locations import Location, LocationType
from zluda_py.core.pools import Block, Pool, PoolProperties
from zluda_py.core.resources import Resource
from zluda_py.core.spare_memory import free_later
from zluda_py.core.streams import Stream
from zluda_py.core.virtual_memory import POSIX_FILE_DESCRIPTOR
from zluda_py.device import MemoryKind
from zluda_py.errors import CudaError, require
from zluda_py.sharing import pages
from zluda_py.sharing.pages import Ticket
from zluda_py.status import Status

_TAG = b"zpy:pool"
_POOL_FILE = struct.Struct("=8s8s16s")  # the tag, the pool's identity, and its device's UUID

_lock = threading.RLock()


class SharedSource:
    def __init__(self, gpu: Gpu) -> None:
        self.identity = os.urandom(8)
        self._gpu = gpu
        self._exported: dict[int, Exported] = {}

    def obtain(self, size: int) -> int:
        return address_space.obtain(self._gpu, size, MemoryKind.DEVICE)

    def release(self, address: int, size: int) -> None:
        if exported := self._exported.pop(address, None):
            exported.revoke()
        self._gpu.device.free(address, MemoryKind.DEVICE)

    def ticket_of(self, chunk: Chunk) -> Ticket:
        with _lock:
            if chunk.address not in self._exported:
                self._exported[chunk.address] = Exported(self._gpu, chunk.address, chunk.size)
            return self._exported[chunk.address].ticket


class ImportedPool(Pool):
    is_imported = True

    def __init__(self, gpu: Gpu, identity: bytes) -> None:
        home = Location(LocationType.DEVICE, gpu.ordinal)
        super().__init__(PoolProperties(home, MemoryKind.DEVICE, POSIX_FILE_DESCRIPTOR))
        self.identity = identity

    def allocate(self, stream: Stream, size: int) -> int:
        raise CudaError(Status.INVALID_VALUE)


class ImportedBlock(Owner):
    """It is freed as often as it was imported."""

    pool: ImportedPool
    handle_types = POSIX_FILE_DESCRIPTOR

    def __init__(self, pool: ImportedPool, handle: IpcHandle) -> None:
        self.pool, self.handle, self.imports = pool, handle, 0
        chunk = _hold_chunk(pool.gpu, handle.ticket)
        self.address = chunk.address + handle.offset
        if not 0 < handle.size <= chunk.size - handle.offset or address_space.find_overlap(
            self.address, handle.size
        ):
            _let_go_of_chunk(handle.ticket)
            raise CudaError(Status.INVALID_VALUE)
        address_space.file(self.address, handle.size, MemoryKind.DEVICE, self, pool.gpu)
        _blocks[handle] = self

    def access(self, gpu: Gpu) -> Access:
        return self.pool.access_from(Location(LocationType.DEVICE, gpu.ordinal))

    def free(self, allocation: Allocation) -> None:
        if self._drop_import(allocation):
            virtual_memory.wait_for_all_work()
            _let_go_of_chunk(self.handle.ticket)

    def free_async(self, allocation: Allocation, stream: Stream) -> None:
        if self._drop_import(allocation):
            free_later(_LastUse(stream.context, self.handle.ticket), allocation, stream)

    def _drop_import(self, allocation: Allocation) -> bool:
        """Whether that was the last."""
        with _lock:
            self.imports -= 1
            if not self.imports:
                del _blocks[self.handle]
                address_space.unfile(allocation)
            return not self.imports


class _LastUse(Resource):
    """Keeps a chunk mapped until a stream has passed the free of one of its blocks."""

    def __init__(self, context: Context, ticket: Ticket) -> None:
        self._ticket = ticket
        super().__init__(context)

    def _release(self) -> None:
        _let_go_of_chunk(self._ticket)


_blocks: dict[IpcHandle, ImportedBlock] = {}
_chunks: dict[Ticket, Attachment] = {}
_chunk_users: Counter[Ticket] = Counter()


def source_for(gpu: Gpu, properties: PoolProperties) -> SharedSource:
    if properties.handle_types != POSIX_FILE_DESCRIPTOR or properties.kind is not MemoryKind.DEVICE:
        raise CudaError(Status.NOT_SUPPORTED, "pools share only device memory, and only by file descriptor")
    return SharedSource(gpu)


def export_pool(pool: Pool) -> int:
    """A new descriptor of a file that names the pool."""
    contents = _POOL_FILE.pack(_TAG, _identity_of(pool), pool.gpu.device.info.uuid)
    with pages.system_errors():
        descriptor = os.memfd_create("zluda-py pool")
        os.write(descriptor, contents)
    return descriptor


def import_pool(descriptor: int) -> ImportedPool:
    try:
        tag, identity, uuid = _POOL_FILE.unpack(os.pread(descriptor, _POOL_FILE.size, 0))
    except (OSError, OverflowError, struct.error):
        raise CudaError(Status.INVALID_VALUE) from None
    require(tag == _TAG)
    for gpu in gpus.all_gpus():
        if gpu.device.info.uuid == uuid:
            return ImportedPool(gpu, identity)
    raise CudaError(Status.INVALID_VALUE, "the pool's device is not among this process's")


def export_block(address: int) -> IpcHandle:
    allocation = address_space.require(address)
    require(address == allocation.address)
    block = allocation.owner
    if isinstance(block, ImportedBlock):
        return block.handle
    if not isinstance(block, Block) or not isinstance(source := block.pool.source, SharedSource):
        raise CudaError(Status.INVALID_VALUE)
    ticket, offset = source.ticket_of(block.chunk), address - block.chunk.address
    return IpcHandle(Subject.POOL_BLOCK, ticket, source.identity, offset, allocation.size)


def import_block(pool: Pool, data: bytes) -> int:
    try:
        handle = IpcHandle.received(data, Subject.POOL_BLOCK)
        if not isinstance(pool, ImportedPool) or pool.identity != handle.pool:
            raise CudaError(Status.INVALID_VALUE)
        with _lock:
            block = _blocks.get(handle) or ImportedBlock(pool, handle)
            block.imports += 1
            return block.address
    except CudaError as error:
        # The manual gives this call fewer codes than those for IPC handles.
        if error.status is Status.OUT_OF_MEMORY:
            raise
        raise CudaError(Status.INVALID_VALUE, error.message) from None


def _identity_of(pool: Pool) -> bytes:
    if isinstance(pool, ImportedPool):
        return pool.identity
    if not isinstance(pool.source, SharedSource):
        raise CudaError(Status.INVALID_VALUE)
    return pool.source.identity


def _hold_chunk(gpu: Gpu, ticket: Ticket) -> Attachment:
    if ticket not in _chunks:
        _chunks[ticket] = Attachment(gpu, ticket)
    _chunk_users[ticket] += 1
    return _chunks[ticket]


def _let_go_of_chunk(ticket: Ticket) -> None:
    with _lock:
        _chunk_users[ticket] -= 1
        if not _chunk_users[ticket]:
            del _chunk_users[ticket]
            _chunks.pop(ticket).close()
