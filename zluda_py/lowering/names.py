"""Scopes: from a name to the register, variable, label or function that it means."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from zluda_py.errors import InvalidPtx, UnsupportedPtx
from zluda_py.kernel_ir.nodes import Block, Space, Variable
from zluda_py.lowering import declarations
from zluda_py.lowering.declarations import alignment_of, size_of
from zluda_py.lowering.storage import InCells, InMemory, Piece, Storage, cut_into_pieces
from zluda_py.ptx_parser import Module, ast
from zluda_py.semantics.layout import Arena
from zluda_py.semantics.machine import Cell, Machine
from zluda_py.semantics.pointer import Pointer
from zluda_py.semantics.types import TYPES
from zluda_py.semantics.value import Value


@dataclass(frozen=True, slots=True)
class FunctionName:
    name: str


Binding = Storage | Block | FunctionName | ast.TargetList | ast.CallPrototype


@dataclass(slots=True)
class Frame:
    """The local memory of a kernel or subroutine, and of the functions inlined into it."""

    base: Callable[[], Value]
    arena: Arena = field(default_factory=Arena)
    variables: set[Variable] = field(default_factory=set)


class Names:
    """One scope. The outermost, which has no parent, holds the module's names."""

    def __init__(
        self,
        machine: Machine,
        module: Module,
        frame: Frame,
        function: ast.Function,
        scope: ast.Scope,
        parent: Names | None = None,
    ) -> None:
        self.machine = machine
        self.module = module
        self.frame = frame
        self.function = function
        self._scope = scope
        self._parent = parent
        self._bindings: dict[str, Binding] = {}
        self._ranges: dict[str, ast.Variable] = {}

    def nested(self, scope: ast.Scope) -> Names:
        return Names(self.machine, self.module, self.frame, self.function, scope, self)

    def bind(self, name: str, binding: Binding) -> None:
        if self._bindings.setdefault(name, binding) is not binding:
            raise InvalidPtx(f"'{name}' is declared twice in one scope")

    def declare(self, variable: ast.Variable) -> None:
        if variable.count is None:
            self.bind(variable.name, self.allocate(variable))
        else:
            declarations.element_type(variable)
            self._ranges[variable.name] = variable

    def find(self, name: str) -> Binding | None:
        if (binding := self._bindings.get(name)) is not None:
            return binding
        for split in range(len(name.rstrip("0123456789")), len(name)):
            variable = self._ranges.get(name[:split])
            if variable and int(name[split:]) < (variable.count or 0):
                return self._bindings.setdefault(name, self.allocate(variable, name))
        if self._parent:
            return self._parent.find(name)
        if name in self.module.variable_names:
            variable = self.module.variable(name)
            if variable.space in ("reg", "param", "local"):
                raise UnsupportedPtx(f"the .{variable.space} variable '{name}' at module scope")
            return self._bindings.setdefault(name, self.allocate(variable, name))
        if name in self.module.function_names or name in self.module.kernel_names:
            return FunctionName(name)
        return None

    def allocate(self, variable: ast.Variable, name: str | None = None) -> Storage:
        if variable.space == "reg":
            if variable.dimensions:
                raise InvalidPtx(f"the register '{variable.name}' cannot be an array")
            type, count = declarations.element_type(variable)
            step = max(type.size, 1)
            return self._in_cells(variable, count * step, [(index * step, type) for index in range(count)])
        if variable.space == "param":
            if None in variable.dimensions:
                raise UnsupportedPtx(f"the parameter '{variable.name}' of unknown size")
            addressed, boundaries = self._parameter_uses
            if variable.name not in addressed:
                size = size_of(variable)
                return self._in_cells(variable, size, cut_into_pieces(size, boundaries[variable.name]))
        return InMemory(variable, size_of(variable), alignment_of(variable), self._place(variable, name))

    def _in_cells(self, variable: ast.Variable, size: int, pieces: list[Piece]) -> InCells:
        cells = {}
        for offset, type in pieces:
            cells[offset] = Cell(self.machine, type)
            self.frame.variables.add(cells[offset].variable)
        return InCells(variable, size, cells)

    def _place(self, variable: ast.Variable, name: str | None) -> Callable[[], Pointer]:
        machine, size, alignment = self.machine, size_of(variable), alignment_of(variable)
        if variable.space in ("local", "param"):
            frame = self.frame
            offset = frame.arena.allocate(size, alignment)
            return lambda: Pointer(Space.LOCAL, frame.base() + offset)
        if variable.space == "shared":
            if variable.linkage == "extern" or None in variable.dimensions:
                return lambda: machine.dynamic_shared(alignment)
            return lambda: machine.shared((id(variable), name), size, alignment)
        at_module_scope = self._parent is None or variable.linkage == "extern"
        symbol = variable.name if at_module_scope else declarations.static_symbol(self.function, variable)
        return lambda: machine.symbol(symbol)

    @cached_property
    def _parameter_uses(self) -> tuple[set[str], dict[str, set[int]]]:
        """The names whose address this scope takes, and the offsets at which its accesses start and end."""
        addressed: set[str] = set()
        boundaries: dict[str, set[int]] = defaultdict(set)
        for statement in declarations.walk(self._scope):
            if not isinstance(statement, ast.Instruction) or statement.opcode == "call":
                continue
            by_name = statement.opcode in ("ld", "st") and any(
                m.startswith("param") for m in statement.modifiers
            )
            for operand in statement.operands:
                match operand:
                    case ast.Address(ast.Name(name), offset) if by_name:
                        boundaries[name].update(offset + step for step in _steps(statement.modifiers))
                    case ast.Name(name) | ast.Address(ast.Name(name)) | ast.Offset(ast.Name(name)):
                        addressed.add(name)
                    case ast.Element(ast.Name(name)):
                        addressed.add(name)
        return addressed, boundaries


def _steps(modifiers: tuple[str, ...]) -> range:
    count = next((int(modifier[1]) for modifier in modifiers if modifier in ("v2", "v4", "v8")), 1)
    size = next((TYPES[modifier].size for modifier in modifiers if modifier in TYPES), 16) or 1
    return range(0, count * size + 1, min(size, 8))
