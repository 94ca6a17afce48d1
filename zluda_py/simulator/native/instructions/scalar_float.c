// gfx12's floating point on scalar registers. Each opcode names the vector opcode that computes the same,
// and runs it in one lane of a borrowed register.
#include "gpu/report.h"
#include "instructions/vector.h"

static const Operand borrowed_vgpr = {.kind = OPERAND_VGPR, .words = 1};
static const Operand exec = {.kind = OPERAND_SGPR, .index = SGPR_EXEC, .words = 1};

// The vector instruction is kept as the partner.
static const char *bind_operation(Instruction *instruction) {
    for (unsigned i = VECTOR_SOURCES; i < instruction->operand_count; i++) {
        const Operand *source = &instruction->operands[i];
        if (source->kind == OPERAND_VGPR || (source->kind == OPERAND_SGPR && source->index >= SGPR_EXEC))
            return "an operand";
    }
    Instruction *vector = allocate(sizeof *vector);
    *vector = *instruction;
    instruction->partner = vector;
    vector->opcode = find_opcode(instruction->opcode->detail);
    if (vector->opcode->types[VECTOR_RESULT] != TYPE_mask) vector->operands[VECTOR_RESULT] = borrowed_vgpr;
    return bind_vector(vector);
}

static const char *bind_high_half(Instruction *instruction) {
    instruction->operands[VECTOR_SOURCES].high_half = true;
    return bind_operation(instruction);
}

static const char *bind_comparison(Instruction *instruction) {
    insert_operand(instruction, VECTOR_RESULT, exec);
    return bind_operation(instruction);
}

// Returns EXEC as the instruction leaves it.
static uint64_t run_in_one_lane(Wave *wave, const Instruction *vector, uint32_t *row) {
    uint32_t *vgprs = wave->vgprs;
    uint64_t active = active_lanes(wave);
    wave->vgprs = row;
    write_mask(wave, SGPR_EXEC, 1);
    execute_vector(wave, vector);
    uint64_t flags = active_lanes(wave);
    write_mask(wave, SGPR_EXEC, active);
    wave->vgprs = vgprs;
    return flags;
}

// A 16-bit result clears the other half of its register.
static void compute(Wave *wave, const Instruction *instruction) {
    const Operand *result = &instruction->operands[VECTOR_RESULT];
    _Alignas(32) uint32_t row[MAX_LANES] = {read_scalar(wave, result)};
    run_in_one_lane(wave, instruction->partner, row);
    write_scalar(wave, result,
                 row[0] & low_bits(bits_of(instruction->partner->opcode->types[VECTOR_RESULT])));
}

static void compare(Wave *wave, const Instruction *instruction) {
    wave->scc = run_in_one_lane(wave, instruction->partner, NULL);
}

#define SCALAR(name) OPCODE(s_##name, .execute = compute, .bind = bind_operation, .detail = "v_" #name)
#define COMPARISON(name) \
    OPCODE(s_cmp_##name, .execute = compare, .bind = bind_comparison, .detail = "v_cmp_" #name)
#define TRANSCENDENTAL(name)                                                 \
    OPCODE(v_s_##name, .execute = compute, .bind = bind_operation, \
           .modifiers = WITH(clamp) | WITH(mul) | WITH(div), .detail = "v_" #name)
#define BOTH(ROW, name) ROW(name##_f16) ROW(name##_f32)

BOTH(SCALAR, add)
BOTH(SCALAR, sub)
BOTH(SCALAR, mul)
BOTH(SCALAR, fmac)
BOTH(SCALAR, min_num)
BOTH(SCALAR, max_num)
BOTH(SCALAR, minimum)
BOTH(SCALAR, maximum)
BOTH(SCALAR, ceil)
BOTH(SCALAR, floor)
BOTH(SCALAR, trunc)
BOTH(SCALAR, rndne)
SCALAR(fmaak_f32)
SCALAR(fmamk_f32)

SCALAR(cvt_f32_i32)
SCALAR(cvt_f32_u32)
SCALAR(cvt_i32_f32)
SCALAR(cvt_u32_f32)
SCALAR(cvt_f16_f32)
SCALAR(cvt_f32_f16)
SCALAR(cvt_pk_rtz_f16_f32)
OPCODE(s_cvt_hi_f32_f16, .execute = compute, .bind = bind_high_half, .detail = "v_cvt_f32_f16")

BOTH(TRANSCENDENTAL, exp)
BOTH(TRANSCENDENTAL, log)
BOTH(TRANSCENDENTAL, rcp)
BOTH(TRANSCENDENTAL, rsq)
BOTH(TRANSCENDENTAL, sqrt)

#define RELATION(holds, fails) BOTH(COMPARISON, holds) BOTH(COMPARISON, fails)
RELATION(lt, nlt)
RELATION(le, nle)
RELATION(eq, neq)
RELATION(ge, nge)
RELATION(gt, ngt)
RELATION(lg, nlg)
RELATION(o, u)
