"""HIP C++ through AMD's own compiler and runtime, onto the simulator. Our compiler plays no part."""

import ctypes
import functools
import os
from pathlib import Path
from unittest import mock

from zluda_py.amdgpu_backend import rocm

for library in rocm.preloads():
    ctypes.CDLL(str(library))

import numpy as np  # noqa: E402
from rocm.bindings import hip  # noqa: E402

from zluda_py.amdgpu_backend import hip_runtime  # noqa: E402
from zluda_py.amdgpu_backend.hip_runtime import check  # noqa: E402

PRELUDE = """
#define KERNEL extern "C" __global__ void
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)
typedef signed char i8; typedef short i16; typedef int i32; typedef long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long u64;
typedef _Float16 f16; typedef float f32; typedef double f64;
"""

TARGETS = ("gfx1100", "gfx1030", "gfx1201", "gfx942")
DEFAULT_TARGET = TARGETS[0]
# These differ from the four mainly in how a kernel starts.
ALL_TARGETS = (*TARGETS, "gfx1010", "gfx908", "gfx90a")


@functools.cache
def start():
    """HIP starts once in a process, so it gets a device for each target."""
    with mock.patch.dict(os.environ, ZLUDA_PY_DEVICE="sim:" + ",".join(ALL_TARGETS)):
        assert hip_runtime.start(simulated=True) == len(ALL_TARGETS)


def use(target):
    start()
    check(hip.hipSetDevice(ALL_TARGETS.index(target)))


@functools.cache
def build(source, *options, target=DEFAULT_TARGET):
    """A code object from hiprtc."""
    hiprtc = ctypes.CDLL(str(min(rocm.require().folder.glob("libhiprtc.so.*"))))
    program, size = ctypes.c_void_p(), ctypes.c_size_t()

    def output(kind):
        getattr(hiprtc, f"hiprtcGet{kind}Size")(program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(hiprtc, f"hiprtcGet{kind}")(program, buffer)
        return buffer.raw

    hiprtc.hiprtcCreateProgram(ctypes.byref(program), (PRELUDE + source).encode(), b"test.hip", 0, None, None)
    words = [word.encode() for word in (f"--offload-arch={target}", "-std=c++17", "-O3", *options)]
    failed = hiprtc.hiprtcCompileProgram(program, len(words), (ctypes.c_char_p * len(words))(*words))
    assert not failed, output("ProgramLog").decode()
    code = output("Code")
    hiprtc.hiprtcDestroyProgram(ctypes.byref(program))
    return code


def upload(array):
    address = int(check(hip.hipMalloc(array.nbytes)))
    check(hip.hipMemcpyHtoD(address, array.ctypes.data, array.nbytes))
    return address


def download(address, array):
    check(hip.hipMemcpyDtoH(array.ctypes.data, address, array.nbytes))
    return array


class Module:
    def __init__(self, source, *options, target=DEFAULT_TARGET):
        use(target)
        self.target = target
        self.code = build(source, *options, target=target)
        self.handle = check(hip.hipModuleLoadData(self.code))

    def launch(self, name, grid, block, *arguments, shared=0, stream=None, cooperative=False):
        """Every argument is a 64-bit integer or an address. Does not wait."""
        use(self.target)
        function = check(hip.hipModuleGetFunction(self.handle, name.encode()))
        shape = [n for size in (grid, block) for n in (*np.atleast_1d(size).tolist(), 1, 1)[:3]]
        values = tuple(map(ctypes.c_uint64, arguments))
        if cooperative:
            pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
            check(
                hip.hipModuleLaunchCooperativeKernel(
                    function, *shape, shared, stream, ctypes.addressof(pointers)
                )
            )
        else:
            check(hip.hipModuleLaunchKernel(function, *shape, shared, stream, None, values))

    def run(self, name, grid, block, *arguments, **options):
        """Copies the arrays among the arguments to the device, and back when the kernel has ended."""
        use(self.target)
        values = [upload(value) if isinstance(value, np.ndarray) else value for value in arguments]
        self.launch(name, grid, block, *values, **options)
        for address, value in zip(values, arguments, strict=True):
            if isinstance(value, np.ndarray):
                download(address, value)
                check(hip.hipFree(address))


@functools.cache
def sample_kernels(*options, target=DEFAULT_TARGET):
    return Module(Path(__file__).with_name("kernels.hip").read_text(), *options, target=target)
