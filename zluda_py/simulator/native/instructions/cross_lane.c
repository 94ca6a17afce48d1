// Instructions that move data between lanes, or between registers chosen at run time.
#include <string.h>

#include "instructions/vector.h"

enum { ROW = 16, NO_LANE = -1 };

static uint32_t *row_of(const Wave *wave, const Instruction *instruction, unsigned position) {
    return vgpr(wave, instruction->operands[position].index);
}

// The lane that DPP reads from. Only gfx9 has patterns that leave the row.
static int dpp_source(const Instruction *instruction, int lane) {
    const Modifiers *modifiers = &instruction->modifiers;
    uint64_t written = instruction->written_modifiers;
    int place = lane % ROW, row = lane - place;
    if (written & WITH(dpp8)) return (lane & ~7) | (modifiers->dpp8 >> lane % 8 * 3 & 7);
    if (written & WITH(quad_perm)) return (lane & ~3) | (modifiers->quad_perm >> lane % 4 * 2 & 3);
    if (written & WITH(row_shl))
        return place + modifiers->row_shl < ROW ? lane + modifiers->row_shl : NO_LANE;
    if (written & WITH(row_shr)) return place >= modifiers->row_shr ? lane - modifiers->row_shr : NO_LANE;
    if (written & WITH(row_ror)) return row + (place + ROW - modifiers->row_ror) % ROW;
    if (written & WITH(row_mirror)) return lane ^ 15;
    if (written & WITH(row_half_mirror)) return lane ^ 7;
    if (written & WITH(row_xmask)) return lane ^ modifiers->row_xmask;
    if (written & WITH(row_share)) return row + modifiers->row_share;
    if (written & WITH(row_newbcast)) return row + modifiers->row_newbcast;
    if (written & WITH(wave_shl)) return lane + 1 < MAX_LANES ? lane + 1 : NO_LANE;
    if (written & WITH(wave_shr)) return lane > 0 ? lane - 1 : NO_LANE;
    if (written & WITH(wave_rol)) return (lane + 1) % MAX_LANES;
    if (written & WITH(wave_ror)) return (lane + MAX_LANES - 1) % MAX_LANES;
    // `row_bcast:15` reads the last lane of the row before, and `row_bcast:31` that of the half before.
    return lane > modifiers->row_bcast ? (lane & ~modifiers->row_bcast) - 1 : NO_LANE;
}

// A lane whose source is missing or idle reads zero with `bound_ctrl`, and does not write without it.
uint64_t apply_dpp(const Wave *wave, const Instruction *instruction, const uint32_t *source,
                   uint32_t *moved) {
    const Modifiers *modifiers = &instruction->modifiers;
    bool is_dpp8 = instruction->written_modifiers & WITH(dpp8);
    uint64_t enabled = active_lanes(wave), readable = modifiers->fi ? UINT64_MAX : enabled;
    EACH_LANE(wave->lanes) {
        int from = dpp_source(instruction, lane);
        bool found = from != NO_LANE && readable >> from & 1;
        bool selected = modifiers->row_mask >> lane / ROW & modifiers->bank_mask >> lane % ROW / 4 & 1;
        moved[lane] = found ? source[from] : 0;
        if (!is_dpp8 && !(selected && (found || modifiers->bound_ctrl))) enabled &= ~(1ull << lane);
    }
    return enabled;
}

// `op_sel` holds what DPP calls `fi` and `bound_ctrl`.
static void permute_rows(Wave *wave, const Instruction *instruction, unsigned row_flip) {
    const Operand *operands = instruction->operands;
    bool by_lane = operands[2].kind == OPERAND_VGPR;  // the `_var` forms
    uint64_t selectors = (uint32_t)read_scalar(wave, &operands[2]) | read_scalar(wave, &operands[3]) << 32;
    bool reads_idle = instruction->modifiers.op_sel & 1, zero_if_missing = instruction->modifiers.op_sel & 2;
    uint64_t enabled = active_lanes(wave), readable = reads_idle ? UINT64_MAX : enabled;
    uint32_t moved[MAX_LANES];
    EACH_LANE(wave->lanes) {
        size_t selector = by_lane ? row_of(wave, instruction, 2)[lane] : selectors >> lane % ROW * 4;
        size_t from = ((lane - lane % ROW) ^ row_flip) + selector % ROW;
        bool found = readable >> from & 1;
        moved[lane] = found ? row_of(wave, instruction, 1)[from] : 0;
        if (!found && !zero_if_missing) enabled &= ~(1ull << lane);
    }
    write_lanes(wave, operands[0].index, moved, enabled);
}

static void permute_own_row(Wave *wave, const Instruction *instruction) {
    permute_rows(wave, instruction, 0);
}
static void permute_other_row(Wave *wave, const Instruction *instruction) {
    permute_rows(wave, instruction, ROW);
}

static void swap_halves(Wave *wave, const Instruction *instruction) {
    if (wave->lanes == 32) return;
    uint32_t moved[MAX_LANES];
    EACH_LANE(wave->lanes) moved[lane] = row_of(wave, instruction, 1)[lane ^ 32];
    write_lanes(wave, instruction->operands[0].index, moved, active_lanes(wave));
}

#define PERMUTE_ROWS(mnemonic, executor, ...)                                            \
    OPCODE(mnemonic, .execute = executor, .bind = bind_plain, .modifiers = WITH(op_sel), \
           .types = {TYPE_u32, TYPE_u32, TYPE_u32, __VA_ARGS__})

PERMUTE_ROWS(v_permlane16_b32, permute_own_row, TYPE_u32)
PERMUTE_ROWS(v_permlanex16_b32, permute_other_row, TYPE_u32)
PERMUTE_ROWS(v_permlane16_var_b32, permute_own_row, TYPE_none)
PERMUTE_ROWS(v_permlanex16_var_b32, permute_other_row, TYPE_none)
PLAIN(v_permlane64_b32, swap_halves, TYPE_u32, TYPE_u32)

static unsigned chosen_lane(const Wave *wave, const Instruction *instruction) {
    return read_scalar(wave, &instruction->operands[2]) & (wave->lanes - 1);
}

static void read_first_lane(Wave *wave, const Instruction *instruction) {
    uint64_t active = active_lanes(wave);
    unsigned lane = active ? __builtin_ctzll(active) : 0;
    write_scalar(wave, &instruction->operands[0], read_lane(wave, &instruction->operands[1], lane));
}

static void read_chosen_lane(Wave *wave, const Instruction *instruction) {
    unsigned lane = chosen_lane(wave, instruction);
    write_scalar(wave, &instruction->operands[0], read_lane(wave, &instruction->operands[1], lane));
}

static void write_chosen_lane(Wave *wave, const Instruction *instruction) {
    row_of(wave, instruction, 0)[chosen_lane(wave, instruction)] =
        read_scalar(wave, &instruction->operands[1]);
}

PLAIN(v_readfirstlane_b32, read_first_lane, TYPE_u32, TYPE_u32)
PLAIN(v_readlane_b32, read_chosen_lane, TYPE_u32, TYPE_u32, TYPE_u32)
PLAIN(v_writelane_b32, write_chosen_lane, TYPE_u32, TYPE_u32, TYPE_u32)

// The DS permutes give zero where no active lane supplies a value.
static void gather(Wave *wave, const Instruction *instruction, const uint32_t *data, const uint32_t *from) {
    uint64_t active = active_lanes(wave);
    uint32_t moved[MAX_LANES];
    EACH_LANE(wave->lanes) moved[lane] = active >> from[lane] & 1 ? data[from[lane]] : 0;
    write_lanes(wave, instruction->operands[0].index, moved, active);
}

// On gfx10 and gfx11 an address reaches only the same 32 lanes; elsewhere, the whole wave.
static uint32_t addressed_lane(const Wave *wave, const Instruction *instruction, unsigned lane) {
    uint32_t reach = generation_of(wave) == GFX10 || generation_of(wave) == GFX11 ? 31 : wave->lanes - 1;
    return (lane & ~reach) |
           ((row_of(wave, instruction, 1)[lane] + instruction->modifiers.offset) / 4 & reach);
}

static void pull(Wave *wave, const Instruction *instruction) {
    uint32_t from[MAX_LANES];
    EACH_LANE(wave->lanes) from[lane] = addressed_lane(wave, instruction, lane);
    gather(wave, instruction, row_of(wave, instruction, 2), from);
}

static void push(Wave *wave, const Instruction *instruction) {
    uint32_t moved[MAX_LANES] = {0};
    EACH_LANE_IN(active_lanes(wave))
        moved[addressed_lane(wave, instruction, lane)] = row_of(wave, instruction, 2)[lane];
    write_lanes(wave, instruction->operands[0].index, moved, active_lanes(wave));
}

static void swizzle(Wave *wave, const Instruction *instruction) {
    enum { QUAD_PATTERN = 0x8000, ROTATE_PATTERN = 0xc000 };
    uint32_t pattern = instruction->modifiers.offset, from[MAX_LANES];
    if (pattern >= ROTATE_PATTERN) fault(wave, "does not model the rotate and FFT swizzles");
    EACH_LANE(wave->lanes) {
        if (pattern & QUAD_PATTERN) from[lane] = (lane & ~3) | (pattern >> lane % 4 * 2 & 3);
        else from[lane] = (lane & 32) | (((lane & pattern) | pattern >> 5) ^ pattern >> 10) % 32;
    }
    gather(wave, instruction, row_of(wave, instruction, 1), from);
}

#define DS_PERMUTE(mnemonic, executor, ...)                                              \
    OPCODE(mnemonic, .execute = executor, .bind = bind_plain, .modifiers = WITH(offset), \
           .types = {__VA_ARGS__})

DS_PERMUTE(ds_bpermute_b32, pull, TYPE_u32, TYPE_u32, TYPE_u32)
DS_PERMUTE(ds_permute_b32, push, TYPE_u32, TYPE_u32, TYPE_u32)
DS_PERMUTE(ds_swizzle_b32, swizzle, TYPE_u32, TYPE_u32)

// M0 is added to the number of the destination register, or of the source, or both.
static void move_indexed(Wave *wave, const Instruction *instruction, bool to_indexed, bool from_indexed) {
    Operand moved[2];
    for (unsigned i = 0; i < 2; i++) {
        moved[i] = instruction->operands[i];
        if (!(i == 0 ? to_indexed : from_indexed)) continue;
        uint32_t index = moved[i].index + wave->sgprs[SGPR_M0];
        if (index >= wave->vgpr_count) fault(wave, "met an index outside the vector registers");
        moved[i].index = index;
    }
    EACH_LANE_IN(active_lanes(wave)) vgpr(wave, moved[0].index)[lane] = read_lane(wave, &moved[1], lane);
}

static void move_to(Wave *wave, const Instruction *instruction) {
    move_indexed(wave, instruction, true, false);
}
static void move_from(Wave *wave, const Instruction *instruction) {
    move_indexed(wave, instruction, false, true);
}
static void move_between(Wave *wave, const Instruction *instruction) {
    move_indexed(wave, instruction, true, true);
}

static void swap_registers(Wave *wave, const Instruction *instruction) {
    uint32_t first[MAX_LANES];
    memcpy(first, row_of(wave, instruction, 0), wave->lanes * sizeof *first);
    write_lanes(wave, instruction->operands[0].index, row_of(wave, instruction, 1), active_lanes(wave));
    write_lanes(wave, instruction->operands[1].index, first, active_lanes(wave));
}

PLAIN(v_movreld_b32, move_to, TYPE_u32, TYPE_u32)
PLAIN(v_movrels_b32, move_from, TYPE_u32, TYPE_u32)
PLAIN(v_movrelsd_b32, move_between, TYPE_u32, TYPE_u32)
PLAIN(v_swap_b32, swap_registers, TYPE_u32, TYPE_u32)
