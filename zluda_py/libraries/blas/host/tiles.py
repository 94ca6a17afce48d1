"""Divides a result among threads."""

import functools

ALIGNMENT = 16  # of a tile's sides: whole vectors, and whole bytes of a mask of bits
_LEAST_WORK = 1 << 19  # multiplications that repay waking a thread


def parts(size: int, part: int) -> int:
    return -(-size // part)


def side(size: int, count: int) -> int:
    """Of at most `count` parts, of which only the last may be smaller."""
    return parts(parts(size, count), ALIGNMENT) * ALIGNMENT


def useful_threads(work: int, threads: int) -> int:
    return max(1, min(threads, work // _LEAST_WORK))


@functools.lru_cache(maxsize=1024)
def tile_shape(
    rows: int, columns: int, batch: int, most_rows: int, most_columns: int, threads: int
) -> tuple[int, int]:
    """The shape with which the busiest thread finishes first.

    Each tile packs its own rows of a and columns of b, so tiles should be few and square.
    """

    def time(shape: tuple[int, int]) -> int:
        height, width = min(shape[0], rows), min(shape[1], columns)
        tiles = parts(rows, height) * parts(columns, width) * batch
        return parts(tiles, threads) * (height * width + ALIGNMENT * (height + width))

    def sides(size: int, most: int) -> list[int]:
        fewest = parts(size, most)
        return sorted({side(size, count) for count in range(fewest, fewest + threads)}, reverse=True)

    widths = sides(columns, most_columns)
    return min(((height, width) for height in sides(rows, most_rows) for width in widths), key=time)
