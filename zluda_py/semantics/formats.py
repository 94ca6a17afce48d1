"""Float formats that the hardware has no type for, and packed pairs."""

import math
from collections.abc import Callable
from typing import NamedTuple

from zluda_py.semantics import rounding
from zluda_py.semantics.rounding import Mode
from zluda_py.semantics.types import BF16, F16, F32, U8, U16, U32, PtxType, element_of
from zluda_py.semantics.value import Value, join

_SIGN = 0x80000000


def unpack(x: Value) -> list[Value]:
    """The one or two numbers in a value. A bf16 becomes an f32, which holds it exactly."""
    element = element_of(x.type)
    parts = [x] if element is x.type else x.split(element)
    return [(part.to(U32) << 16).view(F32) for part in parts] if element is BF16 else parts


def elementwise(operation: Callable[..., Value], *operands: Value, exact: bool = False) -> Value:
    """Applies `operation` to each half of a packed type. Unless it is `exact`, a bf16 result is rounded."""
    type = operands[0].type
    results = [operation(*elements) for elements in zip(*map(unpack, operands), strict=True)]
    if element_of(type) is BF16:
        results = [result.field(16, U16) if exact else to_bfloat(result, "rn") for result in results]
    return (results[0] if len(results) == 1 else join(results)).view(type)


def canonical_nan(x: Value) -> Value:
    return x.bits.like((1 << (x.type.bits - 1)) - 1).view(x.type)


def saturate(x: Value, sat: bool = True) -> Value:
    return x.machine.saturate(x) if sat else x


def rectify(x: Value, relu: bool = True) -> Value:
    return x.is_nan.select(canonical_nan(x), (x > 0).select(x, 0)) if relu else x


def shorten(x: Value, dropped: int, mode: Mode) -> Value:
    """Rounds an f32 so that its lowest `dropped` bits are zero. NaN becomes canonical."""
    bits, low = x.bits, (1 << dropped) - 1
    match mode:
        case "rz":
            rounded = bits
        case "rm" | "rp":
            rounded = (x.sign_bit ^ int(mode == "rp")).select(bits + low, bits)
        case "rna":
            rounded = bits + (low + 1) // 2
        case _:
            rounded = bits + low // 2 + ((bits >> dropped) & 1)
    return (x.is_nan.select(_SIGN - 1, rounded) & ~low).view(F32)


def to_bfloat(x: Value, mode: Mode) -> Value:
    return shorten(x, 16, mode).field(16, BF16)


def to_float(x: Value, type: PtxType, mode: Mode) -> Value:
    """From an integer or an unpacked float to f16, bf16, f32 or f64, rounding once."""
    if type is BF16:
        return to_bfloat(to_float(x, F32, "odd"), mode)
    if not x.type.is_float:
        return rounding.from_integer(x, type, mode)
    return rounding.narrow(x, type, mode) if type.bits < x.type.bits else x.to(type)


def limit_magnitude(x: Value, largest: float) -> Value:
    return (x > largest).select(largest, (x < -largest).select(-largest, x))


LARGEST = {"f16": 65504.0, "bf16": math.ldexp(255, 120), "tf32": math.ldexp(2047, 117)}


class Minifloat(NamedTuple):
    """A float of at most 8 bits. Conversions to one always saturate."""

    exponent_bits: int
    mantissa_bits: int
    largest: float
    nan: int | None

    @property
    def bias(self) -> int:
        return (1 << (self.exponent_bits - 1)) - 1

    @property
    def sign_position(self) -> int:
        return self.exponent_bits + self.mantissa_bits

    def encode(self, x: Value) -> Value:
        """From f32, to nearest even."""
        magnitude = abs(x).min(self.largest)
        dropped = 23 - self.mantissa_bits
        normal = (shorten(magnitude, dropped, "rn").bits >> dropped) - (
            (127 - self.bias) << self.mantissa_bits
        )
        # Adding a number whose last place is the smallest subnormal does the rounding.
        anchor = x.like(math.ldexp(1, 24 - self.bias - self.mantissa_bits))
        subnormal = (magnitude + anchor).bits - anchor.bits
        code = (magnitude < math.ldexp(1, 1 - self.bias)).select(subnormal, normal)
        sign = x.sign_bit.to(U32) << self.sign_position
        return x.is_nan.select(code if self.nan is None else self.nan, code | sign).to(U8)

    def decode(self, code: Value) -> Value:
        """To f16, which holds every value."""
        code = code.bits.to(U16)
        magnitude = code & ((1 << self.sign_position) - 1)
        bits = (magnitude << (10 - self.mantissa_bits)) | ((code >> self.sign_position) << 15)
        value = (bits.view(F16).to(F32) * math.ldexp(1, 15 - self.bias)).to(F16)
        is_nan = value.is_nan if self.nan is None else value.is_nan | magnitude.eq(self.nan)
        return is_nan.select(canonical_nan(value), value)


MINIFLOATS = {
    "e4m3x2": Minifloat(4, 3, 448.0, 0x7F),
    "e5m2x2": Minifloat(5, 2, 57344.0, 0x7F),
    "e2m3x2": Minifloat(2, 3, 7.5, None),
    "e3m2x2": Minifloat(3, 2, 28.0, None),
    "e2m1x2": Minifloat(2, 1, 6.0, None),
}
