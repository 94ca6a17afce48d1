"""Repeats calls, and prints how often each entered Python. With an argument, shortcuts are declined."""

import ctypes
import functools
import itertools
import json
import sys
import time
from ctypes import byref, c_int, c_size_t

from misuse import PRINTING, cuda, make

from zluda_py.core import context, queues
from zluda_py.shim import library

TIMES = 50
COUNTING = b"""
.version 8.0
.target sm_70
.address_size 64
.entry count(.param .b64 total) {
    .reg .b64 %address;
    .reg .pred %null;
    ld.param.b64 %address, [total];
    setp.eq.u64 %null, %address, 0;
    @%null trap;
    red.add.u32 [%address], 1;
    ret;
}
"""


def entries(function, *arguments):
    """Of the later calls, when C has had its lesson."""
    seen = []
    for _ in range(5):
        assert function(*arguments) == 0
    sys.setprofile(lambda frame, event, _: event == "call" and seen.append(frame.f_code.co_name))
    for _ in range(TIMES):
        assert function(*arguments) == 0
    sys.setprofile(None)
    return seen.count("entry")


def load(ptx, name):
    return make(cuda.cuModuleGetFunction, make(cuda.cuModuleLoadData, ptx), name)


if sys.argv[1:]:
    library.callback_address = functools.partial(library.callback_address, around=lambda entry: entry)
runtime = ctypes.CDLL("libcudart.so.13")
assert runtime.cudaSetDevice(0) == 0
stream, event = make(cuda.cuStreamCreate, 0), make(cuda.cuEventCreate, 0)
total, memory = make(cuda.cuMemAllocHost_v2, c_size_t(4)), make(cuda.cuMemAlloc_v2, c_size_t(4))
c_int.from_address(total.value).value = 0
shape = (1, 1, 1, 1, 1, 1, 0, stream)
launch = (cuda.cuLaunchKernel, load(COUNTING, b"count"), *shape, byref(ctypes.pointer(total)), None)

assert cuda.cuStreamBeginCapture_v2(stream, 0) == 0
assert [launch[0](*launch[1:]) for _ in range(3)] == [0, 0, 0]
graph = make(functools.partial(cuda.cuStreamEndCapture, stream))
executable = make(cuda.cuGraphInstantiateWithFlags, graph, c_size_t(0))

calls = [
    (cuda.cuCtxGetCurrent, byref(c_size_t())),
    (runtime.cudaDeviceGetAttribute, byref(c_int()), 10, 0),
    (runtime.cudaSetDevice, 0),
    (runtime.cudaGetLastError,),
    launch,
    (runtime.cudaGraphLaunch, executable, stream),
    (runtime.cudaMemcpyAsync, memory, total, c_size_t(4), 1, stream),
    (runtime.cudaMemsetAsync, memory, 1, c_size_t(4), None),
    (runtime.cudaEventRecord, event, stream),
    (cuda.cuStreamWaitEvent, stream, event, 0),
    (cuda.cuEventSynchronize, event),
    (runtime.cudaDeviceSynchronize,),
    (cuda.cuStreamQuery, None),
]
counts = {call[0].__name__: entries(*call) for call in calls}
in_turn = itertools.cycle([stream, None])
counts["in turn"] = entries(lambda: cuda.cuEventRecord(event, next(in_turn)))
assert c_int.from_address(total.value).value == (1 + 3) * (5 + TIMES)

# A caller that keeps the GIL must not wait in C for a host function, which needs it.
host_function = ctypes.CFUNCTYPE(None, c_size_t)(lambda _: time.sleep(0.001))
synchronize = ctypes.PyDLL("libcuda.so.1").cuStreamSynchronize
for _ in range(5):
    assert cuda.cuLaunchHostFunc(stream, host_function, None) == synchronize(stream) == 0


class Interrupted(queues.Queues):
    """Stands for another thread, which learns to wait while a green context is half made."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        entries(cuda.cuCtxSynchronize)


queues.Queues, finished = Interrupted, []
green = context.current().queues.take_child((0, 1))
green.legacy.queue.call(lambda: finished.append(time.sleep(0.05)))
assert cuda.cuCtxSynchronize() == 0 and finished

counts["printing"] = entries(cuda.cuLaunchKernel, load(PRINTING, b"say"), *shape, None, None)
assert cuda.cuCtxSynchronize() == 0
print(json.dumps(counts))
