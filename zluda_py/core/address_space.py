"""Which allocation holds an address. There is one address space, for the host and every context.

An allocation is filed under its landmarks: its start, and the multiples within it of a spacing that suits its
size. Any address in it is next to one of those. So no operation takes a lock, or slows as allocations add up.
"""

import itertools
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
_by_landmark: dict[int, Allocation] = {}
_spacings: set[int] = set()  # all that have been used


def allocate(
    context: "Context", size: int, kind: MemoryKind, owner: object, alignment: int = 1
) -> Allocation:
    if kind is MemoryKind.DEVICE and size > context.device.info.total_memory:
        raise CudaError(Status.OUT_OF_MEMORY)
    # An empty variable needs an address of its own too.
    start = context.device.allocate(max(size, 1) + max(alignment - ALLOCATION_ALIGNMENT, 0), kind)
    padding = -start % alignment
    allocation = Allocation(start + padding, size, kind, context, next(_serials), owner, padding)
    _spacings.add(_spacing(size))
    _by_landmark.update(dict.fromkeys(_landmarks(allocation), allocation))
    return allocation


def free(allocation: Allocation) -> None:
    """The caller has waited for all work that uses it."""
    for landmark in _landmarks(allocation):
        del _by_landmark[landmark]
    allocation.context.device.free(allocation.address - allocation.padding, allocation.kind)


def find(address: int) -> Allocation | None:
    """None for pageable host memory, and for addresses that are nothing at all."""
    if allocation := _by_landmark.get(address):
        return allocation
    for spacing in tuple(_spacings):
        allocation = _by_landmark.get(address - address % spacing)
        if allocation and address < allocation.address + allocation.size:
            return allocation
        allocation = _by_landmark.get(address - address % spacing + spacing)
        if allocation and address >= allocation.address:
            return allocation
    return None


def require(address: int, size: int = 0) -> Allocation:
    """The allocation that holds the whole range."""
    allocation = find(address)
    if allocation is None or address + size > allocation.address + allocation.size:
        raise CudaError(Status.INVALID_VALUE)
    return allocation


def _spacing(size: int) -> int:
    """The largest power of 16 that is at most `size`."""
    return 1 << (max(size, 1).bit_length() - 1) // 4 * 4


def _landmarks(allocation: Allocation) -> set[int]:
    start, spacing = allocation.address, _spacing(allocation.size)
    return {start, *range(start + -start % spacing, start + allocation.size, spacing)}
