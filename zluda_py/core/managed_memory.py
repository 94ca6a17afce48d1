"""Advice and prefetches for managed memory. We keep them page by page for those who ask, and move nothing."""

import bisect
import mmap
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import Generic, TypeVar

from zluda_py.core import address_space, host_pages
from zluda_py.core.address_space import Allocation
from zluda_py.core.locations import HOST, HOST_NUMA_NODE, NOWHERE, Location, LocationType
from zluda_py.core.pools import Block
from zluda_py.core.streams import Stream
from zluda_py.device import MemoryKind
from zluda_py.errors import require

T = TypeVar("T")


class Advice(IntEnum):
    SET_READ_MOSTLY = 1
    UNSET_READ_MOSTLY = 2
    SET_PREFERRED_LOCATION = 3
    UNSET_PREFERRED_LOCATION = 4
    SET_ACCESSED_BY = 5
    UNSET_ACCESSED_BY = 6

    @property
    def takes_location(self) -> bool:
        return self is Advice.SET_PREFERRED_LOCATION or self >= Advice.SET_ACCESSED_BY


class Attachment(IntEnum):
    GLOBAL = 1
    HOST = 2
    SINGLE = 4


class PageValues(Generic[T]):
    """A value for every page, kept as runs."""

    def __init__(self, value: T) -> None:
        self._starts = [0]
        self._values = [value]

    def set(self, pages: range, value: T) -> None:
        with _lock:
            first, last = (
                bisect.bisect_left(self._starts, pages.start),
                bisect.bisect(self._starts, pages.stop),
            )
            self._values[first:last] = value, self._values[last - 1]
            self._starts[first:last] = pages.start, pages.stop

    def common(self, pages: range, otherwise: T) -> T:
        with _lock:
            first, last = (
                bisect.bisect(self._starts, pages.start),
                bisect.bisect_left(self._starts, pages.stop),
            )
            values = {*self._values[first - 1 : last]}
        return values.pop() if len(values) == 1 else otherwise


class Hints:
    def __init__(self, preferred: Location) -> None:
        self.read_mostly = PageValues(False)
        self.preferred = PageValues(preferred)
        self.prefetched = PageValues(NOWHERE)
        self.accessed_by: dict[Location, PageValues[bool]] = defaultdict(lambda: PageValues(False))


class Span:
    """The pages that hold some bytes of a managed allocation."""

    def __init__(self, address: int, size: int) -> None:
        require(size)
        allocation = _managed(address, size)
        owner, notes = allocation.owner, allocation.notes
        with _lock:
            notes.hints = notes.hints or Hints(
                owner.pool.properties.location if isinstance(owner, Block) else NOWHERE
            )
        self._hints = notes.hints
        self._pages = host_pages.pages_of(address, size)

    @property
    def read_mostly(self) -> bool:
        return self._hints.read_mostly.common(self._pages, False)

    @property
    def preferred(self) -> Location:
        return self._hints.preferred.common(self._pages, NOWHERE)

    @property
    def prefetched(self) -> Location:
        return self._hints.prefetched.common(self._pages, NOWHERE)

    @property
    def accessed_by(self) -> list[Location]:
        users = list(self._hints.accessed_by.items())
        return sorted(user for user, pages in users if pages.common(self._pages, False))

    def advise(self, advice: Advice, location: Location) -> None:
        match advice:
            case Advice.SET_READ_MOSTLY | Advice.UNSET_READ_MOSTLY:
                self._hints.read_mostly.set(self._pages, advice is Advice.SET_READ_MOSTLY)
            case Advice.SET_PREFERRED_LOCATION:
                self._hints.preferred.set(self._pages, _definite(location))
            case Advice.UNSET_PREFERRED_LOCATION:
                self._hints.preferred.set(self._pages, NOWHERE)
            case Advice.SET_ACCESSED_BY | Advice.UNSET_ACCESSED_BY:
                require(location.type in (LocationType.DEVICE, LocationType.HOST))
                self._hints.accessed_by[location].set(self._pages, advice is Advice.SET_ACCESSED_BY)

    def note_prefetch(self, location: Location) -> None:
        self._hints.prefetched.set(self._pages, location)


_lock = threading.RLock()


def prefetch(stream: Stream, spans: Sequence[Span], locations: Sequence[Location]) -> None:
    targets = [_definite(location) for location in locations]
    stream.context.require_usable()
    for span, target in zip(spans, targets, strict=True):
        span.note_prefetch(target)


def attach(stream: Stream, address: int, size: int, attachment: Attachment) -> None:
    """Every stream and the host may use managed memory at any time, so there is only the call to check."""
    stream.context.require_usable()
    stream.refuse_capture()
    allocation = _managed(address, size)
    require(address == allocation.address and size in (0, allocation.size))
    require(attachment is not Attachment.SINGLE or stream is not stream.scope.legacy_stream)


def residences(address: int, size: int, region: int, stride: int) -> Iterator[Location]:
    """For each region of managed or pageable memory, where most of the pages that `stride` meets are now."""
    require(0 < region <= size and stride <= region)
    if address_space.find(address):
        _managed(address, size)
    else:
        require(not address_space.find_overlap(address, size))
    resident, first_page = host_pages.residency(address, size), address // mmap.PAGESIZE
    for start in range(address, address + size, region):
        pages = host_pages.pages_of(start, min(region, address + size - start))
        samples = resident[pages.start - first_page : pages.stop - first_page : stride // mmap.PAGESIZE or 1]
        yield HOST if 2 * samples.count(1) >= len(samples) else NOWHERE


def _managed(address: int, size: int) -> Allocation:
    allocation = address_space.require(address, size)
    require(allocation.kind is MemoryKind.MANAGED)
    return allocation


def _definite(location: Location) -> Location:
    require(location != NOWHERE)
    if location.type is LocationType.HOST_NUMA_CURRENT:
        return Location(LocationType.HOST_NUMA, HOST_NUMA_NODE)
    return location
