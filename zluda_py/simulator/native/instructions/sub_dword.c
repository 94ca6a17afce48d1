// SDWA, of gfx9 and gfx10: sources and results that are one byte or one half of a register.
#include "instructions/vector.h"

typedef struct {
    unsigned shift, width;
} Field;

static Field field_of(int selection) {
    if (selection == DWORD) return (Field){0, 32};
    return selection >= WORD_0 ? (Field){16 * (selection - WORD_0), 16} : (Field){8 * selection, 8};
}

void extract_field(const Wave *wave, const Operand *source, int selection, uint32_t *values) {
    Field field = field_of(selection);
    unsigned up = 32 - field.width - field.shift, down = 32 - field.width;
    if (source->kind == OPERAND_VGPR) {
        const uint32_t *row = vgpr(wave, source->index);
        EACH_LANE(wave->lanes) values[lane] = row[lane] << up;
    } else {
        uint32_t value = read_scalar(wave, source);
        EACH_LANE(wave->lanes) values[lane] = value << up;
    }
    if (source->sign_extended)
        EACH_LANE(wave->lanes) values[lane] = (int32_t)values[lane] >> down;
    else
        EACH_LANE(wave->lanes) values[lane] >>= down;
}

void place_field(const Wave *wave, const Instruction *instruction, uint32_t *results) {
    const Operand *result = &instruction->operands[VECTOR_RESULT];
    const uint32_t *row = vgpr(wave, result->index);
    Field field = field_of(instruction->modifiers.dst_sel);
    int rest = instruction->modifiers.dst_unused;
    uint32_t computed = low_bits(bits_of(result->type)), mask = low_bits(field.width) << field.shift;
    uint32_t kept = rest == UNUSED_PRESERVE ? ~mask : 0;
    uint32_t signs = rest == UNUSED_SEXT ? ~low_bits(field.shift + field.width) : 0;
    EACH_LANE(wave->lanes) {
        uint32_t placed = (results[lane] & computed) << field.shift & mask;
        uint32_t is_negative = placed >> (field.shift + field.width - 1);
        results[lane] = placed | (row[lane] & kept) | (-is_negative & signs);
    }
}
