"""Writes a syntax tree as PTX text that parses back to the same tree."""

from collections.abc import Iterable
from textwrap import indent
from typing import assert_never

from zluda_py.ptx_parser import ast

_FUNCTION_ATTRIBUTES = ("managed", "unified")


def print_module(program: ast.Program) -> str:
    header = program.header
    lines = [
        f".version {header.version[0]}.{header.version[1]}",
        f".target {', '.join(header.target)}",
        f".address_size {header.address_size}",
        *map(_item, program.items),
    ]
    return "\n".join(lines) + "\n"


def print_function(function: ast.Function) -> str:
    attributes = [each for each in function.directives if each.name in _FUNCTION_ATTRIBUTES]
    head = _words(
        _dotted(function.linkage),
        ".entry" if function.is_kernel else ".func",
        _attributes(attributes),
        _signature(function.returns, function.name, function.parameters),
        *(_directive(each) for each in function.directives if each not in attributes),
    )
    return f"{head}\n{print_statement(function.body)}" if function.body else f"{head};"


def print_statement(statement: ast.Statement) -> str:
    match statement:
        case ast.Instruction():
            return print_instruction(statement)
        case ast.Label(name):
            return f"{name}:"
        case ast.Variable():
            return f"{_variable(statement)};"
        case ast.Scope(statements):
            return _block(map(print_statement, statements))
        case ast.TargetList(name, kind, targets):
            return f"{name}: .{kind} {', '.join(targets)};"
        case ast.CallPrototype(name, returns, parameters, directives):
            signature = _signature(returns, "_", parameters)
            return _words(f"{name}: .callprototype", signature, *map(_directive, directives)) + ";"
        case ast.SourceLocation(file, line, column, function_name, inlined_at):
            text = f".loc {file} {line} {column}"
            if function_name and inlined_at:
                text += f", function_name {print_operand(function_name)}"
                text += f", inlined_at {' '.join(map(str, inlined_at))}"
            return text
        case ast.Function():
            return print_function(statement)
        case ast.Directive("target", names):
            return f".target {', '.join(map(str, names))}"
        case ast.Directive("loc_intermediate", place):
            return _words(".loc_intermediate", *map(str, place))
        case ast.Directive():
            return _directive(statement)
    assert_never(statement)


def print_instruction(instruction: ast.Instruction) -> str:
    guard = f"@{print_operand(instruction.guard)}" if instruction.guard else ""
    mnemonic = ".".join((instruction.opcode, *instruction.modifiers))
    return _words(guard, mnemonic, _operands(instruction.operands)) + ";"


def print_operand(operand: ast.Operand) -> str:
    match operand:
        case ast.Name(name, selector):
            return name + _dotted(selector)
        case ast.Integer(value):
            return _integer(value)
        case ast.Float(bits, width):
            return f"0f{bits:08X}" if width == 32 else f"0d{bits:016X}"
        case ast.Not(name):
            return f"!{print_operand(name)}"
        case ast.Minus(name):
            return f"-{print_operand(name)}"
        case ast.Offset(base, offset):
            return f"{print_operand(base)}+{_integer(offset)}"
        case ast.Element(array, index, offset):
            return print_operand(array) + print_operand(ast.Address(index, offset))
        case ast.Address(base, offset, unified):
            address = _displaced(print_operand(base), offset) if base else _integer(offset)
            return f"[{address}].unified" if unified else f"[{address}]"
        case ast.Coordinates(items):
            return f"[{_operands(items)}]"
        case ast.Vector(elements):
            return f"{{{_operands(elements)}}}"
        case ast.Pair(first, second):
            return f"{print_operand(first)}|{print_operand(second)}"
        case ast.Arguments(items):
            return f"({_operands(items)})"
    assert_never(operand)


def _item(item: ast.Item) -> str:
    match item:
        case ast.Function():
            return f"\n{print_function(item)}"
        case ast.Alias(name, aliasee):
            return f".alias {name}, {aliasee};"
        case ast.SourceFile(index, name, details):
            return ", ".join((f".file {index} {_quote(name)}", *map(str, details)))
        case ast.Section(name, contents):
            return f".section .{name}\n{_block(map(_section_line, contents))}"
        case ast.DwarfLine(text):
            return f"@@DWARF {text}"
        case ast.IntermediateSource(blocks):
            return "\n".join((".nv_intermediate_source_section {", *map(_code_block, blocks), "}"))
    return print_statement(item)


def _code_block(block: ast.CodeBlock) -> str:
    return (
        f".code_block {{\n.ir_name: {_quote(block.language)}\n.sourceFileName: {block.file}\n"
        f".source_begin{block.text}.source_end\n}}"
    )


def _section_line(line: ast.Label | ast.DebugData) -> str:
    if isinstance(line, ast.Label):
        return print_statement(line)
    return f".b{line.width} {', '.join(map(_debug_value, line.values))}"


def _debug_value(value: int | ast.DebugAddress) -> str:
    if isinstance(value, int):
        return str(value)
    return f"{value.label}-{value.origin}" if value.origin else _displaced(value.label, value.offset)


def _signature(returns: tuple[ast.Variable, ...], name: str, parameters: tuple[ast.Variable, ...]) -> str:
    results = f"({', '.join(map(_variable, returns))})" if returns else ""
    return _words(results, f"{name} ({', '.join(map(_variable, parameters))})")


def _variable(variable: ast.Variable) -> str:
    count = "" if variable.count is None else f"<{variable.count}>"
    dimensions = "".join("[]" if size is None else f"[{size}]" for size in variable.dimensions)
    pointee = variable.pointee
    return _words(
        _dotted(variable.linkage),
        _dotted(variable.space),
        _attributes(variable.attributes),
        _alignment(variable.alignment),
        f".v{variable.vector}" if variable.vector > 1 else "",
        _dotted(variable.type),
        _words(".ptr", _dotted(pointee.space), _alignment(pointee.alignment)) if pointee else "",
        variable.name + count + dimensions,
        "" if variable.initializer is None else f"= {_initializer(variable.initializer)}",
    )


def _initializer(initializer: ast.Initializer) -> str:
    match initializer:
        case tuple():
            return f"{{{', '.join(map(_initializer, initializer))}}}"
        case ast.OpaqueFields(fields):
            return f"{{{', '.join(f'{name} = {print_operand(value)}' for name, value in fields)}}}"
        case ast.SymbolAddress(name, offset, generic, mask):
            address = _displaced(f"generic({name})" if generic else name, offset)
            return address if mask is None else f"0x{mask:X}({address})"
    return print_operand(initializer)


def _directive(directive: ast.Directive) -> str:
    return _words(f".{directive.name}", _values(directive)) + (";" if directive.name == "pragma" else "")


def _attributes(attributes: Iterable[ast.Directive]) -> str:
    text = ", ".join(f".{each.name}" + (f"({_values(each)})" if each.values else "") for each in attributes)
    return text and f".attribute({text})"


def _values(directive: ast.Directive) -> str:
    return ", ".join(_quote(value) if isinstance(value, str) else str(value) for value in directive.values)


def _operands(operands: Iterable[ast.Operand]) -> str:
    return ", ".join(map(print_operand, operands))


def _integer(value: int) -> str:
    # The digits of the lowest .s64 do not fit a .s64, so they would make it unsigned.
    return f"(.s64){-value}" if value == -(1 << 63) else str(value)


def _displaced(base: str, offset: int) -> str:
    return f"{base}+{_integer(offset)}" if offset else base


def _alignment(alignment: int | None) -> str:
    return f".align {alignment}" if alignment else ""


def _quote(text: str) -> str:
    return f'"{text}"'


def _dotted(name: str | None) -> str:
    return f".{name}" if name else ""


def _block(lines: Iterable[str]) -> str:
    return "{\n" + indent("".join(f"{line}\n" for line in lines), "    ") + "}"


def _words(*words: str) -> str:
    return " ".join(filter(None, words))
