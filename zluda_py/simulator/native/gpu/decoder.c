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
#include "instructions/aliases.h"
#include "instructions/vector.h"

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
    {"flat_scratch", SGPRS(SGPR_FLAT_SCRATCH, 2)},
    {"flat_scratch_lo", SGPRS(SGPR_FLAT_SCRATCH, 1)},
    {"flat_scratch_hi", SGPRS(SGPR_FLAT_SCRATCH + 1, 1)},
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

#define NAMED(name) {#name, name}
static const struct {
    const char *name;
    int32_t value;
} named_values[] = {
    NAMED(BYTE_0), NAMED(BYTE_1), NAMED(BYTE_2),     NAMED(BYTE_3),      NAMED(WORD_0),
    NAMED(WORD_1), NAMED(DWORD),  NAMED(UNUSED_PAD), NAMED(UNUSED_SEXT), NAMED(UNUSED_PRESERVE),
};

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

// These forms spell out the low 16 bits of the instruction's first word.
static bool is_symbolic(char *text) {
    return skip_prefix(&text, "hwreg(") || skip_prefix(&text, "sendmsg(") || skip_prefix(&text, "swizzle(") ||
           skip_prefix(&text, "gpr_idx(");
}

static bool parse_register(char *text, Operand *operand) {
    unsigned first, last;
    int length = 0;
    operand->kind = *text == 'v' || *text == 'a' ? OPERAND_VGPR : OPERAND_SGPR;
    unsigned base = *text == 'a' ? FIRST_AGPR : strncmp(text, "ttmp", 4) == 0 ? SGPR_TTMP : 0;
    if (!skip_prefix(&text, "ttmp") && !strchr("sva", *text++)) return false;
    operand->high_half = cut_suffix(text, ".h");
    cut_suffix(text, ".l");
    if (sscanf(text, "%u%n", &first, &length) == 1) last = first;
    else if (sscanf(text, "[%u:%u]%n", &first, &last, &length) != 2) return false;
    operand->index = base + first;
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
    bool sign_extended = skip_prefix(&text, "sext(") && cut_suffix(text, ")");
    size_t named = 0;
    while (named < COUNT(named_operands) && strcmp(named_operands[named].name, text) != 0) named++;

    bool understood = true;
    if (named < COUNT(named_operands)) *operand = named_operands[named].operand;
    else if (is_symbolic(text)) *operand = (Operand)INTEGER(immediate);
    else understood = isalpha(*text) ? parse_register(text, operand) : parse_number(text, operand);
    operand->negated = negated;
    operand->absolute = absolute;
    operand->sign_extended = sign_extended;
    return understood;
}

static bool parse_named_value(char *text, int32_t *value) {
    // Of gfx12's temporal hints and scopes, all that matters here is whether an atomic returns a value.
    if (skip_prefix(&text, "TH_") || skip_prefix(&text, "SCOPE_")) {
        *value = strstr(text, "RETURN") != NULL;
        return true;
    }
    for (size_t i = 0; i < COUNT(named_values); i++) {
        *value = named_values[i].value;
        if (strcmp(named_values[i].name, text) == 0) return true;
    }
    return false;
}

// A modifier is `name`, `name:value` or `name:[list]`. False if the token is not a known one.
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
        } else if (isalpha(*rest)) {
            if (!parse_named_value(rest, &value)) return false;
        } else if (*rest) {
            value = strtol(rest, &rest, 0);
            if (*rest) return false;
        }
        memcpy((char *)&instruction->modifiers + modifier_spellings[i].field, &value, sizeof value);
        instruction->written_modifiers |= 1ull << i;
        return true;
    }
    return false;
}

// What a mnemonic says besides its opcode.
typedef struct {
    bool writes_exec, clears_other_half;
} Variant;

static Variant parse_mnemonic(Generation generation, char *mnemonic, Instruction *instruction) {
    char spelling[64], name[64];
    // Only the opcodes that have a short encoding name theirs. On gfx9, those and the forms kept from gfx8
    // write a whole register.
    bool has_suffix = cut_suffix(mnemonic, "_dpp") || cut_suffix(mnemonic, "_sdwa");
    has_suffix |= cut_suffix(mnemonic, "_e32") || cut_suffix(mnemonic, "_e64");
    bool is_short = has_suffix || strstr(mnemonic, "_madak_") || strstr(mnemonic, "_madmk_");
    Variant variant = {.clears_other_half = generation == GFX9 && (is_short || strstr(mnemonic, "_legacy_"))};

    const char *prefix = skip_prefix(&mnemonic, "v_dual_") ? "v_" : "";
    if ((variant.writes_exec = skip_prefix(&mnemonic, "v_cmpx_"))) prefix = "v_cmp_";
    snprintf(spelling, sizeof spelling, "%s%s", prefix, mnemonic);
    resolve_alias(generation, spelling, name, sizeof name);
    instruction->opcode = find_opcode(name);
    return variant;
}

static void note_register(Instruction *instruction, const Operand *operand) {
    bool is_agpr = operand->index >= FIRST_AGPR;
    uint16_t *needed = is_agpr ? &instruction->agprs_needed : &instruction->vgprs_needed;
    unsigned end = operand->index + operand->words - (is_agpr ? FIRST_AGPR : 0);
    if (*needed < end) *needed = end;
}

// A `v_cmpx` of gfx9 writes its destination and also EXEC.
static void repeat_into_exec(Instruction *instruction) {
    Instruction *twin = allocate(sizeof *twin);
    *twin = *instruction;
    twin->operands[0].index = SGPR_EXEC;
    instruction->partner = twin;
}

// With DPP, cards move the second source of these, and the manuals say the first (LLVM's pull request
// 216835).
static bool is_reversed_integer(Generation generation, const char *name) {
    if (strstr(name, "subrev_nc") || strstr(name, "subrev_co")) return true;
    return generation < GFX11 && (strstr(name, "shlrev") || strstr(name, "shrrev"));
}

// Returns what the simulator has no model for, or NULL.
static const char *parse(Generation generation, char *text, uint16_t immediate, Instruction *instruction) {
    Variant variant = parse_mnemonic(generation, next_token(&text), instruction);
    const Opcode *opcode = instruction->opcode;
    if (!opcode) return "this opcode";
    instruction->execute = opcode->execute;
    if (!opcode->bind) return NULL;

    if (variant.writes_exec && generation > GFX9)
        insert_operand(instruction, 0, (Operand)SGPRS(SGPR_EXEC, 1));
    for (char *token; (token = next_token(&text));) {
        if (parse_modifier(token, immediate, instruction)) continue;
        if (instruction->operand_count == MAX_OPERANDS) return "this number of operands";
        Operand *operand = &instruction->operands[instruction->operand_count++];
        if (!parse_operand(token, immediate, operand)) return "an operand or modifier";
        if (operand->kind == OPERAND_VGPR) note_register(instruction, operand);
    }
    instruction->operands[0].clears_other_half = variant.clears_other_half;
    if (instruction->written_modifiers & ~opcode->modifiers) return "a modifier";
    if (instruction->written_modifiers & DPP_MODIFIERS && is_reversed_integer(generation, opcode->name))
        return "DPP on this opcode";
    const char *unmodelled = opcode->bind(instruction);
    if (variant.writes_exec && generation == GFX9) repeat_into_exec(instruction);
    return unmodelled;
}

static const char *parse_with_partner(Generation generation, char *text, uint16_t immediate,
                                      Instruction *instruction) {
    char *second = strstr(text, " :: ");
    if (second) *second = '\0';
    const char *unmodelled = parse(generation, text, immediate, instruction);
    if (unmodelled || !second) return unmodelled;
    Instruction *partner = instruction->partner = allocate(sizeof *partner);
    unmodelled = parse(generation, second + strlen(" :: "), immediate, partner);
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
        instruction->unmodelled =
            parse_with_partner(code->target->generation, strdupa(instruction->text), first_word, instruction);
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
