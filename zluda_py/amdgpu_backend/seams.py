"""Cuts copies and fills where a mapping of virtual memory ends: HIP holds each to the one it starts in."""

import bisect
from collections.abc import Iterator

_ends: list[int] = []  # never changed in place, as other threads search it; `core` maps one range at a time


def add(end: int) -> None:
    global _ends
    _ends = sorted([*_ends, end])


def remove(end: int) -> None:
    global _ends
    _ends = [other for other in _ends if other != end]


def pieces(size: int, *starts: int) -> Iterator[tuple[int, int]]:
    """Gives the offset and size of each part of ranges that are walked together."""
    done = 0
    while done < size:
        length = min(_room(start + done, size - done) for start in starts) if _ends else size - done
        yield done, length
        done += length


def blocks(rows: int, *ends: tuple[int, int]) -> Iterator[tuple[int, int]]:
    """Gives the row and height of each block of rows that no seam crosses. A row that one does is alone."""
    row = 0
    while row < rows:
        height = min(_room(start + row * pitch, (rows - row) * pitch) // pitch for start, pitch in ends)
        yield row, height or 1
        row += height or 1


def _room(address: int, wanted: int) -> int:
    """How many of the wanted bytes come before the next seam."""
    ends = _ends
    index = bisect.bisect_right(ends, address)
    return min(ends[index] - address, wanted) if index < len(ends) else wanted
