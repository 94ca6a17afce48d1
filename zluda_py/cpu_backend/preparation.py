"""The passes that suit a kernel's arithmetic to vectors. They run after `subnormals`, before `addressing`."""

from zluda_py.cpu_backend.branches import flatten_short_branches
from zluda_py.cpu_backend.machine import CpuMachine
from zluda_py.kernel_ir.nodes import Kernel, Op
from zluda_py.lowering.late import expand_late, rewrite


def prepare(kernel: Kernel) -> None:
    rewrite(kernel, CpuMachine(kernel.block), {Op.INTRINSIC: expand_late})
    flatten_short_branches(kernel)
