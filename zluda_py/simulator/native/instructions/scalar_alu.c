// The scalar ALU. A row gives an opcode's result in terms of its sources `a` and `b`, and of `d`,
// the destination's value before.
#include "gpu/instruction.h"
#include "instructions/integers.h"

#define SALU2(mnemonic, Result, A, B, expression)                                   \
    static void execute_##mnemonic(Wave *wave, const Instruction *instruction) {    \
        const Operand *operands = instruction->operands;                            \
        __attribute__((unused)) value_##Result d = read_scalar(wave, &operands[0]); \
        __attribute__((unused)) value_##A a = read_scalar(wave, &operands[1]);      \
        __attribute__((unused)) value_##B b = read_scalar(wave, &operands[2]);      \
        write_scalar(wave, &operands[0], (value_##Result)(expression));             \
    }                                                                               \
    PLAIN(mnemonic, execute_##mnemonic, TYPE_##Result, TYPE_##A, TYPE_##B)

#define SALU1(mnemonic, Result, A, expression) SALU2(mnemonic, Result, A, none, expression)

#define COMPARE(mnemonic, A, B, condition)                                       \
    static void execute_##mnemonic(Wave *wave, const Instruction *instruction) { \
        value_##A a = read_scalar(wave, &instruction->operands[0]);              \
        value_##B b = read_scalar(wave, &instruction->operands[1]);              \
        wave->scc = condition;                                                   \
    }                                                                            \
    PLAIN(mnemonic, execute_##mnemonic, TYPE_##A, TYPE_##B)

// Each of these sets SCC, and passes the result on.
#define NONZERO(value)                 \
    ({                                 \
        __auto_type result_ = (value); \
        wave->scc = result_ != 0;      \
        result_;                       \
    })
#define CARRYING(wide)                  \
    ({                                  \
        uint64_t result_ = (wide);      \
        wave->scc = result_ >> 32 != 0; \
        result_;                        \
    })
#define OVERFLOWING(wide)                        \
    ({                                           \
        int64_t result_ = (wide);                \
        wave->scc = result_ != (int32_t)result_; \
        result_;                                 \
    })
#define FIRST_IF(condition) ((wave->scc = (condition)) ? a : b)

static uint32_t magnitude(int32_t x) { return x < 0 ? -(uint32_t)x : (uint32_t)x; }
static unsigned field_width(uint32_t control) { return control >> 16 & 0x7f; }

static uint64_t each_bit_twice(uint32_t x) {
    uint64_t doubled = 0;
    EACH_LANE_IN(x) doubled |= 3ull << 2 * lane;
    return doubled;
}

static uint64_t quads_in(uint64_t mask) {
    uint64_t quads = 0;
    EACH_LANE_IN(mask) quads |= 1ull << lane / 4;
    return quads;
}

static uint64_t whole_quads(uint64_t mask) {
    uint64_t whole = 0;
    EACH_LANE_IN(mask) whole |= 0xfull << (lane & ~3);
    return whole;
}

SALU2(s_add_u32, u32, u32, u32, CARRYING((uint64_t)a + b))
SALU2(s_sub_u32, u32, u32, u32, CARRYING((uint64_t)a - b))
SALU2(s_addc_u32, u32, u32, u32, CARRYING((uint64_t)a + b + wave->scc))
SALU2(s_subb_u32, u32, u32, u32, CARRYING((uint64_t)a - b - wave->scc))
SALU2(s_add_i32, i32, i32, i32, OVERFLOWING((int64_t)a + b))
SALU2(s_sub_i32, i32, i32, i32, OVERFLOWING((int64_t)a - b))
SALU2(s_lshl1_add_u32, u32, u32, u32, CARRYING(((uint64_t)a << 1) + b))
SALU2(s_lshl2_add_u32, u32, u32, u32, CARRYING(((uint64_t)a << 2) + b))
SALU2(s_lshl3_add_u32, u32, u32, u32, CARRYING(((uint64_t)a << 3) + b))
SALU2(s_lshl4_add_u32, u32, u32, u32, CARRYING(((uint64_t)a << 4) + b))
SALU2(s_mul_i32, u32, u32, u32, a * b)
SALU2(s_mul_hi_u32, u32, u32, u32, (uint64_t)a * b >> 32)
SALU2(s_mul_hi_i32, i32, i32, i32, (int64_t)a * b >> 32)
SALU2(s_add_nc_u64, u64, u64, u64, a + b)
SALU2(s_sub_nc_u64, u64, u64, u64, a - b)
SALU2(s_mul_u64, u64, u64, u64, a * b)
SALU1(s_abs_i32, u32, i32, NONZERO(magnitude(a)))
SALU2(s_absdiff_i32, u32, u32, u32, NONZERO(magnitude(a - b)))
SALU2(s_min_i32, i32, i32, i32, FIRST_IF(a < b))
SALU2(s_min_u32, u32, u32, u32, FIRST_IF(a < b))
SALU2(s_max_i32, i32, i32, i32, FIRST_IF(a >= b))
SALU2(s_max_u32, u32, u32, u32, FIRST_IF(a >= b))

SALU1(s_movk_i32, i32, u32, (int16_t)a)
SALU1(s_cmovk_i32, i32, u32, wave->scc ? (int16_t)a : d)
SALU1(s_addk_i32, i32, u32, OVERFLOWING((int64_t)d + (int16_t)a))
SALU1(s_mulk_i32, u32, u32, d * (int16_t)a)

SALU1(s_sext_i32_i8, i32, u32, (int8_t)a)
SALU1(s_sext_i32_i16, i32, u32, (int16_t)a)
SALU1(s_brev_b32, u32, u32, reversed32(a))
SALU1(s_brev_b64, u64, u64, (uint64_t)reversed32(a) << 32 | reversed32(a >> 32))
SALU1(s_cls_i32, i32, i32, leading_sign_bits(a, 32))
SALU1(s_cls_i32_i64, i32, i64, leading_sign_bits(a, 64))
SALU1(s_bitreplicate_b64_b32, u64, u32, each_bit_twice(a))
SALU2(s_pack_ll_b32_b16, u32, u32, u32, (a & 0xffff) | b << 16)
SALU2(s_pack_lh_b32_b16, u32, u32, u32, (a & 0xffff) | (b & 0xffff0000))
SALU2(s_pack_hl_b32_b16, u32, u32, u32, a >> 16 | b << 16)
SALU2(s_pack_hh_b32_b16, u32, u32, u32, a >> 16 | (b & 0xffff0000))

// Combines the source with EXEC, as `b`, into EXEC. The destination gets `saved`.
#define EXEC_LOGIC(mnemonic, N, expression, saved)                                              \
    SALU1(mnemonic, u##N, u##N, ({                                                              \
              const Operand exec = {.kind = OPERAND_SGPR, .index = SGPR_EXEC, .words = N / 32}; \
              value_u##N b = read_scalar(wave, &exec);                                          \
              write_scalar(wave, &exec, NONZERO(expression));                                   \
              saved;                                                                            \
          }))

#define LOGIC(operation, N, expression)                                \
    SALU2(s_##operation##_b##N, u##N, u##N, u##N, NONZERO(expression)) \
    EXEC_LOGIC(s_##operation##_saveexec_b##N, N, expression, b)

#define OF_WIDTH(N)                                                                        \
    LOGIC(and, N, a & b)                                                                   \
    LOGIC(or, N, a | b)                                                                    \
    LOGIC(xor, N, a ^ b)                                                                   \
    LOGIC(nand, N, ~(a & b))                                                               \
    LOGIC(nor, N, ~(a | b))                                                                \
    LOGIC(xnor, N, ~(a ^ b))                                                               \
    LOGIC(and_not1, N, a & ~b)                                                             \
    LOGIC(or_not1, N, a | ~b)                                                              \
    EXEC_LOGIC(s_and_not0_saveexec_b##N, N, ~a & b, b)                                     \
    EXEC_LOGIC(s_or_not0_saveexec_b##N, N, ~a | b, b)                                      \
    EXEC_LOGIC(s_and_not0_wrexec_b##N, N, ~a & b, ~a & b)                                  \
    EXEC_LOGIC(s_and_not1_wrexec_b##N, N, a & ~b, a & ~b)                                  \
    SALU1(s_not_b##N, u##N, u##N, NONZERO(~a))                                             \
    SALU1(s_mov_b##N, u##N, u##N, a)                                                       \
    SALU1(s_cmov_b##N, u##N, u##N, wave->scc ? a : d)                                      \
    SALU2(s_cselect_b##N, u##N, u##N, u##N, wave->scc ? a : b)                             \
    SALU2(s_lshl_b##N, u##N, u##N, u32, NONZERO(a << b % N))                               \
    SALU2(s_lshr_b##N, u##N, u##N, u32, NONZERO(a >> b % N))                               \
    SALU2(s_ashr_i##N, i##N, i##N, u32, NONZERO(a >> b % N))                               \
    SALU2(s_bfm_b##N, u##N, u32, u32, low_bits(a % N) << b % N)                            \
    SALU2(s_bfe_u##N, u##N, u##N, u32, NONZERO(a >> b % N & low_bits(field_width(b))))     \
    SALU2(s_bfe_i##N, i##N, i##N, u32, NONZERO(sign_extended(a >> b % N, field_width(b)))) \
    SALU1(s_bitset0_b##N, u##N, u32, d & ~(1ull << a % N))                                 \
    SALU1(s_bitset1_b##N, u##N, u32, d | 1ull << a % N)                                    \
    SALU1(s_bcnt0_i32_b##N, i32, u##N, NONZERO(N - __builtin_popcountll(a)))               \
    SALU1(s_bcnt1_i32_b##N, i32, u##N, NONZERO(__builtin_popcountll(a)))                   \
    SALU1(s_ctz_i32_b##N, i32, u##N, trailing_zeros(a))                                    \
    SALU1(s_clz_i32_u##N, i32, u##N, leading_zeros(a, N))                                  \
    SALU1(s_quadmask_b##N, u##N, u##N, NONZERO(quads_in(a)))                               \
    SALU1(s_wqm_b##N, u##N, u##N, NONZERO(whole_quads(a)))                                 \
    COMPARE(s_bitcmp0_b##N, u##N, u32, !(a >> b % N & 1))                                  \
    COMPARE(s_bitcmp1_b##N, u##N, u32, a >> b % N & 1)

OF_WIDTH(32)
OF_WIDTH(64)

#define RELATION(relation, operator)                                  \
    COMPARE(s_cmp_##relation##_i32, i32, i32, a operator b)           \
    COMPARE(s_cmp_##relation##_u32, u32, u32, a operator b)           \
    COMPARE(s_cmpk_##relation##_i32, i32, u32, a operator(int16_t) b) \
    COMPARE(s_cmpk_##relation##_u32, u32, u32, a operator(uint16_t) b)

RELATION(eq, ==)
RELATION(lg, !=)
RELATION(gt, >)
RELATION(ge, >=)
RELATION(lt, <)
RELATION(le, <=)
COMPARE(s_cmp_eq_u64, u64, u64, a == b)
COMPARE(s_cmp_lg_u64, u64, u64, a != b)

// M0 is added to the number of the source register, or of the destination.
static Operand indexed(const Wave *wave, Operand operand) {
    uint64_t index = (uint64_t)operand.index + wave->sgprs[SGPR_M0];
    if (operand.kind != OPERAND_SGPR || index + operand.words > SGPR_VCC)
        fault(wave, "met an index outside the scalar registers");
    operand.index = index;
    return operand;
}

static void move_from_indexed(Wave *wave, const Instruction *instruction) {
    Operand source = indexed(wave, instruction->operands[1]);
    write_scalar(wave, &instruction->operands[0], read_scalar(wave, &source));
}

static void move_to_indexed(Wave *wave, const Instruction *instruction) {
    Operand destination = indexed(wave, instruction->operands[0]);
    write_scalar(wave, &destination, read_scalar(wave, &instruction->operands[1]));
}

PLAIN(s_movrels_b32, move_from_indexed, TYPE_u32, TYPE_u32)
PLAIN(s_movrels_b64, move_from_indexed, TYPE_u64, TYPE_u64)
PLAIN(s_movreld_b32, move_to_indexed, TYPE_u32, TYPE_u32)
PLAIN(s_movreld_b64, move_to_indexed, TYPE_u64, TYPE_u64)
