"""Cuts long blocks into regions that LLVM schedules apart.

Its schedulers take time quadratic in a region's length. In a long one they also start so many loads and
products early that registers spill.
"""

import math

from zluda_py.kernel_ir.nodes import Kernel, Node, Op, Type, constant

LONGEST_REGION = 500
_FREE = frozenset((Op.BITCAST, Op.ELEMENT, Op.TRUNC))  # these only name registers


def cut_long_blocks(kernel: Kernel) -> None:
    """Comes last, since dead code removal would take the cuts out."""
    for block in kernel.blocks:
        starts = [node for node in block.body if node.op not in _FREE]
        if len(starts) > LONGEST_REGION:
            length = math.ceil(len(starts) / math.ceil(len(starts) / LONGEST_REGION))
            cuts = set(starts[length::length])
            block.body = [
                each for node in block.body for each in ((_cut(), node) if node in cuts else (node,))
            ]


def _cut() -> Node:
    nothing_may_cross = constant(Type.I32, 0)
    return Node(Op.WARP_INTRINSIC, Type.VOID, (nothing_may_cross,), "llvm.amdgcn.sched.barrier")
