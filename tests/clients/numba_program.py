"""Uses Numba-CUDA as its users do. Prints the name of each check that passes."""

import warnings

import numpy as np
from numba import cuda, float32

warnings.simplefilter("ignore", cuda.core.errors.NumbaPerformanceWarning)

BLOCK = 64


def block_sums_on_a_stream():
    @cuda.jit
    def add_up(values, total):
        partial, thread = cuda.shared.array(BLOCK, float32), cuda.threadIdx.x
        partial[thread] = values[cuda.grid(1)]
        step = BLOCK // 2
        while step:
            cuda.syncthreads()
            if thread < step:
                partial[thread] += partial[thread + step]
            step //= 2
        if thread == 0:
            cuda.atomic.add(total, 0, partial[0])

    stream, values = cuda.stream(), np.arange(4 * BLOCK, dtype=np.float32)
    total = cuda.to_device(np.zeros(1, np.float32), stream)
    add_up[4, BLOCK, stream](cuda.to_device(values, stream), total)
    result = total.copy_to_host(stream=stream)
    stream.synchronize()
    assert result[0] == values.sum()


def linked_cuda_c():
    source = 'extern "C" __device__ int triple(int *result, int x) { *result = 3 * x; return 0; }'
    triple = cuda.declare_device("triple", "int32(int32)", link=cuda.CUSource(source))

    @cuda.jit(lto=False)
    def apply(values):
        values[cuda.grid(1)] = triple(values[cuda.grid(1)])

    values = np.arange(BLOCK, dtype=np.int32)
    apply[1, BLOCK](values)
    assert values.tolist() == list(range(0, 3 * BLOCK, 3))


def grid_barrier():
    @cuda.jit
    def mirror_rows(rows):
        column, grid = cuda.grid(1), cuda.cg.this_grid()
        for row in range(1, len(rows)):
            rows[row, column] = rows[row - 1, -1 - column] + 1
            grid.sync()

    rows = np.zeros((6, 2 * BLOCK), np.int32)
    rows[0] = np.arange(2 * BLOCK)
    mirror_rows[2, BLOCK](rows)
    assert (rows[1:] == rows[:-1, ::-1] + 1).all()


def exception_in_a_kernel():
    @cuda.jit(debug=True, opt=False)
    def refuse(values):
        if values[cuda.grid(1)] == 5:
            raise ValueError("five")

    try:
        refuse[1, 8](np.arange(8))
    except ValueError as error:
        assert str(error).endswith("tid=[0, 0, 5] ctaid=[0, 0, 0]: five")
    else:
        raise AssertionError("the kernel raised nothing")


for check in (block_sums_on_a_stream, linked_cuda_c, grid_barrier, exception_in_a_kernel):
    check()
    print(check.__name__)
