"""Memory that a program allocates and frees."""

from enum import IntEnum, IntFlag

from zluda_py.core import address_space
from zluda_py.core.address_space import Allocation
from zluda_py.core.context import Context
from zluda_py.core.resources import Resource
from zluda_py.device import MemoryKind
from zluda_py.errors import CudaError
from zluda_py.status import Status

DEVICE_KINDS = (MemoryKind.DEVICE, MemoryKind.MANAGED)
HOST_KINDS = (MemoryKind.PINNED,)


class PinnedFlags(IntFlag):
    """All pinned memory is portable and mapped, and write-combining is a hint."""

    DEFAULT = 0
    PORTABLE = 1
    DEVICEMAP = 2
    WRITECOMBINED = 4


class AttachFlags(IntEnum):
    """Host and device may both use managed memory at any time, so the choice changes nothing."""

    GLOBAL = 1
    HOST = 2


class Buffer(Resource):
    def __init__(
        self, context: Context, size: int, kind: MemoryKind, flags: PinnedFlags = PinnedFlags.DEFAULT
    ) -> None:
        if not size:
            raise CudaError(Status.INVALID_VALUE)
        self.flags = flags
        self._allocation = address_space.allocate(context, size, kind, owner=self)
        self.address = self._allocation.address
        super().__init__(context)

    def _release(self) -> None:
        address_space.free(self._allocation)


def allocate_pinned(context: Context, size: int, flags: PinnedFlags = PinnedFlags.DEFAULT) -> int:
    return Buffer(context, size, MemoryKind.PINNED, flags).address if size else 0


def free(address: int, kinds: tuple[MemoryKind, ...]) -> None:
    """Waits for the work that might use the memory. Freeing null does nothing."""
    if not address:
        return
    allocation = address_space.require(address)
    buffer = allocation.owner
    if not isinstance(buffer, Buffer) or address != allocation.address or allocation.kind not in kinds:
        raise CudaError(Status.INVALID_VALUE)
    buffer.context.synchronize()
    buffer.destroy()


def pinned_flags(address: int) -> PinnedFlags:
    buffer = _host_visible(address).owner
    if not isinstance(buffer, Buffer):
        raise CudaError(Status.INVALID_VALUE)
    return buffer.flags | PinnedFlags.DEVICEMAP


def device_pointer(host_address: int, flags: int) -> int:
    if flags:
        raise CudaError(Status.INVALID_VALUE)
    _host_visible(host_address)
    return host_address


def _host_visible(address: int) -> Allocation:
    allocation = address_space.require(address)
    if allocation.kind is MemoryKind.DEVICE:
        raise CudaError(Status.INVALID_VALUE)
    return allocation
