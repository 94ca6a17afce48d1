"""What gfx12 adds, and the 8-bit floats, with values worked out from AMD's manuals."""

import functools

import numpy as np
import pytest

from tests.simulator.assembly import INF, LANE, NAN, halves, low_half, run_snippets, word
from tests.simulator.harness import Module

SIGNALLING, QUIETED = 0x7F800001, 0x7FC00001

SCALAR = "v_readfirstlane_b32 s20, %1\nv_readfirstlane_b32 s21, %2\n{}\nv_mov_b32 %0, s20"
HIGH_WORD = SCALAR.format("{}\ns_mov_b32 s20, s21")
SCC = SCALAR.format("{}\ns_cselect_b32 s20, 1, 0")
# Memory holds %1. Every lane has a word of its own at v20, if %3 is LANE.
STORED = "v_lshlrev_b32 v20, 2, %3\nglobal_store_b32 v20, %1, %4\ns_wait_storecnt 0\n{}"
LOADED = STORED.format("{}\ns_wait_kmcnt 0\nv_mov_b32 %0, s20")
UPDATED = STORED.format("global_atomic_{} v20, %2, %4 scope:SCOPE_DEV\nglobal_load_b32 %0, v20, %4")
UPDATED_IN_LDS = "v_lshlrev_b32 v20, 2, %3\nds_store_b32 v20, %1\nds_{} v20, %2\nds_load_b32 %0, v20"

# The assembly, the sources %1 to %3, and what %0 should then hold: one value, or a function of the lane.
GFX1201 = [
    (SCALAR.format("s_sub_f32 s20, s20, s21"), (1.0, 3.5), -2.5),
    (SCALAR.format("s_mov_b32 exec_lo, 0\ns_mul_f32 s20, s20, 0.5\ns_mov_b32 exec_lo, -1"), (3.0,), 1.5),
    (SCALAR.format("s_denorm_mode 0\ns_add_f32 s20, s20, s21\ns_denorm_mode 15"), (1, 1), 0),
    (SCALAR.format("s_fmac_f32 s20, s21, s21"), (-1.0, 1 + 2**-13), 2**-12 + 2**-26),
    (SCALAR.format("s_fmamk_f32 s20, s20, 0x41200000, s21"), (2.0, 3.0), 23.0),
    (SCALAR.format("s_fmaak_f32 s20, s20, s21, 0x41200000"), (2.0, 3.0), 16.0),
    (SCALAR.format("s_fmac_f16 s20, s21, 2.0"), (halves(1, 7), halves(3, 7)), halves(7, 0)),
    (SCALAR.format("s_rndne_f32 s20, s20"), (2.5,), 2.0),
    (SCALAR.format("s_cvt_i32_f32 s20, s20"), (-1e20,), 1 << 31),
    (SCALAR.format("s_cvt_hi_f32_f16 s20, s20"), (halves(1, 7),), 7.0),
    (SCALAR.format("s_cvt_pk_rtz_f16_f32 s20, s20, s21"), (2051.0, 1e9), halves(2050, 65504)),
    (SCALAR.format("s_min_num_f32 s20, s20, s21"), (SIGNALLING, 1.0), 1.0),
    (SCALAR.format("s_minimum_f32 s20, s20, s21"), (1.0, SIGNALLING), QUIETED),
    (SCALAR.format("v_s_rcp_f32 s20, -|s21|"), (0, 4.0), -0.25),
    (SCALAR.format("v_s_exp_f16 s20, s21"), (-1, halves(3, 1)), halves(8, 0)),
    (SCC.format("s_cmp_lg_f32 s20, s21"), (NAN, 1.0), 0),
    (SCC.format("s_cmp_neq_f32 s20, s21"), (NAN, 1.0), 1),
    (SCC.format("s_cmp_lt_f16 s20, s21"), (halves(1, 9), halves(2, 0)), 1),
    (SCC.format("s_add_co_u32 s20, s20, s21"), (-1, 1), 1),
    (SCC.format("s_cmp_eq_u32 0, 1\ns_add_nc_u64 s[20:21], s[20:21], 1"), (-1, -1), 0),
    (HIGH_WORD.format("s_add_nc_u64 s[20:21], s[20:21], 1"), (-1, 6), 7),
    (HIGH_WORD.format("s_sub_nc_u64 s[20:21], s[20:21], 1"), (0, 6), 5),
    (HIGH_WORD.format("s_mul_u64 s[20:21], s[20:21], s[20:21]"), (1 << 17, 3), 4 + (6 << 17)),
    (LOADED.format("s_load_u8 s20, %4, 3"), (0x81828384,), 0x81),
    (LOADED.format("s_load_i8 s20, %4, 1"), (0x81828384,), -0x7D),
    (LOADED.format("s_load_i16 s20, %4, 2"), (0x81828384,), 0xFFFF8182),
    (LOADED.format("s_load_b96 s[24:26], %4, 0\ns_mov_b32 s20, s26"), (LANE, 0, LANE), 2),
    ("v_max_num_f32 %0, %1, %2", (SIGNALLING, 1.0), 1.0),
    ("v_max_num_f32 %0, %1, %2", (SIGNALLING, SIGNALLING), QUIETED),
    ("v_maximum_f32 %0, %1, %2", (INF, QUIETED), QUIETED),
    ("v_minimum_f32 %0, %1, %2", (0.0, -0.0), -0.0),
    ("v_med3_num_f32 %0, %1, %2, %3", (SIGNALLING, 7.0, 2.0), 2.0),
    ("v_minimummaximum_f32 %0, %1, %2, %3", (5.0, 3.0, 4.0), 4.0),
    ("v_maxmin_num_f16 %0, %1, %2, %3", (halves(5, 0), halves(3, 0), halves(4, 0)), low_half(4)),
    ("v_pk_minimum_f16 %0, %1, %2", (0x7E003C00, halves(2, 2)), 0x7E003C00),
    ("v_add_f32_e64 %0, %1, %2 clamp", (NAN, 1.0), 0.0),
    (UPDATED.format("add_f32"), (1, 2, LANE), 3),
    (UPDATED.format("max_num_f32"), (SIGNALLING, 1.0, LANE), 1.0),
    (UPDATED.format("cond_sub_u32 v21,").replace("scope:", "th:TH_ATOMIC_RETURN scope:"), (3, 4, LANE), 3),
    (STORED.format("global_atomic_add_u32 %0, v20, %2, %4 th:TH_ATOMIC_NT_RETURN"), (3, 4, LANE), 3),
    (UPDATED_IN_LDS.format("sub_clamp_u32"), (3, 4, LANE), 0),
    (UPDATED_IN_LDS.format("min_num_f32"), (1.0, SIGNALLING, LANE), 1.0),
    ("v_mul_u32_u24 v20, 3, %1\nv_permlane16_var_b32 %0, %1, v20", (LANE,), lambda n: n & 16 | 3 * n % 16),
    ("v_mul_u32_u24 v20, 3, %1\nv_permlanex16_var_b32 %0, %1, v20", (LANE,), lambda n: ~n & 16 | 3 * n % 16),
    ("v_cvt_f32_fp8_e64 %0, %1 byte_sel:1", (0xFE00,), -448.0),
    ("v_cvt_f32_fp8 %0, %1", (0x80,), -0.0),
    ("v_cvt_f32_bf8 %0, %1", (0x7C,), INF),
    ("v_cvt_pk_f32_bf8_e64 v[20:21], %1 op_sel:[1,0]\nv_mov_b32 %0, v21", (0x01000000,), 2.0**-16),
    ("v_cvt_pk_fp8_f32 %0, %1, %2", (464.0, 465.0), 0xDDDD7F7E),
    ("v_cvt_pk_bf8_f32 %0, %1, %2 op_sel:[0,0,1]", (1.5 * 2**-16, -1e9), 0xFC02CCCC),
    ("v_dot4_f32_fp8_bf8 %0, %1, %2, %3", (0x40000038, 0x4200003C, 0.5), 7.5),
]  # fmt: skip
GFX942 = [
    ("v_cvt_f32_fp8_sdwa %0, %1 src0_sel:BYTE_1", (0xFF00,), -240.0),
    ("v_cvt_f32_bf8 %0, %1", (0x80,), NAN),
    ("v_cvt_pk_f32_bf8_sdwa v[20:21], %1 src0_sel:WORD_1\nv_mov_b32 %0, v21", (0x01000000,), 2.0**-17),
    ("v_cvt_pk_fp8_f32 %0, %1, %2", (-0.0, 248.0), 0xDDDD8000),
    ("v_cvt_pk_bf8_f32 %0, %1, %2 op_sel:[0,0,1]", (1.0, -57344.0), 0xFF40CCCC),
]
CASES = {"gfx1201": GFX1201, "gfx942": GFX942}


@functools.cache
def results(target):
    return run_snippets(target, [case[:2] for case in CASES[target]])


@pytest.mark.parametrize(
    ("target", "row"), [(target, row) for target, cases in CASES.items() for row in range(len(cases))]
)
def test_value(target, row):
    assembly, sources, expected = CASES[target][row]
    for lane, value in enumerate(results(target)[row]):
        assert hex(value) == hex(word(expected(lane) if callable(expected) else expected)), (
            assembly,
            sources,
        )


def test_a_wave_works_on_between_signalling_a_barrier_and_waiting_for_it():
    """Wave 0 waits for nothing until wave 1 is past the barrier, and so has seen what it wrote."""
    source = """KERNEL split(volatile u32 *words) {
        if (threadIdx.x < 32) {
            for (int i = 0; i < 5; i++) __builtin_amdgcn_s_sleep(1);
            words[0] = 7;
        }
        asm volatile("s_barrier_signal -1" ::: "memory");
        if (threadIdx.x < 32)
            for (int i = 0; i < 100 && !(words[2] = words[1]); i++) __builtin_amdgcn_s_sleep(1);
        asm volatile("s_barrier_wait -1" ::: "memory");
        if (threadIdx.x >= 32) words[1] = words[0];
    }"""
    words = np.zeros(3, np.uint32)
    Module(source, target="gfx1201").run("split", 1, 64, words)
    assert words.tolist() == [7, 7, 7]
