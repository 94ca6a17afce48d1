"""Builds the nodes for debug information."""

from lark import Token

from zluda_py.ptx_parser import ast
from zluda_py.ptx_parser.constants import integer_of, string_of

_Place = tuple[int, int, int]


class DebugBuilder:
    """One method for each such rule of ptx.lark."""

    def source_location(
        self, place: _Place, function: ast.DebugAddress | None, inlined_at: _Place | None
    ) -> ast.SourceLocation:
        function_name = ast.Offset(ast.Name(function.label), function.offset) if function else None
        return ast.SourceLocation(*place, function_name, inlined_at)

    def place(self, file: Token, line: Token, column: Token) -> _Place:
        return integer_of(file), integer_of(line), integer_of(column)

    def section(self, name: Token, *contents: ast.Label | ast.DebugData) -> ast.Section:
        return ast.Section(name[1:], contents)

    def debug_data(self, width: Token, *values: int | ast.DebugAddress) -> ast.DebugData:
        return ast.DebugData(int(width[2:]), values)

    def debug_number(self, minus: Token | None, number: Token) -> int:
        return -integer_of(number) if minus else integer_of(number)

    def debug_address(self, label: Token, offset: int | None) -> ast.DebugAddress:
        return ast.DebugAddress(str(label), offset or 0)

    def debug_distance(self, label: Token, origin: Token) -> ast.DebugAddress:
        return ast.DebugAddress(str(label), origin=str(origin))

    def dwarf_line(self, line: Token) -> ast.DwarfLine:
        return ast.DwarfLine(line.removeprefix("@@DWARF").strip())

    def intermediate_source(self, *blocks: ast.CodeBlock) -> ast.IntermediateSource:
        return ast.IntermediateSource(blocks)

    def code_block(self, language: Token, file: Token, source: Token) -> ast.CodeBlock:
        text = source.removeprefix(".source_begin").removesuffix(".source_end").replace("\r\n", "\n")
        return ast.CodeBlock(string_of(language), integer_of(file), text)
