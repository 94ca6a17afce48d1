"""The chunks of a pool that can be shared, as the exporter gets them and as an importer maps them."""

import os
import threading

from zluda_py.core import address_space
from zluda_py.core.gpus import Gpu
from zluda_py.core.ipc_memory import Attachment, Exported
from zluda_py.device import MemoryKind
from zluda_py.errors import CudaError
from zluda_py.sharing import pages
from zluda_py.sharing.pages import Ticket
from zluda_py.status import Status


class SharedSource:
    def __init__(self, gpu: Gpu) -> None:
        self.identity = os.urandom(8)
        self._gpu = gpu

    def ticket_of(self, address: int, size: int) -> Ticket:
        raise NotImplementedError


class DeviceChunks(SharedSource):
    """A chunk is exported when one of its blocks first is."""

    def __init__(self, gpu: Gpu) -> None:
        super().__init__(gpu)
        self._exported: dict[int, Exported] = {}
        self._lock = threading.RLock()

    def obtain(self, size: int) -> int:
        return address_space.obtain(self._gpu, size, MemoryKind.DEVICE)

    def release(self, address: int, size: int) -> None:
        if exported := self._exported.pop(address, None):
            exported.revoke()
        self._gpu.device.free(address, MemoryKind.DEVICE)

    def ticket_of(self, address: int, size: int) -> Ticket:
        with self._lock:
            if address not in self._exported:
                self._exported[address] = Exported(self._gpu, address, size)
            return self._exported[address].ticket


class PinnedPages:
    """Offered pages, mapped as pinned memory."""

    def __init__(self, gpu: Gpu, ticket: Ticket) -> None:
        self.ticket, self.size, self._device = ticket, ticket.size, gpu.device
        self.address = ticket.map()
        try:
            device_address = self._device.register(self.address, self.size)
        except CudaError:
            pages.unmap(self.address, self.size)
            raise
        if device_address != self.address:
            self.close()
            raise CudaError(Status.NOT_SUPPORTED, "this GPU does not reach shared host memory at its address")

    def close(self) -> None:
        self._device.unregister(self.address)
        pages.unmap(self.address, self.size)


class HostChunks(SharedSource):
    def __init__(self, gpu: Gpu) -> None:
        super().__init__(gpu)
        self._chunks: dict[int, PinnedPages] = {}

    def obtain(self, size: int) -> int:
        if size > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
            raise CudaError(Status.OUT_OF_MEMORY)
        ticket = pages.offer(size)
        try:
            chunk = PinnedPages(self._gpu, ticket)
        except CudaError:
            pages.withdraw(ticket)
            raise
        self._chunks[chunk.address] = chunk
        return chunk.address

    def release(self, address: int, size: int) -> None:
        chunk = self._chunks.pop(address)
        chunk.close()
        pages.withdraw(chunk.ticket)

    def ticket_of(self, address: int, size: int) -> Ticket:
        return self._chunks[address].ticket


class ImportedChunk:
    """It stays mapped while any of its blocks is in use."""

    def __init__(self, gpu: Gpu, kind: MemoryKind, ticket: Ticket) -> None:
        self._ticket = ticket
        self._mapped = Attachment(gpu, ticket) if kind is MemoryKind.DEVICE else PinnedPages(gpu, ticket)
        self.address, self.size = self._mapped.address, self._mapped.size
        self.users = 0

    def let_go(self) -> None:
        with _import_lock:
            self.users -= 1
            if not self.users:
                del _imported[self._ticket]
                self._mapped.close()


_import_lock = threading.RLock()
_imported: dict[Ticket, ImportedChunk] = {}


def hold(gpu: Gpu, kind: MemoryKind, ticket: Ticket) -> ImportedChunk:
    with _import_lock:
        chunk = _imported[ticket] = _imported.get(ticket) or ImportedChunk(gpu, kind, ticket)
        chunk.users += 1
        return chunk
