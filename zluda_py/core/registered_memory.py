"""The program's own memory, made pinned."""

import threading
from enum import IntFlag

from zluda_py.core import address_space, capture_rules, host_pages
from zluda_py.core.address_space import Owner
from zluda_py.core.context import Context
from zluda_py.core.resources import Resource
from zluda_py.device import MemoryKind
from zluda_py.errors import CudaError, require
from zluda_py.status import Status


class RegisterFlags(IntFlag):
    """All registered memory is portable and mapped."""

    PORTABLE = 1
    DEVICEMAP = 2
    IOMEMORY = 4
    READ_ONLY = 8


class _View(Owner):
    """The memory at the host's address, or at the one that a device gave it."""

    def __init__(self, registration: "_Registration", address: int) -> None:
        self.registration = registration
        self.to_host = registration.address - address
        self.to_device = registration.device_address - address


class _Registration(Resource):
    def __init__(self, context: Context, address: int, size: int) -> None:
        self.address = address
        self.device_address = context.device.register(address, size)
        self._views = [
            address_space.file(start, size, MemoryKind.PINNED, _View(self, start), context.gpu, context)
            for start in {address, self.device_address}
        ]
        super().__init__(context)

    def _release(self) -> None:
        with _lock:
            for view in self._views:
                address_space.unfile(view)
            self.context.device.unregister(self.address)


_lock = threading.RLock()


def register(context: Context, address: int, size: int, flags: RegisterFlags) -> None:
    capture_rules.refuse_unsafe_call()
    require(address and size)
    if flags & (RegisterFlags.IOMEMORY | RegisterFlags.READ_ONLY):
        raise CudaError(Status.NOT_SUPPORTED, "I/O memory and read-only memory cannot be registered")
    with _lock:
        if other := address_space.find_overlap(address, size):
            require(isinstance(other.owner, _View))
            raise CudaError(Status.HOST_MEMORY_ALREADY_REGISTERED)
        host_pages.residency(address, size)  # refuses addresses that are not mapped
        _Registration(context, address, size)


def unregister(address: int) -> None:
    """Waits for the work that might use the memory."""
    capture_rules.refuse_unsafe_call()
    require(address)
    allocation = address_space.find(address)
    if not allocation or not isinstance(allocation.owner, _View):
        require(not allocation)
        raise CudaError(Status.HOST_MEMORY_NOT_REGISTERED)
    registration = allocation.owner.registration
    require(address == registration.address)
    registration.context.synchronize()
    registration.destroy()
