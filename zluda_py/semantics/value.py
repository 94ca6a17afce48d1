"""One thread's value, with Python's operators. Its type decides between signed, unsigned and float."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from zluda_py.kernel_ir.nodes import Node, Op, signed_value
from zluda_py.semantics.types import F16, F32, F64, PRED, Kind, PtxType, integer

if TYPE_CHECKING:
    from zluda_py.semantics.machine import Machine


@dataclass(slots=True, eq=False)
class Value:
    """Every operation is defined for every input, because idle lanes hold garbage.

    A Python number stands for a constant of the other operand's type.
    """

    machine: Machine
    node: Node
    type: PtxType

    def __bool__(self) -> bool:
        raise TypeError("a Value is not known until the kernel runs")

    @property
    def known(self) -> int | None:
        """The integer, if it is a constant."""
        if self.node.op is not Op.CONSTANT:
            return None
        return signed_value(self.node) if self.type.signed else int(self.node.detail)

    def like(self, other: Value | float) -> Value:
        if not isinstance(other, Value):
            return self.machine.constant(self.type, other)
        assert other.type.ir is self.type.ir, f"{self.type.name} meets {other.type.name}"
        return other

    def apply(self, op: Op, *others: Value | float, type: PtxType | None = None, detail: Any = None) -> Value:
        operands: tuple[Node, ...] = (self.node,)
        for other in others:
            operands += (self.like(other).node,)
        type = type or self.type
        return Value(self.machine, self.machine.builder.pure(op, type.ir, operands, detail), type)

    def _by_type(self, unsigned: Op, signed: Op, floating: Op) -> Op:
        return floating if self.type.is_float else signed if self.type.signed else unsigned

    # Arithmetic

    def __add__(self, other: Value | float) -> Value:
        return self.apply(Op.FADD if self.type.is_float else Op.ADD, other)

    def __sub__(self, other: Value | float) -> Value:
        return self.apply(Op.FSUB if self.type.is_float else Op.SUB, other)

    def __rsub__(self, other: float) -> Value:
        return self.like(other) - self

    def __mul__(self, other: Value | float) -> Value:
        return self.apply(Op.FMUL if self.type.is_float else Op.MUL, other)

    def __truediv__(self, other: Value | float) -> Value:
        return self.apply(Op.FDIV, other)

    def __rtruediv__(self, other: float) -> Value:
        return self.like(other) / self

    def __floordiv__(self, other: Value | int) -> Value:
        """Toward zero. A divisor that would trap counts as 1, here and in `%`."""
        return self.apply(Op.SDIV if self.type.signed else Op.UDIV, self._safe_divisor(other))

    def __mod__(self, other: Value | int) -> Value:
        return self.apply(Op.SREM if self.type.signed else Op.UREM, self._safe_divisor(other))

    def _safe_divisor(self, other: Value | int) -> Value:
        divisor = self.like(other)
        traps = divisor.eq(0)
        if self.type.signed:
            traps |= divisor.eq(-1) & self.eq(self.type.lowest)
        return traps.select(1, divisor)

    def __neg__(self) -> Value:
        return self.apply(Op.FNEG) if self.type.is_float else 0 - self

    def __abs__(self) -> Value:
        return self.apply(Op.FABS) if self.type.is_float else self.max(-self)

    def min(self, other: Value | float) -> Value:
        return self.apply(self._by_type(Op.UMIN, Op.SMIN, Op.FMIN), other)

    def max(self, other: Value | float) -> Value:
        return self.apply(self._by_type(Op.UMAX, Op.SMAX, Op.FMAX), other)

    def clamp(self, low: float, high: float) -> Value:
        return self.max(low).min(high)

    def fma(self, factor: Value | float, addend: Value | float) -> Value:
        return self.apply(Op.FMA, factor, addend)

    # Bits

    def __and__(self, other: Value | int) -> Value:
        return self.apply(Op.AND, other)

    def __or__(self, other: Value | int) -> Value:
        return self.apply(Op.OR, other)

    def __xor__(self, other: Value | int) -> Value:
        return self.apply(Op.XOR, other)

    def __invert__(self) -> Value:
        return self ^ -1

    def __lshift__(self, count: Value | int) -> Value:
        """The count is taken modulo the width, here and in `>>`."""
        return self.apply(Op.SHL, self._shift_count(count))

    def __rshift__(self, count: Value | int) -> Value:
        return self.apply(Op.ASHR if self.type.signed else Op.LSHR, self._shift_count(count))

    def _shift_count(self, count: Value | int) -> Value | int:
        return (count.to(self.type) if isinstance(count, Value) else count) & (self.type.bits - 1)

    def bit(self, index: Value | int) -> Value:
        return ((self >> index) & 1).ne(0)

    def field(self, start: int, type: PtxType) -> Value:
        """The bits from `start` up, as a narrower type."""
        return (self.bits >> start).to(integer(type.bits)).view(type)

    def split(self, type: PtxType) -> list[Value]:
        """Into parts of that type, the lowest first."""
        return [self.field(start, type) for start in range(0, self.type.bits, type.bits)]

    # Comparisons. For floats they are false on NaN.

    def compare(self, relation: str, other: Value | float) -> Value:
        if self.type.is_float:
            return self.apply(Op.FCMP, other, type=PRED, detail="o" + relation)
        prefix = "" if relation in ("eq", "ne") else "s" if self.type.signed else "u"
        return self.apply(Op.ICMP, other, type=PRED, detail=prefix + relation)

    def eq(self, other: Value | float) -> Value:
        return self.compare("eq", other)

    def ne(self, other: Value | float) -> Value:
        return self.compare("ne", other)

    def __lt__(self, other: Value | float) -> Value:
        return self.compare("lt", other)

    def __le__(self, other: Value | float) -> Value:
        return self.compare("le", other)

    def __gt__(self, other: Value | float) -> Value:
        return self.compare("gt", other)

    def __ge__(self, other: Value | float) -> Value:
        return self.compare("ge", other)

    @property
    def is_nan(self) -> Value:
        return self.apply(Op.FCMP, self, type=PRED, detail="uno")

    @property
    def sign_bit(self) -> Value:
        return self.view(integer(self.type.bits, signed=True)) < 0

    def select(self, chosen: Value | float, other: Value | float) -> Value:
        """`chosen` where this predicate holds. At least one of the two is a Value."""
        model = chosen if isinstance(chosen, Value) else other
        assert isinstance(model, Value)
        operands = (self.node, model.like(chosen).node, model.like(other).node)
        return Value(self.machine, self.machine.builder.pure(Op.SELECT, model.type.ir, operands), model.type)

    # Conversions

    def view(self, type: PtxType) -> Value:
        """The same bits as another type."""
        if type is self.type:
            return self
        if type.ir is self.type.ir:
            return Value(self.machine, self.node, type)
        assert type.bits == self.type.bits, f"{self.type.name} viewed as {type.name}"
        return self.apply(Op.BITCAST, type=type)

    @property
    def bits(self) -> Value:
        return self if self.type is PRED else self.view(integer(self.type.bits))

    def to(self, type: PtxType) -> Value:
        """As a C cast: integers wrap and floats round to nearest. A float saturates to 32 or 64 bits."""
        source = self.type
        if source.ir is type.ir:
            return self.view(type)
        if source.is_float and type.is_float:
            if (source, type) == (F16, F64):
                return self.to(F32).to(F64)
            return self.apply(Op.FPEXT if type.bits > source.bits else Op.FPTRUNC, type=type)
        if source.is_float:
            return self.apply(Op.FPTOSI if type.signed else Op.FPTOUI, type=type)
        if type.is_float:
            whole = self.to(integer(max(source.bits, 32), source.signed))
            return whole.apply(Op.SITOFP if source.signed else Op.UITOFP, type=type)
        assert type.kind is not Kind.PREDICATE
        if type.bits < source.bits:
            return self.apply(Op.TRUNC, type=type)
        return self.apply(Op.SEXT if source.signed else Op.ZEXT, type=type)


def join(parts: list[Value]) -> Value:
    """The opposite of `split`."""
    type = integer(sum(part.type.bits for part in parts))
    whole, start = parts[0].machine.constant(type, 0), 0
    for part in parts:
        whole |= part.bits.to(type) << start
        start += part.type.bits
    return whole
