// Decoded instructions, and the table of opcodes that the files in instructions/ fill.
#pragma once

#include "gpu/wave.h"

// What an operand holds. The `raw` types are floats taken as bits: they accept the sign modifiers,
// but are never flushed. A `mask` has a bit for each lane.
#define OPERAND_TYPES(TYPE)    \
    TYPE(none, uint32_t, 0)    \
    TYPE(mask, uint32_t, 0)    \
    TYPE(u16, uint32_t, 16)    \
    TYPE(i16, int32_t, 16)     \
    TYPE(f16, float, 16)       \
    TYPE(raw16, uint32_t, 16)  \
    TYPE(u32, uint32_t, 32)    \
    TYPE(i32, int32_t, 32)     \
    TYPE(f32, float, 32)       \
    TYPE(raw32, uint32_t, 32)  \
    TYPE(f16x2, uint32_t, 32)  \
    TYPE(bf16x2, uint32_t, 32) \
    TYPE(u64, uint64_t, 64)    \
    TYPE(i64, int64_t, 64)     \
    TYPE(f64, double, 64)      \
    TYPE(raw64, uint64_t, 64)

// An opcode's expression sees an operand of type T as a `value_T`.
#define VALUE_TYPE(name, c_type, bits) typedef c_type value_##name;
#define ENUMERATOR(name, c_type, bits) TYPE_##name,
#define WIDTH(name, c_type, bits) bits,
OPERAND_TYPES(VALUE_TYPE)
typedef enum { OPERAND_TYPES(ENUMERATOR) } Type;
static inline unsigned bits_of(Type type) {
    static const uint8_t widths[] = {OPERAND_TYPES(WIDTH)};
    return widths[type];
}
#undef VALUE_TYPE
#undef ENUMERATOR
#undef WIDTH

typedef enum {
    OPERAND_NULL,  // absent, `off` or `null`: reads as zero, and discards what is written
    OPERAND_VGPR,
    OPERAND_SGPR,
    OPERAND_SCC,
    OPERAND_INTEGER,
    OPERAND_LITERAL,  // these two become OPERAND_INTEGER once their type is known
    OPERAND_REAL,
} OperandKind;

typedef struct {
    OperandKind kind;
    Type type;
    uint16_t index;
    uint8_t words;
    bool high_half, negated, absolute;
    bool sign_extended;      // a source's field, under SDWA
    bool clears_other_half;  // of a 16-bit result's register
    union {
        uint64_t value;
        double real;
    };
} Operand;

// Each with the width of its elements, if it is written as a list.
#define MODIFIERS(MODIFIER)      \
    MODIFIER(offset, 0)          \
    MODIFIER(offset0, 0)         \
    MODIFIER(offset1, 0)         \
    MODIFIER(glc, 0)             \
    MODIFIER(slc, 0)             \
    MODIFIER(dlc, 0)             \
    MODIFIER(scc, 0)             \
    MODIFIER(sc0, 0)             \
    MODIFIER(sc1, 0)             \
    MODIFIER(nt, 0)              \
    MODIFIER(gds, 0)             \
    MODIFIER(offen, 0)           \
    MODIFIER(idxen, 0)           \
    MODIFIER(clamp, 0)           \
    MODIFIER(mul, 0)             \
    MODIFIER(div, 0)             \
    MODIFIER(op_sel, 1)          \
    MODIFIER(op_sel_hi, 1)       \
    MODIFIER(neg_lo, 1)          \
    MODIFIER(neg_hi, 1)          \
    MODIFIER(neg, 1)             \
    MODIFIER(th, 0)              \
    MODIFIER(scope, 0)           \
    MODIFIER(cbsz, 0)            \
    MODIFIER(abid, 0)            \
    MODIFIER(blgp, 0)            \
    MODIFIER(byte_sel, 0)        \
    MODIFIER(src0_sel, 0)        \
    MODIFIER(src1_sel, 0)        \
    MODIFIER(dst_sel, 0)         \
    MODIFIER(dst_unused, 0)      \
    MODIFIER(dpp8, 3)            \
    MODIFIER(quad_perm, 2)       \
    MODIFIER(row_shl, 0)         \
    MODIFIER(row_shr, 0)         \
    MODIFIER(row_ror, 0)         \
    MODIFIER(row_mirror, 0)      \
    MODIFIER(row_half_mirror, 0) \
    MODIFIER(row_share, 0)       \
    MODIFIER(row_xmask, 0)       \
    MODIFIER(row_newbcast, 0)    \
    MODIFIER(row_bcast, 0)       \
    MODIFIER(wave_shl, 0)        \
    MODIFIER(wave_shr, 0)        \
    MODIFIER(wave_rol, 0)        \
    MODIFIER(wave_ror, 0)        \
    MODIFIER(row_mask, 0)        \
    MODIFIER(bank_mask, 0)       \
    MODIFIER(bound_ctrl, 0)      \
    MODIFIER(fi, 0)

#define FIELD(name, element_bits) int32_t name;
#define ENUMERATOR(name, element_bits) MODIFIER_##name,
typedef struct {
    MODIFIERS(FIELD)
} Modifiers;
enum { MODIFIERS(ENUMERATOR) };
#undef FIELD
#undef ENUMERATOR

// What SDWA's modifiers say: a part of a register, and what becomes of the rest of a destination.
enum { BYTE_0, BYTE_1, BYTE_2, BYTE_3, WORD_0, WORD_1, DWORD };
enum { UNUSED_PAD, UNUSED_SEXT, UNUSED_PRESERVE };

// Sets of modifiers are bit masks.
#define WITH(name) (1ull << MODIFIER_##name)

// Memory is coherent here, so every cache policy gives the same result.
#define CACHE_POLICIES                                                                             \
    (WITH(glc) | WITH(slc) | WITH(dlc) | WITH(scc) | WITH(sc0) | WITH(sc1) | WITH(nt) | WITH(th) | \
     WITH(scope))

enum { MAX_OPERANDS = 6 };

typedef struct Instruction Instruction;
typedef struct Opcode Opcode;
typedef void Executor(Wave *wave, const Instruction *instruction);

struct Instruction {
    Executor *execute;
    uint16_t size, vgprs_needed, agprs_needed;
    uint16_t mnemonic;  // its number, for counting
    uint8_t operand_count;
    uint64_t written_modifiers;
    const Opcode *opcode;
    Instruction *partner;  // the second of two operations that read their sources before either writes
    Operand operands[MAX_OPERANDS];
    Modifiers modifiers;
    char *text;
    const char *unmodelled;  // the part of the text that the simulator has no model for, if any
};

struct Opcode {
    const char *name;
    Executor *execute;
    // Checks the operands, and arranges them for `execute`. Returns what it has no model for, or NULL.
    // An opcode without one is a hint, whose operands are not even parsed.
    const char *(*bind)(Instruction *instruction);
    uint64_t modifiers;
    Type types[MAX_OPERANDS];
    const void *detail;  // belongs to the opcode's family
};

// Adds a row to the table, which the linker gathers from all files.
#define OPCODE(mnemonic, ...)                                                 \
    static const Opcode opcode_##mnemonic = {.name = #mnemonic, __VA_ARGS__}; \
    __attribute__((used, section("opcodes"))) static const Opcode *const row_##mnemonic = &opcode_##mnemonic;

const Opcode *find_opcode(const char *name);

// Gives an operand its type, and a constant its bits. False if the operand cannot be of that type.
bool give_type(Operand *operand, Type type);

// The binder for opcodes whose operands are simply their `types`.
const char *bind_plain(Instruction *instruction);

#define PLAIN(mnemonic, executor, ...) \
    OPCODE(mnemonic, .execute = executor, .bind = bind_plain, .types = {__VA_ARGS__})

void insert_operand(Instruction *instruction, unsigned position, Operand operand);

static inline uint64_t read_scalar(const Wave *wave, const Operand *operand) {
    if (operand->kind == OPERAND_SGPR)
        return operand->words == 1 ? wave->sgprs[operand->index] : read_sgpr_pair(wave, operand->index);
    return operand->kind == OPERAND_SCC ? wave->scc : operand->value;
}

static inline void write_scalar(Wave *wave, const Operand *operand, uint64_t value) {
    if (operand->kind != OPERAND_SGPR) return;
    if (operand->words == 1) wave->sgprs[operand->index] = value;
    else write_sgpr_pair(wave, operand->index, value);
}

// One lane's value of an operand of one or two words, of any kind.
static inline uint64_t read_lane(const Wave *wave, const Operand *operand, unsigned lane) {
    if (operand->kind != OPERAND_VGPR) return read_scalar(wave, operand);
    const uint32_t *word = vgpr(wave, operand->index) + lane;
    return operand->words == 1 ? word[0] : word[0] | (uint64_t)word[wave->lanes] << 32;
}
