from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from tests.support.toolchain import cuda_tool, nvcc, run_tool
from zluda_py.ptx_parser import Module, ast
from zluda_py.ptx_parser.printer import print_module

HERE = Path(__file__).parent
SYNTAX = HERE / "syntax.ptx"
R, D, P = ast.Name("r"), ast.Name("d"), ast.Name("p")


def statement(text):
    (only,) = Module(f".version 9.4 .target sm_90 .entry k {{ {text} }}").function("k").body.statements
    return only


def machine_code(text, folder):
    (folder / "in.ptx").write_text(text)
    run_tool(cuda_tool("ptxas"), "-arch=sm_90", "-c", "-O0", folder / "in.ptx", "-o", folder / "out.o")
    with open(folder / "out.o", "rb") as file:
        sections = list(ELFFile(file).iter_sections())
        return {each.name: each.data() for each in sections if each.name.startswith((".text", ".nv.global"))}


@pytest.mark.parametrize(
    ("text", "operand"),
    [
        ("%tid.x", ast.Name("%tid", "x")),
        ("-12", ast.Integer(-12)),
        ("0xba98", ast.Integer(0xBA98)),
        ("010", ast.Integer(8)),
        ("(WARP_SZ - 1)", ast.Integer(31)),
        ("WARP_SZ", ast.Integer(32)),
        ("0f3F800000", ast.Float(0x3F800000, 32)),
        ("0d3FF0000000000000", ast.Float(0x3FF0000000000000, 64)),
        ("-1.5", ast.Float(0xBFF8000000000000, 64)),
        ("!p", ast.Not(P)),
        ("-r.h1", ast.Minus(ast.Name("r", "h1"))),
        ("d+4*2", ast.Offset(D, 8)),
        ("d[r+3]", ast.Element(D, R, 3)),
        ("d[3]", ast.Element(D, None, 3)),
        ("[%rd1]", ast.Address(ast.Name("%rd1"))),
        ("[d+-4]", ast.Address(D, -4)),
        ("[d+1<<4]", ast.Address(D, 16)),
        ("[64]", ast.Address(None, 64)),
        ("[d].unified", ast.Address(D, unified=True)),
        ("[d, {r, 1}]", ast.Coordinates((D, ast.Vector((R, ast.Integer(1)))))),
        ("{r,_}", ast.Vector((R, ast.Name("_")))),
        ("r|p", ast.Pair(R, P)),
        ("{r}|p", ast.Pair(ast.Vector((R,)), P)),
    ],
)
@pytest.mark.parametrize("ending", [";", " ;"], ids=["short cut if there is one", "whole grammar"])
def test_operands(text, operand, ending):
    expected = ast.Instruction("any", ("1d", "shared::cta"), (R, operand), ast.Not(ast.Name("%p1")))
    assert statement(f"@!%p1 any.1d.shared::cta r, {text}{ending}") == expected


def test_only_a_call_has_arguments():
    assert statement("call (r), d, (5), p;").operands == (
        ast.Arguments((R,)),
        D,
        ast.Arguments((ast.Integer(5),)),
        P,
    )
    assert statement("mov (5);").operands == (ast.Integer(5),)


def test_declarations():
    module = Module(SYNTAX.read_text())
    assert module.variable("plain") == ast.Variable("global", "f32", "plain", vector=2, alignment=16)
    assert module.variable("numbers") == ast.Variable(
        "global",
        "u32",
        "numbers",
        dimensions=(4,),
        initializer=tuple(map(ast.Integer, (8, 3, 31, 32))),
        linkage="visible",
        attributes=(ast.Directive("managed"),),
    )
    assert module.variable("pieces").initializer == (
        ast.SymbolAddress("numbers", mask=0xFF),
        ast.SymbolAddress("numbers", 4, generic=True, mask=0xFF00),
        ast.Integer(0x12),
    )
    kernel = module.function("kernel")
    assert [(each.alignment, each.pointee) for each in kernel.parameters] == [
        (None, ast.Pointee("global", 16)),
        (None, ast.Pointee(None, 8)),
        (8, None),
    ]
    assert kernel.directives == (ast.Directive("maxntid", (32, 2)), ast.Directive("pragma", ("nounroll",)))
    assert ast.TargetList("jumps", "branchtargets", ("L0", "L1")) in kernel.body.statements
    assert module.files == {1: r"C:\sources\{a}.cu"}


def test_directives_that_the_oldest_and_newest_versions_have():
    module = Module(""".version 9.4 .target sm_90
        @@DWARF .byte 0x2b, 0x00
        .nv_intermediate_source_section { .code_block { .ir_name: "TileIR" .sourceFileName: 2
            .source_begin } " /* .source_end } }
        .entry k .language "ptx", 7 .minperctamemory 64 { .loc_intermediate 2 3 4 }""")
    program = module.parse_all()
    assert program.items == (
        ast.DwarfLine(".byte 0x2b, 0x00"),
        ast.IntermediateSource((ast.CodeBlock("TileIR", 2, ' } " /* '),)),
        module.function("k"),
    )
    assert module.function("k").directives[0] == ast.Directive("language", ("ptx", 7))
    assert Module(print_module(program)).parse_all() == program


def check_round_trip(text, folder):
    """ptxas must make the same code of the printed tree as of the text, so the tree has lost nothing."""
    module = Module(text)
    program = module.parse_all()
    printed = print_module(program)
    assert Module(printed).parse_all() == program
    code = machine_code(text.replace("+0]", "]"), folder)  # with -G, ptxas tells [a+0] from [a]
    assert code
    assert machine_code(printed, folder) == code

    defined = [item for item in program.items if isinstance(item, ast.Function) and item.body]
    lazy = [module.function(function.name) for function in defined]
    assert lazy == defined
    assert [function.position for function in lazy] == [function.position for function in defined]
    variables = [item for item in program.items if isinstance(item, ast.Variable)]
    assert list(map(module.variable, module.variable_names)) == variables


def test_handwritten_ptx(tmp_path):
    check_round_trip(SYNTAX.read_text(), tmp_path)


@pytest.mark.parametrize("options", [["-G"], ["-lineinfo", "-rdc=true"]], ids=" ".join)
def test_what_nvcc_writes(options, tmp_path):
    nvcc("-arch=sm_86", "-ptx", *options, HERE / "features.cu", "-o", tmp_path / "features.ptx")
    check_round_trip((tmp_path / "features.ptx").read_text(), tmp_path)
