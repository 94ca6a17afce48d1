"""Makes the calls that PyCUDA makes, which has no wheel: nvcc at run time, and some of CUDA 2's functions."""

import ctypes
import struct
import subprocess
import sys
import tempfile
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

SOURCE = """
__constant__ float slope;
extern "C" __global__ void ramp(float *out, float start) { out[threadIdx.x] = start + slope * threadIdx.x; }
"""
INVALID_CONTEXT = 201
PARAMETER_BUFFER, PARAMETER_SIZE = 1, 2
THREADS = 4

cuda = ctypes.CDLL("libcuda.so.1")


def call(function, *arguments):
    status = getattr(cuda, function)(*arguments)
    assert status == 0, (function, status)


def make(function, *arguments):
    made = c_void_p()
    call(function, byref(made), *arguments)
    return made


def cubin_by(nvcc):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.cu").write_text(SOURCE)
        subprocess.run([nvcc, "--cubin", "-arch", "sm_86", "kernel.cu"], cwd=folder, check=True)
        return Path(folder, "kernel.cubin").read_bytes()


call("cuInit", 0)
context = make("cuCtxCreate_v2", 0, 0)
module = make("cuModuleLoadDataEx", cubin_by(sys.argv[1]), 0, None, None)
kernel = make("cuModuleGetFunction", module, b"ramp")
slope = make("cuModuleGetGlobal_v2", None, module, b"slope")
call("cuMemcpyHtoD_v2", slope, struct.pack("f", 0.5), c_size_t(4))
out = make("cuMemAlloc_v2", c_size_t(4 * THREADS))

# It sets the block's shape in the old way before every launch, and packs the parameters itself.
call("cuFuncSetBlockShape", kernel, THREADS, 1, 1)
parameters = ctypes.create_string_buffer(struct.pack("Pf", out.value, 10), 12)
size = c_size_t(len(parameters))
extra = (c_void_p * 5)(PARAMETER_BUFFER, ctypes.addressof(parameters), PARAMETER_SIZE, ctypes.addressof(size))
call("cuLaunchKernel", kernel, 1, 1, 1, THREADS, 1, 1, 0, None, None, extra)
result = (ctypes.c_float * THREADS)()
call("cuMemcpyDtoH_v2", result, out, c_size_t(ctypes.sizeof(result)))
print(*result)

# The garbage collector frees each object later, in a context that is pushed for the purpose.
make("cuCtxPopCurrent_v2")
call("cuCtxPushCurrent_v2", context)
call("cuMemFree_v2", out)
call("cuModuleUnload", module)
call("cuCtxDetach", context)
assert make("cuCtxGetCurrent").value is None
assert cuda.cuCtxSynchronize() == INVALID_CONTEXT
