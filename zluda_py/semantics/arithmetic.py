"""Arithmetic with a portable definition, which a backend's machine may override for speed."""

from zluda_py.kernel_ir.nodes import Op
from zluda_py.semantics import approximations, rounding
from zluda_py.semantics.formats import elementwise
from zluda_py.semantics.rounding import Mode
from zluda_py.semantics.types import F16, F32, S8, U8, integer
from zluda_py.semantics.value import Value, join


class Arithmetic:
    # Approximations. Under `ftz`, a subnormal operand or result may be flushed.

    def exp2(self, x: Value, ftz: bool = False) -> Value:
        return approximations.exp2(x)

    def flushed_exp2(self, x: Value) -> Value:
        """For an f32. Both the operand and the result are flushed."""
        return rounding.flush(self.exp2(rounding.flush(x), ftz=True))

    def log2(self, x: Value, ftz: bool = False) -> Value:
        return approximations.log2(x)

    def sine(self, x: Value) -> Value:
        return approximations.sine(x, quarter_turns=0)

    def cosine(self, x: Value) -> Value:
        return approximations.sine(x, quarter_turns=1)

    def tanh(self, x: Value) -> Value:
        return approximations.tanh(x)

    def reciprocal(self, x: Value) -> Value:
        """To one ulp, for an f32 that is not subnormal. A subnormal result may be flushed."""
        return 1.0 / x

    def reciprocal_root(self, x: Value) -> Value:
        """As `reciprocal`."""
        return 1.0 / x.apply(Op.SQRT)

    def root(self, x: Value) -> Value:
        """As `reciprocal`."""
        return x.apply(Op.SQRT)

    # Exact results. Under `ftz`, the caller flushes the operands and the result.

    def rounded_sum(self, a: Value, b: Value, mode: Mode, ftz: bool) -> Value:
        return rounding.add(a, b, mode)

    def rounded_fma(self, a: Value, b: Value, c: Value, mode: Mode, ftz: bool) -> Value:
        return rounding.fused(a, b, c, mode)

    def bfloat_fma(self, a: Value, b: Value, c: Value) -> Value:
        """Of three f32 that hold bf16. The nearest bf16 to its result is the nearest to the exact one."""
        return rounding.fused_short(a, b, c)

    def saturate(self, x: Value) -> Value:
        """Clamps to [+0, 1]; NaN gives +0."""
        return (x > 0).select((x < 1).select(x, 1), 0)

    def half(self, op: Op, *operands: Value) -> Value:
        """FADD, FSUB, FMUL, FMA, FMIN, FMAX, FNEG or FABS on f16."""
        if op in (Op.FNEG, Op.FABS):
            return operands[0].apply(op)
        a, *rest = (operand.to(F32) for operand in operands)
        # The product of two halves is exact, and f32 has bits enough that a sum may be rounded twice.
        return (rounding.add(a * rest[0], rest[1], "odd") if op is Op.FMA else a.apply(op, *rest)).to(F16)

    def half_pairs(self, op: Op, *operands: Value) -> Value:
        """As `half`, on f16x2."""
        return elementwise(lambda *halves: self.half(op, *halves), *operands)

    # Integers

    def byte_product(self, a: Value, b: Value, total: Value) -> Value:
        """Adds the four products of two words' bytes, which are signed where the words are."""
        for x, y in zip(*(word.split(integer(8, word.type.signed)) for word in (a, b)), strict=True):
            total += x.to(total.type) * y.to(total.type)
        return total

    def short_product(self, a: Value, b: Value, first: int, total: Value) -> Value:
        """As `byte_product`, for the halves of `a` and the two bytes of `b` from `first` on."""
        quarters = b.split(integer(8, b.type.signed))[first : first + 2]
        for x, y in zip(a.split(integer(16, a.type.signed)), quarters, strict=True):
            total += x.to(total.type) * y.to(total.type)
        return total

    def permute(self, low: Value, high: Value, control: Value) -> Value:
        """Each of the four low nibbles picks one of the eight bytes; or its sign, if it is 8 or more."""
        picked = []
        for nibble in (control >> shift for shift in range(0, 16, 4)):
            byte = (nibble.bit(2).select(high, low) >> (nibble << 3)).to(U8)
            picked.append(nibble.bit(3).select(byte.view(S8) >> 7, byte))
        return join(picked)

    def funnel(self, low: Value, high: Value, count: Value, leftward: bool) -> Value:
        """Shifts two words by a count modulo 32. Gives the word at the end that they move toward."""
        if leftward:
            return (high << count) | ((low >> 1) >> ~count)
        return (low >> count) | ((high << 1) << ~count)
