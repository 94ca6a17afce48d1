"""Short ways to round, for operands of which something is known.

A directed rounding takes up to 60 instructions in general, and NVIDIA's `expf` and `roundf` each have one.
"""

from zluda_py.amdgpu_backend.magnitudes import is_large, number_of, origin, unflushed
from zluda_py.kernel_ir.nodes import Node, Op, Type, constant
from zluda_py.semantics import rounding
from zluda_py.semantics.rounding import Mode, flush
from zluda_py.semantics.types import F32, U32
from zluda_py.semantics.value import Value

_SIGN = 0x80000000


def rounded_sum(a: Value, b: Value, mode: Mode, ftz: bool) -> Value:
    if mode != "rz" or not is_large(b.node):
        return rounding.add(a, b, mode)
    # Taking away the larger one is exact, and the other difference cannot mislead. Neither is subnormal.
    total = a + b
    if _sign_source(b.node) is origin(a.node):
        a, b = abs(a), abs(b)
    else:
        a, b = (total.sign_bit.select(-x, x) for x in (a, b))
    is_too_far = (flush(abs(total) + -b, ftz) > a) | (flush(abs(total) + -a, ftz) > b)
    return (total.bits - is_too_far.to(U32)).view(F32)


def _sign_source(node: Node) -> Node | None:
    """The `x` of copysign(constant, x)."""
    match origin(node):
        case Node(Op.OR, _, (Node(Op.AND, _, (x, mask)), Node(Op.CONSTANT, detail=magnitude))):
            return origin(x) if mask is constant(Type.I32, _SIGN) and magnitude < _SIGN else None
    return None


def rounded_fma(a: Value, b: Value, c: Value, mode: Mode, ftz: bool) -> Value:
    factor, anchor = number_of(b.node), number_of(c.node)
    if not (factor and anchor and 1 <= abs(factor) <= anchor / 4 < 2**64 and _is_saturated(a.node)):
        return rounding.fused(a, b, c, mode)
    # The result is positive, and so near `c` that their difference is exact.
    nearest = flush(a.fma(b, c), ftz)
    error = flush(a.fma(b, c + -nearest), ftz)
    steps = (error > 0).to(U32) if mode == "rp" else -(error < 0).to(U32)
    return (nearest.bits + steps).view(F32)


def _is_saturated(node: Node) -> bool:
    for op, limit in ((Op.FMIN, 1), (Op.FMAX, 0)):
        node = unflushed(node)
        if node.op is not op or number_of(node.operands[1]) != limit:
            return False
        node = node.operands[0]
    return True


def bfloat_fma(a: Value, b: Value, c: Value) -> Value:
    """Before sm_90, a sum or a product of bf16 is written as an fma. In f32 it may be rounded twice."""
    if 1 in (number_of(a.node), number_of(b.node)) or number_of(c.node) == 0:
        return a.fma(b, c)
    return rounding.fused_short(a, b, c)
