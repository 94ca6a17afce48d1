// VOP3P: pairs of operations, mixed precision, and dot products.
#include "gpu/report.h"
#include "instructions/floats.h"
#include "instructions/integers.h"
#include "instructions/vector.h"

#define SELECTS (WITH(op_sel) | WITH(op_sel_hi))
#define NEGATES (WITH(neg_lo) | WITH(neg_hi))

// Narrows a pair to one of its elements: a half of a register, or one register of two.
static bool choose_element(Operand *operand, unsigned element_bits, bool high) {
    if (element_bits == 16) {
        operand->high_half = high;
        operand->clears_other_half = false;
    } else if (operand->kind == OPERAND_VGPR || operand->kind == OPERAND_SGPR) {
        operand->index += high;
        operand->words = 1;
    } else if (high && operand->value != 0) {
        return false;
    }
    return true;
}

static const char *bind_half(Instruction *half, bool high, unsigned selects, unsigned negates) {
    unsigned element_bits = bits_of(half->opcode->types[VECTOR_RESULT]);
    half->modifiers.op_sel = 0;
    choose_element(&half->operands[VECTOR_RESULT], element_bits, high);
    for (unsigned i = 0; VECTOR_SOURCES + i < half->operand_count; i++) {
        Operand *source = &half->operands[VECTOR_SOURCES + i];
        if (!choose_element(source, element_bits, selects >> i & 1)) return "the high word of a constant";
        source->negated = negates >> i & 1;
    }
    return bind_vector(half);
}

// A packed instruction becomes two of the opcode that its `detail` names, issued together.
static Instruction *split(Instruction *low) {
    low->opcode = find_opcode(low->opcode->detail);
    Instruction *high = allocate(sizeof *high);
    *high = *low;
    return low->partner = high;
}

static const char *bind_packed(Instruction *low) {
    const Modifiers written = low->modifiers;
    Instruction *high = split(low);
    unsigned high_selects = low->written_modifiers & WITH(op_sel_hi) ? written.op_sel_hi : ~0;
    return bind_half(low, false, written.op_sel, written.neg_lo)
               ?: bind_half(high, true, high_selects, written.neg_hi);
}

// Each word of the result has a source of its own, and only `op_sel` counts.
static const char *bind_packed_move(Instruction *low) {
    unsigned selects = low->modifiers.op_sel;
    Instruction *high = split(low);
    high->operands[VECTOR_SOURCES] = low->operands[VECTOR_SOURCES + 1];
    low->operand_count = high->operand_count = 2;
    return bind_half(low, false, selects, 0) ?: bind_half(high, true, selects >> 1, 0);
}

#define PACKED(mnemonic, half)                                       \
    OPCODE(mnemonic, .execute = execute_vector, .bind = bind_packed, \
           .modifiers = SELECTS | NEGATES | WITH(clamp), .detail = #half)

PACKED(v_pk_add_i16, v_add_nc_i16)
PACKED(v_pk_add_u16, v_add_nc_u16)
PACKED(v_pk_sub_i16, v_sub_nc_i16)
PACKED(v_pk_sub_u16, v_sub_nc_u16)
PACKED(v_pk_mul_lo_u16, v_mul_lo_u16)
PACKED(v_pk_mad_i16, v_mad_i16)
PACKED(v_pk_mad_u16, v_mad_u16)
PACKED(v_pk_min_i16, v_min_i16)
PACKED(v_pk_min_u16, v_min_u16)
PACKED(v_pk_max_i16, v_max_i16)
PACKED(v_pk_max_u16, v_max_u16)
PACKED(v_pk_lshlrev_b16, v_lshlrev_b16)
PACKED(v_pk_lshrrev_b16, v_lshrrev_b16)
PACKED(v_pk_ashrrev_i16, v_ashrrev_i16)
PACKED(v_pk_add_f16, v_add_f16)
PACKED(v_pk_mul_f16, v_mul_f16)
PACKED(v_pk_fma_f16, v_fma_f16)
PACKED(v_pk_fmac_f16, v_fmac_f16)
PACKED(v_pk_min_f16, v_min_f16)
PACKED(v_pk_max_f16, v_max_f16)
PACKED(v_pk_min_num_f16, v_min_num_f16)
PACKED(v_pk_max_num_f16, v_max_num_f16)
PACKED(v_pk_minimum_f16, v_minimum_f16)
PACKED(v_pk_maximum_f16, v_maximum_f16)
PACKED(v_pk_add_f32, v_add_f32)
PACKED(v_pk_mul_f32, v_mul_f32)
PACKED(v_pk_fma_f32, v_fma_f32)
OPCODE(v_pk_mov_b32, .execute = execute_vector, .bind = bind_packed_move, .modifiers = SELECTS,
       .detail = "v_mov_b32")

// Here `op_sel_hi` says which sources are f16, and `op_sel` which half of each.
static const char *bind_mixed(Instruction *instruction) {
    Modifiers *modifiers = &instruction->modifiers;
    for (unsigned i = 0; i < 3; i++)
        if (modifiers->op_sel_hi >> i & 1) instruction->operands[VECTOR_SOURCES + i].type = TYPE_f16;
    modifiers->op_sel &= modifiers->op_sel_hi;
    return bind_vector(instruction);
}

static const char *bind_mixed_high(Instruction *instruction) {
    instruction->operands[VECTOR_RESULT].high_half = true;
    return bind_mixed(instruction);
}

#define MIXED(mnemonic, binder, Result)                                                           \
    VECTOR_OPCODE(mnemonic, binder, SELECTS | WITH(clamp) | DPP_MODIFIERS, Result, f32, f32, f32, \
                  fmaf(a, b, c))

MIXED(v_fma_mix_f32, bind_mixed, f32)
MIXED(v_fma_mixlo_f16, bind_mixed, f16)
MIXED(v_fma_mixhi_f16, bind_mixed_high, f16)

// Bit 0 of `signs` makes the elements of `a` signed, and bit 1 those of `b`.
enum { BOTH_SIGNED = 3 };

static inline int64_t integer_dot(uint32_t a, uint32_t b, unsigned width, unsigned signs) {
    int64_t sum = 0;
    for (unsigned shift = 0; shift < 32; shift += width) {
        int64_t left = a >> shift & low_bits(width), right = b >> shift & low_bits(width);
        sum += (signs & 1 ? sign_extended(left, width) : left) *
               (signs & 2 ? sign_extended(right, width) : right);
    }
    return sum;
}

#define INTEGER_DOT(mnemonic, accepted, T, width, signs, low, high, ...)                                 \
    VECTOR_OPCODE(mnemonic, bind_vector, accepted, T, u32, u32, T,                                       \
                  clamped(integer_dot(a, b, width, signs) + c, clamp ? low : INT64_MIN,                  \
                          clamp ? high : INT64_MAX),                                                     \
                  SATURATES __VA_OPT__(| __VA_ARGS__))
#define UNSIGNED_DOT(mnemonic, width) INTEGER_DOT(mnemonic, WITH(clamp), u32, width, 0, 0, UINT32_MAX)
#define SIGNED_DOT(mnemonic, accepted, width, signs, ...) \
    INTEGER_DOT(mnemonic, accepted | WITH(clamp), i32, width, signs, INT32_MIN, INT32_MAX, __VA_ARGS__)

UNSIGNED_DOT(v_dot2_u32_u16, 16)
UNSIGNED_DOT(v_dot4_u32_u8, 8)
UNSIGNED_DOT(v_dot8_u32_u4, 4)
SIGNED_DOT(v_dot4_i32_iu8, WITH(neg_lo), 8, modifiers->neg_lo)
SIGNED_DOT(v_dot8_i32_iu4, WITH(neg_lo), 4, modifiers->neg_lo)
SIGNED_DOT(v_dot2_i32_i16, 0, 16, BOTH_SIGNED)
SIGNED_DOT(v_dot4_i32_i8, 0, 8, BOTH_SIGNED)
SIGNED_DOT(v_dot8_i32_i4, 0, 4, BOTH_SIGNED)
SIGNED_DOT(v_dot2c_i32_i16, DPP_MODIFIERS, 16, BOTH_SIGNED, ACCUMULATES)
SIGNED_DOT(v_dot4c_i32_i8, DPP_MODIFIERS, 8, BOTH_SIGNED, ACCUMULATES)
SIGNED_DOT(v_dot8c_i32_i4, DPP_MODIFIERS, 4, BOTH_SIGNED, ACCUMULATES)

// In the manual's order: the accumulator, then the low product, then the high.
static inline float float_dot(uint32_t a, uint32_t b, float c, float widen(uint32_t),
                              const Modifiers *modifiers) {
    float low = __builtin_parity(modifiers->neg_lo & 3) ? -widen(a) : widen(a);
    float high = __builtin_parity(modifiers->neg_hi & 3) ? -widen(a >> 16) : widen(a >> 16);
    if (modifiers->neg_hi & 4) c = fabsf(c);
    if (modifiers->neg_lo & 4) c = -c;
    return c + low * widen(b) + high * widen(b >> 16);
}

#define FLOAT_DOT(mnemonic, Pair, widen, ...)                                                         \
    VECTOR_OPCODE(mnemonic, bind_vector, NEGATES | WITH(clamp) | DPP_MODIFIERS, f32, Pair, Pair, f32, \
                  float_dot(a, b, c, widen, modifiers), __VA_ARGS__)

FLOAT_DOT(v_dot2_f32_f16, f16x2, as_half)
FLOAT_DOT(v_dot2acc_f32_f16, f16x2, as_half, ACCUMULATES)
FLOAT_DOT(v_dot2_f32_bf16, bf16x2, as_bfloat)
