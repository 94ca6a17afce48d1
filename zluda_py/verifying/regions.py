"""The memory that a kernel might reach. It is read only by the device's own copies."""

import threading
import weakref
from typing import NamedTuple

from zluda_py.core import address_space
from zluda_py.core.address_space import Access, Allocation, Notes
from zluda_py.core.context import Context
from zluda_py.verifying.protocol import Extent, NotVerifiedError

_reading = threading.RLock()
_freed: weakref.WeakSet[Notes] = weakref.WeakSet()
_watched: weakref.WeakSet[Notes] = weakref.WeakSet()


class Region(NamedTuple):
    address: int
    size: int
    context: Context
    allocation: Allocation | None  # None for the heap of malloc

    @property
    def extent(self) -> Extent:
        joins = bool(self.allocation and address_space.owner_of(self.allocation).joins_neighbours)
        return Extent(self.address, self.size, joins)

    def read(self, destination: int, offset: int, size: int) -> None:
        with _reading:
            if self.allocation and not _is_kept(self.allocation):
                raise NotVerifiedError("another thread freed memory meanwhile")
            self.context.queues.copy_now(destination, self.address + offset, size)


def all_for(context: Context) -> list[Region]:
    found = [
        Region(each.address, each.size, context, each)
        for each in address_space.everything()
        if each.size and address_space.owner_of(each).access(context.gpu) >= Access.READ
    ]
    if context.heap.extent[0]:
        found.append(Region(*context.heap.extent, context, None))
    return sorted(found, key=lambda region: region.address)


def refuse_aliases(regions: list[Region]) -> None:
    mappings = [each.allocation for each in regions if each.allocation and each.extent.joins_neighbours]
    if len({address_space.owner_of(each).block_id(each) for each in mappings}) < len(mappings):
        raise NotVerifiedError("it reaches memory that is mapped twice")


def _is_kept(allocation: Allocation) -> bool:
    """A stale pointer may lead to memory that another thread is about to free. That then waits for a read."""
    notes = allocation.notes

    def note_free() -> None:
        with _reading:
            _freed.add(notes)

    if notes not in _watched:
        _watched.add(notes)
        address_space.before_free(allocation, note_free)
    return notes not in _freed and address_space.find(allocation.address) is allocation
