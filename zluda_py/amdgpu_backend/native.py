"""Operations of AMD's whose operands or results are vectors, which the kernel IR holds as several scalars."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from zluda_py.kernel_ir.nodes import Node, Op, Type
from zluda_py.llvm_ir import FunctionBuilder, Operand, type_name
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.types import PtxType
from zluda_py.semantics.value import Value

_SHAPE = re.compile(r"(?:<(\d+) x )?(\w+)>?")
_BITS = {type.llvm: type.bits for type in Type} | {"bfloat": 16}


@dataclass(frozen=True, slots=True)
class Native:
    """An LLVM intrinsic, or an instruction such as `fadd`, with its types as LLVM spells them.

    Each parameter takes as many operands as fill it: `<2 x half>` takes one I32, and `<8 x float>` eight F32.
    """

    name: str
    result: str
    parameters: tuple[str, ...]
    crosses_lanes: bool = False

    def apply(self, machine: Machine, type: Type, *operands: Node) -> list[Node]:
        """Gives the result, cut into values of `type`."""
        builder = machine.builder
        if self.crosses_lanes:
            node = builder.effect(Op.WARP_INTRINSIC, type, operands, self)
        else:
            node = builder.pure(Op.INTRINSIC, type, operands, self)
        count = _bits(self.result) // type.bits
        return [node] if count == 1 else [builder.pure(Op.ELEMENT, type, (node,), i) for i in range(count)]

    def write(self, function: FunctionBuilder, node: Node, operands: Sequence[Operand]) -> Operand:
        arguments = []
        for parameter in self.parameters:
            count = _bits(parameter) // _bits(operands[0].type)
            whole = pack(function, operands[:count]) if count > 1 else operands[0]
            arguments.append(_as(function, whole, parameter))
            operands = operands[count:]
        assert not operands, f"too many operands for {self.name}"
        if self.name.startswith("llvm."):
            result = function.call(self.result, self.name, *arguments)
        elif self.name in ("fptosi", "fptoui"):
            result = function.cast(self.name, arguments[0], self.result)
        elif self.name == "pack":  # the vector itself
            (result,) = arguments
        else:
            listed = ", ".join([str(arguments[0]), *(argument.text for argument in arguments[1:])])
            result = function.emit(self.result, f"{self.name} {listed}")
        count = _bits(self.result) // node.type.bits
        return _as(function, result, type_name(node.type, count if count > 1 else None))


def intrinsic(name: str, *operands: Value, type: PtxType | None = None) -> Value:
    """One of scalars. Its result has the first operand's type, unless another is given."""
    return operands[0].machine.pure(Op.INTRINSIC, type or operands[0].type, *operands, detail=f"llvm.{name}")


def pack(function: FunctionBuilder, values: Sequence[Operand]) -> Operand:
    vector = Operand(f"<{len(values)} x {values[0].type}>", "poison")
    for index, value in enumerate(values):
        vector = function.emit(vector.type, f"insertelement {vector}, {value}, i32 {index}")
    return vector


def _as(function: FunctionBuilder, value: Operand, type: str) -> Operand:
    return value if value.type == type else function.cast("bitcast", value, type)


def _bits(type: str) -> int:
    shape = _SHAPE.fullmatch(type)
    assert shape, type
    return int(shape[1] or 1) * _BITS[shape[2]]
