// The vector ALU's common path. An opcode is one row: its types, and its result for one lane in terms of
// the sources `a`, `b` and `c`. Modifiers, denormal modes, DPP and EXEC are applied around it, in vector.c.
#pragma once

#include "gpu/instruction.h"

// The binder puts the operands in this order. The fourth source, `d`, is only ever an implied VCC.
enum { VECTOR_RESULT, VECTOR_SOURCES, MAX_SOURCES = 4, VECTOR_CARRY = VECTOR_SOURCES + MAX_SOURCES };

typedef enum {
    CARRIES = 1 << 0,         // a second destination, a mask, gets what the row assigns to `carry`
    ACCUMULATES = 1 << 1,     // the last source is the destination
    SATURATES = 1 << 2,       // an integer row that honours `clamp`
    READS_VCC = 1 << 3,       // as `d`
    ALWAYS_FLUSHES = 1 << 4,  // whatever the mode says
    KEEPS_DENORMAL_INPUTS = 1 << 5,
} Traits;

typedef struct {
    const void *sources[MAX_SOURCES];
    const Modifiers *modifiers;
    unsigned lanes;
    uint32_t mode;
} Inputs;

// The `detail` of a vector opcode.
typedef struct {
    void (*compute)(const Inputs *inputs, void *restrict results, uint32_t *restrict carries);
    Traits traits;
} VectorOperation;

Executor execute_vector;
const char *bind_vector(Instruction *instruction);

// Writes a register in the lanes of a mask.
void write_lanes(const Wave *wave, unsigned index, const uint32_t *values, uint64_t mask);

#define DPP_MODIFIERS                                                                                       \
    (WITH(dpp8) | WITH(quad_perm) | WITH(row_shl) | WITH(row_shr) | WITH(row_ror) | WITH(row_mirror) |      \
     WITH(row_half_mirror) | WITH(row_share) | WITH(row_xmask) | WITH(row_newbcast) | WITH(row_bcast) |     \
     WITH(wave_shl) | WITH(wave_shr) | WITH(wave_rol) | WITH(wave_ror) | WITH(row_mask) | WITH(bank_mask) | \
     WITH(bound_ctrl) | WITH(fi))
#define SDWA_MODIFIERS (WITH(src0_sel) | WITH(src1_sel) | WITH(dst_sel) | WITH(dst_unused))
#define VOP3_MODIFIERS (WITH(clamp) | WITH(mul) | WITH(div) | WITH(op_sel) | DPP_MODIFIERS | SDWA_MODIFIERS)

// SDWA: the part of a source that `selection` names, and a destination with the results in such a part.
void extract_field(const Wave *wave, const Operand *source, int selection, uint32_t *values);
void place_field(const Wave *wave, const Instruction *instruction, uint32_t *results);

// Moves the first source between lanes, as the DPP modifiers say. Returns the lanes that may write.
uint64_t apply_dpp(const Wave *wave, const Instruction *instruction, const uint32_t *source, uint32_t *moved);

#define VECTOR_OPCODE(mnemonic, binder, accepted, Result, A, B, C, expression, ...)                   \
    static void compute_##mnemonic(const Inputs *inputs, void *restrict results,                      \
                                   uint32_t *restrict carries) {                                      \
        __attribute__((unused)) const Modifiers *modifiers = inputs->modifiers;                       \
        __attribute__((unused)) const bool clamp = modifiers->clamp, ieee = inputs->mode & MODE_IEEE; \
        EACH_LANE(inputs->lanes) {                                                                    \
            __attribute__((unused)) value_##A a = ((const value_##A *)inputs->sources[0])[lane];      \
            __attribute__((unused)) value_##B b = ((const value_##B *)inputs->sources[1])[lane];      \
            __attribute__((unused)) value_##C c = ((const value_##C *)inputs->sources[2])[lane];      \
            __attribute__((unused)) value_mask d = ((const value_mask *)inputs->sources[3])[lane];    \
            uint32_t carry = 0;                                                                       \
            ((value_##Result *)results)[lane] = expression;                                           \
            if ((0 __VA_OPT__(| __VA_ARGS__)) & CARRIES) carries[lane] = carry;                       \
        }                                                                                             \
    }                                                                                                 \
    OPCODE(mnemonic, .execute = execute_vector, .bind = binder, .modifiers = accepted,                \
           .types = {TYPE_##Result, TYPE_##A, TYPE_##B, TYPE_##C},                                    \
           .detail = &(const VectorOperation){compute_##mnemonic, 0 __VA_OPT__(| __VA_ARGS__)})

// VALUn(mnemonic, result type, n source types, expression[, traits])
#define VALU3(mnemonic, ...) VECTOR_OPCODE(mnemonic, bind_vector, VOP3_MODIFIERS, __VA_ARGS__)
#define VALU2(mnemonic, Result, A, B, ...) VALU3(mnemonic, Result, A, B, none, __VA_ARGS__)
#define VALU1(mnemonic, Result, A, ...) VALU3(mnemonic, Result, A, none, none, __VA_ARGS__)
