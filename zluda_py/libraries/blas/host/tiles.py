"""Divides a result among threads."""

import functools
import math

ALIGNMENT = 16  # of a tile's sides: whole vectors, and whole bytes of a mask of bits
_LEAST_WORK = 1 << 19  # multiplications that repay waking a thread


def parts(size: int, part: int) -> int:
    return -(-size // part)


def side(size: int, count: int) -> int:
    """Of at most `count` parts, of which only the last may be smaller."""
    return parts(parts(size, count), ALIGNMENT) * ALIGNMENT


def useful_threads(work: int, threads: int) -> int:
    return max(1, min(threads, work // _LEAST_WORK))


def spans(size: int, work: int, threads: int) -> list[tuple[int, int]]:
    """The start and the length of each thread's share."""
    length = side(size, useful_threads(work, threads))
    return [(start, min(length, size - start)) for start in range(0, size, length)]


def triangle_side(order: int, threads: int) -> int:
    """Of square tiles. They differ in work, so each thread gets about four."""
    return side(order, math.isqrt(8 * threads) if threads > 1 else 1)


@functools.lru_cache(maxsize=1024)
def shape(
    rows: int, columns: int, batch: int, most_rows: int, most_columns: int, threads: int
) -> tuple[int, int]:
    """The shape with which the busiest thread finishes first.

    Each tile packs its own rows of a and columns of b, so tiles should be few and square.
    """

    def time(shape: tuple[int, int]) -> int:
        height, width = min(shape[0], rows), min(shape[1], columns)
        tiles = parts(rows, height) * parts(columns, width) * batch
        return parts(tiles, threads) * (height * width + ALIGNMENT * (height + width))

    down, across = parts(rows, most_rows), parts(columns, most_columns)
    shapes = (
        (side(rows, down + more_down), side(columns, across + more_across))
        for more_down in range(threads)
        for more_across in range(parts(threads, more_down + 1))
    )
    return min(shapes, key=time)
