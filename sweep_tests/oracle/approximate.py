"""The error bounds of the approximate forms. approximate.c holds answers to them."""

import ctypes
import math
from functools import cache
from typing import NamedTuple

import numpy as np

from sweep_tests import native
from sweep_tests.formats import FORMATS, Column, element, ones
from sweep_tests.forms import Form
from sweep_tests.oracle.floating import read

BATCH = 1024
_FUNCTIONS = ("rcp", "div.full", "div.approx", "sqrt", "rsqrt", "sin", "cos", "lg2", "ex2", "tanh")
_MEASURES = ("absolute", "relative", "ulp", "ulp from the rounded result")
_COARSE_NAN = 0x7FFFFFFF00000000


class Bound(NamedTuple):
    limit: float
    measure: str
    low: float = 0  # the magnitudes of the last operand for which it holds
    high: float = math.inf

    def show(self, error: float) -> str:
        return f"{error:.3g}" if "ulp" in self.measure or not error else f"2^{math.log2(error):.2f}"

    def __str__(self) -> str:
        where = f" from {self.low:.3g} to {self.high:.3g}" if self.low or self.high < math.inf else ""
        return f"{self.show(self.limit)} {self.measure}{where}"


_CIRCULAR = [Bound(2**-20.5, "absolute", high=2 * math.pi), Bound(2**-14.7, "absolute", high=100 * math.pi)]
_BOUNDS = {
    "rcp.f32": [Bound(1, "ulp")],
    "div.full.f32": [Bound(2, "ulp")],
    "div.approx.f32": [Bound(2, "ulp", 2.0**-126, 2.0**126)],
    "sqrt.f32": [Bound(2**-23, "relative")],
    "rsqrt.f32": [Bound(2**-22.9, "relative")],
    "sin.f32": _CIRCULAR,
    "cos.f32": _CIRCULAR,
    "lg2.f32": [
        Bound(2**-22, "relative", high=0.5),
        Bound(2**-22, "absolute", 0.5, 2),
        Bound(2**-22, "relative", low=2),
    ],
    "ex2.f32": [Bound(2, "ulp from the rounded result")],
    "ex2.f16": [Bound(2**-9.9, "relative")],
    "ex2.bf16": [Bound(2**-7, "relative")],
    "tanh.f32": [Bound(2**-11, "relative")],
    "tanh.f16": [Bound(2**-10.987, "absolute")],
    "tanh.bf16": [Bound(2**-8, "absolute")],
    "rsqrt.f64": [Bound(2, "ulp")],  # the manual gives none
}
_COARSE = Bound(2**-19, "relative")  # nor for the forms that work on the upper word of an f64


class _Bound(ctypes.Structure):
    _fields_ = (*((name, ctypes.c_double) for name in ("low", "high", "limit")), ("measure", ctypes.c_int))


class _Promise(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int) for name in ("function", "bound_count", "ftz")),
        *((name, ctypes.c_double) for name in ("epsilon", "smallest_normal", "largest")),
        ("bounds", _Bound * 3),
    )


@cache
def _library() -> ctypes.CDLL:
    return native.build('#include "approximate.c"')


class Judge:
    """Says which answers of a form are wrong, and remembers the worst error under each of its bounds."""

    def __init__(self, form: Form) -> None:
        self._form, self._type = form, form.types[0]
        function = f"div.{form.modifiers[0]}" if form.opcode == "div" else form.opcode
        format = FORMATS[element(self._type)]
        self.bounds = [_COARSE] if form.is_coarse else _BOUNDS[f"{function}.{element(self._type)}"]
        self.worst = np.zeros(len(self.bounds))
        self._promise = ctypes.pointer(
            _Promise(
                _FUNCTIONS.index(function),
                len(self.bounds),
                "ftz" in form,
                2.0**-format.fraction_bits,
                format.smallest_normal,
                format.largest,
                tuple((b.low, b.high, b.limit, _MEASURES.index(b.measure)) for b in self.bounds),
            )
        )

    def faults(self, sources: list[Column], answers: Column) -> Column:
        if not self._form.is_coarse:
            return self._faults(sources[0], sources[-1], answers)
        upper = sources[0] >> 32 << 32
        odd_nan = FORMATS["f64"].is_nan(upper) & (answers != _COARSE_NAN)
        return self._faults(upper, upper, answers) | odd_nan | (answers & ones(32) != 0)

    def _faults(self, *columns: Column) -> Column:
        rows = [read(column, self._type) for column in columns]
        return np.logical_or.reduce(self._call("judge", rows))

    def faults_in_singles(self, a: Column, answers: Column) -> Column:
        """As `faults`, for one f32 operand, on arrays of 32-bit words."""
        return self._call("judge_singles", [a, answers])

    def _call(self, function: str, arrays: list[Column]) -> Column:
        wrong = np.empty(arrays[0].shape, bool)
        assert wrong.size % BATCH == 0
        _library()[function](self._promise, wrong.size, *map(native.address, (*arrays, wrong, self.worst)))
        return wrong
