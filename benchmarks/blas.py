"""Times matrix products on the CPU device, through cuBLAS, beside numpy's in single precision."""

import argparse
import ctypes
import math
import os
import sys
import time
from typing import NamedTuple

import numpy as np
from cuda.bindings import driver
from rich.console import Console
from rich.table import Table

DATA_TYPES = {"f32": 0, "f16": 2, "bf16": 14}
COMPUTE_32F, DEFAULT_ALGORITHM = 68, -1
SETTLING_SECONDS = 0.2  # numpy's threads spin for a while after a product


class Case(NamedTuple):
    purpose: str
    type: str
    transposes: str
    m: int
    n: int
    k: int
    batch: int = 1


CASES = [
    Case("square", "f32", "NN", 2048, 2048, 2048),
    Case("GPT-2, gradient of an input", "f32", "NN", 768, 256, 3072),
    Case("GPT-2, gradient of a weight", "f32", "NT", 768, 3072, 256),
    Case("GPT-2, attention", "f32", "TN", 64, 64, 64, batch=48),
    Case("GPT-2, forward", "bf16", "TN", 3072, 256, 768),
    Case("a prompt", "f16", "TN", 1536, 512, 576),
    Case("one token", "f16", "TN", 49152, 1, 576),
]


def require(status):
    if status:
        sys.exit(f"A call failed with status {status}.")


def on_device(array):
    status, address = driver.cuMemAlloc(array.nbytes)
    require(status)
    require(*driver.cuMemcpyHtoD(address, array, array.nbytes))
    return int(address)


def stored_as(values, type):
    if type == "bf16":
        return (values.view(np.uint32) >> 16).astype(np.uint16)
    return values.astype(np.float16 if type == "f16" else np.float32)


def best_seconds(functions, rounds):
    """They take turns, so that a busy spell on the machine does not fall on one alone."""
    best = [math.inf] * len(functions)
    for _ in range(rounds):
        for index, function in enumerate(functions):
            time.sleep(SETTLING_SECONDS)
            for _ in range(5):
                start = time.perf_counter()
                function()
                best[index] = min(best[index], time.perf_counter() - start)
    return best


def measure(cublas, handle, case, rounds):
    """Small whole numbers make every sum exact, so the results must be equal."""
    _, type, transposes, m, n, k, batch = case
    random, flags, operands, arguments = np.random.default_rng(0), [], [], []
    for letter, rows, columns in zip(transposes, (m, k), (k, n), strict=True):
        shape = (batch, rows, columns) if letter == "T" else (batch, columns, rows)
        values = random.integers(-8, 9, shape).astype(np.float32)
        flags.append(int(letter == "T"))
        operands.append(values.swapaxes(1, 2) if letter == "T" else values)
        address = ctypes.c_void_p(on_device(stored_as(values, type)))
        arguments += [address, DATA_TYPES[type], shape[2], ctypes.c_int64(rows * columns)]
    expected, result = np.zeros((2, batch, n, m), np.float32)
    c = on_device(result)
    one, zero = (ctypes.byref(ctypes.c_float(value)) for value in (1, 0))
    arguments += [zero, ctypes.c_void_p(c), DATA_TYPES["f32"], m, ctypes.c_int64(m * n), batch, COMPUTE_32F]

    def ours():
        require(
            cublas.cublasGemmStridedBatchedEx(handle, *flags, m, n, k, one, *arguments, DEFAULT_ALGORITHM)
        )
        require(*driver.cuCtxSynchronize())

    seconds = best_seconds([ours, lambda: np.matmul(*reversed(operands), out=expected)], rounds)
    require(*driver.cuMemcpyDtoH(result, c, result.nbytes))
    if not np.array_equal(result, expected):
        sys.exit(f"The result of {case} is wrong.")
    return [2e-9 * m * n * k * batch / each for each in seconds]


def main():
    parser = argparse.ArgumentParser(
        "zluda-py run --device cpu -- python -m benchmarks.blas", description=__doc__
    )
    parser.add_argument("--rounds", type=int, default=4)
    rounds = parser.parse_args().rounds
    require(*driver.cuInit(0))
    require(*driver.cuCtxSetCurrent(driver.cuDevicePrimaryCtxRetain(0)[1]))
    cublas, handle = ctypes.CDLL("libcublas.so.13"), ctypes.c_void_p()
    require(cublas.cublasCreate_v2(ctypes.byref(handle)))

    caption = f"GFLOP/s on {len(os.sched_getaffinity(0))} threads; numpy {np.__version__}"
    table = Table("product", "type", "m, n, k", "zluda-py", "numpy", "ratio", caption=caption)
    for case in CASES:
        ours, numpys = measure(cublas, handle, case, rounds)
        shape = f"{case.transposes} {case.m}, {case.n}, {case.k}" + f" ({case.batch} of them)" * (
            case.batch > 1
        )
        table.add_row(case.purpose, case.type, shape, f"{ours:.0f}", f"{numpys:.0f}", f"{ours / numpys:.2f}x")
    Console(width=120).print(table)


if __name__ == "__main__":
    main()
