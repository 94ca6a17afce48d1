"""The passes that suit a kernel's arithmetic to vectors. They run after `subnormals`, before `addressing`."""

from zluda_py.cpu_backend.branches import flatten_short_branches
from zluda_py.kernel_ir.nodes import Kernel


def prepare(kernel: Kernel) -> None:
    flatten_short_branches(kernel)
