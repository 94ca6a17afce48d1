"""The typed syntax tree of PTX. Directive, type, space and modifier names are stored without their dot.

Constant expressions are folded by the parser. Positions take no part in equality.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from zluda_py.errors import Position

# Operands


@dataclass(frozen=True, slots=True)
class Name:
    """A register, variable, label or function; `_` is the sink. `%tid.x` has the selector `x`."""

    name: str
    selector: str | None = None  # also the video selectors: `b0`, `h10`, `b3210`


@dataclass(frozen=True, slots=True)
class Integer:
    value: int


@dataclass(frozen=True, slots=True)
class Float:
    """`0f` literals have width 32; `0d` and decimal ones have width 64."""

    bits: int
    width: int


@dataclass(frozen=True, slots=True)
class Not:
    """`!p`"""

    operand: Name


@dataclass(frozen=True, slots=True)
class Minus:
    """`-r`, which only `vmad` takes."""

    operand: Name


@dataclass(frozen=True, slots=True)
class Offset:
    """`name+8` outside brackets."""

    base: Name
    offset: int


@dataclass(frozen=True, slots=True)
class Element:
    """`array[3]` or `array[%r1+3]`, counted in elements."""

    array: Name
    index: Name | None
    offset: int


@dataclass(frozen=True, slots=True)
class Address:
    """`[base+offset]`, or `[offset]` alone."""

    base: Name | None
    offset: int = 0
    unified: bool = False  # `[base].unified`


@dataclass(frozen=True, slots=True)
class Coordinates:
    """`[texture, {x, y}]` or `[texture, sampler, {x, y}]`: brackets that hold a list."""

    items: tuple[Operand, ...]


@dataclass(frozen=True, slots=True)
class Vector:
    """`{a, b}`"""

    elements: tuple[Operand, ...]


@dataclass(frozen=True, slots=True)
class Pair:
    """`d|p`"""

    first: Operand
    second: Operand


@dataclass(frozen=True, slots=True)
class Arguments:
    """`(a, b)` in a call."""

    items: tuple[Operand, ...]


Operand = (
    Name
    | Integer
    | Float
    | Not
    | Minus
    | Offset
    | Element
    | Address
    | Coordinates
    | Vector
    | Pair
    | Arguments
)

# Declarations


@dataclass(frozen=True, slots=True)
class SymbolAddress:
    """In an initializer: `name+4`, `generic(name)+4`, or one byte of either, as in `0xFF00(name)`."""

    name: str
    offset: int = 0
    generic: bool = False
    mask: int | None = None


@dataclass(frozen=True, slots=True)
class OpaqueFields:
    """`{ width = 4, filter_mode = linear }`, which initializes a texture, sampler or surface reference."""

    fields: tuple[tuple[str, Integer | Name], ...]


Initializer = Integer | Float | SymbolAddress | OpaqueFields | tuple["Initializer", ...]


@dataclass(frozen=True, slots=True)
class Pointee:
    """The `.ptr` attribute of a kernel parameter."""

    space: str | None
    alignment: int | None


@dataclass(frozen=True, slots=True)
class Variable:
    """One declared name. A declaration that lists several names gives one of these for each."""

    space: str  # reg, param, local, shared, global, const, tex
    type: str
    name: str
    vector: int = 1
    alignment: int | None = None
    dimensions: tuple[int | None, ...] = ()  # None for `[]` and `[0]`
    count: int | None = None  # `%r<8>` declares %r0 to %r7; in other spaces, each gets a Variable
    initializer: Initializer | None = None
    linkage: str | None = None  # visible, extern, weak, common
    attributes: tuple[Directive, ...] = ()  # managed, unified
    pointee: Pointee | None = None
    position: Position | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Directive:
    """A directive with a plain list of values: `.maxntid 256, 1, 1`, `.pragma "nounroll"`, `.noreturn`."""

    name: str
    values: tuple[int | str, ...] = ()


# Statements


@dataclass(frozen=True, slots=True)
class Instruction:
    """`@guard opcode.modifier.modifier operands;`. Types count as modifiers; `shared::cta` is one."""

    opcode: str
    modifiers: tuple[str, ...]
    operands: tuple[Operand, ...]
    guard: Name | Not | None = None
    position: Position | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Label:
    name: str
    position: Position | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Scope:
    """`{ ... }`"""

    statements: tuple[Statement, ...]


@dataclass(frozen=True, slots=True)
class TargetList:
    """`name: .branchtargets a, b;` or `name: .calltargets f, g;`"""

    name: str
    kind: str
    targets: tuple[str, ...]
    position: Position | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class CallPrototype:
    """`name: .callprototype (returns) _ (parameters);`"""

    name: str
    returns: tuple[Variable, ...]
    parameters: tuple[Variable, ...]
    directives: tuple[Directive, ...] = ()
    position: Position | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class SourceLocation:
    """`.loc`"""

    file: int
    line: int
    column: int
    function_name: Offset | None = None
    inlined_at: tuple[int, int, int] | None = None


@dataclass(frozen=True, slots=True)
class Function:
    name: str
    is_kernel: bool
    returns: tuple[Variable, ...]
    parameters: tuple[Variable, ...]
    body: Scope | None  # None for a declaration
    linkage: str | None = None
    directives: tuple[Directive, ...] = ()
    position: Position | None = field(default=None, compare=False)


Statement = (
    Instruction
    | Label
    | Variable
    | Scope
    | TargetList
    | CallPrototype
    | SourceLocation
    | Directive
    | Function
)

# The rest of a module


@dataclass(frozen=True, slots=True)
class Header:
    """`.version`, `.target` and `.address_size`."""

    version: tuple[int, int]
    target: tuple[str, ...]
    address_size: int


@dataclass(frozen=True, slots=True)
class SourceFile:
    """`.file 1 "name", timestamp, size`"""

    index: int
    name: str
    details: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Alias:
    """`.alias name, aliasee;`"""

    name: str
    aliasee: str


@dataclass(frozen=True, slots=True)
class DebugAddress:
    """In a section: `label+4` or `label-origin`. The name of a section keeps its dot here."""

    label: str
    offset: int = 0
    origin: str | None = None


@dataclass(frozen=True, slots=True)
class DebugData:
    """`.b8 1, 2, 3`"""

    width: int
    values: tuple[int | DebugAddress, ...]


@dataclass(frozen=True, slots=True)
class Section:
    """`.section .debug_info { ... }`"""

    name: str
    contents: tuple[Label | DebugData, ...]


@dataclass(frozen=True, slots=True)
class DwarfLine:
    """`@@DWARF text`, which sections have replaced."""

    text: str


@dataclass(frozen=True, slots=True)
class CodeBlock:
    """The source, in an intermediate language, of one `.file`."""

    language: str
    file: int
    text: str


@dataclass(frozen=True, slots=True)
class IntermediateSource:
    """`.nv_intermediate_source_section { ... }`"""

    blocks: tuple[CodeBlock, ...]


Item = Function | Variable | Alias | SourceFile | Section | DwarfLine | IntermediateSource | Directive


@dataclass(frozen=True, slots=True)
class Program:
    """A whole module, parsed."""

    header: Header
    items: tuple[Item, ...]
