// gfx9's way to choose vector registers at run time: while a mode is on, M0 is added to the register
// numbers of vector instructions. M0 has the index in bits 0 to 7, and in 12 to 15 which operands get it.
#include "instructions/indexing.h"

#include "instructions/vector.h"

enum { INDEX_MASK = 0xff, CHOICE_SHIFT = 12, INDEXED_SOURCES = 3 };

static void set_m0_field(Wave *wave, uint32_t mask, uint32_t value) {
    wave->sgprs[SGPR_M0] = (wave->sgprs[SGPR_M0] & ~mask) | (value & mask);
}

static void choose_operands(Wave *wave, uint32_t choice) {
    set_m0_field(wave, 0xf << CHOICE_SHIFT, choice << CHOICE_SHIFT);
}

static void set_index(Wave *wave, const Instruction *instruction) {
    set_m0_field(wave, INDEX_MASK, read_scalar(wave, &instruction->operands[0]));
}

static void set_choice(Wave *wave, const Instruction *instruction) {
    choose_operands(wave, instruction->operands[0].value);
}

// The choice is the encoding's second source, which is its second byte.
static void turn_on(Wave *wave, const Instruction *instruction) {
    set_index(wave, instruction);
    choose_operands(wave, instruction->operands[1].value >> 8);
    wave->mode |= MODE_INDEXES_VGPRS;
}

static void turn_off(Wave *wave, const Instruction *instruction) { wave->mode &= ~MODE_INDEXES_VGPRS; }

PLAIN(s_set_gpr_idx_on, turn_on, TYPE_u32, TYPE_u32)
PLAIN(s_set_gpr_idx_off, turn_off)
PLAIN(s_set_gpr_idx_idx, set_index, TYPE_u32)
PLAIN(s_set_gpr_idx_mode, set_choice, TYPE_u32)

static void add_index(const Wave *wave, Operand *operand) {
    if (operand->kind != OPERAND_VGPR) return;
    operand->index += wave->sgprs[SGPR_M0] & INDEX_MASK;
    if (operand->index + operand->words > wave->vgpr_count)
        fault(wave, "met an index outside the vector registers");
}

void execute_indexed(Wave *wave, const Instruction *instruction) {
    if (instruction->text[0] != 'v') return instruction->execute(wave, instruction);
    if (instruction->execute != execute_vector || instruction->partner)
        fault(wave, "does not model this opcode with indexed registers");
    Instruction indexed = *instruction;
    uint32_t choice = wave->sgprs[SGPR_M0] >> CHOICE_SHIFT;
    for (unsigned i = 0; i < INDEXED_SOURCES; i++)
        if (choice >> i & 1) add_index(wave, &indexed.operands[VECTOR_SOURCES + i]);
    if (choice >> INDEXED_SOURCES & 1) add_index(wave, &indexed.operands[VECTOR_RESULT]);
    execute_vector(wave, &indexed);
}
