"""Correctly rounded arithmetic on arrays of float64, by exact.c."""

import ctypes
from functools import cache

import numpy as np

from sweep_tests import native
from sweep_tests.formats import Column, Format

_OPERATIONS = ("fused", "divide", "root")
MODES = ("rn", "rz", "rm", "rp", "rna")


@cache
def _library() -> ctypes.CDLL:
    return native.build('#include "exact.c"')


def _calculate(operation: str, to: Format, mode: str, *operands: Column | float) -> Column:
    a, b, c = (np.ascontiguousarray(x, float) for x in np.broadcast_arrays(*operands, 0.0, 0.0)[:3])
    results = np.empty_like(a)
    _library().calculate(
        _OPERATIONS.index(operation),
        MODES.index(mode),
        to.fraction_bits + 1,
        1 - to.bias - to.fraction_bits,
        ctypes.c_double(to.largest),
        results.size,
        *map(native.address, (a, b, c, results)),
    )
    return results


def fused(to: Format, mode: str, a: Column, b: Column | float, c: Column) -> Column:
    return _calculate("fused", to, mode, a, b, c)


def add(to: Format, mode: str, a: Column, b: Column) -> Column:
    return fused(to, mode, a, 1.0, b)


def subtract(to: Format, mode: str, a: Column, b: Column) -> Column:
    return add(to, mode, a, -b)


def multiply(to: Format, mode: str, a: Column, b: Column | float) -> Column:
    return fused(to, mode, a, b, np.where(np.signbit(a) != np.signbit(b), -0.0, 0.0))


def convert(to: Format, mode: str, a: Column) -> Column:
    return multiply(to, mode, a, 1.0)


def divide(to: Format, mode: str, a: Column | float, b: Column) -> Column:
    return _calculate("divide", to, mode, a, b)


def reciprocal(to: Format, mode: str, a: Column) -> Column:
    return divide(to, mode, 1.0, a)


def root(to: Format, mode: str, a: Column) -> Column:
    return _calculate("root", to, mode, a)
