"""Hard uses of the libraries, for which CUDA promises less than we do. The argument names one."""

import ctypes
import itertools
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_size_t

from zluda_py.shim import shortcuts
from zluda_py.status import Status

cuda = ctypes.CDLL("libcuda.so.1")

PRINTING = rb"""
.version 8.0
.target sm_70
.address_size 64
.extern .func (.param .b32 r) vprintf (.param .b64 f, .param .b64 a);
.global .b8 format[3] = {120, 10, 0};
.entry say() {
    .reg .b64 %address;
    cvta.global.u64 %address, format;
    { .param .b64 f; .param .b64 a; .param .b32 r;
      st.param.b64 [f], %address; st.param.b64 [a], 0; call.uni (r), vprintf, (f, a); }
    ret;
}
"""


def make(function, *arguments):
    result = c_size_t()
    assert function(byref(result), *arguments) == 0
    return result


def launch(function, blocks=1, threads=1, stream=None):
    return cuda.cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, None, None)


def start():
    assert cuda.cuInit(0) == 0
    context = make(cuda.cuCtxCreate_v2, 0, 0)
    module = make(cuda.cuModuleLoadData, PRINTING)
    return context, module, make(cuda.cuModuleGetFunction, module, b"say")


def stale_handles():
    context, module, function = start()
    stream, event = make(cuda.cuStreamCreate, 0), make(cuda.cuEventCreate, 0)
    assert cuda.cuStreamQuery(event) == cuda.cuEventQuery(c_size_t(0xBAD0)) == Status.INVALID_HANDLE
    assert cuda.cuModuleUnload(module) == 0
    assert launch(function) == cuda.cuModuleUnload(module) == Status.INVALID_HANDLE
    assert cuda.cuCtxDestroy_v2(context) == 0
    assert cuda.cuStreamQuery(stream) == cuda.cuEventDestroy_v2(event) == Status.INVALID_HANDLE
    assert cuda.cuCtxSetCurrent(context) == cuda.cuCtxDestroy_v2(context) == Status.INVALID_CONTEXT


def printing_from_many_threads():
    context, _, function = start()

    def work(index):
        stream = c_size_t(1 + index % 2)  # the legacy stream, or the thread's own
        assert cuda.cuCtxSetCurrent(context) == launch(function, 1, 32, stream) == 0
        assert cuda.cuStreamSynchronize(stream) == 0

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(40)))


def freeing_from_finalisers():
    """A profiler stands in for the garbage collector, and interrupts each of our inner calls in turn."""
    function = start()[2]
    assert launch(function) == cuda.cuCtxSynchronize() == 0
    garbage = []

    def interrupt(frame, event, argument):
        if event == "call" and "zluda_py/core" in frame.f_code.co_filename and next(countdown) == 0:
            assert cuda.cuMemFree_v2(garbage.pop()) == 0

    rounds = 0
    while not garbage:
        garbage.append(make(cuda.cuMemAlloc_v2, c_size_t(64)))
        countdown = itertools.count(rounds, -1)
        shortcuts.forget()
        sys.setprofile(interrupt)
        # The second teaches C, which does the third.
        assert launch(function) == launch(function) == launch(function) == cuda.cuStreamSynchronize(None) == 0
        sys.setprofile(None)
        rounds += 1
    print(3 * rounds + 1)


def printing_too_much():
    function = start()[2]
    assert cuda.cuCtxSetLimit(1, ctypes.c_size_t(1000)) == 0  # printf's buffer: 62 records of 16 bytes
    for _ in range(2):
        assert launch(function, 2, 50) == cuda.cuCtxSynchronize() == 0


if __name__ == "__main__":
    globals()[sys.argv[1]]()
