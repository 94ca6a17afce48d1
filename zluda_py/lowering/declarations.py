"""Sizes and initial values of variables, and the layout of kernel parameters."""

import math
import struct
from collections.abc import Iterator
from hashlib import blake2b

from zluda_py.artifacts import Dim3, KernelSignature, Relocation, VariableImage
from zluda_py.errors import InvalidPtx, UnsupportedPtx
from zluda_py.ptx_parser import Module, ast
from zluda_py.semantics.layout import Arena
from zluda_py.semantics.types import B64, TYPES, PtxType

OPAQUE_TYPES = ("texref", "samplerref", "surfref")  # each holds the handle of an object
_MAX_VARIABLE_SIZE = 1 << 40


def element_type(variable: ast.Variable) -> tuple[PtxType, int]:
    """The type of the variable's scalars, and how many make one element."""
    if variable.type == "b128":
        return B64, 2 * variable.vector
    if variable.type in OPAQUE_TYPES:
        return B64, 1
    if variable.type not in TYPES:
        raise InvalidPtx(f"'{variable.name}' has the unknown type .{variable.type}", variable.position)
    if variable.type == "pred" and variable.space != "reg":
        raise InvalidPtx(f"the predicate '{variable.name}' must be a register", variable.position)
    return TYPES[variable.type], variable.vector


def element_size(variable: ast.Variable) -> int:
    type, count = element_type(variable)
    return max(type.size, 1) * count


def alignment_of(variable: ast.Variable) -> int:
    return max(variable.alignment or 1, element_size(variable))


def size_of(variable: ast.Variable) -> int:
    size = element_size(variable) * math.prod(_dimensions(variable))
    if not 0 <= size <= _MAX_VARIABLE_SIZE:
        raise InvalidPtx(f"'{variable.name}' has an impossible size of {size} bytes", variable.position)
    return size


def _dimensions(variable: ast.Variable) -> list[int]:
    given = len(variable.initializer) if isinstance(variable.initializer, tuple) else 0
    return [given if dimension is None else dimension for dimension in variable.dimensions]


def function_address(name: str) -> int:
    """Kernels are compiled apart, so a function pointer is a number that stands for the name."""
    return int.from_bytes(blake2b(name.encode(), digest_size=5).digest(), "little") << 4 | 1 << 46


def literal_bits(literal: ast.Integer | ast.Float, type: PtxType) -> int:
    if isinstance(literal, ast.Integer):
        if type.name == "pred":
            return int(literal.value != 0)
        return _float_bits(literal.value, type) if type.is_float else literal.value & ((1 << type.bits) - 1)
    if literal.width == type.bits:
        return literal.bits
    if type.bits not in (32, 64):
        raise InvalidPtx(f"a floating-point constant cannot have the type .{type.name}")
    raw = literal.bits.to_bytes(literal.width // 8, "little")
    return _float_bits(struct.unpack("<f" if literal.width == 32 else "<d", raw)[0], type)


def _float_bits(number: float, type: PtxType) -> int:
    code = {16: "<e", 32: "<f", 64: "<d"}[type.bits]
    try:
        return int.from_bytes(struct.pack(code, number), "little")
    except OverflowError:
        return _float_bits(math.copysign(math.inf, number), type)


def walk(scope: ast.Scope) -> Iterator[ast.Statement]:
    for statement in scope.statements:
        if isinstance(statement, ast.Scope):
            yield from walk(statement)
        else:
            yield statement


def static_symbol(function: ast.Function, variable: ast.Variable) -> str:
    """The module-wide name of a global or constant variable that is declared inside a function."""
    return f"{function.name}:{variable.name}:{variable.position.line if variable.position else 0}"


def _find_variable(module: Module, symbol: str) -> ast.Variable:
    if symbol in module.variable_names:
        return module.variable(symbol)
    function = module.function(symbol.partition(":")[0])
    declared = (s for s in walk(function.body or ast.Scope(())) if isinstance(s, ast.Variable))
    return next(variable for variable in declared if static_symbol(function, variable) == symbol)


def describe_variable(module: Module, name: str) -> VariableImage:
    variable = _find_variable(module, name)
    if variable.linkage == "extern":
        raise UnsupportedPtx(f"the variable '{name}' is not defined in this module", variable.position)
    type, _ = element_type(variable)
    initial = bytearray()
    relocations = []
    for index, scalar in initial_scalars(variable):
        bits = 0
        if not isinstance(scalar, ast.SymbolAddress):
            bits = literal_bits(scalar, type)
        else:
            shift = (scalar.mask & -scalar.mask).bit_length() - 1 if scalar.mask else 0
            if scalar.name in module.variable_names:
                size = 1 if scalar.mask else type.size
                relocations.append(Relocation(index * type.size, size, scalar.name, scalar.offset, shift))
            elif scalar.name in module.function_names or scalar.name in module.kernel_names:
                bits = (function_address(module.function(scalar.name).name) & (scalar.mask or -1)) >> shift
            else:
                raise InvalidPtx(f"'{scalar.name}' is not declared", variable.position)
        initial += bytes(index * type.size - len(initial)) + bits.to_bytes(8, "little")[: type.size]
    managed = any(attribute.name == "managed" for attribute in variable.attributes)
    return VariableImage(
        size_of(variable), alignment_of(variable), managed, bytes(initial), tuple(relocations), variable.type
    )


def initial_scalars(
    variable: ast.Variable,
) -> Iterator[tuple[int, ast.Integer | ast.Float | ast.SymbolAddress]]:
    """Each scalar of the initializer, with its index in the variable."""

    def flatten(
        item: ast.Initializer, start: int, shape: list[int]
    ) -> Iterator[tuple[int, ast.Integer | ast.Float | ast.SymbolAddress]]:
        if isinstance(item, tuple) != bool(shape) or (isinstance(item, tuple) and len(item) > shape[0]):
            raise InvalidPtx(
                f"the initializer of '{variable.name}' does not fit its shape", variable.position
            )
        if isinstance(item, ast.OpaqueFields):
            raise UnsupportedPtx(
                f"the initializer of the .{variable.type} '{variable.name}'", variable.position
            )
        if isinstance(item, tuple):
            stride = math.prod(shape[1:])
            for index, part in enumerate(item):
                yield from flatten(part, start + index * stride, shape[1:])
        else:
            yield start, item

    if variable.initializer is not None:
        yield from flatten(
            variable.initializer, 0, _dimensions(variable) + [variable.vector] * (variable.vector > 1)
        )


def describe_kernel(module: Module, name: str) -> KernelSignature:
    kernel = module.function(name)
    arena = Arena()
    sizes = [(size_of(parameter), alignment_of(parameter)) for parameter in kernel.parameters]
    parameters = tuple((arena.allocate(size, alignment), size) for size, alignment in sizes)
    limit = _block_directive(kernel, "maxntid")
    return KernelSignature(
        parameters, arena.size, limit and math.prod(limit), _block_directive(kernel, "reqntid")
    )


def _block_directive(kernel: ast.Function, name: str) -> Dim3 | None:
    for directive in kernel.directives:
        if directive.name == name:
            x, y, z, *_ = (*map(int, directive.values), 1, 1, 1)
            return x, y, z
    return None
