"""Instructions and modifiers that C does not reach, with values worked out from AMD's manual."""

import functools

import pytest

from tests.simulator.assembly import BEFORE, INF, LANE, NAN, halves, low_half, run_snippets, word

SIGNALLING, QUIETED = 0x7F800001, 0x7FC00001

FLUSHING = "s_denorm_mode 0\n{}\ns_denorm_mode 15"
NOT_IEEE = (
    "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 9, 1), 0\n{}\ns_setreg_imm32_b32 hwreg(HW_REG_MODE, 9, 1), 1"
)
SCALAR = "v_readfirstlane_b32 s20, %1\nv_readfirstlane_b32 s21, %2\n{}\nv_mov_b32 %0, s20"
SCC = SCALAR.format("{}\ns_cselect_b32 s20, 1, 0")

# The assembly, the sources %1 to %3, and what %0 should then hold. A Python float stands for an f32.
VALUES = [
    ("v_add_f32 %0, -|%1|, %2", (3.0, 1.0), -2.0),
    ("v_add_f32_e64 %0, neg(2.0), %1", (0.5,), -1.5),
    ("v_mul_f32 %0, 0.15915494, %1", (1.0,), 0x3E22F983),
    ("v_add_f32_e64 %0, %1, %2 clamp", (3.0, 1.0), 1.0),
    ("v_add_f32_e64 %0, %1, %2 clamp", (NAN, 1.0), 0.0),
    ("v_add_f32_e64 %0, %1, %2 mul:4", (3.0, 1.0), 4.0),
    (NOT_IEEE.format(FLUSHING.format("v_add_f32_e64 %0, %1, %2 mul:4")), (3.0, 1.0), 16.0),
    (NOT_IEEE.format(FLUSHING.format("v_add_f32_e64 %0, %1, %2 div:2")), (3.0, 1.0), 2.0),
    ("v_add_f32 %0, %1, %2", (1, 1), 2),
    (FLUSHING.format("v_add_f32 %0, %1, %2"), (1, 1), 0),
    (FLUSHING.format("v_add_f16 %0, %1, %2"), (1, 1), low_half(0)),
    (FLUSHING.format("s_mov_b32 s20, -1\nv_cndmask_b32_e64 %0, %1, -%2, s20"), (0, 1), 0x80000001),
    ("s_denorm_mode 1\nv_mul_f32 %0, %1, %2\ns_denorm_mode 15", (0x400000, 4.0), 0x1000000),
    ("s_denorm_mode 2\nv_mul_f32 %0, %1, %2\ns_denorm_mode 15", (0x800000, 0.5), 0x400000),
    ("s_getreg_b32 s20, hwreg(HW_REG_MODE, 4, 6)\nv_mov_b32 %0, s20", (), 0x3F),
    ("v_max_f32 %0, %1, %2", (SIGNALLING, 1.0), QUIETED),
    (NOT_IEEE.format("v_max_f32 %0, %1, %2"), (SIGNALLING, 1.0), 1.0),
    ("v_max_f16 %0, %1, %2", (0x7C01, 0x3C00), 0xDDDD7E01),
    ("v_min_f32 %0, %1, %2", (0.0, -0.0), -0.0),
    ("v_max_f32 %0, %1, %2", (-0.0, 0.0), 0.0),
    ("v_med3_f32 %0, %1, %2, %3", (5.0, -1.0, 2.0), 2.0),
    ("v_med3_f32 %0, %1, %2, %3", (NAN, 7.0, 2.0), 2.0),
    ("v_minmax_f32 %0, %1, %2, %3", (5.0, 3.0, 4.0), 4.0),
    ("v_fmamk_f32 %0, %1, 0x41200000, %2", (2.0, 3.0), 23.0),
    ("v_fmaak_f32 %0, %1, %2, 0x41200000", (2.0, 3.0), 16.0),
    ("v_mul_dx9_zero_f32 %0, %1, %2", (0.0, INF), 0.0),
    ("v_rcp_f32 %0, %1", (0x400000,), INF),
    ("v_exp_f32 %0, %1", (-130.0,), 0.0),
    ("v_log_f32 %0, %1", (-1.0,), 0xFFC00000),
    ("v_rsq_f32 %0, %1", (-0.0,), -INF),
    ("v_sin_f32 %0, %1", (1000.75,), -1.0),
    ("v_cos_f32 %0, %1", (0.25,), 0.0),
    ("v_sin_f32 %0, %1", (0.125,), 0.5**0.5),
    ("v_fract_f32 %0, %1", (-1e-30,), 0x3F7FFFFF),
    ("v_div_fixup_f16 %0, %1, %2, %3", (halves(2, 0), halves(-0.0, 0), halves(3, 0)), low_half(-INF)),
    ("v_cvt_i32_f32 %0, %1", (1e20,), 0x7FFFFFFF),
    ("v_cvt_i32_f32 %0, %1", (NAN,), 0),
    ("v_cvt_u32_f32 %0, %1", (-5.0,), 0),
    ("v_cvt_floor_i32_f32 %0, %1", (-0.5,), -1),
    ("v_cvt_f32_ubyte2 %0, %1", (0x11223344,), 34.0),
    ("v_cvt_pk_rtz_f16_f32 %0, %1, %2", (1e9, 2049.9), halves(65504, 2048)),
    ("v_cvt_pk_i16_i32 %0, %1, %2", (-70000, 70000), 0x7FFF8000),
    ("v_cvt_pk_norm_u16_f32 %0, %1, %2", (0.25, 2.0), 0xFFFF4000),
    ("v_sat_pk_u8_i16 %0, %1", (0x0100FFFF,), 0xDDDDFF00),
    ("v_cmp_class_f32 vcc_lo, %1, %2\nv_cndmask_b32 %0, 0, 1, vcc_lo", (SIGNALLING, 1), 1),
    ("v_cmp_class_f32 vcc_lo, %1, %2\nv_cndmask_b32 %0, 0, 1, vcc_lo", (0x80000001, 0x3EF), 0),
    # 16-bit results leave the other half alone.
    ("v_add_f16 %0, 1.0, %1", (halves(2, 9),), low_half(3)),
    ("v_fma_f16 %0, %1, %2, %3 op_sel:[1,0,1,1]", (halves(9, 2), halves(3, 9), halves(9, 1)), 0x4700CCCC),
    ("v_mad_u16 %0, %1, %2, %3 clamp", (300, 300, 1), 0xDDDDFFFF),
    ("v_pack_b32_f16 %0, -%1, %2 op_sel:[1,0,0]", (halves(1, 2), halves(3, 4)), halves(-2, 3)),
    ("v_pk_add_f16 %0, %1, %2", (halves(1, 2), halves(10, 20)), halves(11, 22)),
    ("v_pk_add_f16 %0, %1, 1.0 op_sel_hi:[1,0]", (halves(1, 2),), halves(2, 3)),
    ("v_pk_mul_f16 %0, %1, %2 op_sel:[1,0] op_sel_hi:[0,1] neg_hi:[0,1]",
     (halves(1, 2), halves(3, 5)), halves(6, -5)),
    ("v_mov_b32 %0, %1\nv_pk_add_u16 %0, %0, %0 op_sel:[1,1] op_sel_hi:[0,0]", (0x00010002,), 0x00040002),
    ("v_mov_b32 %0, %3\nv_pk_fmac_f16 %0, %1, %2", (halves(1, 2), halves(3, 4), halves(5, 6)), halves(8, 14)),
    ("v_pk_sub_i16 %0, %1, %2 clamp", (0x80000005, 0x00010007), 0x8000FFFE),
    ("v_pk_ashrrev_i16 %0, %1, %2", (0x00040001, 0x8000FFF0), 0xF800FFF8),
    ("v_fma_mix_f32 %0, %1, -%2, %3 op_sel:[1,0,0] op_sel_hi:[1,1,0]",
     (halves(9, 2), halves(3, 9), 0.25), -5.75),
    ("v_fma_mixlo_f16 %0, %1, %2, 1.0", (2.0, 3.0), low_half(7)),
    ("v_fma_mixhi_f16 %0, %1, %2, 1.0 op_sel_hi:[0,0,1]", (2.0, 3.0), 0x4700CCCC),
    ("v_dot2_f32_f16 %0, %1, %2, %3 neg_hi:[1,0,0]", (halves(1, 2), halves(3, 4), 0.5), -4.5),
    ("v_dot2_f32_bf16 %0, %1, %2, %3", (0x40003F80, 0x40804040, 0.5), 11.5),
    ("v_dot4_u32_u8 %0, %1, %2, %3", (0xFF010203, 0x02040506, 1), 510 + 4 + 10 + 18 + 1),
    ("v_dot4_i32_iu8 %0, %1, %2, %3 neg_lo:[1,0,0]", (0xFF000002, 0xFF000003, 1), -255 + 6 + 1),
    ("v_dot8_i32_iu4 %0, %1, %2, %3 neg_lo:[1,1,0] clamp", (0xF, 0xF, 0x7FFFFFFF), 0x7FFFFFFF),
    ("v_add_nc_i32 %0, %1, %2 clamp", (0x7FFFFFFF, 1), 0x7FFFFFFF),
    ("v_perm_b32 %0, %1, %2, %3", (0x80112233, 0x44556677, 0x0B0C0501), 0xFF002266),
    ("v_alignbyte_b32 %0, %1, %2, %3", (0x11223344, 0x55667788, 5), 0x44556677),
    ("v_bfe_i32 %0, %1, %2, %3", (0x80000000, 28, 8), -8),
    ("v_bfe_i32 %0, %1, %2, %3", (-1, 4, 32), 0),
    ("v_bfrev_b32 %0, %1", (0x12345678,), 0x1E6A2C48),
    ("v_cls_i32 %0, %1", (0xFFFF0000,), 16),
    ("v_sad_u8 %0, %1, %2, %3", (0x01FF0005, 0x03000001, 10), 2 + 255 + 4 + 10),
    ("v_lerp_u8 %0, %1, %2, %3", (0xFF000001, 0xFF000002, 1), 0xFF000002),
    ("v_mov_b32 v20, %1\nv_mov_b32 v21, %2\n"
     "v_dual_mov_b32 v20, v21 :: v_dual_mov_b32 v21, v20\nv_sub_nc_u32 %0, v20, v21",
     (1, 5), 4),
    ("v_mov_b32 v20, %1\nv_mov_b32 v21, %2\nv_swap_b32 v20, v21\nv_sub_nc_u32 %0, v20, v21", (1, 5), 4),
    ("s_mov_b32 m0, 1\nv_movreld_b32 v20, %1\nv_mov_b32 %0, v21", (42,), 42),
    ("s_mov_b32 m0, 1\nv_mov_b32 v21, %1\nv_movrels_b32 %0, v20", (42,), 42),
    (SCALAR.format("s_mov_b32 m0, 1\ns_movrels_b32 s20, s20"), (1, 2), 2),
    (SCALAR.format("s_bfe_i32 s20, s20, s21"), (0xF00, 4 << 16 | 8), -1),
    (SCALAR.format("s_absdiff_i32 s20, s20, s21"), (0x80000000, 1), 0x7FFFFFFF),
    (SCALAR.format("s_mulk_i32 s20, 0xfffe"), (3,), -6),
    (SCALAR.format("s_pack_hl_b32_b16 s20, s20, s21"), (0x11112222, 0x33334444), 0x44441111),
    (SCALAR.format("s_wqm_b32 s20, s20"), (0x80000120,), 0xF0000FF0),
    (SCC.format("s_add_i32 s20, s20, s21"), (0x7FFFFFFF, 1), 1),
    (SCC.format("s_add_u32 s20, s20, s21"), (0x7FFFFFFF, 1), 0),
    (SCC.format("s_cmpk_lt_i32 s20, 0x8000"), (0,), 0),
    (SCC.format("s_cmpk_lt_u32 s20, 0x8000"), (0,), 1),
]  # fmt: skip

ALL_BANKS = "row_mask:0xf bank_mask:0xf"
EVEN_LANES = "s_mov_b32 exec_lo, 0x55555555\n{}\ns_mov_b32 exec_lo, -1"

# %1 holds the number of the lane. The function gives %0 in each lane.
LANES = [
    (f"v_mov_b32_dpp %0, %1 quad_perm:[3,2,1,0] {ALL_BANKS}", lambda n: n ^ 3),
    (f"v_mov_b32_dpp %0, %1 row_shl:3 {ALL_BANKS}", lambda n: n + 3 if n % 16 < 13 else BEFORE),
    (f"v_add_nc_u32_dpp %0, %1, %1 row_shr:1 {ALL_BANKS} bound_ctrl:1",
     lambda n: n + (n - 1 if n % 16 else 0)),
    (f"v_mov_b32_dpp %0, %1 row_ror:1 {ALL_BANKS}", lambda n: n & 16 | (n - 1) % 16),
    (f"v_mov_b32_dpp %0, %1 row_mirror {ALL_BANKS}", lambda n: n & 16 | 15 - n % 16),
    (f"v_mov_b32_dpp %0, %1 row_share:5 {ALL_BANKS}", lambda n: n & 16 | 5),
    ("v_mov_b32_dpp %0, %1 row_xmask:9 row_mask:0x2 bank_mask:0x1",
     lambda n: n ^ 9 if 16 <= n < 20 else BEFORE),
    (EVEN_LANES.format(f"v_mov_b32_dpp %0, %1 row_xmask:1 {ALL_BANKS}"), lambda n: BEFORE),
    (EVEN_LANES.format(f"v_mov_b32_dpp %0, %1 row_xmask:1 {ALL_BANKS} fi:1"),
     lambda n: BEFORE if n % 2 else n + 1),
    ("v_mov_b32_dpp %0, %1 dpp8:[7,6,5,4,3,2,1,0]", lambda n: n ^ 7),
    ("s_mov_b32 s20, 0x76543210\nv_permlanex16_b32 %0, %1, s20, 0xfedcba98", lambda n: n ^ 16),
    ("v_permlane16_b32 %0, %1, 0, -1", lambda n: n & 16 | (15 if n & 8 else 0)),
    ("v_lshlrev_b32 v20, 2, %1\nds_bpermute_b32 %0, v20, %1 offset:8", lambda n: (n + 2) % 32),
    ("v_lshlrev_b32 v20, 2, %1\nds_permute_b32 %0, v20, %1 offset:8", lambda n: (n - 2) % 32),
    ("v_lshlrev_b32 v20, 2, %1\n" + EVEN_LANES.format("ds_bpermute_b32 %0, v20, %1 offset:4"),
     lambda n: n % 2 * BEFORE),
    ("ds_swizzle_b32 %0, %1 offset:swizzle(SWAP,4)", lambda n: n ^ 4),
    ("ds_swizzle_b32 %0, %1 offset:swizzle(BROADCAST,8,3)", lambda n: n & 24 | 3),
    ("ds_swizzle_b32 %0, %1 offset:swizzle(QUAD_PERM,1,1,0,2)", lambda n: n & 28 | (1, 1, 0, 2)[n % 4]),
    ("v_readlane_b32 s20, %1, 39\nv_writelane_b32 %0, s20, 2", lambda n: 7 if n == 2 else BEFORE),
    ("v_mbcnt_lo_u32_b32 %0, 0x55555555, 0", lambda n: (n + 1) // 2),
    ("v_cmpx_gt_u32 5, %1\nv_mov_b32 %0, 1\ns_mov_b32 exec_lo, -1", lambda n: 1 if n < 5 else BEFORE),
    (EVEN_LANES.format("v_cmp_gt_u32 s20, 8, %1") + "\nv_mov_b32 %0, s20", lambda n: 0x55),
]  # fmt: skip


@functools.cache
def results():
    snippets = [case[:2] for case in VALUES] + [(assembly, [LANE]) for assembly, _ in LANES]
    return run_snippets("gfx1100", snippets)


@pytest.mark.parametrize("row", range(len(VALUES)))
def test_value(row):
    assembly, sources, expected = VALUES[row]
    assert {hex(value) for value in results()[row]} == {hex(word(expected))}, (assembly, sources)


@pytest.mark.parametrize("row", range(len(LANES)))
def test_lane_movement(row):
    assembly, expected = LANES[row]
    assert results()[len(VALUES) + row] == [expected(lane) for lane in range(32)], assembly
