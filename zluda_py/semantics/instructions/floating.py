"""Float arithmetic that is exactly defined, in every format."""

import math
from collections.abc import Callable
from functools import reduce

from zluda_py.kernel_ir.nodes import Op
from zluda_py.semantics import rounding
from zluda_py.semantics.formats import canonical_nan, elementwise, rectify, saturate, shorten, unpack
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.rounding import Mode, flush
from zluda_py.semantics.spelling import instruction
from zluda_py.semantics.types import BF16, F16, F16X2, F32, element_of
from zluda_py.semantics.value import Value

ROUNDINGS = "rn rz rm rp"
HALVES = "f16 f16x2"
BFLOATS = "bf16 bf16x2"

_OPS = {name: Op[f"F{name.upper()}"] for name in ("add", "sub", "mul", "min", "max", "neg", "abs")}


def compute(
    operation: Callable[..., Value],
    *operands: Value,
    ftz: bool = False,
    sat: bool = False,
    relu: bool = False,
) -> Value:
    """Applies an operation to each element, under the modifiers that they all share."""

    def on_elements(*elements: Value) -> Value:
        return rectify(saturate(flush(operation(*(flush(x, ftz) for x in elements)), ftz), sat), relu)

    return elementwise(on_elements, *operands)


@instruction("add|sub|mul{.rnd}{.ftz}{.sat}.type d, a, b", rnd=ROUNDINGS, type="f32")
@instruction("add|sub|mul{.rnd}{.ftz}.type d, a, b", rnd=ROUNDINGS, type="f32x2")
@instruction("add|sub|mul{.rnd}.type d, a, b", rnd=ROUNDINGS, type="f64")
@instruction("add|sub|mul{.rnd}{.ftz}{.sat}.type d, a, b", rnd="rn", type=HALVES)
@instruction("add|sub|mul{.rnd}.type d, a, b", rnd="rn", type=BFLOATS)
def arithmetic(
    m: Machine, opcode: str, rnd: Mode, a: Value, b: Value, ftz: bool = False, sat: bool = False
) -> Value:
    if a.type is F16X2 and not (ftz or sat):
        return m.half_pairs(_OPS[opcode], a, b)

    def operation(a: Value, b: Value) -> Value:
        if a.type is F16:
            return m.half(_OPS[opcode], a, b)
        if opcode == "mul":
            return rounding.multiply(a, b, rnd)
        return m.rounded_sum(a, b if opcode == "add" else -b, rnd, ftz)

    return compute(operation, a, b, ftz=ftz, sat=sat)


@instruction("fma|mad.rnd{.ftz}{.sat}.type d, a, b, c", rnd=ROUNDINGS, type="f32")
@instruction("fma.rnd{.ftz}.type d, a, b, c", rnd=ROUNDINGS, type="f32x2")
@instruction("fma|mad.rnd.type d, a, b, c", rnd=ROUNDINGS, type="f64")
@instruction("fma.rnd{.ftz}{.sat}.type d, a, b, c", rnd="rn", type=HALVES)
@instruction("fma.rnd{.ftz}.relu.type d, a, b, c", rnd="rn", type=HALVES)
@instruction("fma.rnd{.relu}.type d, a, b, c", rnd=ROUNDINGS, type=BFLOATS)
def fused(
    m: Machine,
    rnd: Mode,
    a: Value,
    b: Value,
    c: Value,
    ftz: bool = False,
    sat: bool = False,
    relu: bool = False,
) -> Value:
    if a.type is F16X2 and not (ftz or sat or relu):
        return m.half_pairs(Op.FMA, a, b, c)
    is_bfloat = element_of(a.type) is BF16

    def operation(a: Value, b: Value, c: Value) -> Value:
        if is_bfloat and rnd == "rn":
            total = m.bfloat_fma(a, b, c)
            return shorten(total, 16, rnd) if relu else total
        if is_bfloat:  # rounding twice in one direction is harmless
            return shorten(rounding.fused(a, b, c, rnd), 16, rnd)
        return m.half(Op.FMA, a, b, c) if a.type is F16 else m.rounded_fma(a, b, c, rnd, ftz)

    return compute(operation, a, b, c, ftz=ftz, sat=sat, relu=relu)


def _as_f32(x: Value) -> Value:
    return unpack(x)[0].to(F32)


@instruction("add|sub{.rnd}{.sat}.type.atype d, a:atype, c", rnd=ROUNDINGS, type="f32", atype="f16 bf16")
def add_mixed(m: Machine, opcode: str, rnd: Mode, sat: bool, a: Value, c: Value) -> Value:
    return arithmetic(m, opcode, rnd, _as_f32(a), c, sat=sat)


@instruction("fma.rnd{.sat}.type.atype d, a:atype, b:atype, c", rnd=ROUNDINGS, type="f32", atype="f16 bf16")
def fused_mixed(m: Machine, rnd: Mode, sat: bool, a: Value, b: Value, c: Value) -> Value:
    return fused(m, rnd, _as_f32(a), _as_f32(b), c, sat=sat)


@instruction("div.rnd{.ftz}.type d, a, b", rnd=ROUNDINGS, type="f32")
@instruction("div.rnd.type d, a, b", rnd=ROUNDINGS, type="f64")
def divide(rnd: Mode, a: Value, b: Value, ftz: bool = False) -> Value:
    return compute(lambda a, b: rounding.divide(a, b, rnd), a, b, ftz=ftz)


@instruction("rcp.rnd{.ftz}.type d, a", rnd=ROUNDINGS, type="f32 f64")
def reciprocal(rnd: Mode, a: Value, ftz: bool = False) -> Value:
    return divide(rnd, a.like(1), a, ftz)


@instruction("sqrt.rnd{.ftz}.type d, a", rnd=ROUNDINGS, type="f32")
@instruction("sqrt.rnd.type d, a", rnd=ROUNDINGS, type="f64")
def square_root(rnd: Mode, a: Value, ftz: bool = False) -> Value:
    return rounding.square_root(flush(a, ftz), rnd)


@instruction("abs|neg{.ftz}.type d, a", type=f"f32 {HALVES}")
@instruction("abs|neg.type d, a", type=f"f64 {BFLOATS}")
def change_sign(m: Machine, opcode: str, a: Value, ftz: bool = False) -> Value:
    if a.type is F16X2 and not ftz:
        return m.half_pairs(_OPS[opcode], a)
    return elementwise(lambda a: abs(flush(a, ftz)) if opcode == "abs" else -flush(a, ftz), a, exact=True)


def _with_sign(x: Value, sign_source: Value) -> Value:
    sign = 1 << (x.type.bits - 1)
    return ((x.bits & ~sign) | (sign_source.bits & sign)).view(x.type)


@instruction("copysign.type d, a, b", type="f32 f64")
def copy_sign(a: Value, b: Value) -> Value:
    return _with_sign(b, a)


@instruction("min|max{.ftz}{.NaN}.type d, a, b", type=f"f32 {HALVES}")
@instruction("min|max{.ftz}{.NaN}.xorsign.abs.type d, a, b", type=f"f32 {HALVES}")
@instruction("min|max{.NaN}.type d, a, b", type=BFLOATS)
@instruction("min|max{.NaN}.xorsign.abs.type d, a, b", type=BFLOATS)
@instruction("min|max{.ftz}{.NaN}{.abs}.type d, a, b, c", type="f32")
@instruction("min|max.type d, a, b", type="f64")
def extreme(
    m: Machine,
    opcode: str,
    a: Value,
    b: Value,
    c: Value | None = None,
    ftz: bool = False,
    NaN: bool = False,
    xorsign: bool = False,
    abs: bool = False,
) -> Value:
    op = _OPS[opcode]
    if a.type is F16X2 and not (ftz or NaN or xorsign):
        return m.half_pairs(op, a, b)

    def choose(a: Value, b: Value) -> Value:
        chosen = m.half(op, a, b) if a.type is F16 else a.apply(op, b)
        return (a.is_nan | b.is_nan).select(canonical_nan(a), chosen) if NaN else chosen

    def operation(*given: Value) -> Value:
        result = reduce(choose, (flush(x.apply(Op.FABS) if abs else x, ftz) for x in given))
        return (
            result.is_nan.select(result, _with_sign(result, given[0].bits ^ given[1].bits))
            if xorsign
            else result
        )

    return elementwise(operation, *((a, b) if c is None else (a, b, c)), exact=True)


@instruction("testp.op.type p, a", op="finite infinite number notanumber normal subnormal", type="f32 f64")
def classify(op: str, a: Value) -> Value:
    subnormal = (abs(a) < rounding.smallest_normal(a.type)) & a.ne(0)
    return {
        "finite": rounding.is_finite(a),
        "infinite": abs(a).eq(math.inf),
        "number": ~a.is_nan,
        "notanumber": a.is_nan,
        "normal": rounding.is_finite(a) & ~subnormal,
        "subnormal": subnormal,
    }[op]
