// Vector integer arithmetic, logic and moves.
#include "instructions/integers.h"
#include "instructions/vector.h"

// An exact result, which wraps unless the instruction says `clamp`.
#define FIT(low, high, exact) (clamp ? clamped(exact, low, high) : (exact))
#define FIT_U16(exact) FIT(0, UINT16_MAX, exact)
#define FIT_I16(exact) FIT(INT16_MIN, INT16_MAX, exact)
#define FIT_U32(exact) FIT(0, UINT32_MAX, exact)
#define FIT_I32(exact) FIT(INT32_MIN, INT32_MAX, exact)
#define CARRYING(exact) (carry = (uint64_t)(exact) >> 32 != 0, FIT_U32(exact))

static inline int64_t unsigned24(uint32_t x) { return x & 0xffffff; }
static inline int64_t signed24(uint32_t x) { return (int32_t)(x << 8) >> 8; }
static inline uint64_t joined(uint32_t high, uint32_t low) { return (uint64_t)high << 32 | low; }
static inline uint32_t distance(uint32_t a, uint32_t b) { return a > b ? a - b : b - a; }
static inline uint32_t byte_of(uint32_t x, unsigned index) { return x >> 8 * index & 0xff; }

#define SUM_OVER_BYTES(term)                            \
    ({                                                  \
        uint32_t sum = 0;                               \
        for (unsigned i = 0; i < 4; i++) sum += (term); \
        sum;                                            \
    })
#define BYTE_DISTANCE distance(byte_of(a, i), byte_of(b, i))

// Selectors 8 to 11 spread the sign of an odd byte; 12 is zero, and the rest are all ones.
static inline uint32_t selected_byte(uint64_t bytes, uint32_t selector) {
    if (selector < 8) return bytes >> 8 * selector & 0xff;
    if (selector < 12) return (bytes >> (16 * (selector - 8) + 15) & 1) * 0xff;
    return selector == 12 ? 0 : 0xff;
}

static inline uint64_t multiply_add_unsigned(uint64_t product, uint64_t addend, bool clamp, uint32_t *carry) {
    *carry = product + addend < product;
    return clamp && *carry ? UINT64_MAX : product + addend;
}

// The carry is bit 64 of the exact sum.
static inline int64_t multiply_add_signed(int64_t product, int64_t addend, bool clamp, uint32_t *carry) {
    int64_t sum;
    bool overflows = __builtin_add_overflow(product, addend, &sum);
    *carry = (sum < 0) != overflows;
    return clamp && overflows ? (*carry ? INT64_MIN : INT64_MAX) : sum;
}

VALU1(v_mov_b32, u32, raw32, a)
VALU1(v_mov_b64, u64, u64, a)
VALU1(v_mov_b16, u16, raw16, a)
VALU3(v_cndmask_b32, u32, raw32, raw32, mask, c ? b : a)
VALU3(v_cndmask_b16, u16, raw16, raw16, mask, c ? b : a)

VALU2(v_add_nc_u32, u32, u32, u32, FIT_U32((int64_t)a + b), SATURATES)
VALU2(v_sub_nc_u32, u32, u32, u32, FIT_U32((int64_t)a - b), SATURATES)
VALU2(v_subrev_nc_u32, u32, u32, u32, FIT_U32((int64_t)b - a), SATURATES)
VALU2(v_add_nc_i32, i32, i32, i32, FIT_I32((int64_t)a + b), SATURATES)
VALU2(v_sub_nc_i32, i32, i32, i32, FIT_I32((int64_t)a - b), SATURATES)
VALU2(v_add_nc_u16, u16, u16, u16, FIT_U16((int64_t)a + b), SATURATES)
VALU2(v_sub_nc_u16, u16, u16, u16, FIT_U16((int64_t)a - b), SATURATES)
VALU2(v_subrev_nc_u16, u16, u16, u16, FIT_U16((int64_t)b - a), SATURATES)
VALU2(v_add_nc_i16, i16, i16, i16, FIT_I16(a + b), SATURATES)
VALU2(v_sub_nc_i16, i16, i16, i16, FIT_I16(a - b), SATURATES)
VALU2(v_add_co_u32, u32, u32, u32, CARRYING((int64_t)a + b), CARRIES | SATURATES)
VALU2(v_sub_co_u32, u32, u32, u32, CARRYING((int64_t)a - b), CARRIES | SATURATES)
VALU2(v_subrev_co_u32, u32, u32, u32, CARRYING((int64_t)b - a), CARRIES | SATURATES)
VALU3(v_add_co_ci_u32, u32, u32, u32, mask, CARRYING((int64_t)a + b + c), CARRIES | SATURATES)
VALU3(v_sub_co_ci_u32, u32, u32, u32, mask, CARRYING((int64_t)a - b - c), CARRIES | SATURATES)
VALU3(v_subrev_co_ci_u32, u32, u32, u32, mask, CARRYING((int64_t)b - a - c), CARRIES | SATURATES)
VALU3(v_add3_u32, u32, u32, u32, u32, a + b + c)
VALU3(v_xad_u32, u32, u32, u32, u32, (a ^ b) + c)
VALU3(v_lshl_add_u32, u32, u32, u32, u32, (a << b % 32) + c)
VALU3(v_add_lshl_u32, u32, u32, u32, u32, (a + b) << c % 32)

// The manual leaves a shift by more than four undefined.
static void execute_small_shift(Wave *wave, const Instruction *instruction) {
    EACH_LANE_IN(active_lanes(wave))
        if (read_lane(wave, &instruction->operands[VECTOR_SOURCES + 1], lane) % 8 > 4)
            fault(wave, "met a shift by more than 4");
    execute_vector(wave, instruction);
}

static const char *bind_small_shift(Instruction *instruction) {
    const Operand *count = &instruction->operands[VECTOR_SOURCES + 1];
    if (count->kind != OPERAND_INTEGER || count->value > 4) instruction->execute = execute_small_shift;
    return bind_vector(instruction);
}

VECTOR_OPCODE(v_lshl_add_u64, bind_small_shift, 0, u64, u64, u32, u64, (a << b % 8) + c)

VALU2(v_mul_lo_u16, u16, u16, u16, a * b)
VALU2(v_mul_lo_u32, u32, u32, u32, a * b)
VALU2(v_mul_hi_u32, u32, u32, u32, (uint64_t)a * b >> 32)
VALU2(v_mul_hi_i32, i32, i32, i32, (int64_t)a * b >> 32)
VALU2(v_mul_u32_u24, u32, u32, u32, FIT_U32(unsigned24(a) * unsigned24(b)), SATURATES)
VALU2(v_mul_i32_i24, i32, i32, i32, FIT_I32(signed24(a) * signed24(b)), SATURATES)
VALU2(v_mul_hi_u32_u24, u32, u32, u32, unsigned24(a) * unsigned24(b) >> 32)
VALU2(v_mul_hi_i32_i24, i32, i32, i32, signed24(a) * signed24(b) >> 32)
VALU3(v_mad_u32_u24, u32, u32, u32, u32, FIT_U32(unsigned24(a) * unsigned24(b) + c), SATURATES)
VALU3(v_mad_i32_i24, i32, i32, i32, i32, FIT_I32(signed24(a) * signed24(b) + c), SATURATES)
VALU3(v_mad_u16, u16, u16, u16, u16, FIT_U16((int64_t)a * b + c), SATURATES)
VALU3(v_mad_i16, i16, i16, i16, i16, FIT_I16(a * b + c), SATURATES)
VALU3(v_mad_u32_u16, u32, u16, u16, u32, FIT_U32((int64_t)a * b + c), SATURATES)
VALU3(v_mad_i32_i16, i32, i16, i16, i32, FIT_I32((int64_t)a * b + c), SATURATES)
VALU3(v_mad_u64_u32, u64, u32, u32, u64, multiply_add_unsigned((uint64_t)a * b, c, clamp, &carry),
      CARRIES | SATURATES)
VALU3(v_mad_i64_i32, i64, i32, i32, i64, multiply_add_signed((int64_t)a * b, c, clamp, &carry),
      CARRIES | SATURATES)

#define ORDERINGS(T)                                             \
    VALU2(v_min_##T, T, T, T, MIN(a, b))                         \
    VALU2(v_max_##T, T, T, T, MAX(a, b))                         \
    VALU3(v_min3_##T, T, T, T, T, a < b ? MIN(a, c) : MIN(b, c)) \
    VALU3(v_max3_##T, T, T, T, T, a > b ? MAX(a, c) : MAX(b, c)) \
    VALU3(v_med3_##T, T, T, T, T, MAX(MIN(a, b), MIN(MAX(a, b), c)))

ORDERINGS(u16)
ORDERINGS(i16)
ORDERINGS(u32)
ORDERINGS(i32)
VALU3(v_minmax_u32, u32, u32, u32, u32, MAX(MIN(a, b), c))
VALU3(v_minmax_i32, i32, i32, i32, i32, MAX(MIN(a, b), c))
VALU3(v_maxmin_u32, u32, u32, u32, u32, MIN(MAX(a, b), c))
VALU3(v_maxmin_i32, i32, i32, i32, i32, MIN(MAX(a, b), c))

#define LOGIC(N)                               \
    VALU1(v_not_b##N, u##N, u##N, ~a)          \
    VALU2(v_and_b##N, u##N, u##N, u##N, a & b) \
    VALU2(v_or_b##N, u##N, u##N, u##N, a | b)  \
    VALU2(v_xor_b##N, u##N, u##N, u##N, a ^ b)

LOGIC(16)
LOGIC(32)
VALU2(v_xnor_b32, u32, u32, u32, ~(a ^ b))
VALU3(v_or3_b32, u32, u32, u32, u32, a | b | c)
VALU3(v_xor3_b32, u32, u32, u32, u32, a ^ b ^ c)
VALU3(v_and_or_b32, u32, u32, u32, u32, (a & b) | c)
VALU3(v_lshl_or_b32, u32, u32, u32, u32, a << b % 32 | c)

#define SHIFTS(N, Count)                                 \
    VALU2(v_lshlrev_b##N, u##N, Count, u##N, b << a % N) \
    VALU2(v_lshrrev_b##N, u##N, Count, u##N, b >> a % N) \
    VALU2(v_ashrrev_i##N, i##N, Count, i##N, b >> a % N)

SHIFTS(16, u16)
SHIFTS(32, u32)
SHIFTS(64, u32)
VALU3(v_alignbit_b32, u32, u32, u32, u32, joined(a, b) >> c % 32)
VALU3(v_alignbyte_b32, u32, u32, u32, u32, joined(a, b) >> c % 4 * 8)

VALU3(v_bfe_u32, u32, u32, u32, u32, a >> b % 32 & ((1u << c % 32) - 1))
VALU3(v_bfe_i32, i32, i32, u32, u32, sign_extended(a >> b % 32, c % 32))
VALU3(v_bfi_b32, u32, u32, u32, u32, (a & b) | (~a & c))
VALU2(v_bfm_b32, u32, u32, u32, ((1u << a % 32) - 1) << b % 32)
VALU1(v_bfrev_b32, u32, u32, reversed32(a))
VALU1(v_clz_i32_u32, i32, u32, leading_zeros(a, 32))
VALU1(v_ctz_i32_b32, i32, u32, trailing_zeros(a))
VALU1(v_cls_i32, i32, i32, leading_sign_bits(a, 32))
VALU2(v_bcnt_u32_b32, u32, u32, u32, __builtin_popcount(a) + b)
VALU2(v_mbcnt_lo_u32_b32, u32, u32, u32, __builtin_popcount(a & low_bits(lane)) + b)
VALU2(v_mbcnt_hi_u32_b32, u32, u32, u32, __builtin_popcount(a & low_bits(lane) >> 32) + b)

VALU3(v_perm_b32, u32, u32, u32, u32, SUM_OVER_BYTES(selected_byte(joined(a, b), byte_of(c, i)) << 8 * i))
VALU3(v_lerp_u8, u32, u32, u32, u32,
      SUM_OVER_BYTES((byte_of(a, i) + byte_of(b, i) + byte_of(c, i) % 2) / 2 << 8 * i))
VALU3(v_sad_u8, u32, u32, u32, u32, FIT_U32((int64_t)SUM_OVER_BYTES(BYTE_DISTANCE) + c), SATURATES)
VALU3(v_sad_hi_u8, u32, u32, u32, u32, FIT_U32(((int64_t)SUM_OVER_BYTES(BYTE_DISTANCE) << 16) + c), SATURATES)
VALU3(v_msad_u8, u32, u32, u32, u32, FIT_U32((int64_t)SUM_OVER_BYTES(byte_of(b, i) ? BYTE_DISTANCE : 0) + c),
      SATURATES)
VALU3(v_sad_u16, u32, u32, u32, u32,
      FIT_U32((int64_t)distance(a & 0xffff, b & 0xffff) + distance(a >> 16, b >> 16) + c), SATURATES)
VALU3(v_sad_u32, u32, u32, u32, u32, FIT_U32((int64_t)distance(a, b) + c), SATURATES)

static void swap_half_registers(Wave *wave, const Instruction *instruction) {
    const Operand *operands = instruction->operands;
    EACH_LANE_IN(active_lanes(wave)) {
        uint16_t *a = (uint16_t *)(vgpr(wave, operands[0].index) + lane) + operands[0].high_half;
        uint16_t *b = (uint16_t *)(vgpr(wave, operands[1].index) + lane) + operands[1].high_half;
        uint16_t former = *a;
        *a = *b;
        *b = former;
    }
}

static const char *bind_two_halves(Instruction *instruction) {
    for (Operand *operand = instruction->operands; operand < instruction->operands + 2; operand++)
        if (operand->kind != OPERAND_VGPR || operand->words != 1) return "an operand";
    return NULL;
}

OPCODE(v_swap_b16, .execute = swap_half_registers, .bind = bind_two_halves)
