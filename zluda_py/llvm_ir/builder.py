"""The text of one function, and the declarations that it needs."""

from itertools import count
from typing import NamedTuple

from zluda_py.kernel_ir.nodes import INTEGER_OF_WIDTH, Type


class Operand(NamedTuple):
    """Formats as LLVM writes an argument: `i32 %v7`."""

    type: str
    text: str

    def __str__(self) -> str:
        return f"{self.type} {self.text}"


def type_name(type: Type, lanes: int | None = None) -> str:
    return f"<{lanes} x {type.llvm}>" if lanes else type.llvm


def literal(type: Type, bits: int, lanes: int | None = None) -> Operand:
    if type.is_float:
        text = f"bitcast ({INTEGER_OF_WIDTH[type.bits].llvm} {bits} to {type.llvm})"
    else:
        text = str(bits)
    if lanes:
        text = "<" + ", ".join([f"{type.llvm} {text}"] * lanes) + ">"
    return Operand(type_name(type, lanes), text)


class FunctionBuilder:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.declarations: dict[str, str] = {}
        self.current_label = ""
        self._numbers = count()

    def fresh(self, prefix: str = "v") -> str:
        return f"{prefix}{next(self._numbers)}"

    def start_block(self, label: str) -> None:
        self.current_label = label
        self.lines.append(f"{label}:")

    def do(self, instruction: str) -> None:
        self.lines.append(f"  {instruction}")

    def emit(self, type: str, instruction: str) -> Operand:
        name = "%" + self.fresh()
        self.lines.append(f"  {name} = {instruction}")
        return Operand(type, name)

    def cast(self, instruction: str, value: Operand, type: str) -> Operand:
        return self.emit(type, f"{instruction} {value} to {type}")

    def call(self, result: str, function: str, *arguments: Operand) -> Operand:
        if function not in self.declarations:
            parameters = ", ".join(argument.type for argument in arguments)
            self.declarations[function] = f"declare {result} @{function}({parameters})"
        instruction = f"call {result} @{function}({', '.join(map(str, arguments))})"
        if result != "void":
            return self.emit(result, instruction)
        self.do(instruction)
        return Operand("void", "")

    def definition(self, header: str) -> str:
        return "\n".join([f"define {header} {{", *self.lines, "}", ""])
