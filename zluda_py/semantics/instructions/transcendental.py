"""The `.approx` instructions, which promise only a bound on their error."""

from zluda_py.kernel_ir.nodes import Op
from zluda_py.semantics.formats import elementwise
from zluda_py.semantics.instructions.floating import BFLOATS, HALVES, compute, divide, square_root
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.rounding import flush, smallest_normal
from zluda_py.semantics.spelling import instruction
from zluda_py.semantics.types import F32, F64
from zluda_py.semantics.value import Value

_UPPER_WORD = 0xFFFFFFFF00000000
_COARSE_NAN = 0x7FFFFFFF00000000


def _unit_or(condition: Value, scale: float) -> Value:
    return condition.select(scale, condition.machine.constant(F32, 1))


@instruction("rcp.approx{.ftz}.type d, a", type="f32")
def reciprocal(m: Machine, ftz: bool, a: Value) -> Value:
    if ftz:
        return compute(m.reciprocal, a, ftz=True)
    scale = (abs(a) > 2.0**125).select(2.0**-24, _unit_or(abs(a) < smallest_normal(F32), 2.0**24))
    return m.reciprocal(a * scale) * scale


@instruction("div.approx{.ftz}.type d, a, b", type="f32")
def divide_fast(m: Machine, ftz: bool, a: Value, b: Value) -> Value:
    """The reciprocal of a divisor above 2^126 is flushed, as the manual says."""
    if ftz:
        return flush(flush(a) * reciprocal(m, True, b))
    scale = _unit_or(abs(b) < smallest_normal(F32), 2.0**24)
    return (a * scale) * flush(m.reciprocal(b * scale))


@instruction("div.full{.ftz}.type d, a, b", type="f32")
def divide_full_range(ftz: bool, a: Value, b: Value) -> Value:
    return divide("rn", a, b, ftz)


@instruction("sqrt.approx{.ftz}.type d, a", type="f32")
def root(m: Machine, ftz: bool, a: Value) -> Value:
    return m.root(flush(a)) if ftz else square_root("rn", a)


@instruction("rsqrt.approx{.ftz}.type d, a", type="f32")
def reciprocal_root(m: Machine, ftz: bool, a: Value) -> Value:
    if ftz:
        return m.reciprocal_root(flush(a))
    subnormal = abs(a) < smallest_normal(F32)
    return m.reciprocal_root(a * _unit_or(subnormal, 2.0**24)) * _unit_or(subnormal, 2.0**12)


@instruction("rsqrt.approx.type d, a", type="f64")
def reciprocal_root_double(a: Value) -> Value:
    return 1.0 / a.apply(Op.SQRT)


@instruction("rcp|rsqrt.approx.ftz.type d, a", type="f64")
def coarse_reciprocal(opcode: str, a: Value) -> Value:
    """Works on the upper words of the operand and the result."""
    x = flush((a.bits & _UPPER_WORD).view(F64))
    result = flush(1.0 / x) if opcode == "rcp" else reciprocal_root_double(x)
    return result.is_nan.select(_COARSE_NAN, (result.bits + (1 << 31)) & _UPPER_WORD)


@instruction("sin|cos|lg2|ex2.approx{.ftz}.type d, a", type="f32")
@instruction("ex2.approx.type d, a", type=HALVES)
@instruction("ex2.approx.ftz.type d, a", type=BFLOATS)
def elementary(m: Machine, opcode: str, a: Value, ftz: bool = False) -> Value:
    if opcode == "ex2" and ftz and a.type is F32:
        return m.flushed_exp2(a)

    def function(x: Value) -> Value:
        if opcode in ("sin", "cos"):
            return m.sine(x) if opcode == "sin" else m.cosine(x)
        may_flush = ftz or a.type is not F32  # what is subnormal in f32 is zero in f16
        return m.log2(x, may_flush) if opcode == "lg2" else m.exp2(x, may_flush)

    return compute(lambda x: function(x.to(F32)).to(x.type), a, ftz=ftz)


@instruction("tanh.approx.type d, a", type=f"f32 {HALVES} {BFLOATS}")
def hyperbolic_tangent(m: Machine, a: Value) -> Value:
    return elementwise(lambda x: m.tanh(x.to(F32)).to(x.type), a)
