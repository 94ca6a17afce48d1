"""Rewrites the addresses of matrices as `base + constant`, however deep nvcc has put the constant.

Loads in the unit's layout need each base as many other lanes have it. That takes code and registers for each
base, and nothing for a constant.
"""

from zluda_py.amdgpu_backend.matrix_machine import MatrixAccess
from zluda_py.kernel_ir.nodes import Kernel, Node, Op, signed_value
from zluda_py.lowering.late import rewrite
from zluda_py.lowering.passes.simplify import simplify
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.types import integer
from zluda_py.semantics.value import Value

_LINEAR = frozenset((Op.ADD, Op.SUB, Op.TRUNC, Op.SHL, Op.MUL))


def without_offset(address: Node) -> tuple[Node, int]:
    if address.op is Op.ADD and address.operands[1].op is Op.CONSTANT:
        return address.operands[0], signed_value(address.operands[1])
    return address, 0


def move_offsets_last(kernel: Kernel, machine: Machine) -> None:
    pending = [node.operands[0] for node in kernel.nodes() if isinstance(node.detail, MatrixAccess)]
    parts: set[Node] = set()
    while pending:
        if (node := pending.pop()).op in _LINEAR and node not in parts:
            parts.add(node)
            pending += node.operands
    moved: list[Node] = []

    def rule(m: Machine, node: Node) -> Value | None:
        if node not in parts or (better := _with_offset_last(m, node)) is None:
            return None
        moved.append(node)
        return better

    if parts:
        rewrite(kernel, machine, dict.fromkeys(_LINEAR, rule))
    if moved:
        simplify(kernel)


def _with_offset_last(m: Machine, node: Node) -> Value | None:
    """Exact, since all of it wraps."""
    bases, offsets = zip(*map(without_offset, node.operands), strict=True)
    if node.op in (Op.SHL, Op.MUL):
        if node.operands[1].op is not Op.CONSTANT:
            return None
        number = node.operands[1].detail
        offset: int = offsets[0] << number if node.op is Op.SHL else offsets[0] * number
    else:
        offset = offsets[0] - offsets[1] if node.op is Op.SUB else sum(offsets)
    if not any(offsets):
        return None
    return Value(m, m.builder.pure(node.op, node.type, bases), integer(node.type.bits)) + offset
