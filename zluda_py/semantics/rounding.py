"""Rounding modes other than nearest, in software, because LLVM does not keep to a mode register.

Each operation is done to nearest. The sign of its exact error then says whether to move one step.
The mode `odd` keeps inexactness in the last bit, so that a later narrowing rounds as if only once.
"""

import math

from zluda_py.kernel_ir.nodes import Op
from zluda_py.semantics.types import F16, F32, F64, S32, PtxType
from zluda_py.semantics.value import Value

Mode = str | None  # rn (or None), rz, rm, rp, odd

NEAREST = (None, "rn")
_PRECISION = {F16: 11, F32: 24, F64: 53}
_MAX_EXPONENT = {F16: 15, F32: 127, F64: 1023}


def smallest_normal(type: PtxType) -> float:
    return math.ldexp(1, 1 - _MAX_EXPONENT[type])


def is_finite(x: Value) -> Value:
    return abs(x) < math.inf


def flush(x: Value, ftz: bool = True) -> Value:
    """A subnormal becomes a zero of its sign."""
    if not ftz:
        return x
    if x.type is F16:
        return (x.bits & 0x7C00).eq(0).select((x.bits & 0x8000).view(F16), x)
    return x.apply(Op.FLUSH)


def step(nearest: Value, below: Value, above: Value, mode: Mode) -> Value:
    """Rounds in `mode` an exact result that lies below `nearest`, above it, or on it."""
    bits, negative = nearest.bits, nearest.sign_bit
    if mode in ("rz", "odd"):
        truncated = bits - negative.select(above, below).to(bits.type)
        return (truncated | (below | above).to(bits.type) if mode == "odd" else truncated).view(nearest.type)
    moves, shrinks = (above, negative) if mode == "rp" else (below, ~negative)
    return moves.select(shrinks.select(bits - 1, bits + 1), bits).view(nearest.type)


def _compare_product(x: Value, y: Value, z: Value) -> tuple[Value, Value]:
    """Whether x * y is exactly less, and greater, than z. A difference that underflows keeps its sign."""
    difference, opposite = x.fma(y, -z), (-x).fma(y, z)
    both_zero = (x.eq(0) | y.eq(0)) & z.eq(0)  # their signs would show in the difference
    differ = ~difference.is_nan & ~both_zero
    return differ & difference.sign_bit, differ & opposite.sign_bit


def _two_sum(a: Value, b: Value) -> tuple[Value, Value]:
    """The rounded sum, and what it lacks. If finite operands overflow, that is an opposite infinity."""
    a_larger = abs(a) >= abs(b)
    total = a + b
    return total, a_larger.select(b, a) - (total - a_larger.select(a, b))


def add(a: Value, b: Value, mode: Mode) -> Value:
    if mode in NEAREST:
        return a + b
    if mode == "rm":  # by symmetry, which also gives an exact zero its minus sign
        return -add(-a, -b, "rp")
    total, error = _two_sum(a, b)
    return step(total, error < 0, error > 0, mode)


def multiply(a: Value, b: Value, mode: Mode) -> Value:
    product = a * b
    return product if mode in NEAREST else step(product, *_compare_product(a, b, product), mode)


def divide(a: Value, b: Value, mode: Mode) -> Value:
    quotient = a / b
    if mode in NEAREST:
        return quotient
    above, below = _compare_product(quotient, abs(b), b.sign_bit.select(-a, a))
    return step(quotient, below, above, mode)


def square_root(a: Value, mode: Mode) -> Value:
    root = a.apply(Op.SQRT)
    if mode in NEAREST:
        return root
    above, below = _compare_product(root, root, a)
    return step(root, below, above, mode)


def fused(a: Value, b: Value, c: Value, mode: Mode) -> Value:
    if mode in NEAREST:
        return a.fma(b, c)
    if mode == "rm":
        return -fused(-a, b, -c, "rp")
    nearest = a.fma(b, c)
    below, above = _fused_error_sign(a, b, c, nearest)
    overflowed = abs(nearest).eq(math.inf) & is_finite(a) & is_finite(b) & is_finite(c)
    negative = nearest.sign_bit
    return step(nearest, overflowed.select(~negative, below), overflowed.select(negative, above), mode)


def fused_short(a: Value, b: Value, c: Value) -> Value:
    """For f32 that hold bf16. It rounds to odd wherever that changes which bf16 is nearest."""
    nearest = a.fma(b, c)
    error = (abs(c) >= abs(a * b)).select(a.fma(b, c - nearest), a.fma(b, -nearest) + c)
    truncated = nearest.view(S32) + ((nearest.view(S32) ^ error.view(S32)) >> 31)
    return error.ne(0).select((truncated | 1).view(F32), nearest)


def _fused_error_sign(a: Value, b: Value, c: Value, nearest: Value) -> tuple[Value, Value]:
    """Compares a * b with nearest - c, which two floats hold exactly unless it is huge or tiny."""
    precision, limit = _PRECISION[a.type], _MAX_EXPONENT[a.type]
    size = abs(c).max(abs(nearest))
    huge = (c.sign_bit ^ nearest.sign_bit) & (abs(c).min(abs(nearest)) > math.ldexp(1, limit - precision - 2))
    tiny = size < math.ldexp(1, 4 * precision - limit)
    scale = huge.select(0.25, tiny.select(math.ldexp(1, 3 * precision), a.like(1.0)))
    scales_a = (abs(a) > abs(b)) ^ tiny
    a, b = scales_a.select(a * scale, a), scales_a.select(b, b * scale)
    high, low = _two_sum(nearest * scale, -c * scale)
    # When the product is close enough to `high` for `low` to matter, this difference is exact.
    rest = a.fma(b, -high)
    less, greater = _compare_product(a, b, high)
    return low.eq(0).select(less, rest < low), low.eq(0).select(greater, rest > low)


def narrow(x: Value, type: PtxType, mode: Mode) -> Value:
    """To a smaller float type."""
    if (x.type, type) == (F64, F16):
        x = narrow(x, F32, "odd")
    nearest = x.to(type)
    if mode in NEAREST:
        return nearest
    back = nearest.to(x.type)
    return step(nearest, x < back, x > back, mode)


def from_integer(x: Value, type: PtxType, mode: Mode) -> Value:
    if type is F16:
        return narrow(from_integer(x, F32, "odd"), F16, mode)
    nearest = x.to(type)
    if mode in NEAREST or x.type.bits <= _PRECISION[type]:
        return nearest
    back = nearest.to(x.type)
    saturated = nearest >= x.type.highest + 1
    return step(nearest, (x < back) | saturated, x > back, mode)
