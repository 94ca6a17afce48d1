"""A program for test_streams.py: cuBLAS among kernels and in graphs, beside numpy's OpenBLAS."""

import ctypes
import os
import threading
from pathlib import Path

import numpy as np
from cuda.bindings import driver

N = 192
DOUBLING = b""".version 8.0
.target sm_80
.address_size 64
.visible .entry twice(.param .u64 values)
{
    .reg .b32 %r<3>; .reg .b64 %at; .reg .f32 %f;
    mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x; mad.lo.u32 %r0, %r0, %r1, %r2;
    ld.param.u64 %at, [values]; mad.wide.u32 %at, %r0, 4, %at;
    ld.global.f32 %f, [%at]; add.f32 %f, %f, %f; st.global.f32 [%at], %f;
    ret;
}
"""


def ok(answer):
    status, *results = answer
    assert status == 0, status
    return results[0] if len(results) == 1 else results


def managed(shape, dtype):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    address = int(ok(driver.cuMemAllocManaged(size, 1)))
    return np.frombuffer((ctypes.c_char * size).from_address(address), dtype).reshape(shape)


def pointer(array):
    return ctypes.c_void_p(array.ctypes.data)


def other_threads():
    """How many threads are not the device's, whose names say so."""
    return sum("zluda" not in path.read_text() for path in Path("/proc/self/task").glob("*/comm"))


ok(driver.cuInit(0))
ok(driver.cuCtxSetCurrent(ok(driver.cuDevicePrimaryCtxRetain(0))))
stream = ok(driver.cuStreamCreate(1))
twice = ok(driver.cuModuleGetFunction(ok(driver.cuModuleLoadData(DOUBLING)), b"twice"))
cublas, cudart, handle = ctypes.CDLL("libcublas.so.13"), ctypes.CDLL("libcudart.so.13"), ctypes.c_void_p()
assert cublas.cublasCreate_v2(ctypes.byref(handle)) == 0
assert cublas.cublasSetStream_v2(handle, ctypes.c_void_p(int(stream))) == 0
assert cublas.cublasSetPointerMode_v2(handle, 1) == 0

a, b, c, other = managed((4, N, N), np.float32)
factors, pointers = managed(2, np.float32), managed(3, np.uint64)
a[:], b[:] = np.random.default_rng(0).integers(-4, 5, (2, N, N))
factors[:] = 1, 0
pointers[:] = [each.ctypes.data for each in (a, b, c)]


def double(array):
    arguments = ((array.ctypes.data,), (ctypes.c_void_p,))
    ok(driver.cuLaunchKernel(twice, N, 1, 1, N, 1, 1, 0, stream, arguments, 0))


def multiply(transpose=0):
    """c = b a, as numpy sees them."""
    first, second, third = (pointer(pointers[index:]) for index in range(3))
    sizes, alpha, beta = (N, N, N), pointer(factors), pointer(factors[1:])
    status = cublas.cublasSgemmBatched(
        handle, transpose, 0, *sizes, alpha, first, N, second, N, beta, third, N, 1
    )
    assert status == 0


def captured(transpose=0):
    ok(driver.cuStreamBeginCapture(stream, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL))
    multiply(transpose)
    double(c)
    return ok(driver.cuStreamEndCapture(stream))


def replay(executable):
    ok(driver.cuGraphLaunch(executable, stream))
    ok(driver.cuStreamSynchronize(stream))


def it_starts_no_threads_and_leaves_numpys_blas_alone():
    double(other)
    expected, before, allowed = b @ a, other_threads(), os.sched_getaffinity(0)
    multiply()
    ok(driver.cuStreamSynchronize(stream))
    assert (c == expected).all() and (b @ a == expected).all()
    assert (other_threads(), os.sched_getaffinity(0)) == (before, allowed)
    assert not hasattr(ctypes.CDLL(None), "scipy_cblas_sgemm")


def it_waits_its_turn_and_the_caller_does_not():
    expected, released = 4 * b @ a, threading.Event()
    hold = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: released.wait())
    assert cudart.cudaLaunchHostFunc(ctypes.c_void_p(int(stream)), hold, None) == 0
    c[:] = 0
    double(a)
    multiply()
    double(c)
    untouched = not c.any()
    released.set()
    ok(driver.cuStreamSynchronize(stream))
    assert untouched and (c == expected).all()


def a_replay_reads_factors_and_pointers_afresh():
    c[:] = 0
    graph = captured()
    executable = ok(driver.cuGraphInstantiate(ok(driver.cuGraphClone(graph)), 0))
    assert not c.any()
    replay(executable)
    assert (c == 2 * b @ a).all()
    factors[0], pointers[0] = 3, b.ctypes.data
    replay(executable)
    assert (c == 6 * b @ b).all()
    ok(driver.cuGraphExecUpdate(executable, captured(transpose=1)))
    replay(executable)
    assert (c == 6 * b @ b.T).all()


def its_node_is_a_kernel_that_cannot_be_described():
    (node, _), _ = ok(driver.cuGraphGetNodes(captured(), 2))
    assert ok(driver.cuGraphNodeGetType(node)) == driver.CUgraphNodeType.CU_GRAPH_NODE_TYPE_KERNEL
    priority = driver.CUkernelNodeAttrID.CU_LAUNCH_ATTRIBUTE_PRIORITY
    ok(
        driver.cuGraphKernelNodeSetAttribute(
            node, priority, ok(driver.cuGraphKernelNodeGetAttribute(node, priority))
        )
    )
    invalid_device_function = 98  # which llama.cpp takes to mean a node of cuBLAS's
    parameters = ctypes.create_string_buffer(128)
    assert (
        cudart.cudaGraphKernelNodeGetParams(ctypes.c_void_p(int(node)), parameters) == invalid_device_function
    )


it_starts_no_threads_and_leaves_numpys_blas_alone()
it_waits_its_turn_and_the_caller_does_not()
a_replay_reads_factors_and_pointers_afresh()
its_node_is_a_kernel_that_cannot_be_described()
print("done")
