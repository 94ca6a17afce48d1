"""Approximations that give the same bits whether or not the processor reads subnormals as zero.

They are expanded late and work on bits, so that `subnormals` does not take their steps for a kernel's own.
"""

from collections.abc import Callable

from zluda_py.kernel_ir.folding import is_never_subnormal
from zluda_py.lowering.late import late
from zluda_py.semantics import approximations
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.types import F32
from zluda_py.semantics.value import Value

_OWN_TANH = 2.0**-20  # a number smaller than this is its own tanh


class EitherModeMachine(Machine):
    def log2(self, x: Value, ftz: bool = False) -> Value:
        return _hidden_unless_subnormal(approximations.log2, x)

    def sine(self, x: Value) -> Value:
        return _hidden_unless_subnormal(approximations.sine, x, 0)

    def cosine(self, x: Value) -> Value:
        return _hidden_unless_subnormal(approximations.sine, x, 1)

    def tanh(self, x: Value) -> Value:
        return late(_on_bits, (x.bits,), _tanh).view(F32)


def _hidden_unless_subnormal(function: Callable[..., Value], x: Value, *settings: int) -> Value:
    """Given a normal operand, these make no subnormal but one that is lost in a larger sum."""
    if is_never_subnormal(x.node):
        return late(_on_bits, (x.bits,), function, *settings).view(F32)
    return function(x, *settings)


def _on_bits(bits: Value, function: Callable[..., Value], *settings: int) -> Value:
    return function(bits.view(F32), *settings).bits


def _tanh(x: Value) -> Value:
    return (abs(x) < _OWN_TANH).select(x, approximations.tanh(x))
