"""Each kernel's launch, inputs and right answer. A function here has the name of its kernel."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Case(NamedTuple):
    grid: tuple[int, int]
    block: tuple[int, int]
    arguments: tuple  # arrays and 32-bit integers; the first is the result, which starts as zeros
    is_right: Callable[[np.ndarray], bool]


def vector_add(random):
    count = 1 << 24
    a, b = random.random((2, count), np.float32)
    arguments = (np.zeros_like(a), a, b, count)
    return Case((count // 256, 1), (256, 1), arguments, lambda total: np.array_equal(total, a + b))


def tiled_matmul(random):
    n = 768
    a, b = random.integers(-8, 8, (2, n, n)).astype(np.float32)  # every sum is exact, in any order
    arguments = (np.zeros_like(a), a, b, n)
    return Case((n // 16, n // 16), (16, 16), arguments, lambda product: np.array_equal(product, a @ b))


def shuffle_reduction(random):
    count = 1 << 25
    values = random.integers(0, 50, count, np.int32)
    arguments = (np.zeros(1, np.int32), values, count)
    return Case((count // 4096, 1), (256, 1), arguments, lambda total: total[0] == values.sum())


def atomic_histogram(random):
    count, items = 1 << 24, 256
    data = random.integers(0, 256, count, np.uint8)
    arguments = (np.zeros(256, np.uint32), data, count, items)
    grid = (count // (256 * items), 1)
    return Case(grid, (256, 1), arguments, lambda bins: np.array_equal(bins, np.bincount(data)))


def mandelbrot(random):
    side, limit, sampled = 1536, 256, np.s_[::7, ::3]

    def is_right(steps):
        """Compilers may fuse different multiplications, which moves a few points on the set's edge."""
        y, x = np.mgrid[:side, :side] * (3 / side)
        c = (x - 2 + 1j * (y - 1.5))[sampled]
        z, expected = np.zeros_like(c), np.zeros(c.shape, int)
        for _ in range(limit):
            inside = abs(z) <= 2
            expected += inside
            z[inside] = z[inside] ** 2 + c[inside]
        return np.mean(steps[sampled] == expected) > 0.995

    return Case((side // 16, side // 16), (16, 16), (np.zeros((side, side), np.int32), side, limit), is_right)


CASES = {
    case.__name__: case
    for case in (vector_add, tiled_matmul, shuffle_reduction, atomic_histogram, mandelbrot)
}
