"""Allocations that one process exports and others open."""

import struct
import threading

from zluda_py.core import address_space
from zluda_py.core.address_space import Allocation, Owner
from zluda_py.core.context import Context
from zluda_py.core.gpus import Gpu
from zluda_py.core.ipc_handles import IpcHandle, Subject
from zluda_py.core.resources import Resource
from zluda_py.device import MemoryKind
from zluda_py.errors import CudaError, require
from zluda_py.sharing import pages
from zluda_py.sharing.pages import Ticket
from zluda_py.status import Status

_NOTICE = struct.Struct("=16sQ")  # the backend and the size; the backend's own description follows

_lock = threading.RLock()


class Exported:
    """The ticket leads to a notice that goes with the memory, so a stale handle never reaches the device."""

    def __init__(self, gpu: Gpu, address: int, size: int) -> None:
        self._export = gpu.device.sharing.export_allocation(address, size)
        notice = _NOTICE.pack(_backend_of(gpu), size) + self._export.description
        self.ticket = pages.offer(len(notice), notice)

    def revoke(self) -> None:
        pages.withdraw(self.ticket)
        self._export.revoke()


class Attachment:
    """Another process's allocation, at addresses of ours."""

    def __init__(self, gpu: Gpu, ticket: Ticket) -> None:
        notice = ticket.read()
        backend, self.size = _NOTICE.unpack_from(notice)
        if backend != _backend_of(gpu):
            raise CudaError(Status.MAP_FAILED, "the memory comes from a process on another kind of device")
        self._sharing = gpu.device.sharing
        self.address = self._sharing.open_allocation(notice[_NOTICE.size :])

    def close(self) -> None:
        self._sharing.close_allocation(self.address, self.size)


class OpenedMemory(Resource, Owner):
    def __init__(self, context: Context, ticket: Ticket) -> None:
        self._key = ticket, context.gpu
        attachment = self._attachment = Attachment(context.gpu, ticket)
        self.allocation = address_space.file(
            attachment.address, attachment.size, MemoryKind.DEVICE, self, context.gpu, context
        )
        self.openings = 0
        _opened[self._key] = self
        super().__init__(context)

    def _release(self) -> None:
        del _opened[self._key]
        address_space.unfile(self.allocation)
        self._attachment.close()


_exported: dict[int, Exported] = {}  # by serial
_opened: dict[tuple[Ticket, Gpu], OpenedMemory] = {}


def export(address: int) -> IpcHandle:
    """Any address in an allocation stands for all of it."""
    allocation = address_space.require(address)
    require(address_space.owner_of(allocation).is_ipc_capable)
    with _lock:
        exported = _exported.get(allocation.serial) or _export(allocation)
    return IpcHandle(Subject.MEMORY, exported.ticket)


def open_memory(context: Context, handle: IpcHandle) -> int:
    with _lock:
        opened = _opened.get((handle.ticket, context.gpu)) or OpenedMemory(context, handle.ticket)
        if opened.context is not context:
            raise CudaError(Status.MAP_FAILED, "another context of this device has opened the handle")
        opened.openings += 1
        return opened.allocation.address


def close_memory(address: int) -> None:
    opened = address_space.require(address).owner
    if not isinstance(opened, OpenedMemory) or address != opened.allocation.address:
        raise CudaError(Status.INVALID_VALUE)
    opened.context.synchronize()
    with _lock:
        opened.openings -= 1
        if not opened.openings:
            opened.destroy()


def _export(allocation: Allocation) -> Exported:
    exported = _exported[allocation.serial] = Exported(allocation.gpu, allocation.address, allocation.size)
    address_space.before_free(allocation, lambda: _exported.pop(allocation.serial).revoke())
    return exported


def _backend_of(gpu: Gpu) -> bytes:
    return type(gpu.device.sharing).__name__.encode().ljust(16, b"\0")
