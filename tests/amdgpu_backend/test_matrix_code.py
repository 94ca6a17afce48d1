"""The instructions that matrix products become."""

import re

import pytest

from tests.semantics.test_matrix_flow import STEPS, looped
from tests.support.launcher import kernel_text
from tests.support.matrices import registers
from tests.support.matrix_forms import REGISTERS
from zluda_py.amdgpu_backend import codegen
from zluda_py.ptx_parser import Module

CALL = "s_swappc_b64"


def mnemonics(ptx, processor, threads=128):
    ptx = ptx.replace(".u64 out)", f".u64 out) .reqntid {threads}")
    assembly = codegen.emit(Module(ptx.encode()), ["k"], processor, "asm").decode()
    return re.findall(r"^\t([a-z]\w+)", assembly, re.MULTILINE)


def products(listing):
    return [name for name in listing if name.startswith(("v_wmma", "v_mfma"))]


@pytest.mark.parametrize(
    ("processor", "expected"),
    [
        ("gfx1100", "f32_16x16x16_f16 f32_16x16x16_bf16 i32_16x16x16_iu8"),
        ("gfx1201", "f32_16x16x16_f16 f32_16x16x16_bf16 i32_16x16x16_iu8"),
        ("gfx908", "f32_16x16x16f16 f32_16x16x8bf16 i32_16x16x16i8 f32_16x16x4f32"),
        ("gfx90a", "f32_16x16x16f16 f32_16x16x16bf16_1k i32_16x16x16i8 f32_16x16x4f32"),
        ("gfx942", "f32_16x16x16_f16 f32_16x16x16_bf16 i32_16x16x32_i8 f32_16x16x8_xf32"),
    ],
)
def test_each_format_goes_to_its_unit(processor, expected):
    forms = ["k16.row.col.f32.f16.f16.f32", "k16.row.col.f32.bf16.bf16.f32", "k32.row.col.s32.s8.s8.s32"]
    forms += ["k8.row.col.f32.tf32.tf32.f32"] * processor.startswith("gfx9")
    operands = ", ".join(map(registers, "cabc", [4, 4, 2, 4]))
    body = f"""{REGISTERS} ld.v4.b32 {registers("a", 4)}, [%in]; ld.v2.b32 {registers("b", 2)}, [%in+16];
        {"".join(f"mma.sync.aligned.m16n8{form} {operands};" for form in forms)}
        st.v4.b32 [%out], {registers("c", 4)};"""
    listing = mnemonics(kernel_text(body, record=(32, 16)), processor)
    assert {name[len("v_wmma_") :] for name in products(listing)} == set(expected.split())
    assert CALL not in listing


@pytest.mark.parametrize("product", ["wmma", "mma"])
@pytest.mark.parametrize(("processor", "warps"), [("gfx1100", 1), ("gfx1201", 1), ("gfx942", 2)])
def test_a_loop_from_memory_to_memory_fills_the_unit_and_shuffles_nothing(processor, warps, product):
    listing = mnemonics(looped(product, "none", diverges=False), processor)
    assert len(products(listing)) == STEPS * warps  # LLVM unrolls it
    assert not {CALL, "ds_bpermute_b32"} & set(listing)


@pytest.mark.parametrize(("threads", "diverges"), [(96, False), (128, True)])
def test_mfma_has_a_fallback_where_a_warp_may_be_alone(threads, diverges):
    listing = mnemonics(looped("mma", "none", diverges), "gfx942", threads)
    assert products(listing)
    assert CALL in listing


def test_addresses_that_differ_by_buried_constants_share_one_base():
    def shuffles(count):
        operands = ", ".join(map(registers, "cabc", [4, 4, 2, 4]))
        step = """shl.b32 %r5, %r4, 8; or.b32 %r5, %r5, {}; shl.b32 %r5, %r5, 4; sub.u32 %r5, %r5, %r1;
            ldmatrix.sync.aligned.m8n8.x4.shared.b16 {}, [%r5];
            mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {};"""
        steps = "".join(step.format(32 * i + 32, registers("a", 4), operands) for i in range(count))
        body = f"""{REGISTERS} ld.v2.b32 {registers("b", 2)}, [%in]; ld.u32 %r4, [%in+8]; {steps}
            st.v4.b32 [%out], {registers("c", 4)};"""
        listing = mnemonics(kernel_text(body, record=(16, 16)), "gfx1100")
        assert len(products(listing)) == count
        return listing.count("ds_bpermute_b32")

    assert shuffles(4) == shuffles(1)
