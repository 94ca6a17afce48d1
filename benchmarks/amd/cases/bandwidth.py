"""Kernels that mostly move memory."""

import numpy as np

from benchmarks.amd.case import Launch, Shape, case, close_to, equal_to


@case()
def saxpy(setting):
    count = setting.size(1 << 12, 1 << 26) - 5
    x, y = setting.floats(2, count)
    return Launch(Shape(count // 256 + 1, 256), (y, x, 1.5, count), close_to(1.5 * x + y))


@case()
def triad(setting):
    count = setting.size(1 << 13, 1 << 24)
    a, b = setting.floats(2, count, 4)
    return Launch(Shape(count // 2048, 256), (np.zeros_like(a), a, b, 3.0, count), close_to(a + 3 * b))


@case()
def stencil(setting):
    depth, side = 64, setting.size(32, 1024)
    heat = setting.floats(depth, side, side)
    inner, expected = np.s_[1:-1, 1:-1, 1:-1], np.zeros_like(heat)
    around = sum(np.roll(heat, step, axis)[inner] for axis in range(3) for step in (-1, 1))
    expected[inner] = 0.4 * heat[inner] + 0.1 * around
    arguments = (np.zeros_like(heat), heat, side, side, depth)
    return Launch(Shape((side // 32, side // 8), (32, 8)), arguments, close_to(expected))


@case()
def transpose(setting):
    height, width = setting.size((96, 128), (6144, 8192))
    matrix = setting.floats(height, width)
    arguments = (np.zeros((width, height), np.float32), matrix, width, height)
    return Launch(Shape((width // 32, height // 32), (32, 8)), arguments, equal_to(matrix.T))


@case()
def sparse_gather(setting):
    rows = setting.size(1 << 10, 1 << 20)
    starts = np.cumsum([0, *setting.random.integers(1, 40, rows)], dtype=np.int32)
    columns = setting.random.integers(0, rows, starts[-1], np.int32)
    values, x = setting.floats(starts[-1]), setting.floats(rows)
    expected = np.add.reduceat(values * x[columns], starts[:-1])
    arguments = (np.zeros_like(x), starts, columns, values, x, rows)
    return Launch(Shape(rows // 128, 128), arguments, close_to(expected))
