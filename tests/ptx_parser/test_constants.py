"""Folds constant expressions, and compares with the bytes that ptxas puts in an initialized array."""

import itertools
import struct

import pytest
from elftools.elf.elffile import ELFFile

from tests.support.toolchain import cuda_tool, run_tool
from zluda_py.ptx_parser import Module, ast
from zluda_py.ptx_parser.printer import print_module

INTEGERS = ["7", "-7", "3U", "-1U", "65", "0x8000000000000000", "0x7FFFFFFFFFFFFFFF", "WARP_SZ"]
FLOATS = ["0.1", "-3e2", "0d4008000000000000"]
COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]
OPERATORS = ["+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^", "&&", "||", *COMPARISONS]


def expressions(*choices):
    return [" ".join(words) for words in itertools.product(*choices)]


def with_signedness(texts):
    return texts + [f"({text}) * 0 - 1 < 0" for text in texts]


CASES = {
    "binary": ("u64", with_signedness(expressions(INTEGERS, OPERATORS, INTEGERS))),
    "unary": (
        "u64",
        with_signedness(expressions(["+", "-", "!", "~", "(.s64)", "(.u64)"], ["0", *INTEGERS])),
    ),
    "conditional": ("u64", with_signedness(expressions(["0 ?", "2 ?"], INTEGERS, [":"], INTEGERS))),
    "precedence": ("u64", expressions(["29"], OPERATORS, ["5"], OPERATORS, ["3"])),
    "float comparison": ("u64", expressions(FLOATS, COMPARISONS, FLOATS)),
    "float arithmetic": ("f64", expressions(FLOATS, "+-*/", FLOATS)),
    "extremes": ("u64", ["(.s64)0x8000000000000000", "18446744073709551615", "-9223372036854775808"]),
}


@pytest.mark.parametrize("case", CASES)
def test_folding_agrees_with_ptxas(case, tmp_path):
    element, texts = CASES[case]
    text = f".version 8.0\n.target sm_86\n.address_size 64\n.global .{element} a[] = {{{', '.join(texts)}}};"
    (tmp_path / "in.ptx").write_text(text)
    run_tool(cuda_tool("ptxas"), "-arch=sm_86", tmp_path / "in.ptx", "-o", tmp_path / "out.cubin")
    with open(tmp_path / "out.cubin", "rb") as file:
        data = ELFFile(file).get_section_by_name(".nv.global.init").data()

    program = Module(text).parse_all()
    values = program.items[0].initializer
    ours = [value.bits if isinstance(value, ast.Float) else value.value % 2**64 for value in values]
    theirs = struct.unpack(f"<{len(texts)}Q", data)
    assert dict(zip(texts, ours, strict=True)) == dict(zip(texts, theirs, strict=True))
    assert Module(print_module(program)).parse_all() == program
