"""The replica's copy of the memory that one launch reaches."""

import contextlib
import ctypes
import mmap
from collections.abc import Iterable, Iterator

import numpy as np

from zluda_py.device import Device
from zluda_py.sharing.pages import libc
from zluda_py.verifying.comparison import Array, Bytes, Piece
from zluda_py.verifying.protocol import Extent

_MAP_FIXED_NOREPLACE = 0x100000

Changes = dict[int, dict[int, Bytes]]  # by region and offset, the chunks that a launch changed


class AddressesTakenError(Exception):
    pass


class Mirror:
    def __init__(self, extents: list[Extent]) -> None:
        """`extents` lists all of the program's memory, in order."""
        self._extents = extents
        self._starts = np.array([each.address for each in extents], np.uint64)
        self._ends = np.array([each.address + each.size for each in extents], np.uint64)
        self._before: dict[int, dict[int, Bytes]] = {}

    def regions_named_by(self, arguments: bytes) -> set[int]:
        """A packed struct may hold a pointer at any offset."""
        data = np.frombuffer(arguments, np.uint8)
        return {region for shift in range(8) for region in self._pointed_at(data[shift:])}

    def take(self, region: int, chunks: Iterable[tuple[int, Bytes]]) -> set[int]:
        """Keeps the region as it is before the launch, and gives those that it leads to."""
        self._before[region] = dict(chunks)
        address, size, joins = self._extents[region]
        found = {
            each for data in self._before[region].values() for each in self._pointed_at(data[-address % 8 :])
        }
        if joins:
            touching = np.flatnonzero((self._starts == address + size) | (self._ends == address)).tolist()
            found.update(each for each in touching if self._extents[each].joins_neighbours)
        return found

    def changes_in(self, region: int, chunks: Iterable[tuple[int, Bytes]]) -> dict[int, Bytes]:
        before = self._before[region]
        return {offset: data.copy() for offset, data in chunks if not _are_equal(data, before[offset])}

    def changes(self) -> Changes:
        """Of the memory that is in place."""
        return {region: self.changes_in(region, self._in_place(region)) for region in self._before}

    def unequal(self, first: Changes, second: Changes) -> Iterator[tuple[int, list[Piece]]]:
        for region, before in self._before.items():
            ours, theirs = first[region], second[region]
            pieces = [
                Piece(
                    offset,
                    before[offset],
                    ours.get(offset, before[offset]),
                    theirs.get(offset, before[offset]),
                )
                for offset in sorted(ours.keys() | theirs.keys())
            ]
            if not all(_are_equal(piece.first, piece.second) for piece in pieces):
                yield region, pieces

    @contextlib.contextmanager
    def placed(self, device: Device) -> Iterator[None]:
        """Puts the memory as it was at the program's addresses, where the device reaches it."""
        with contextlib.ExitStack() as cleanup:
            for start, end in self._spans():
                flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_POPULATE | _MAP_FIXED_NOREPLACE
                if libc.mmap(start, end - start, mmap.PROT_READ | mmap.PROT_WRITE, flags, -1, 0) != start:
                    raise AddressesTakenError
                cleanup.callback(libc.munmap, start, end - start)
                if device.register(start, end - start) != start:
                    raise AddressesTakenError
                cleanup.callback(device.unregister, start)
            for region, before in self._before.items():
                for offset, data in self._in_place(region):
                    data[:] = before[offset]
            yield

    def _in_place(self, region: int) -> Iterator[tuple[int, Bytes]]:
        address, size, _ = self._extents[region]
        memory = np.frombuffer(memoryview((ctypes.c_char * size).from_address(address)), np.uint8)
        return (
            (offset, memory[offset : offset + len(data)]) for offset, data in self._before[region].items()
        )

    def _spans(self) -> list[tuple[int, int]]:
        """Whole pages, which small regions may share."""
        spans: list[tuple[int, int]] = []
        for address, size, _ in (self._extents[region] for region in sorted(self._before)):
            start, end = address & -mmap.PAGESIZE, (address + size + mmap.PAGESIZE - 1) & -mmap.PAGESIZE
            if spans and start <= spans[-1][1]:
                start = spans.pop()[0]
            spans.append((start, end))
        return spans

    def _pointed_at(self, data: Bytes) -> list[int]:
        """Any word may be a pointer. One just past a region's end counts, also where the next one starts."""
        if not self._extents:
            return []
        words = data[: len(data) & -8].view("<u8")
        words = np.unique(words[words - self._starts[0] <= self._ends[-1] - self._starts[0]])
        found: list[int] = []
        for side in ("left", "right"):
            regions: Array = np.maximum(np.searchsorted(self._starts, words, side) - 1, 0)
            found += np.unique(regions[words <= self._ends[regions]]).tolist()
        return found


def _are_equal(a: Bytes, b: Bytes) -> bool:
    return not libc.memcmp(
        ctypes.c_void_p(a.ctypes.data), ctypes.c_void_p(b.ctypes.data), ctypes.c_size_t(len(a))
    )
