"""Reads the assembly. The sweeps check the results."""

import functools
from collections import Counter

import pytest

from tests.amdgpu_backend.assembly import assembly, mnemonics
from zluda_py.amdgpu_backend.targets import PROCESSORS_BY_FAMILY

RDNA2, RDNA3, CDNA3 = "gfx1030", "gfx1100", "gfx942"
BOTH = (RDNA3, CDNA3)
FAST_MATH = """mul.ftz.f32 %d, %a, %b; max.ftz.f32 %d, %d, %c; ex2.approx.ftz.f32 %d, %d;
    div.approx.ftz.f32 %d, %d, %b; lg2.approx.ftz.f32 %d, %d; rsqrt.approx.ftz.f32 %d, %d;"""
PAIRS = """mul.f16x2 %d, %a, %b; fma.rn.f16x2 %d, %d, %b, %c; neg.f16x2 %d, %d; max.f16x2 %d, %d, %a;
    sub.f16x2 %d, %d, %c;"""
SINGLES = "mul.ftz.f32 %f0, %a, %c; mul.ftz.f32 %f1, %b, %d; st.global.v2.f32 [%in], {%f0, %f1};"
NARROWED = "mul.f32 %a, %a, %b; cvt.rn.f16.f32 %h0, %a; st.global.b16 [%in], %h0;"
WIDENED = "mov.b32 {%h0, %h1}, %a; cvt.f32.f16 %d, %h1;"


def butterfly(operation):
    step = "shfl.sync.bfly.b32 %b, %a, {}, 31, -1; " + operation + " %a, %a, %b;"
    return "".join(map(step.format, (16, 8, 4, 2, 1))) + "mov.b32 %d, %a;"


# Some PTX, where it is compiled, and all that it may cost besides moves.
CASES = {
    "fast math": (FAST_MATH, BOTH, "mul_f32 max_f32 exp_f32 rcp_f32 mul_f32 log_f32 rsq_f32"),
    "mixed modes": ("add.f32 %d, %a, %b; ex2.approx.ftz.f32 %d, %d;", [RDNA3], "add_f32 exp_f32"),
    "minimum": ("min.f32 %d, %a, %b; min.f32 %d, %d, %c;", BOTH, "min3_f32"),
    "saturation": ("add.sat.f32 %d, %a, %b;", BOTH, "add_f32"),
    "to integer": ("cvt.rzi.s32.f32 %d, %a;", BOTH, "cvt_i32_f32"),
    "tanh": (
        "tanh.approx.f32 %d, %a;",
        [RDNA2],
        "mul_f32 exp_f32 add_f32 rcp_f32 fma_f32 cmp_gt_f32 cndmask_b32",
    ),
    "pairs of halves": (PAIRS, BOTH, "pk_mul_f16 pk_fma_f16 pk_max_f16 pk_add_f16"),
    "fma of a half": (f"{WIDENED} fma.rn.f32 %d, %d, %b, %c;", BOTH, "fma_mix_f32"),
    "sum with a half": (f"{WIDENED} add.ftz.f32 %d, %b, %d;", BOTH, "fma_mix_f32"),
    "product with a half": (f"{WIDENED} mul.f32 %d, %d, %b;", BOTH, "fma_mix_f32"),
    "product as a half": (NARROWED, BOTH, "fma_mixlo_f16"),
    "pair of singles": (SINGLES, [CDNA3], "pk_mul_f32"),
    "signed bytes": ("dp4a.s32.s32 %d, %a, %b, %c;", [RDNA2, CDNA3], "dot4c_i32_i8"),
    "unsigned bytes": ("dp4a.u32.u32 %d, %a, %b, %c;", BOTH, "dot4_u32_u8"),
    "mixed bytes": ("dp4a.u32.s32 %d, %a, %b, %c;", [RDNA3], "dot4_i32_iu8"),
    "permutation": ("mov.b32 %c, 0x7604; bra on; on: prmt.b32 %d, %a, %b, %c;", BOTH, "perm_b32"),
    "signs of bytes": ("prmt.b32 %d, %a, 0, 0xba98;", [RDNA3], "lshlrev_b32 perm_b32"),
    "funnel shift": ("shf.r.wrap.b32 %d, %a, %b, %c;", BOTH, "alignbit_b32"),
    "bit field": ("bfe.s32 %d, %a, 3, 7;", [RDNA3], "bfe_i32"),
    "truth table": ("lop3.b32 %d, %a, %b, %c, 0xea;", [RDNA3], "and_or_b32"),
    "sum": (butterfly("add.f32"), [RDNA3], "permlanex16_b32 add_f32" + " add_f32_dpp" * 4),
    "wide maximum": (butterfly("max.ftz.f32"), [CDNA3], "swizzle_b32 max_f32 " * 2 + "max_f32_dpp " * 3),
    "broadcast": ("shfl.sync.idx.b32 %d, %a, 5, 31, -1;", [RDNA3], "readlane_b32"),
    "wide broadcast": ("shfl.sync.idx.b32 %d, %a, 5, 31, -1;", [CDNA3], "swizzle_b32"),
    "shift in rows": ("shfl.sync.up.b32 %d, %a, 3, 0x1000, -1;", [CDNA3], "mov_b32_dpp"),
    "other pattern in rows": ("shfl.sync.idx.b32 %d, %a, 5, 0x181f, -1;", [RDNA3], "permlane16_b32"),
    # On a card, DPP would move the wrong operand of v_subrev_u32.
    "difference": ("shfl.sync.bfly.b32 %d, %a, 1, 31, -1; sub.u32 %d, %a, %d;", BOTH, "mov_b32_dpp sub_u32"),
}


@functools.cache
def frame(processor):
    return mnemonics(assembly("", processor))


def cost(lines, processor):
    added = mnemonics(assembly(lines, processor)) - frame(processor)
    return Counter({name.partition("_")[2]: count for name, count in added.items() if name != "v_mov_b32"})


@pytest.mark.parametrize(("name", "processor"), [(name, each) for name in CASES for each in CASES[name][1]])
def test_it_costs_only_what_the_hardware_needs(name, processor):
    lines, _, expected = CASES[name]
    assert cost(lines, processor) == Counter(expected.split())


@pytest.mark.parametrize("processor", [names[0] for names in PROCESSORS_BY_FAMILY.values()][:-1])
def test_each_family_is_given_only_instructions_that_it_has(processor):
    lines = f"{butterfly('add.u32')} {PAIRS} dp4a.u32.s32 %d, %a, %d, %c; dp2a.lo.s32.s32 %d, %a, %d, %c;"
    found = cost(lines, processor)
    assert "bpermute_b32" not in found
    assert any(name.startswith("dot4") for name in found) == (processor != "gfx1010")
