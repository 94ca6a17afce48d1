"""Repeats rounds of calls that undo themselves, and prints those after which our objects have multiplied."""

import ctypes
import gc
from collections import Counter
from ctypes import byref, c_size_t

ROUNDS = 4
PTX = b".version 8.0\n.target sm_70\n.address_size 64\n.entry idle() { ret; }"
cuda = ctypes.CDLL("libcuda.so.1")
nothing = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)


def succeed(*results):
    assert not any(results), results


def make(function, *arguments):
    result = c_size_t()
    succeed(function(byref(result), *arguments))
    return result


def launch(function, stream=None):
    return cuda.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, None, None)


succeed(cuda.cuInit(0))
make(cuda.cuCtxCreate_v2, 0, 0)
library = make(cuda.cuLibraryLoadData, PTX, None, None, 0, None, None, 0)
kernel = make(cuda.cuLibraryGetKernel, library, b"idle")


def streams_with_pool_memory():
    stream = make(cuda.cuStreamCreate, 0)
    memory = make(cuda.cuMemAllocAsync, c_size_t(8), stream)
    succeed(cuda.cuMemFreeAsync(memory, stream), cuda.cuStreamDestroy_v2(stream), cuda.cuCtxSynchronize())


def graphs():
    stream, graph = make(cuda.cuStreamCreate, 0), c_size_t()
    succeed(cuda.cuStreamBeginCapture_v2(stream, 0), launch(kernel, stream))
    memory = make(cuda.cuMemAllocAsync, c_size_t(8), stream)
    succeed(cuda.cuLaunchHostFunc(stream, nothing, None), cuda.cuMemFreeAsync(memory, stream))
    succeed(cuda.cuStreamEndCapture(stream, byref(graph)))
    instance = make(cuda.cuGraphInstantiateWithFlags, graph, c_size_t(0))
    succeed(cuda.cuGraphLaunch(instance, stream), cuda.cuStreamSynchronize(stream))
    succeed(cuda.cuGraphExecDestroy(instance), cuda.cuGraphDestroy(graph), cuda.cuStreamDestroy_v2(stream))


def modules():
    module = make(cuda.cuModuleLoadData, PTX)
    succeed(launch(make(cuda.cuModuleGetFunction, module, b"idle")), cuda.cuModuleUnload(module))


def contexts_that_use_a_library():
    context = make(cuda.cuCtxCreate_v2, 0, 0)
    succeed(launch(kernel), cuda.cuCtxDestroy_v2(context))


def contexts_that_use_a_pool():
    context = make(cuda.cuCtxCreate_v2, 0, 0)
    memory = make(cuda.cuMemAllocAsync, c_size_t(8), None)
    succeed(cuda.cuMemFreeAsync(memory, None), cuda.cuCtxDestroy_v2(context), cuda.cuCtxSynchronize())


def census():
    gc.collect()
    types = Counter(map(type, gc.get_objects()))
    return Counter({kind: count for kind, count in types.items() if "zluda_py" in str(kind.__module__)})


for work in (
    streams_with_pool_memory,
    graphs,
    modules,
    contexts_that_use_a_library,
    contexts_that_use_a_pool,
):
    work()
    before = census()
    for _ in range(ROUNDS):
        work()
    if grown := [kind.__name__ for kind, count in (census() - before).items() if count >= ROUNDS]:
        print(work.__name__, *grown)
