"""Kernels whose threads combine their values."""

import numpy as np

from benchmarks.amd.case import Launch, Shape, case, close_to, equal_to


@case()
def block_reduction(setting):
    blocks = setting.size(8, 1 << 17)
    values = setting.floats(blocks, 512)
    arguments = (np.zeros(blocks, np.float32), values, values.size)
    return Launch(Shape(blocks, 256, shared=4 * 256), arguments, close_to(values.sum(1)))


@case()
def warp_reduction(setting):
    count = setting.size(1 << 14, 1 << 26)
    values = setting.random.integers(0, 30, count, np.int32)
    return Launch(Shape(count // 4096, 256), (np.zeros(1, np.int32), values, count), equal_to([values.sum()]))


@case()
def scan(setting):
    values = setting.random.integers(-99, 99, (setting.size(8, 1 << 18), 256), np.int32)
    return Launch(Shape(*values.shape), (np.zeros_like(values), values), equal_to(values.cumsum(1, np.int32)))


@case()
def histogram(setting):
    count = setting.size(1 << 15, 1 << 27)
    data = setting.random.integers(0, 256, count, np.uint8)
    arguments = (np.zeros(256, np.uint32), data, count)
    return Launch(Shape(count // 16384, 256), arguments, equal_to(np.bincount(data)))
