"""Kernels for the tensor cores, each against a twin written with AMD's builtins."""

import numpy as np

from benchmarks.amd.case import Launch, Shape, case, close_to


def half_matmul(setting):
    side, depth = setting.size(128, 4096), 1024
    a, b = setting.floats(2, side, depth).astype(np.float16)
    expected = a.astype(np.float32) @ b.astype(np.float32).T
    arguments = (np.zeros((side, side), np.float32), a, b, side, depth)
    return Launch(Shape((side // 128, side // 128), 256), arguments, close_to(expected))


@case()
def wmma_matmul(setting):
    return half_matmul(setting)


@case()
def mma_matmul(setting):
    return half_matmul(setting)
