"""Tells LLVM how a kernel is launched, from which it takes the ranges of ids and a budget of registers."""

import math

from zluda_py.amdgpu_backend.targets import Processor
from zluda_py.kernel_ir.nodes import Kernel

_MAX_THREADS = 1024
_SIMDS = 4  # of what HIP calls a multiprocessor
_MOST_WAVES = 8  # on a SIMD of every processor


def launch_attributes(kernel: Kernel, processor: Processor) -> str:
    """The end of the function's header."""
    threads = min(kernel.max_threads or _MAX_THREADS, _MAX_THREADS)
    attributes = {
        "amdgpu-flat-work-group-size": f"{threads if kernel.block else 1},{threads}",
        "amdgpu-lds-size": kernel.shared_size,
        "uniform-work-group-size": "true",
    }
    # A count of NVIDIA's registers means nothing here, but the threads that it makes room for do.
    if kernel.resident_threads > threads:
        waves = math.ceil(kernel.resident_threads / (_SIMDS * processor.wave_size))
        attributes["amdgpu-waves-per-eu"] = min(waves, _MOST_WAVES)
    listed = " ".join(f'"{name}"="{value}"' for name, value in attributes.items())
    if kernel.block:
        listed += " !reqd_work_group_size !{{i32 {}, i32 {}, i32 {}}}".format(*kernel.block)
    return listed


def block_id_range(kernel: Kernel, axis: int) -> str:
    """CUDA's limits on a grid, and HIP's of 2^32 threads in a row."""
    width = kernel.block[0] if kernel.block else 1
    end = 65535 if axis else min((1 << 31) - 1, (1 << 32) // width)
    return f"!range !{{i32 0, i32 {end}}}"
