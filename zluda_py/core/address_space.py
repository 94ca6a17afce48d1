"""Which allocation holds an address. There is one address space, for the host and every context."""

import bisect
import itertools
import threading
from typing import TYPE_CHECKING, NamedTuple

from zluda_py.core.attributes import ALLOCATION_ALIGNMENT
from zluda_py.device import MemoryKind
from zluda_py.errors import CudaError
from zluda_py.status import Status

if TYPE_CHECKING:
    from zluda_py.core.context import Context


class Allocation(NamedTuple):
    address: int
    size: int
    kind: MemoryKind
    context: "Context"
    serial: int  # no two allocations of a process have the same
    owner: object
    padding: int  # bytes before `address` that were allocated only to align it


_serials = itertools.count(1)
_lock = threading.Lock()
_starts: list[int] = []  # sorted
_by_start: dict[int, Allocation] = {}


def allocate(
    context: "Context", size: int, kind: MemoryKind, owner: object, alignment: int = 1
) -> Allocation:
    if kind is MemoryKind.DEVICE and size > context.device.info.total_memory:
        raise CudaError(Status.OUT_OF_MEMORY)
    # An empty variable needs an address of its own too.
    start = context.device.allocate(max(size, 1) + max(alignment - ALLOCATION_ALIGNMENT, 0), kind)
    padding = -start % alignment
    address = start + padding
    allocation = Allocation(address, size, kind, context, next(_serials), owner, padding)
    with _lock:
        bisect.insort(_starts, address)
        _by_start[address] = allocation
    return allocation


def free(allocation: Allocation) -> None:
    """The caller has waited for all work that uses it."""
    with _lock:
        del _starts[bisect.bisect_left(_starts, allocation.address)]
        del _by_start[allocation.address]
    allocation.context.device.free(allocation.address - allocation.padding, allocation.kind)


def find(address: int) -> Allocation | None:
    """None for pageable host memory, and for addresses that are nothing at all."""
    if allocation := _by_start.get(address):
        return allocation
    with _lock:
        index = bisect.bisect_right(_starts, address)
        allocation = _by_start[_starts[index - 1]] if index else None
    return allocation if allocation and address < allocation.address + allocation.size else None


def require(address: int, size: int = 0) -> Allocation:
    """The allocation that holds the whole range."""
    allocation = find(address)
    if allocation is None or address + size > allocation.address + allocation.size:
        raise CudaError(Status.INVALID_VALUE)
    return allocation
