"""What becomes of an element of a product, once its sum is known."""

import math
from typing import NamedTuple

from zluda_py.libraries.blas.kernels.numbers import Number
from zluda_py.libraries.blas.kernels.operands import ScaleView, View, term
from zluda_py.libraries.blas.kernels.ptx import Type, Value
from zluda_py.libraries.blas.problems import Activation, Element

_GELU_SLOPE = 2 * math.sqrt(2 / math.pi)  # doubled, since (1 + tanh u) / 2 is the logistic function of 2u
_GELU_CUBIC = 0.044715
_GELU_FLAT = 30  # beyond this, its derivative is 0 or 1 in any precision


class Output(NamedTuple):
    compute: Element
    alpha: ScaleView
    beta: ScaleView
    c: View
    d: View
    bias: View | None
    activation: Activation | None
    auxiliary: View | None

    def write(self, i: Value, j: Value, total: Number) -> None:
        alpha = self.alpha.load(i, j).to(self.compute)
        result = total.to(self.compute).scaled(alpha).where(~alpha.equals(0))
        result += term(self.beta, self.c, i, j, self.compute)
        if self.bias:
            result += self.bias.load(i, j).to(self.compute)
        if self.activation:
            result = Number(self.compute, [self._activate(i, j, result.real)])
        self.d.store(i, j, result)

    def _activate(self, i: Value, j: Value, x: Value) -> Value:
        code, auxiliary = x.code, self.auxiliary
        if self.activation is Activation.RELU:
            if auxiliary:
                (word, mask), positive = auxiliary.bit(i, j), x > 0
                code.emit(f"@{positive} red.global.or.b32", word, mask)
                code.emit(f"@!{positive} red.global.and.b32", word, ~mask)
            return x.where(~(x <= 0), 0)
        if self.activation is Activation.GELU:
            if auxiliary:
                auxiliary.store(i, j, Number(self.compute, [x]))
            return x * _gelu_gate(x)
        assert auxiliary
        if self.activation is Activation.RELU_GRADIENT:
            word, mask = auxiliary.bit(i, j)
            return x.where(~(code.compute(Type.S32, "ld.global.s32", word) & mask).equals(0), 0)
        return x * _gelu_derivative(auxiliary.load(i, j).to(self.compute).real)


def _gelu_gate(x: Value) -> Value:
    exponent = x * (x * x).times_plus(-_GELU_SLOPE * _GELU_CUBIC, -_GELU_SLOPE)
    return (_exp(exponent) + 1).apply("rcp.rn")


def _gelu_derivative(x: Value) -> Value:
    x = _clamped(x, _GELU_FLAT)
    gate, slope = _gelu_gate(x), (x * x).times_plus(3 * _GELU_SLOPE * _GELU_CUBIC, _GELU_SLOPE)
    return (gate * (-gate + 1)).times_plus(x * slope, gate)


def _exp(x: Value) -> Value:
    if x.type is Type.F32:
        return (x * math.log2(math.e)).apply("ex2.approx")
    # PTX has none for doubles: this is a power of two, times the series for what remains.
    x = _clamped(x, 700)
    power = (x * math.log2(math.e)).to(Type.S64)
    rest = power.to(Type.F64).times_plus(-math.log(2), x)
    series = x.code.constant(Type.F64, 0)
    for degree in reversed(range(14)):
        series = series.times_plus(rest, 1 / math.factorial(degree))
    return series * x.code.compute(Type.F64, "mov.b64", (power + 1023) << 52)


def _clamped(x: Value, limit: float) -> Value:
    """A NaN stays."""
    return x.min(limit).max(-limit).where(x.equals(x), x)
