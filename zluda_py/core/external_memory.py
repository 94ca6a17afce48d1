"""Memory that comes as a file descriptor from another API, and the buffers that are mapped onto it."""

import mmap
import os

from zluda_py.core import address_space, virtual_memory
from zluda_py.core.address_space import Allocation, Owner
from zluda_py.core.context import Context
from zluda_py.core.resources import Resource
from zluda_py.device import MemoryKind
from zluda_py.errors import CudaError, require
from zluda_py.sharing import Access, pages
from zluda_py.status import Status


class ExternalMemory(Resource):
    """Takes over the descriptor, unless it fails."""

    def __init__(self, context: Context, descriptor: int, size: int) -> None:
        self.memory = virtual_memory.import_(descriptor)
        if not 0 < size <= self.memory.size:
            self.memory.release()
            raise CudaError(Status.INVALID_VALUE)
        self.size = size
        os.close(descriptor)
        super().__init__(context)

    def _release(self) -> None:
        self.memory.release()


class MappedBuffer(Resource, Owner):
    """HIP maps only from the start of the memory, so what lies before the buffer is mapped too."""

    def __init__(self, external: ExternalMemory, offset: int, size: int) -> None:
        require(0 < size <= external.size - offset)
        context, length = external.context, pages.whole_pages(offset + size)
        self._reservation = virtual_memory.Reservation(length, 0, 0)
        start = self._reservation.address
        try:
            self._mapping = virtual_memory.map_memory(start, length, external.memory, unit=mmap.PAGESIZE)
        except CudaError:
            self._reservation.free()
            raise
        self._mapping.grant({context.gpu: Access.READ_WRITE})
        # The program sees the buffer alone.
        address_space.unfile(self._mapping.allocation)
        self.allocation = address_space.file(
            start + offset, size, MemoryKind.DEVICE, self, context.gpu, context
        )
        super().__init__(context)

    def free(self, allocation: Allocation) -> None:
        self.context.synchronize()
        self.destroy()

    def _release(self) -> None:
        address_space.unfile(self.allocation)
        self._mapping.unmap()
        self._reservation.free()
