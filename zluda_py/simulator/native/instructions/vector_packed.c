// VOP3P: pairs of 16-bit operations, mixed precision, and dot products.
#include "gpu/report.h"
#include "instructions/floats.h"
#include "instructions/integers.h"
#include "instructions/vector.h"

#define SELECTS (WITH(op_sel) | WITH(op_sel_hi))
#define NEGATES (WITH(neg_lo) | WITH(neg_hi))

static const char *bind_half(Instruction *half, bool high, unsigned selects, unsigned negates) {
    half->modifiers.op_sel = 0;
    half->operands[VECTOR_RESULT].high_half = high;
    for (unsigned i = 0; VECTOR_SOURCES + i < half->operand_count; i++) {
        half->operands[VECTOR_SOURCES + i].high_half = selects >> i & 1;
        half->operands[VECTOR_SOURCES + i].negated = negates >> i & 1;
    }
    return bind_vector(half);
}

// A packed instruction becomes two of the 16-bit opcode that its `detail` names, issued together.
static const char *bind_packed(Instruction *low) {
    const Modifiers written = low->modifiers;
    low->opcode = find_opcode(low->opcode->detail);
    Instruction *high = allocate(sizeof *high);
    *high = *low;
    low->partner = high;
    unsigned high_selects = low->written_modifiers & WITH(op_sel_hi) ? written.op_sel_hi : ~0;
    return bind_half(low, false, written.op_sel, written.neg_lo)
               ?: bind_half(high, true, high_selects, written.neg_hi);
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
static inline int64_t integer_dot(uint32_t a, uint32_t b, unsigned width, unsigned signs) {
    int64_t sum = 0;
    for (unsigned shift = 0; shift < 32; shift += width) {
        int64_t left = a >> shift & low_bits(width), right = b >> shift & low_bits(width);
        sum += (signs & 1 ? sign_extended(left, width) : left) *
               (signs & 2 ? sign_extended(right, width) : right);
    }
    return sum;
}

#define INTEGER_DOT(mnemonic, accepted, T, width, low, high)                                        \
    VECTOR_OPCODE(mnemonic, bind_vector, accepted | WITH(clamp), T, u32, u32, T,                    \
                  clamped(integer_dot(a, b, width, modifiers->neg_lo) + c, clamp ? low : INT64_MIN, \
                          clamp ? high : INT64_MAX),                                                \
                  SATURATES)

INTEGER_DOT(v_dot4_u32_u8, 0, u32, 8, 0, UINT32_MAX)
INTEGER_DOT(v_dot8_u32_u4, 0, u32, 4, 0, UINT32_MAX)
INTEGER_DOT(v_dot4_i32_iu8, WITH(neg_lo), i32, 8, INT32_MIN, INT32_MAX)
INTEGER_DOT(v_dot8_i32_iu4, WITH(neg_lo), i32, 4, INT32_MIN, INT32_MAX)

static inline float as_bfloat(uint32_t bits) { return as_float(bits << 16); }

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
