"""Puts off the choice of instructions until the kernel is in SSA form.

nvcc keeps constants in registers, so only then is it known what an operand is.
"""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from zluda_py.kernel_ir.graph import substitute
from zluda_py.kernel_ir.nodes import Kernel, Node, Op
from zluda_py.lowering.passes.simplify import remove_dead_code
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.types import PtxType
from zluda_py.semantics.value import Value

Rule = Callable[[Machine, Node], Value | None]


class _Late(NamedTuple):
    compute: Callable[..., Value]
    type: PtxType
    settings: tuple[Hashable, ...]


def late(compute: Callable[..., Value], operands: tuple[Value, ...], *settings: Hashable) -> Value:
    """Stands for `compute(*operands, *settings)`. The operands and the result have one type."""
    first, *others = operands
    return first.apply(Op.INTRINSIC, *others, detail=_Late(compute, first.type, settings))


def expand_late(m: Machine, node: Node) -> Value | None:
    if not isinstance(node.detail, _Late):
        return None
    compute, type, settings = node.detail
    return compute(*(Value(m, operand, type) for operand in node.operands), *settings)


def rewrite(kernel: Kernel, m: Machine, rules: dict[Op, Rule]) -> None:
    """Replaces each node for which its rule gives a value. A rule writes straight code."""
    replacements: dict[Node, Node] = {}
    for block in kernel.blocks:
        nodes, block.body = block.body, []
        m.builder.start(block)
        for node in nodes:
            if replacements:
                node.operands = tuple([replacements.get(operand, operand) for operand in node.operands])
            if node.op in rules and (better := rules[node.op](m, node)) is not None:
                replacements[node] = better.node
            else:
                block.body.append(node)
    if replacements:
        substitute(kernel, replacements)
        remove_dead_code(kernel)
