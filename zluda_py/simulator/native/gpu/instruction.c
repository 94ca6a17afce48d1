#include "gpu/instruction.h"

#include <string.h>

#include "instructions/floats.h"

extern const Opcode *const __start_opcodes[], *const __stop_opcodes[];

const Opcode *find_opcode(const char *name) {
    for (const Opcode *const *row = __start_opcodes; row < __stop_opcodes; row++)
        if (strcmp((*row)->name, name) == 0) return *row;
    return NULL;
}

// An inline constant such as 0.5 takes the format of its operand; 16-bit integers get that of f32.
static uint64_t encode_real(double real, Type type) {
    switch (type) {
    case TYPE_f16:
    case TYPE_raw16:
    case TYPE_f16x2: return half_bits(real);
    case TYPE_bf16x2: return float_bits(real) >> 16;
    default: return bits_of(type) == 64 ? double_bits(real) : float_bits(real);
    }
}

// A literal has 32 bits. They are the high half of a double, and the low half of an integer.
static uint64_t widen_literal(uint64_t literal, Type type) {
    if (literal > UINT32_MAX) return literal;
    if (type == TYPE_f64 || type == TYPE_raw64) return literal << 32;
    return type == TYPE_i64 ? (uint64_t)(int32_t)literal : literal;
}

bool give_type(Operand *operand, Type type) {
    operand->type = type;
    switch (operand->kind) {
    case OPERAND_REAL: operand->value = encode_real(operand->real, type); break;
    case OPERAND_LITERAL: operand->value = widen_literal(operand->value, type); break;
    case OPERAND_VGPR:
    case OPERAND_SGPR:
        return type == TYPE_mask ? operand->kind == OPERAND_SGPR
                                 : operand->words == (bits_of(type) + 31) / 32;
    default: return true;
    }
    operand->kind = OPERAND_INTEGER;
    return true;
}

const char *bind_plain(Instruction *instruction) {
    for (unsigned i = 0; i < MAX_OPERANDS; i++) {
        Operand *operand = &instruction->operands[i];
        Type type = instruction->opcode->types[i];
        if ((type != TYPE_none) != (i < instruction->operand_count)) return "this number of operands";
        if (!give_type(operand, type) || operand->negated || operand->absolute || operand->high_half)
            return "an operand";
    }
    return NULL;
}

void insert_operand(Instruction *instruction, unsigned position, Operand operand) {
    Operand *slot = &instruction->operands[position];
    memmove(slot + 1, slot, (MAX_OPERANDS - 1 - position) * sizeof *slot);
    *slot = operand;
    instruction->operand_count++;
}
