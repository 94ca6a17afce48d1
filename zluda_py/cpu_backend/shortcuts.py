"""Shorter ways to the same bits, for the steps of NVIDIA's `expf` and its kin. They are chosen late."""

import struct

from zluda_py.kernel_ir.nodes import Node, Op, Type, constant
from zluda_py.semantics import approximations, rounding
from zluda_py.semantics.rounding import Mode
from zluda_py.semantics.types import F32, S32
from zluda_py.semantics.value import Value

_ZERO, _ONE = constant(Type.F32, 0), constant(Type.F32, 0x3F800000)


def rounded_fma(a: Value, b: Value, c: Value, mode: Mode) -> Value:
    factor, anchor = _number(b), _number(c)
    if not (1 <= abs(factor) <= anchor / 4 < 2**64 and _is_saturated(a.node)):
        return rounding.fused(a, b, c, mode)
    # The result is positive, and so near `c` that their difference is exact. No error is -0.
    nearest = a.fma(b, c)
    if mode == "rp":
        return (nearest.view(S32) - (a.fma(-b, nearest - c).view(S32) >> 31)).view(F32)
    return (nearest.view(S32) + (a.fma(b, c - nearest).view(S32) >> 31)).view(F32)


def flushed_exp2(bits: Value) -> Value:
    """On bits, since it does not matter to it whether the processor reads subnormals as zero."""
    x = bits.view(F32)
    if x.node.op is Op.FLUSH:
        x = Value(x.machine, x.node.operands[0], F32)
    return approximations.flushed_exp2(x).bits


def _number(x: Value) -> float:
    """0 unless it is a constant."""
    return struct.unpack("<f", struct.pack("<I", x.node.detail))[0] if x.node.op is Op.CONSTANT else 0


def _is_saturated(node: Node) -> bool:
    """Whether `Arithmetic.saturate` gave it."""
    match node.operands[0] if node.op is Op.FLUSH else node:
        case Node(Op.SELECT, _, (Node(Op.FCMP, _, above, "ogt"), Node(Op.SELECT, _, (below, x, one)), zero)):
            is_limit = below.op is Op.FCMP and (below.detail, below.operands) == ("olt", (x, _ONE))
            return is_limit and above == (x, _ZERO) and (zero, one) == (_ZERO, _ONE)
    return False
