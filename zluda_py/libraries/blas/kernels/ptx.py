"""Writes a kernel's PTX from Python: each operation on a `Value` adds an instruction."""

import contextlib
import struct
from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum


class Type(StrEnum):
    PRED = "pred"
    B16 = "b16"  # either kind of 16-bit float, which is only moved and converted
    B32 = "b32"  # a word of a matrix fragment
    S32 = "s32"
    S64 = "s64"
    F32 = "f32"
    F64 = "f64"

    @property
    def bits(self) -> int:
        return int(self[1:])

    @property
    def is_float(self) -> bool:
        return self in (Type.F32, Type.F64)

    @property
    def untyped(self) -> str:
        return self if self is Type.PRED else f"b{self.bits}"

    @property
    def multiply_add(self) -> str:
        return f"fma.rn.{self}" if self.is_float else f"mad.lo.{self}"

    def literal(self, number: float) -> str:
        if self is Type.F32:
            return "0f" + struct.pack(">f", number).hex()
        return "0d" + struct.pack(">d", number).hex() if self is Type.F64 else str(int(number))


def _arithmetic(integer: str, floating: str = "") -> Callable[["Value", "Operand"], "Value"]:
    def operate(a: "Value", b: "Operand") -> "Value":
        opcode = (floating or integer) if a.type.is_float else integer
        return a.code.compute(a.type, f"{opcode}.{a.type}", a, a.like(b))

    return operate


def _logic(opcode: str) -> Callable[["Value", "Operand"], "Value"]:
    return lambda a, b: a.code.compute(a.type, f"{opcode}.{a.type.untyped}", a, a.like(b))


def _comparison(relation: str) -> Callable[["Value", "Operand"], "Value"]:
    return lambda a, b: a.code.compute(Type.PRED, f"setp.{relation}.{a.type}", a, a.like(b))


class Value:
    """A register. A Python number takes the type of the value that it meets."""

    def __init__(self, code: "Code", type: Type, name: str) -> None:
        self.code, self.type, self.name = code, type, name

    __add__ = _arithmetic("add", "add.rn")
    __sub__ = _arithmetic("sub", "sub.rn")
    __mul__ = _arithmetic("mul.lo", "mul.rn")
    __truediv__ = _arithmetic("div", "div.rn")
    min, max = _arithmetic("min"), _arithmetic("max")
    __and__, __or__ = _logic("and"), _logic("or")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("lt", "le", "gt", "ge"))
    equals = _comparison("eq")

    def __str__(self) -> str:
        return self.name

    def __bool__(self) -> bool:
        raise TypeError("a value is known only when the kernel runs")

    def __neg__(self) -> "Value":
        return self.apply("neg")

    def __abs__(self) -> "Value":
        return self.apply("abs")

    def __invert__(self) -> "Value":
        return self.code.compute(self.type, f"not.{self.type.untyped}", self)

    def __lshift__(self, count: "Value | int") -> "Value":
        return self.code.compute(self.type, f"shl.{self.type.untyped}", self, count)

    def __rshift__(self, count: "Value | int") -> "Value":
        return self.code.compute(self.type, f"shr.{self.type}", self, count)

    def apply(self, opcode: str) -> "Value":
        return self.code.compute(self.type, f"{opcode}.{self.type}", self)

    def times_plus(self, factor: "Operand", term: "Operand") -> "Value":
        return self.code.compute(self.type, self.type.multiply_add, self, self.like(factor), self.like(term))

    def accumulate(self, a: "Value", b: "Value") -> None:
        """Adds their product, in place."""
        self.code.emit(self.type.multiply_add, self, self.like(a), self.like(b), self)

    def where(self, condition: "Value", otherwise: "Operand") -> "Value":
        return self.code.compute(self.type, f"selp.{self.type}", self, self.like(otherwise), condition)

    def to(self, type: Type) -> "Value":
        if type is self.type:
            return self
        if not type.is_float:
            rounding = ".rni" if self.type.is_float else ""
        else:
            rounding = "" if self.type is Type.F32 else ".rn"
        return self.code.compute(type, f"cvt{rounding}.{type}.{self.type}", self)

    def like(self, other: "Operand") -> "Value | str":
        if not isinstance(other, Value):
            return self.type.literal(other)
        if other.type is not self.type:
            raise TypeError(f"{other.type} where {self.type} is needed")
        return other

    def copy(self) -> "Value":
        return self.apply("mov")

    def set(self, other: "Operand") -> None:
        self.code.emit(f"mov.{self.type}", self, self.like(other))


Operand = Value | float


class Code:
    """One kernel, whose blocks are `threads` long. Every parameter has 8 bytes."""

    def __init__(self, name: str, threads: int) -> None:
        self._name, self._threads = name, threads
        self._parameters: list[Type] = []
        self._registers = dict.fromkeys(Type, 0)
        self._arrays: list[str] = []
        self._lines: list[str] = []
        self._labels = 0

    def text(self) -> str:
        parameters = ", ".join(f".param .{type} p{index}" for index, type in enumerate(self._parameters))
        registers = [f".reg .{type} %{type}_<{count}>;" for type, count in self._registers.items() if count]
        head = f".visible .entry {self._name}({parameters})\n.reqntid {self._threads}, 1, 1"
        body = "\n".join((*registers, *self._arrays, *self._lines))
        return f".version 7.8\n.target sm_90\n.address_size 64\n{head}\n{{\n{body}\nret;\n}}\n"

    def parameter_format(self) -> str:
        """For the `struct` module."""
        return "".join("d" if type is Type.F64 else "q" for type in self._parameters)

    def parameter(self, type: Type = Type.S64) -> Value:
        self._parameters.append(type)
        return self.compute(type, f"ld.param.{type}", f"[p{len(self._parameters) - 1}]")

    def register(self, type: Type) -> Value:
        self._registers[type] += 1
        return Value(self, type, f"%{type}_{self._registers[type] - 1}")

    def emit(self, opcode: str, *operands: object) -> None:
        self._lines.append(f"{opcode} {', '.join(map(str, operands))};")

    def compute(self, type: Type, opcode: str, *operands: object) -> Value:
        result = self.register(type)
        self.emit(opcode, result, *operands)
        return result

    def constant(self, type: Type, number: float) -> Value:
        return self.compute(type, f"mov.{type}", type.literal(number))

    def special(self, name: str) -> Value:
        return self.compute(Type.S32, "mov.u32", f"%{name}")

    def barrier(self) -> None:
        self.emit("bar.sync", 0)

    def leave_if(self, condition: Value) -> None:
        self.emit(f"@{condition} ret")

    @contextlib.contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        end = self._label()
        self.emit(f"@!{condition} bra", end)
        yield
        self._lines.append(f"{end}:")

    @contextlib.contextmanager
    def repeat(self, condition: Callable[[], Value]) -> Iterator[None]:
        top = self._label()
        self._lines.append(f"{top}:")
        with self.when(condition()):
            yield
            self.emit("bra", top)

    @contextlib.contextmanager
    def loop(self, start: Value | int, stop: Value | int, step: Value | int = 1) -> Iterator[Value]:
        """Counts upwards, in the type of its bounds."""
        type = stop.type if isinstance(stop, Value) else Type.S32
        index = start.copy() if isinstance(start, Value) else self.constant(type, start)
        with self.repeat(lambda: index < stop):
            yield index
            index.set(index + step)

    def shared_array(self, size: int) -> Value:
        """The address of that many bytes."""
        name = f"array{len(self._arrays)}"
        self._arrays.append(f".shared .align 32 .b8 {name}[{size}];")
        return self.compute(Type.S32, "mov.u32", name)

    def _label(self) -> str:
        self._labels += 1
        return f"L{self._labels}"


class Shared:
    """An array of records in shared memory. Each field has an array to itself."""

    def __init__(self, code: Code, fields: Sequence[Type], length: int) -> None:
        self._code = code
        self._fields = [(type, code.shared_array(length * type.bits // 8)) for type in fields]

    def places(self, index: Value) -> list[str]:
        """Of each field."""
        return [f"[{index.times_plus(type.bits // 8, start)}]" for type, start in self._fields]

    def load(self, index: Value) -> list[Value]:
        fields = zip(self._fields, self.places(index), strict=True)
        return [self._code.compute(type, f"ld.shared.{type}", place) for (type, _), place in fields]

    def load_four(self, index: Value) -> list[tuple[Value, ...]]:
        """From an index that is a multiple of four."""
        fields = []
        for type, start in self._fields:
            address, width = index.times_plus(type.bits // 8, start), 128 // type.bits
            fields.append([self._code.register(type) for _ in range(4)])
            for first in range(0, 4, width):
                vector = ", ".join(map(str, fields[-1][first : first + width]))
                place = f"[{address}+{first * type.bits // 8}]"
                self._code.emit(f"ld.shared.v{width}.{type}", f"{{{vector}}}", place)
        return list(zip(*fields, strict=True))

    def store(self, index: Value, record: Sequence[Value]) -> None:
        for (type, _), place, value in zip(self._fields, self.places(index), record, strict=True):
            self._code.emit(f"st.shared.{type}", place, value)
