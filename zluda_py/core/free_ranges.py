"""The unused parts of a pool's chunks."""

import bisect
from collections.abc import Iterator
from typing import NamedTuple


class Chunk(NamedTuple):
    """Memory that a pool got in one piece. A copy cannot run from one into another, even if they touch."""

    address: int
    size: int


class Range(NamedTuple):
    size: int
    address: int
    chunk: Chunk

    @property
    def end(self) -> int:
        return self.address + self.size


class FreeRanges:
    """Gives out the best fit, and merges neighbours."""

    def __init__(self) -> None:
        self._by_size: list[Range] = []
        self._by_start: dict[int, Range] = {}
        self._by_end: dict[int, Range] = {}
        self.whole_chunks: set[Range] = set()

    def __iter__(self) -> Iterator[Range]:
        """The largest first."""
        return iter(self._by_size[::-1])

    def __len__(self) -> int:
        return len(self._by_size)

    def add(self, free: Range) -> None:
        for other in (self._by_end.get(free.address), self._by_start.get(free.end)):
            if other and other.chunk == free.chunk:
                self.remove(other)
                free = Range(free.size + other.size, min(free.address, other.address), free.chunk)
        bisect.insort(self._by_size, free)
        self._by_start[free.address] = self._by_end[free.end] = free
        if free.size == free.chunk.size:
            self.whole_chunks.add(free)

    def remove(self, free: Range) -> None:
        del self._by_size[bisect.bisect_left(self._by_size, free)]
        del self._by_start[free.address], self._by_end[free.end]
        self.whole_chunks.discard(free)

    def take(self, size: int) -> Range | None:
        index = bisect.bisect_left(self._by_size, (size,))
        if index == len(self._by_size):
            return None
        free = self._by_size[index]
        self.remove(free)
        if free.size > size:
            self.add(Range(free.size - size, free.address + size, free.chunk))
        return Range(size, free.address, free.chunk)

    def absorb(self, other: "FreeRanges") -> None:
        for free in other:
            other.remove(free)
            self.add(free)
