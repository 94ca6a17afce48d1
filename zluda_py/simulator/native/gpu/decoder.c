#include "gpu/decoder.h"

#include <ctype.h>
#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/address_space.h"
#include "gpu/counts.h"
#include "gpu/disassembler.h"
#include "gpu/report.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define SGPRS(first, count) {.kind = OPERAND_SGPR, .index = first, .words = count}
#define INTEGER(number) {.kind = OPERAND_INTEGER, .value = number}

static const struct {
    const char *name;
    Operand operand;
} named_operands[] = {
    {"off", {.kind = OPERAND_NULL}},
    {"null", {.kind = OPERAND_NULL}},
    {"src_scc", {.kind = OPERAND_SCC}},
    {"m0", SGPRS(SGPR_M0, 1)},
    {"vcc", SGPRS(SGPR_VCC, 2)},
    {"vcc_lo", SGPRS(SGPR_VCC, 1)},
    {"vcc_hi", SGPRS(SGPR_VCC + 1, 1)},
    {"exec", SGPRS(SGPR_EXEC, 2)},
    {"exec_lo", SGPRS(SGPR_EXEC, 1)},
    {"exec_hi", SGPRS(SGPR_EXEC + 1, 1)},
    {"src_shared_base", INTEGER(SHARED_APERTURE)},
    {"src_shared_limit", INTEGER(SHARED_APERTURE + UINT32_MAX)},
    {"src_private_base", INTEGER(PRIVATE_APERTURE)},
    {"src_private_limit", INTEGER(PRIVATE_APERTURE + UINT32_MAX)},
    // 1/(2 pi), which prints with too few digits to read back.
    {"0.15915494", {.kind = OPERAND_REAL, .value = 0x3fc45f306dc9c882}},
    {"0.15915494309189532", {.kind = OPERAND_REAL, .value = 0x3fc45f306dc9c882}},
};

#define SPELLING(name, element_bits) {#name, element_bits, offsetof(Modifiers, name)},
static const struct {
    const char *name;
    unsigned element_bits;
    size_t field;
} modifier_spellings[] = {MODIFIERS(SPELLING)};

static bool skip_prefix(char **text, const char *prefix) {
    bool found = strncmp(*text, prefix, strlen(prefix)) == 0;
    if (found) *text += strlen(prefix);
    return found;
}

static bool cut_suffix(char *text, const char *suffix) {
    size_t length = strlen(text), cut = strlen(suffix);
    bool found = length >= cut && strcmp(text + length - cut, suffix) == 0;
    if (found) text[length - cut] = '\0';
    return found;
}

// Splits at spaces and commas that are outside brackets.
static char *next_token(char **rest) {
    char *token = *rest + strspn(*rest, ", "), *end = token;
    for (int depth = 0; *end && (depth > 0 || !strchr(", ", *end)); end++)
        depth += (*end == '(' || *end == '[') - (*end == ')' || *end == ']');
    *rest = *end ? end + 1 : end;
    *end = '\0';
    return *token ? token : NULL;
}

// `hwreg(...)`, `sendmsg(...)` and `swizzle(...)` spell out the low 16 bits of the instruction's first word.
static bool is_symbolic(char *text) {
    return skip_prefix(&text, "hwreg(") || skip_prefix(&text, "sendmsg(") || skip_prefix(&text, "swizzle(");
}

static bool parse_register(char *text, Operand *operand) {
    unsigned first, last;
    int length = 0;
    operand->kind = *text == 'v' ? OPERAND_VGPR : OPERAND_SGPR;
    operand->high_half = cut_suffix(text, ".h");
    cut_suffix(text, ".l");
    if (sscanf(text, "%*1[sv]%u%n", &first, &length) == 1) last = first;
    else if (sscanf(text, "%*1[sv][%u:%u]%n", &first, &last, &length) != 2) return false;
    operand->index = first;
    operand->words = last - first + 1;
    return text[length] == '\0';
}

static bool parse_number(const char *text, Operand *operand) {
    char *end;
    if (strchr(text, '.')) {
        locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);  // the host's may have a decimal comma
        operand->kind = OPERAND_REAL;
        operand->real = strtod_l(text, &end, plain);
        freelocale(plain);
    } else {
        operand->kind = strncmp(text, "0x", 2) == 0 ? OPERAND_LITERAL : OPERAND_INTEGER;
        operand->value = strtoull(text, &end, 0);
    }
    return *end == '\0';
}

static bool parse_operand(char *text, uint16_t immediate, Operand *operand) {
    bool negated = (skip_prefix(&text, "neg(") && cut_suffix(text, ")")) ||
                   (!isdigit(text[1]) && skip_prefix(&text, "-"));
    bool absolute = skip_prefix(&text, "|") && cut_suffix(text, "|");
    size_t named = 0;
    while (named < COUNT(named_operands) && strcmp(named_operands[named].name, text) != 0) named++;

    bool understood = true;
    if (named < COUNT(named_operands)) *operand = named_operands[named].operand;
    else if (is_symbolic(text)) *operand = (Operand)INTEGER(immediate);
    else understood = isalpha(*text) ? parse_register(text, operand) : parse_number(text, operand);
    operand->negated = negated;
    operand->absolute = absolute;
    return understood;
}

// A modifier is `name`, `name:number` or `name:[list]`. False if the token is not a known one.
static bool parse_modifier(char *text, uint16_t immediate, Instruction *instruction) {
    for (size_t i = 0; i < COUNT(modifier_spellings); i++) {
        char *rest = text;
        if (!skip_prefix(&rest, modifier_spellings[i].name) || (*rest && !skip_prefix(&rest, ":"))) continue;
        int32_t value = 1;
        if (is_symbolic(rest)) {
            value = immediate;
        } else if (*rest == '[') {
            value = 0;
            for (unsigned shift = 0; *rest == '[' || *rest == ',';
                 shift += modifier_spellings[i].element_bits)
                value |= strtol(rest + 1, &rest, 0) << shift;
            if (strcmp(rest, "]") != 0) return false;
        } else if (*rest) {
            value = strtol(rest, &rest, 0);
            if (*rest) return false;
        }
        memcpy((char *)&instruction->modifiers + modifier_spellings[i].field, &value, sizeof value);
        instruction->written_modifiers |= 1u << i;
        return true;
    }
    return false;
}

// The encoding, dual issue and writing to EXEC are spelled in the mnemonic, but change no opcode's meaning.
static const char *parse_mnemonic(char *mnemonic, Instruction *instruction) {
    char name[64];
    cut_suffix(mnemonic, "_dpp");
    if (!cut_suffix(mnemonic, "_e32")) cut_suffix(mnemonic, "_e64");
    const char *prefix = skip_prefix(&mnemonic, "v_dual_") ? "v_" : "";
    if (skip_prefix(&mnemonic, "v_cmpx_")) {
        prefix = "v_cmp_";
        insert_operand(instruction, 0, (Operand)SGPRS(SGPR_EXEC, 1));
    }
    snprintf(name, sizeof name, "%s%s", prefix, mnemonic);
    instruction->opcode = find_opcode(name);
    return instruction->opcode ? NULL : "this opcode";
}

// Returns what the simulator has no model for, or NULL.
static const char *parse(char *text, uint16_t immediate, Instruction *instruction) {
    const char *unmodelled = parse_mnemonic(next_token(&text), instruction);
    if (unmodelled) return unmodelled;
    const Opcode *opcode = instruction->opcode;
    instruction->execute = opcode->execute;
    if (!opcode->bind) return NULL;

    for (char *token; (token = next_token(&text));) {
        if (parse_modifier(token, immediate, instruction)) continue;
        if (instruction->operand_count == MAX_OPERANDS) return "this number of operands";
        Operand *operand = &instruction->operands[instruction->operand_count++];
        if (!parse_operand(token, immediate, operand)) return "an operand or modifier";
        if (operand->kind == OPERAND_VGPR && instruction->vgprs_needed < operand->index + operand->words)
            instruction->vgprs_needed = operand->index + operand->words;
    }
    return instruction->written_modifiers & ~opcode->modifiers ? "a modifier" : opcode->bind(instruction);
}

static const char *parse_with_partner(char *text, uint16_t immediate, Instruction *instruction) {
    char *second = strstr(text, " :: ");
    if (second) *second = '\0';
    const char *unmodelled = parse(text, immediate, instruction);
    if (unmodelled || !second) return unmodelled;
    Instruction *partner = instruction->partner = allocate(sizeof *partner);
    unmodelled = parse(second + strlen(" :: "), immediate, partner);
    if (instruction->vgprs_needed < partner->vgprs_needed) instruction->vgprs_needed = partner->vgprs_needed;
    return unmodelled;
}

static void refuse(Wave *wave, const Instruction *instruction) {
    fault(wave, "does not model %s", instruction->unmodelled);
}

static Instruction *decode_at(const CodeObject *code, uint64_t address) {
    Instruction *instruction = allocate(sizeof *instruction);
    uint32_t first_word = *(const uint32_t *)address;
    uint64_t size = 0;
    instruction->text = disassemble(code->target, address, code->text_start + code->text_size, &size);
    instruction->size = size;
    if (instruction->text) {
        instruction->unmodelled = parse_with_partner(strdupa(instruction->text), first_word, instruction);
    } else {
        instruction->text = allocate(sizeof ".long 0x12345678");
        sprintf(instruction->text, ".long 0x%08x", first_word);
        instruction->unmodelled = "this word, which comgr cannot disassemble";
    }
    if (instruction->unmodelled) instruction->execute = refuse;
    else instruction->mnemonic = number_mnemonic(instruction->text);
    return instruction;
}

const Instruction *decode(CodeObject *code, size_t word) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (!code->decoded[word])
        code->decoded[word] = decode_at(code, code->text_start + word * sizeof(uint32_t));
    pthread_mutex_unlock(&lock);
    return code->decoded[word];
}

void free_instruction(Instruction *instruction) {
    if (!instruction) return;
    free(instruction->partner);
    free(instruction->text);
    free(instruction);
}
