"""Tells LLVM how a kernel is launched, from which it takes the ranges of ids and a budget of registers."""

import math

from zluda_py.amdgpu_backend.subnormals import float_attributes
from zluda_py.amdgpu_backend.targets import Processor
from zluda_py.kernel_ir.nodes import Kernel, Node, Op

_MAX_THREADS = 1024
_SIMDS = 4  # of what HIP calls a multiprocessor
_MOST_WAVES = 8  # on a SIMD of every processor


def _most_threads(kernel: Kernel) -> int:
    return min(kernel.max_threads or _MAX_THREADS, _MAX_THREADS)


def launch_attributes(kernel: Kernel, processor: Processor) -> str:
    """The end of the function's header."""
    threads = _most_threads(kernel)
    attributes = {
        "amdgpu-flat-work-group-size": f"{threads if kernel.block else 1},{threads}",
        "amdgpu-lds-size": kernel.shared_size,
        "uniform-work-group-size": "true",
        **float_attributes(kernel),
    }
    # A count of NVIDIA's registers means nothing here, but the threads that it makes room for do.
    if kernel.resident_threads > threads:
        waves = math.ceil(kernel.resident_threads / (_SIMDS * processor.wave_size))
        attributes["amdgpu-waves-per-eu"] = min(waves, _MOST_WAVES)
    listed = " ".join(f'"{name}"="{value}"' for name, value in attributes.items())
    if kernel.block:
        listed += " !reqd_work_group_size !{{i32 {}, i32 {}, i32 {}}}".format(*kernel.block)
    return listed


def launch_range(kernel: Kernel, node: Node) -> str:
    """For an id, or the size of the block or grid. HIP allows fewer than 2^32 threads in a row."""
    axis = node.detail
    if node.op in (Op.THREAD_ID, Op.BLOCK_SIZE):
        most = kernel.block[axis] if kernel.block else _most_threads(kernel)
    else:
        most = 65535 if axis else min((1 << 31) - 1, (1 << 32) // (kernel.block[0] if kernel.block else 1))
    least = int(node.op in (Op.BLOCK_SIZE, Op.GRID_SIZE))
    type = "i16" if node.op is Op.BLOCK_SIZE else "i32"
    return f"!range !{{{type} {least}, {type} {least + most}}}"
