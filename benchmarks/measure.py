"""Times kernels in one runtime, and prints the seconds as JSON: `python -m benchmarks.measure FILE NAME...`

FILE is PTX, for the CUDA driver, or OpenCL C. This may run in a peer's environment, so it needs only numpy.
"""

import ctypes
import json
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.cases import CASES

MIN_RUNS = 5
MIN_SECONDS = 0.4


class Cuda:
    def __init__(self, ptx):
        self._library = ctypes.CDLL("libcuda.so.1")
        self._call("cuInit", 0)
        self._make("cuCtxCreate_v2", 0, 0)
        self._module = self._make("cuModuleLoadData", ptx.encode())

    def kernels(self, name):
        return [self._make("cuModuleGetFunction", self._module, name.encode())]

    def upload(self, array):
        buffer = self._make("cuMemAlloc_v2", ctypes.c_size_t(array.nbytes))
        self._call("cuMemcpyHtoD_v2", buffer, array.ctypes, ctypes.c_size_t(array.nbytes))
        return buffer

    def download(self, buffer, array):
        self._call("cuMemcpyDtoH_v2", array.ctypes, buffer, ctypes.c_size_t(array.nbytes))

    def launcher(self, kernel, case, arguments):
        values = [ctypes.c_int(each) if isinstance(each, int) else each for each in arguments]

        def launch():
            pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
            self._call("cuLaunchKernel", kernel, *case.grid, 1, *case.block, 1, 0, None, pointers, None)
            self._call("cuCtxSynchronize")

        return launch

    def _call(self, function, *arguments):
        if status := getattr(self._library, function)(*arguments):
            sys.exit(f"{function} failed with {status}")

    def _make(self, function, *arguments):
        made = ctypes.c_void_p()
        self._call(function, ctypes.byref(made), *arguments)
        return made


class OpenCl:
    def __init__(self, source):
        import pyopencl

        self._cl = pyopencl
        (platform,) = pyopencl.get_platforms()
        self._context = pyopencl.Context(platform.get_devices(pyopencl.device_type.CPU))
        self._queue = pyopencl.CommandQueue(self._context)
        self._program = pyopencl.Program(self._context, source).build(["-cl-std=CL3.0", "-w"])

    def kernels(self, name):
        return [each for each in self._program.all_kernels() if each.function_name.split("_by_")[0] == name]

    def upload(self, array):
        buffer = self._cl.Buffer(self._context, self._cl.mem_flags.READ_WRITE, array.nbytes)
        self._cl.enqueue_copy(self._queue, buffer, array)
        return buffer

    def download(self, buffer, array):
        self._cl.enqueue_copy(self._queue, array, buffer)

    def launcher(self, kernel, case, arguments):
        kernel.set_args(*(np.int32(each) if isinstance(each, int) else each for each in arguments))
        threads = [blocks * size for blocks, size in zip(case.grid, case.block, strict=True)]
        return lambda: self._cl.enqueue_nd_range_kernel(self._queue, kernel, threads, case.block).wait()


def best_time(runtime, name, kernel, case):
    """The first launch compiles the kernel, and is checked but not timed."""
    arguments = [each if isinstance(each, int) else runtime.upload(each) for each in case.arguments]
    launch = runtime.launcher(kernel, case, arguments)
    launch()
    result = np.empty_like(case.arguments[0])
    runtime.download(arguments[0], result)
    if not case.is_right(result):
        sys.exit(f"{name} gave a wrong result")
    times = []
    while len(times) < MIN_RUNS or sum(times) < MIN_SECONDS:
        start = time.perf_counter()
        launch()
        times.append(time.perf_counter() - start)
    return min(times)


def main(path, *names):
    runtime = (Cuda if path.endswith(".ptx") else OpenCl)(Path(path).read_text())
    seconds = {}
    for name in names:
        case = CASES[name](np.random.default_rng(0))
        seconds[name] = min(best_time(runtime, name, kernel, case) for kernel in runtime.kernels(name))
    print(json.dumps(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
