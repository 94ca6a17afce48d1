"""Reads and writes the operands of one instruction."""

from dataclasses import dataclass

from zluda_py.errors import InvalidPtx, UnsupportedPtx
from zluda_py.kernel_ir.nodes import Space, constant
from zluda_py.lowering.declarations import OPAQUE_TYPES, element_size, function_address, literal_bits
from zluda_py.lowering.names import Binding, FunctionName, Names
from zluda_py.lowering.storage import CellPointer, InCells, InMemory
from zluda_py.ptx_parser import ast
from zluda_py.semantics.machine import Cell
from zluda_py.semantics.pointer import Pointer
from zluda_py.semantics.special_registers import special_register
from zluda_py.semantics.types import PRED, U32, U64, PtxType, integer
from zluda_py.semantics.value import Value, join

_COMPONENTS = {name: index for names in ("xyzw", "rgba") for index, name in enumerate(names)}


@dataclass(slots=True)
class Operands:
    names: Names
    wider_registers: bool = False  # ld, st and cvt accept registers wider than their type

    def lookup(self, name: str) -> Binding:
        binding = self.names.find(name)
        if binding is None:
            raise InvalidPtx(f"'{name}' is not declared")
        return binding

    def space_named(self, modifier: str | None) -> Space:
        match (modifier or "generic").partition("::")[0]:
            case "param":  # a device function's parameters are in local memory, once they have an address
                in_kernel = self.names.function.is_kernel or modifier == "param::entry"
                return Space.ARGUMENTS if in_kernel else Space.LOCAL
            case "const":
                return Space.GLOBAL
            case name:
                return Space[name.upper()]

    def read(self, operand: ast.Operand, type: PtxType) -> Value:
        machine = self.names.machine
        match operand:
            case ast.Name():
                return self._read_name(operand, type)
            case ast.Integer() | ast.Float():
                return Value(machine, constant(type.ir, literal_bits(operand, type)), type)
            case ast.Not(name) if type is PRED:
                return ~self._read_name(name, type)
            case ast.Offset(base, offset) if not type.is_float:
                return self._read_name(base, type) + offset
            case ast.Element():
                return self._narrowed(self._element(operand).address, type)
            case ast.Vector(elements):
                part = self._part_type(type, len(elements))
                parts = [self.read(element, part) for element in elements]
                return parts[0] if part is type else join(parts).view(type)
        raise InvalidPtx(f"expected a register or a constant of type .{type.name}")

    def read_as_declared(self, operand: ast.Operand) -> Value:
        if isinstance(operand, ast.Name):
            return self._cell(operand, self.lookup(operand.name), None).get()
        return self.read(operand, PRED if isinstance(operand, ast.Not) else U32)

    def handle(self, operand: ast.Operand) -> Value:
        """Of a texture or surface."""
        binding = self.names.find(operand.name) if isinstance(operand, ast.Name) else None
        if isinstance(binding, InMemory) and binding.variable.type == "samplerref":
            raise UnsupportedPtx("a sampler apart from its texture is not supported")
        return self.read(operand, U64)

    def read_list(self, operand: ast.Operand, type: PtxType) -> list[Value]:
        return [self.read(element, type) for element in self._elements(operand)]

    def write(self, operand: ast.Operand, value: Value) -> None:
        if isinstance(operand, ast.Vector):
            part = self._part_type(value.type, len(operand.elements))
            self.write_list(operand, [value] if part is value.type else value.split(part))
        elif not isinstance(operand, ast.Name):
            raise InvalidPtx("the destination must be a register")
        elif operand.name != "_":
            cell = self._cell(operand, self.lookup(operand.name), value.type)
            if cell.type.bits > value.type.bits:
                value = (value if value.type.signed else value.bits).to(integer(cell.type.bits))
            cell.set(value)

    def write_list(self, operand: ast.Operand, values: list[Value]) -> None:
        elements = self._elements(operand)
        if len(elements) != len(values):
            raise InvalidPtx(f"expected {len(values)} destination registers, but found {len(elements)}")
        for element, value in zip(elements, values, strict=True):
            self.write(element, value)

    def pointer(self, operand: ast.Operand, space: Space) -> Pointer | CellPointer:
        if isinstance(operand, ast.Element):
            return self._element(operand)
        if not isinstance(operand, ast.Address):
            raise InvalidPtx("expected an address in brackets")
        if operand.base is None:
            return Pointer(space, self.names.machine.constant(U64, operand.offset))
        binding = self.lookup(operand.base.name)
        if isinstance(binding, InMemory):
            pointer = binding.locate()
            if space not in (pointer.space, Space.GENERIC) and binding.variable.space != "param":
                raise InvalidPtx(f"'{operand.base.name}' is in the .{binding.variable.space} space")
            return pointer + operand.offset
        if isinstance(binding, InCells) and binding.variable.space == "param":
            return CellPointer(binding, operand.offset)
        return Pointer(space, self._whole(operand.base)) + operand.offset

    def _read_name(self, operand: ast.Name, type: PtxType) -> Value:
        binding = self.names.find(operand.name)
        if isinstance(binding, InMemory):
            pointer = binding.locate()
            return self._narrowed(
                pointer.load(U64) if binding.variable.type in OPAQUE_TYPES else pointer.address, type
            )
        if isinstance(binding, FunctionName):
            address = function_address(self.names.module.function(binding.name).name)
            return self._narrowed(self.names.machine.constant(U64, address), type)
        if binding is not None:
            value = self._cell(operand, binding, type).get()
            return value.view(type) if value.type.bits == type.bits else value.field(0, type)
        special = special_register(self.names.machine, operand.name, operand.selector)
        if special is None:
            raise InvalidPtx(f"'{operand.name}' is not declared")
        return special if special.type is type else self._narrowed(special, type)

    def _narrowed(self, value: Value, type: PtxType) -> Value:
        if PRED in (type, value.type):
            raise InvalidPtx(f"this operand cannot have the type .{type.name}")
        return value.to(integer(type.bits)).view(type)

    def _whole(self, operand: ast.Name) -> Value:
        """A register that holds an address or an index, at its own width."""
        value = self.read_as_declared(operand)
        if value.type is PRED:
            raise InvalidPtx(f"the predicate '{operand.name}' cannot be an address")
        return value.bits

    def _element(self, operand: ast.Element) -> Pointer:
        array = self.lookup(operand.array.name)
        if not isinstance(array, InMemory):
            raise InvalidPtx(f"'{operand.array.name}' is not an array")
        size = element_size(array.variable)
        start = array.locate() + operand.offset * size
        return start + self._whole(operand.index).to(U64) * size if operand.index else start

    def _cell(self, operand: ast.Name, binding: Binding, type: PtxType | None) -> Cell:
        if not isinstance(binding, InCells) or binding.variable.space != "reg":
            raise InvalidPtx(f"'{operand.name}' is not a register")
        is_scalar = operand.selector is None and len(binding.cells) == 1
        cell = binding.cells[0] if is_scalar else _component(operand, binding)
        if type is None or cell.type.bits == type.bits:
            return cell
        if not self.wider_registers or cell.type.bits < type.bits or type is PRED:
            raise InvalidPtx(f"'{operand.name}' is a .{cell.type.name} register, not a .{type.name}")
        return cell

    def _elements(self, operand: ast.Operand) -> tuple[ast.Operand, ...]:
        if isinstance(operand, ast.Vector):
            return tuple(part for element in operand.elements for part in self._elements(element))
        if isinstance(operand, ast.Name) and operand.selector is None:
            binding = self.names.find(operand.name)
            if isinstance(binding, InCells) and len(binding.cells) > 1:
                return tuple(ast.Name(operand.name, selector) for selector in "xyzw"[: len(binding.cells)])
        return (operand,)

    def _part_type(self, type: PtxType, count: int) -> PtxType:
        if count == 1:
            return type
        if count not in (2, 4) or type.bits < 8 * count:
            raise InvalidPtx(f"{count} elements cannot make up a .{type.name}")
        return integer(type.bits // count)


def _component(operand: ast.Name, register: InCells) -> Cell:
    if operand.selector is None:
        raise InvalidPtx(f"'{operand.name}' is a vector")
    cells = list(register.cells.values())
    index = _COMPONENTS.get(operand.selector, len(cells))
    if index >= len(cells) or len(cells) == 1:
        raise InvalidPtx(f"'{operand.name}' has no part .{operand.selector}")
    return cells[index]
