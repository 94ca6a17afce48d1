// Loads into scalar registers.
#include <string.h>

#include "instructions/memory.h"

enum { RESULT, BASE, OFFSET };

static const char *bind_load(Instruction *instruction) {
    return instruction->operands[RESULT].kind == OPERAND_SGPR ? NULL : "an operand";
}

// The hardware ignores the two lowest bits of an address.
static void load(Wave *wave, const Instruction *instruction) {
    const Operand *operands = instruction->operands;
    uint64_t address = read_scalar(wave, &operands[BASE]) + read_scalar(wave, &operands[OFFSET]);
    address = (address + instruction->modifiers.offset) & ~3ull;
    unsigned size = operands[RESULT].words * sizeof(uint32_t);
    memcpy(&wave->sgprs[operands[RESULT].index], global_memory(wave, address, size), size);
}

#define LOAD(mnemonic) \
    OPCODE(mnemonic, .execute = load, .bind = bind_load, .modifiers = WITH(offset) | CACHE_POLICIES)
LOAD(s_load_b32)
LOAD(s_load_b64)
LOAD(s_load_b128)
LOAD(s_load_b256)
LOAD(s_load_b512)
