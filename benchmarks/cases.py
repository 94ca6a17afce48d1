"""Each kernel's launch, inputs and right answer. A function here has the name of its kernel."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

STREAM_FLOATS = 1 << 25  # three such arrays are well beyond a cache
STREAMED_BYTES = dict.fromkeys(("vector_add", "strided_triad"), 3 * 4 * STREAM_FLOATS)


class Case(NamedTuple):
    grid: tuple[int, int]
    block: tuple[int, int]
    arguments: tuple  # arrays and 32-bit integers; the first is the result, which starts as zeros
    is_right: Callable[[np.ndarray], bool]


CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def equal_to(expected):
    return lambda result: np.array_equal(result, expected)


def close_to(expected, tolerance):
    return lambda result: np.allclose(result, expected, rtol=0, atol=tolerance)


def small_integers(random, shape):
    """Their sums are exact in any order, fused or not."""
    return random.integers(-8, 8, shape, np.int8).astype(np.float32)


@case
def vector_add(random):
    count = STREAM_FLOATS
    a, b = random.random((2, count), np.float32)
    arguments = (np.zeros_like(a), a, b, count)
    return Case((count // 256, 1), (256, 1), arguments, equal_to(a + b))


@case
def strided_triad(random):
    a, b = small_integers(random, (2, STREAM_FLOATS))
    arguments = (np.zeros_like(a), a, b, STREAM_FLOATS // 4)
    return Case((4096, 1), (256, 1), arguments, equal_to(a + 3 * b))


@case
def stencil(random):
    side = 4096
    field = small_integers(random, (side, side))
    expected = np.zeros_like(field)
    around = field[1:-1, :-2] + field[1:-1, 2:] + field[:-2, 1:-1] + field[2:, 1:-1]
    expected[1:-1, 1:-1] = around / 4 - field[1:-1, 1:-1]
    return Case((side // 32, side // 8), (32, 8), (np.zeros_like(field), field, side), equal_to(expected))


@case
def convolution(random):
    side = 2048
    image, weights = small_integers(random, (side, side)), small_integers(random, (5, 5))
    padded = np.pad(image, 2)
    expected = sum(weight * padded[y : y + side, x : x + side] for (y, x), weight in np.ndenumerate(weights))
    arguments = (np.zeros_like(image), image, weights, side)
    return Case((side // 16, side // 16), (16, 16), arguments, equal_to(expected))


def matmul(random, tile, block, factors=np.float32):
    n = 768
    a, b = small_integers(random, (2, n, n))
    arguments = (np.zeros_like(a), a.astype(factors), b.astype(factors), n)
    return Case((n // tile, n // tile), block, arguments, equal_to(a @ b))


@case
def tiled_matmul(random):
    return matmul(random, 16, (16, 16))


@case
def register_matmul(random):
    return matmul(random, 64, (16, 16))


@case
def mma_matmul(random):
    return matmul(random, 64, (32, 4), np.float16)


@case
def shuffle_reduction(random):
    count = 1 << 25
    values = random.integers(0, 50, count, np.int32)
    arguments = (np.zeros(1, np.int32), values, count)
    return Case((count // 4096, 1), (256, 1), arguments, equal_to([values.sum()]))


@case
def block_scan(random):
    values = random.integers(0, 50, (1 << 15, 256), np.int32)
    return Case((len(values), 1), (256, 1), (np.zeros_like(values), values), equal_to(values.cumsum(1)))


@case
def transpose(random):
    side = 4000
    matrix = random.random((side, side), np.float32)
    return Case((side // 32, side // 32), (32, 8), (np.zeros_like(matrix), matrix, side), equal_to(matrix.T))


@case
def atomic_histogram(random):
    count, items = 1 << 24, 256
    data = random.integers(0, 256, count, np.uint8)
    arguments = (np.zeros(256, np.uint32), data, count, items)
    grid = (count // (256 * items), 1)
    return Case(grid, (256, 1), arguments, equal_to(np.bincount(data)))


@case
def sparse_gather(random):
    rows = 1 << 18
    starts = np.append(0, random.integers(8, 24, rows).cumsum()).astype(np.int32)
    columns = random.integers(0, rows, starts[-1], np.int32)
    values, vector = small_integers(random, len(columns)), small_integers(random, rows)
    expected = np.add.reduceat(values * vector[columns], starts[:-1])
    arguments = (np.zeros_like(vector), starts, columns, values, vector)
    return Case((rows // 256, 1), (256, 1), arguments, equal_to(expected))


@case
def table_lookup(random):
    count, table = 1 << 23, random.random(1 << 16, np.float32)
    indices = random.integers(0, len(table), count, np.int32)
    arguments = (np.zeros(count, np.float32), indices, table)
    return Case((count // 256, 1), (256, 1), arguments, equal_to(table[indices]))


@case
def option_prices(random):
    count, rate, volatility, sampled = 1 << 21, 0.02, 0.3, np.s_[::61]
    inputs = [random.uniform(*span, count).astype(np.float32) for span in ((5, 30), (1, 100), (0.25, 10))]
    spots, strikes, years = (each[sampled].astype(float) for each in inputs)
    normal_below = np.vectorize(lambda x: 0.5 + 0.5 * math.erf(x / math.sqrt(2)))
    spread = volatility * np.sqrt(years)
    d = (np.log(spots / strikes) + (rate + volatility**2 / 2) * years) / spread
    expected = spots * normal_below(d) - strikes * np.exp(-rate * years) * normal_below(d - spread)
    arguments = (np.zeros(count, np.float32), *inputs)
    return Case(
        (count // 256, 1), (256, 1), arguments, lambda calls: close_to(expected, 1e-4)(calls[sampled])
    )


@case
def wave_sum(random):
    count, waves = 1 << 18, 32
    places = random.uniform(-10, 10, count).astype(np.float32)
    expected = sum(np.sin((wave * places).astype(float)) / wave for wave in range(1, waves + 1))
    arguments = (np.zeros_like(places), places, waves)
    return Case((count // 256, 1), (256, 1), arguments, close_to(expected, 1e-5))


@case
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


@case
def common_divisor(random):
    count = 1 << 19
    first, second = random.integers(1, 1 << 30, (2, count), np.uint32)
    first |= 1  # the kernel drops common factors of two
    arguments = (np.zeros_like(first), first, second)
    return Case((count // 256, 1), (256, 1), arguments, equal_to(np.gcd(first, second)))


@case
def softmax(random):
    rows, width = 8192, 1024
    scores = random.uniform(-8, 8, (rows, width)).astype(np.float32)
    powers = np.exp(scores.astype(float))
    expected = powers / powers.sum(1, keepdims=True)
    return Case((1, rows // 8), (32, 8), (np.zeros_like(scores), scores, width), close_to(expected, 1e-7))


@case
def half_polynomial(random):
    pairs = 1 << 22
    points = random.uniform(-1, 1, (pairs, 2)).astype(np.float16)
    coefficients = random.uniform(-1, 1, (8, 2)).astype(np.float16)
    expected = np.zeros(points.shape, np.float32)
    for coefficient in coefficients:
        expected = expected * points + coefficient
    arguments = (np.zeros_like(points), points, coefficients)
    return Case((pairs // 256, 1), (256, 1), arguments, close_to(expected, 0.01))
