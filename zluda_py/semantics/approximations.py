"""f32 transcendentals as straight-line polynomials, for hardware that has no instructions for them.

The coefficients are those of Taylor series, with terms enough to stay inside the manual's error bounds.
"""

import math
from collections.abc import Sequence

from zluda_py.kernel_ir.nodes import Op
from zluda_py.semantics.rounding import smallest_normal
from zluda_py.semantics.types import F32, S32
from zluda_py.semantics.value import Value

_EXP2 = [math.log(2) ** n / math.factorial(n) for n in range(8)]
_ATANH_LOG2 = [2 / math.log(2) / n for n in (1, 3, 5, 7, 9)]
_SINE = [(-1) ** n / math.factorial(2 * n + 1) for n in range(7)]
_TANH = [1, -1 / 3, 2 / 15, -17 / 315, 62 / 2835]
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in the low bits
_PI_HIGH = 3.1415927410125732  # the nearest f32
_ROOT_HALF_BITS = 0x3F3504F3


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total.fma(x, coefficient)
    return total


def _power_of_two(exponent: Value) -> Value:
    return ((exponent + 127) << 23).view(F32)


def exp2(x: Value) -> Value:
    x = (x < -160).select(-160, (x > 129).select(129, x))  # NaN passes
    shifted = x + _ROUNDER
    whole = shifted.view(S32) - x.like(_ROUNDER).view(S32)
    # Two factors, so that each is normal and a subnormal result is rounded once.
    half = whole >> 1
    return _polynomial(x - (shifted - _ROUNDER), _EXP2) * _power_of_two(half) * _power_of_two(whole - half)


def flushed_exp2(x: Value) -> Value:
    """The same as `exp2` and a flush. Only a normal result is kept, so its exponent can simply be added."""
    limited = (x < 128).select(x, 128)
    shifted = limited + _ROUNDER
    result = _polynomial(limited - (shifted - _ROUNDER), _EXP2).bits + (shifted.bits << 23)
    return (x >= -126).select(result.view(F32), (x < 0).select(0, x))  # NaN passes


def log2(x: Value) -> Value:
    subnormal = x < smallest_normal(F32)
    bits = subnormal.select(x * 2.0**24, x).view(S32)
    exponent = (bits - _ROOT_HALF_BITS) >> 23
    mantissa = (bits - (exponent << 23)).view(F32)
    ratio = (mantissa - 1) / (mantissa + 1)
    whole = subnormal.select(exponent - 24, exponent).to(F32)
    result = ratio.fma(_polynomial(ratio * ratio, _ATANH_LOG2), whole)
    special = x.eq(0).select(-math.inf, (x < 0).select(math.nan, x))
    return ((x > 0) & (x < math.inf)).select(result, special)


def sine(x: Value, quarter_turns: int) -> Value:
    """sin(x + quarter_turns * pi / 2)"""
    whole = x.fma(1 / math.pi, quarter_turns / 2).apply(Op.ROUNDEVEN)
    half_turns = whole - quarter_turns / 2
    rest = half_turns.fma(_PI_HIGH - math.pi, half_turns.fma(-_PI_HIGH, x))
    rest = (abs(rest) > 2).select(0, rest)  # so large that no digit of the angle is left
    result = rest * _polynomial(rest * rest, _SINE)
    result = (result.bits ^ ((whole + _ROUNDER).bits << 31)).view(F32)
    return x.eq(0).select(1 if quarter_turns else x, result)


def tanh(x: Value) -> Value:
    machine = x.machine
    far = 1 - machine.reciprocal(machine.exp2(abs(x) * (2 / math.log(2))) + 1) * 2
    return (abs(x) < 0.3).select(x * _polynomial(x * x, _TANH), x.sign_bit.select(-far, far))
