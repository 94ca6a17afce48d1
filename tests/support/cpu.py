"""Runs PTX on the CPU device inside this process, compiled for a chosen processor."""

import numpy as np

from zluda_py.artifacts import Target
from zluda_py.cpu_backend.codegen import compile_kernel
from zluda_py.cpu_backend.device import open_devices
from zluda_py.ptx_parser import Module

HOST = open_devices()[0].target((1, 1, 1)).processor
PROCESSORS = [HOST, "haswell"]


def module_text(body, before=""):
    """The kernel `k(a, b)`. %t is the thread's index in its block and %g its index in the grid."""
    return f""".version 8.7
.target sm_86
.address_size 64
{before}
.visible .entry k(.param .u64 a, .param .u64 b)
{{
    .reg .pred %p<8>; .reg .b16 %h<8>; .reg .b32 %r<16>, %t, %g, %x<4>; .reg .b64 %rd<16>, %a, %b;
    ld.param.u64 %a, [a]; ld.param.u64 %b, [b];
    mov.u32 %t, %tid.z; mov.u32 %x0, %ntid.y; mov.u32 %x1, %tid.y; mad.lo.u32 %t, %t, %x0, %x1;
    mov.u32 %x2, %ntid.x; mov.u32 %x1, %tid.x; mad.lo.u32 %t, %t, %x2, %x1;
    mov.u32 %x1, %ntid.z; mul.lo.u32 %x0, %x0, %x1; mul.lo.u32 %x0, %x0, %x2;
    mov.u32 %x1, %ctaid.x; mad.lo.u32 %g, %x1, %x0, %t;
{body}
    ret;
}}
"""


def launch(text, *arguments, processor=HOST, block=(32, 1, 1), grid=(1, 1, 1)):
    """An argument is an array, which the kernel works on in place, or an address."""
    (device,) = open_devices()
    code = compile_kernel(Module(text.encode()), "k", Target("cpu", processor, block=block))
    addresses = [each.ctypes.data if isinstance(each, np.ndarray) else each for each in arguments]
    kernel, queue = device.load(code), device.create_queue()
    queue.launch(kernel, grid, block, 0, np.array(addresses, np.uint64).tobytes())
    queue.synchronize()
    queue.destroy()
    kernel.unload()
