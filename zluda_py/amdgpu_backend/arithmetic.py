"""The arithmetic that AMD's hardware does better than its portable definition."""

import math
from typing import ClassVar

from zluda_py.amdgpu_backend import bytewise, shortcuts
from zluda_py.amdgpu_backend.native import Native, intrinsic
from zluda_py.amdgpu_backend.subnormals import EITHER_MODE
from zluda_py.amdgpu_backend.targets import Processor
from zluda_py.kernel_ir.nodes import Op, Type
from zluda_py.lowering.late import late
from zluda_py.semantics.arithmetic import Arithmetic
from zluda_py.semantics.rounding import NEAREST, Mode
from zluda_py.semantics.types import F32
from zluda_py.semantics.value import Value

HALVES = "<2 x half>"
_ON_PAIRS = {
    Op.FADD: "fadd",
    Op.FSUB: "fsub",
    Op.FMUL: "fmul",
    Op.FNEG: "fneg",
    Op.FMA: "llvm.fma.v2f16",
    Op.FMIN: "llvm.minnum.v2f16",
    Op.FMAX: "llvm.maxnum.v2f16",
    Op.FABS: "llvm.fabs.v2f16",
}


class AmdArithmetic(Arithmetic):
    processor: ClassVar[Processor]

    def exp2(self, x: Value, ftz: bool = False) -> Value:
        return intrinsic("amdgcn.exp2.f32" if ftz else "exp2.f32", x)

    def log2(self, x: Value, ftz: bool = False) -> Value:
        return intrinsic("amdgcn.log.f32" if ftz else "log2.f32", x)

    def sine(self, x: Value) -> Value:
        return intrinsic("sin.f32", x)

    def cosine(self, x: Value) -> Value:
        return intrinsic("cos.f32", x)

    def tanh(self, x: Value) -> Value:
        """Good to 2^-15, which is reached where the two cases meet."""
        power = self.exp2(x.apply(Op.FMUL, 2 / math.log(2), detail=EITHER_MODE), ftz=True)
        far = self.reciprocal(power + 1).apply(Op.FMA, -2, 1, detail=EITHER_MODE)
        return (abs(x) < 2.0**-7).select(x, far)

    def reciprocal(self, x: Value) -> Value:
        return intrinsic("amdgcn.rcp.f32", x)

    def reciprocal_root(self, x: Value) -> Value:
        return intrinsic("amdgcn.rsq.f32", x)

    def root(self, x: Value) -> Value:
        return intrinsic("amdgcn.sqrt.f32", x)

    def rounded_sum(self, a: Value, b: Value, mode: Mode, ftz: bool) -> Value:
        if mode in NEAREST or a.type is not F32:
            return super().rounded_sum(a, b, mode, ftz)
        return late(shortcuts.rounded_sum, (a, b), mode, ftz)

    def rounded_fma(self, a: Value, b: Value, c: Value, mode: Mode, ftz: bool) -> Value:
        if mode in NEAREST or a.type is not F32:
            return super().rounded_fma(a, b, c, mode, ftz)
        return late(shortcuts.rounded_fma, (a, b, c), mode, ftz)

    def bfloat_fma(self, a: Value, b: Value, c: Value) -> Value:
        return late(shortcuts.bfloat_fma, (a, b, c))

    def saturate(self, x: Value) -> Value:
        return x.clamp(0, 1)  # which becomes a modifier of the instruction before

    def half(self, op: Op, *operands: Value) -> Value:
        return operands[0].apply(op, *operands[1:])

    def half_pairs(self, op: Op, *operands: Value) -> Value:
        m, nodes = operands[0].machine, [operand.node for operand in operands]
        (word,) = Native(_ON_PAIRS[op], HALVES, (HALVES,) * len(nodes)).apply(m, Type.I32, *nodes)
        return Value(m, word, operands[0].type)

    def byte_product(self, a: Value, b: Value, total: Value) -> Value:
        if not bytewise.has_dot_products(self.processor):
            return super().byte_product(a, b, total)
        return bytewise.byte_product(self.processor, a, b, total)

    def short_product(self, a: Value, b: Value, first: int, total: Value) -> Value:
        if not bytewise.has_dot_products(self.processor):
            return super().short_product(a, b, first, total)
        return bytewise.short_product(self.processor, a, b, first, total)

    def permute(self, low: Value, high: Value, control: Value) -> Value:
        return late(bytewise.permute, (low, high, control))

    def funnel(self, low: Value, high: Value, count: Value, leftward: bool) -> Value:
        return intrinsic("fshl.i32" if leftward else "fshr.i32", high, low, count)
