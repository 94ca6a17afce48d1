"""PTX's types as bit patterns. A column of values of any type is an array of uint64."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Column = NDArray[Any]


class Format(NamedTuple):
    exponent_bits: int
    fraction_bits: int
    has_infinity: bool = True
    has_nan: bool = True
    padding: int = 0  # zeros below the fraction

    @property
    def bias(self) -> int:
        return ones(self.exponent_bits - 1)

    @property
    def sign(self) -> int:
        return 1 << (self.exponent_bits + self.fraction_bits + self.padding)

    @property
    def canonical_nan(self) -> int:
        return self.sign - (1 << self.padding)

    @property
    def infinity(self) -> int:
        return ones(self.exponent_bits) << (self.fraction_bits + self.padding)

    @property
    def largest_code(self) -> int:
        return self.infinity - (1 << self.padding) if self.has_infinity else self.canonical_nan - self.has_nan

    @property
    def largest(self) -> float:
        return float(self.decode(np.array([self.largest_code], np.uint64))[0])

    @property
    def smallest_normal(self) -> float:
        return 2.0 ** (1 - self.bias)

    @property
    def last_before_nans(self) -> int:
        return self.infinity if self.has_infinity else self.largest_code

    def is_nan(self, codes: Column) -> Column:
        return codes & (self.sign - 1) > self.last_before_nans

    def decode(self, codes: Column) -> Column:
        """To float64, which holds every format exactly."""
        magnitude = codes & (self.sign - 1)
        exponent = np.maximum(magnitude >> (self.fraction_bits + self.padding), 1)
        significand = (magnitude >> self.padding) - ((exponent - 1) << self.fraction_bits)
        place = np.minimum(exponent.astype(np.int32) - self.bias, 1023) - self.fraction_bits
        value = np.ldexp(significand.astype(float), place)
        value[magnitude > self.largest_code] = np.inf
        value[self.is_nan(codes)] = np.nan
        return np.where(codes & self.sign, -value, value)

    def encode(self, values: Column) -> Column:
        """Drops the digits that the format cannot hold. NaN becomes canonical."""
        magnitude = np.fmin(abs(values), self.largest)
        exponent = np.frexp(np.maximum(magnitude, self.smallest_normal))[1] - 1
        significand = np.ldexp(magnitude, self.fraction_bits - exponent).astype(np.uint64)
        codes = (
            ((exponent + self.bias - 1).astype(np.uint64) << self.fraction_bits) + significand
        ) << self.padding
        codes[np.isinf(values)] = self.infinity
        codes[np.signbit(values)] |= self.sign
        codes[np.isnan(values)] = self.canonical_nan
        return codes

    def flush(self, values: Column) -> Column:
        return np.where(abs(values) < self.smallest_normal, np.copysign(0.0, values), values)


FORMATS = {
    "f16": Format(5, 10),
    "bf16": Format(8, 7),
    "tf32": Format(8, 10, padding=13),
    "f32": Format(8, 23),
    "f64": Format(11, 52),
    "e5m2": Format(5, 2),
    "e4m3": Format(4, 3, has_infinity=False),
    "e3m2": Format(3, 2, has_infinity=False, has_nan=False),
    "e2m3": Format(2, 3, has_infinity=False, has_nan=False),
    "e2m1": Format(2, 1, has_infinity=False, has_nan=False),
}
_ODD_WIDTHS = {"pred": 1, "e2m1": 4, "e5m2": 8, "e4m3": 8, "e3m2": 8, "e2m3": 8, "ue8m0": 8}


def ones(count: int) -> int:
    return (1 << count) - 1


def is_type(modifier: str) -> bool:
    return element(modifier) in _ODD_WIDTHS or bool(re.fullmatch(r"([busf]|bf|tf)\d+", element(modifier)))


def element(type: str) -> str:
    return type.removesuffix("x2")


def lane_count(type: str) -> int:
    return 2 if type.endswith("x2") else 1


def width(type: str) -> int:
    return lane_count(type) * (_ODD_WIDTHS.get(element(type)) or int(element(type).lstrip("busft")))


def is_signed(type: str) -> bool:
    return type.startswith("s")


def limits(type: str) -> tuple[int, int]:
    lowest = -(1 << (width(type) - 1)) if is_signed(type) else 0
    return lowest, lowest + ones(width(type))


def split(column: Column, bits: int, count: int) -> list[Column]:
    """Fields of that many bits, the lowest first."""
    return [(column >> (bits * index)) & ones(bits) for index in range(count)]


def lanes(column: Column, type: str) -> list[Column]:
    return split(column, width(element(type)), lane_count(type))


def join(parts: Sequence[Column], bits: int) -> Column:
    return np.bitwise_or.reduce([wrap(part, bits) << (bits * i) for i, part in enumerate(parts)])


def wrap(numbers: Column, bits: int) -> Column:
    """Integers of any size or sign, as a column."""
    if numbers.dtype == object:
        numbers = numbers & ones(bits)
    return numbers.astype(np.uint64) & ones(bits)


def extend(column: Column, bits: int, signed: bool) -> Column:
    """The numbers that the lowest bits stand for: int64, or Python's integers where that is too small."""
    numbers = (column & ones(bits)).astype(object if bits == 64 else np.int64)
    return numbers - ((numbers >> (bits - 1)) << bits) if signed else numbers
