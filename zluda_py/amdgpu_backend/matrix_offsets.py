"""Rewrites the addresses of matrices as `base + constant`, however deep nvcc has put the constant.

Loads in the unit's layout need each base as many other lanes have it. That takes code and registers for each
base, and nothing for a constant. All the arithmetic here wraps, and so is exact.
"""

from collections import Counter

from zluda_py.amdgpu_backend.matrix_machine import MatrixAccess
from zluda_py.kernel_ir.nodes import Kernel, Node, Op, Type, constant, signed_value
from zluda_py.lowering.passes.simplify import simplify
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.types import U32, integer
from zluda_py.semantics.value import Value

_DEPTH = 12
_ONE = constant(Type.I32, 1)


def without_offset(address: Node) -> tuple[Node, int]:
    if address.op is Op.ADD and address.operands[1].op is Op.CONSTANT:
        return address.operands[0], signed_value(address.operands[1])
    return address, 0


def move_offsets_last(kernel: Kernel, m: Machine) -> None:
    ranks = {node: rank for rank, node in enumerate(kernel.nodes())}
    for block in kernel.blocks:
        nodes, block.body = block.body, []
        m.builder.start(block)
        for node in nodes:
            if isinstance(node.detail, MatrixAccess) and node.operands[0].type is Type.I32:
                node.operands = _regrouped(m, node.operands[0], ranks).node, *node.operands[1:]
            block.body.append(node)
    simplify(kernel)


def _regrouped(m: Machine, address: Node, ranks: dict[Node, int]) -> Value:
    factors = Counter[Node]()
    _add_terms(factors, address, 1, _DEPTH)
    offset, base = factors.pop(_ONE, 0), m.u32(0)
    for term in sorted(factors, key=ranks.__getitem__):  # what a loop changes comes last
        base += Value(m, term, integer(term.type.bits)).to(U32) * factors[term]
    return base + offset


def _add_terms(factors: Counter[Node], node: Node, factor: int, depth: int) -> None:
    """Of the low 32 bits."""
    op, operands = node.op if depth else None, node.operands
    if node.op is Op.CONSTANT:
        factors[_ONE] += factor * node.detail
    elif op in (Op.TRUNC, Op.ZEXT, Op.SEXT) and operands[0].type.bits >= 32:
        _add_terms(factors, operands[0], factor, depth - 1)
    elif op in (Op.ADD, Op.SUB) or (
        op is Op.OR and not _ones(operands[0], depth) & _ones(operands[1], depth)
    ):
        _add_terms(factors, operands[0], factor, depth - 1)
        _add_terms(factors, operands[1], -factor if op is Op.SUB else factor, depth - 1)
    elif op in (Op.SHL, Op.MUL) and operands[1].op is Op.CONSTANT:
        number = operands[1].detail
        _add_terms(factors, operands[0], factor << number if op is Op.SHL else factor * number, depth - 1)
    else:
        factors[node] += factor


def _ones(node: Node, depth: int) -> int:
    """The bits that may be set. nvcc writes a sum as `or` where its terms share none."""
    if node.op is Op.CONSTANT:
        return int(node.detail)
    if node.op is Op.ZEXT:
        return _ones(node.operands[0], depth)
    if not depth or node.op not in (Op.AND, Op.OR, Op.ADD, Op.MUL, Op.SHL):
        return (1 << node.type.bits) - 1
    a, b = (_ones(operand, depth // 2) for operand in node.operands)
    match node.op:
        case Op.AND:
            return a & b
        case Op.OR:
            return a | b
        case Op.ADD:
            return -_lowest_bit(a | b)
        case Op.MUL:
            return -_lowest_bit(a) * _lowest_bit(b)
    return a << b if node.operands[1].op is Op.CONSTANT else -1


def _lowest_bit(number: int) -> int:
    return number & -number
