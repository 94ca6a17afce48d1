#include "instructions/vector.h"

#include <string.h>

#include "instructions/floats.h"

enum { HOST_LANES = 8 };  // of 32 bits, in one AVX2 register

typedef union {
    _Alignas(32) uint32_t u32[MAX_LANES];
    float f32[MAX_LANES];
    uint64_t u64[MAX_LANES];
    double f64[MAX_LANES];
} Lanes;

// What an operation has computed, and not yet written.
typedef struct {
    Lanes results;
    uint32_t carries[MAX_LANES];
    uint64_t enabled;
} Outcome;

static bool is_float(Type type) { return type == TYPE_f16 || type == TYPE_f32 || type == TYPE_f64; }

static bool has_sign_modifiers(Type type) {
    return is_float(type) || type == TYPE_raw16 || type == TYPE_raw32 || type == TYPE_raw64;
}

static Traits traits_of(const Instruction *instruction) {
    return ((const VectorOperation *)instruction->opcode->detail)->traits;
}

static const char *add_implied_operands(Instruction *instruction, unsigned source_count) {
    const Operand vcc = {.kind = OPERAND_SGPR, .index = SGPR_VCC, .words = 1};
    Operand *operands = instruction->operands, carry = {0};
    Traits traits = traits_of(instruction);
    if (traits & CARRIES) {
        carry = operands[VECTOR_SOURCES];
        memmove(&operands[VECTOR_SOURCES], &operands[VECTOR_SOURCES + 1], MAX_SOURCES * sizeof *operands);
        instruction->operand_count--;
    }
    // Dual issue leaves a last source of VCC unspoken.
    if (instruction->operand_count == source_count) {
        if (traits & ACCUMULATES) operands[instruction->operand_count++] = operands[VECTOR_RESULT];
        else if (instruction->opcode->types[source_count] == TYPE_mask)
            operands[instruction->operand_count++] = vcc;
    }
    if (traits & READS_VCC) {
        operands[VECTOR_CARRY - 1] = vcc;
        operands[VECTOR_CARRY - 1].type = TYPE_mask;
    }
    operands[VECTOR_CARRY] = carry;
    return instruction->operand_count == 1 + source_count ? NULL : "this number of operands";
}

// An operand that another binder has already typed keeps its type.
const char *bind_vector(Instruction *instruction) {
    const Type *types = instruction->opcode->types;
    const Modifiers *modifiers = &instruction->modifiers;
    unsigned source_count = 0;
    while (types[VECTOR_SOURCES + source_count] != TYPE_none) source_count++;
    const char *unmodelled = add_implied_operands(instruction, source_count);
    if (unmodelled) return unmodelled;

    for (unsigned i = 0; i <= source_count; i++) {
        Operand *operand = &instruction->operands[i];
        // `op_sel` lists the sources, then the destination.
        operand->high_half |= modifiers->op_sel >> (i == VECTOR_RESULT ? source_count : i - 1) & 1;
        if (!give_type(operand, operand->type ?: types[i])) return "an operand";
        if (operand->high_half && bits_of(operand->type) != 16) return "half of a whole operand";
        if ((operand->negated || operand->absolute) && !has_sign_modifiers(operand->type))
            return "a sign modifier on an integer";
    }
    if (types[VECTOR_RESULT] != TYPE_mask && instruction->operands[VECTOR_RESULT].kind != OPERAND_VGPR)
        return "an operand";
    if (instruction->written_modifiers & DPP_MODIFIERS && bits_of(types[VECTOR_SOURCES]) == 64)
        return "DPP on 64 bits";
    if (is_float(types[VECTOR_RESULT])) return NULL;
    if (modifiers->mul || modifiers->div) return "scaling of an integer";
    return modifiers->clamp && !(traits_of(instruction) & SATURATES) ? "clamping of this opcode" : NULL;
}

static __m256i lanes_of(uint64_t mask, size_t first_lane) {
    __m256i shifts = _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24);
    return _mm256_srai_epi32(_mm256_sllv_epi32(_mm256_set1_epi32(mask >> first_lane), shifts), 31);
}

static uint64_t mask_of(const uint32_t *flags, unsigned lanes) {
    uint64_t mask = 0;
    for (size_t lane = 0; lane < lanes; lane += HOST_LANES) {
        __m256i signs = _mm256_slli_epi32(_mm256_loadu_si256((const __m256i *)&flags[lane]), 31);
        mask |= (uint64_t)_mm256_movemask_ps(_mm256_castsi256_ps(signs)) << lane;
    }
    return mask;
}

static void blend(uint32_t *row, const uint32_t *values, uint64_t mask, unsigned lanes) {
    bool all = mask == low_bits(lanes);
    for (size_t lane = 0; lane < lanes; lane += HOST_LANES) {
        __m256i *old = (__m256i *)&row[lane], fresh = _mm256_loadu_si256((const __m256i *)&values[lane]);
        *old = all ? fresh : _mm256_blendv_epi8(*old, fresh, lanes_of(mask, lane));
    }
}

void write_lanes(const Wave *wave, unsigned index, const uint32_t *values, uint64_t mask) {
    blend(vgpr(wave, index), values, mask, wave->lanes);
}

static const void *read_wide(const Wave *wave, const Operand *operand, unsigned lanes, uint32_t mode,
                             Lanes *restrict buffer) {
    uint64_t *values = buffer->u64;
    if (operand->kind == OPERAND_VGPR) {
        const uint32_t *low = vgpr(wave, operand->index), *high = low + lanes;
        EACH_LANE(lanes) values[lane] = low[lane] | (uint64_t)high[lane] << 32;
    } else {
        uint64_t value = read_scalar(wave, operand);
        EACH_LANE(lanes) values[lane] = value;
    }
    uint64_t cleared = (uint64_t)operand->absolute << 63, flipped = (uint64_t)operand->negated << 63;
    if (cleared | flipped)
        EACH_LANE(lanes) values[lane] = (values[lane] & ~cleared) ^ flipped;
    if (operand->type == TYPE_f64 && !(mode & MODE_KEEPS_F64_INPUT_DENORMALS))
        EACH_LANE(lanes) values[lane] = flush64(values[lane]);
    return values;
}

// Makes an operand's words into the values that its opcode computes on.
static const void *prepare(const uint32_t *words, const Operand *operand, unsigned lanes, uint32_t mode,
                           Lanes *buffer) {
    Type type = operand->type;
    bool is_half = bits_of(type) == 16;
    uint32_t *values = buffer->u32;
// Each step reads what the last one left. The arrays are either the same or apart.
#define STEP(expression)                        \
    do {                                        \
        _Pragma("GCC ivdep") EACH_LANE(lanes) { \
            uint32_t word = words[lane];        \
            values[lane] = expression;          \
        }                                       \
        words = values;                         \
    } while (0)
    if (is_half) {
        unsigned shift = operand->high_half ? 0 : 16;
        if (type == TYPE_i16) STEP((int32_t)(word << shift) >> 16);
        else STEP(word << shift >> 16);
    }
    if (operand->absolute || operand->negated) {
        uint32_t sign = is_half ? 1u << 15 : 1u << 31;
        uint32_t cleared = operand->absolute * sign, flipped = operand->negated * sign;
        STEP((word & ~cleared) ^ flipped);
    }
    if (type == TYPE_f32 && !(mode & MODE_KEEPS_F32_INPUT_DENORMALS)) STEP(flush32(word));
    if (type == TYPE_f16 && !(mode & MODE_KEEPS_F64_INPUT_DENORMALS)) STEP(flush16(word));
    if (type == TYPE_f16) STEP(float_bits(as_half(word)));
#undef STEP
    return words;
}

static const void *read_source(const Wave *wave, const Operand *operand, unsigned lanes, uint32_t mode,
                               Lanes *buffer) {
    if (operand->type == TYPE_mask) {
        uint64_t mask = operand->kind == OPERAND_SGPR ? read_mask(wave, operand->index) : operand->value;
        for (size_t lane = 0; lane < lanes; lane += HOST_LANES)
            *(__m256i *)&buffer->u32[lane] = _mm256_srli_epi32(lanes_of(mask, lane), 31);
        return buffer;
    }
    if (bits_of(operand->type) == 64) return read_wide(wave, operand, lanes, mode, buffer);
    const uint32_t *words = buffer->u32;
    if (operand->kind == OPERAND_VGPR) {
        words = vgpr(wave, operand->index);
    } else {
        uint32_t value = read_scalar(wave, operand);
        EACH_LANE(lanes) buffer->u32[lane] = value;
    }
    return prepare(words, operand, lanes, mode, buffer);
}

// Scaling is skipped in IEEE mode or when denormal results are kept, and turns -0 into +0.
static double scale_and_clamp(double value, const Modifiers *modifiers, uint32_t mode, bool keeps_denormals) {
    if ((modifiers->mul || modifiers->div) && !keeps_denormals && !(mode & MODE_IEEE))
        value = (modifiers->mul ? value * modifiers->mul : value / modifiers->div) + 0.0;
    if (!modifiers->clamp || (isnan(value) && !(mode & MODE_DX10_CLAMP))) return value;
    return value > 1 ? 1 : value > 0 ? value : 0;
}

static void finish_floats(const Instruction *instruction, Type type, unsigned lanes, uint32_t mode,
                          Lanes *results) {
    const Modifiers *modifiers = &instruction->modifiers;
    bool keeps =
        mode & (type == TYPE_f32 ? MODE_KEEPS_F32_OUTPUT_DENORMALS : MODE_KEEPS_F64_OUTPUT_DENORMALS);
    if (instruction->written_modifiers & (WITH(clamp) | WITH(mul) | WITH(div))) {
        if (type == TYPE_f64)
            EACH_LANE(lanes) results->f64[lane] = scale_and_clamp(results->f64[lane], modifiers, mode, keeps);
        else
            EACH_LANE(lanes) results->f32[lane] = scale_and_clamp(results->f32[lane], modifiers, mode, keeps);
    }
    if (type == TYPE_f16) {
        for (size_t lane = 0; lane < lanes; lane += HOST_LANES) {
            __m128i halves = _mm256_cvtps_ph(_mm256_load_ps(&results->f32[lane]), _MM_FROUND_TO_NEAREST_INT);
            *(__m256i *)&results->u32[lane] = _mm256_cvtepu16_epi32(halves);
        }
    }
    if (keeps) return;
    if (type == TYPE_f16)
        EACH_LANE(lanes) results->u32[lane] = flush16(results->u32[lane]);
    if (type == TYPE_f32)
        EACH_LANE(lanes) results->u32[lane] = flush32(results->u32[lane]);
    if (type == TYPE_f64)
        EACH_LANE(lanes) results->u64[lane] = flush64(results->u64[lane]);
}

static void evaluate(const Wave *wave, const Instruction *instruction, unsigned lanes, Outcome *outcome) {
    static const Lanes zeros;
    const VectorOperation *operation = instruction->opcode->detail;
    const Operand *sources = &instruction->operands[VECTOR_SOURCES];
    uint32_t mode = wave->mode;
    if (operation->traits & ALWAYS_FLUSHES) mode &= ~MODE_DENORMALS;
    if (operation->traits & KEEPS_DENORMAL_INPUTS)
        mode |= MODE_KEEPS_F32_INPUT_DENORMALS | MODE_KEEPS_F64_INPUT_DENORMALS;

    Lanes buffers[MAX_SOURCES];
    Inputs inputs = {{&zeros, &zeros, &zeros, &zeros}, &instruction->modifiers, lanes, mode};
    unsigned next = 0;
    outcome->enabled = active_lanes(wave);
    if (instruction->written_modifiers & DPP_MODIFIERS) {
        outcome->enabled = apply_dpp(wave, instruction, vgpr(wave, sources->index), buffers->u32);
        inputs.sources[next++] = prepare(buffers->u32, sources, lanes, mode, buffers);
    } else if (instruction->written_modifiers & SDWA_MODIFIERS) {
        const int selections[] = {instruction->modifiers.src0_sel, instruction->modifiers.src1_sel};
        for (; next < 2 && sources[next].type != TYPE_none; next++) {
            extract_field(wave, &sources[next], selections[next], buffers[next].u32);
            inputs.sources[next] = prepare(buffers[next].u32, &sources[next], lanes, mode, &buffers[next]);
        }
    }
    for (; next < MAX_SOURCES && sources[next].type != TYPE_none; next++)
        inputs.sources[next] = read_source(wave, &sources[next], lanes, mode, &buffers[next]);

    operation->compute(&inputs, &outcome->results, outcome->carries);
    Type type = instruction->operands[VECTOR_RESULT].type;
    if (is_float(type)) finish_floats(instruction, type, lanes, mode, &outcome->results);
}

// Lanes that are not enabled get a zero bit.
static void write_flags(Wave *wave, const Operand *operand, const uint32_t *flags, uint64_t enabled,
                        unsigned lanes) {
    if (operand->kind == OPERAND_SGPR) write_mask(wave, operand->index, mask_of(flags, lanes) & enabled);
}

static void commit(Wave *wave, const Instruction *instruction, unsigned lanes, Outcome *outcome) {
    const Operand *result = &instruction->operands[VECTOR_RESULT];
    uint32_t *words = outcome->results.u32, *row = vgpr(wave, result->index);
    bool is_field = instruction->written_modifiers & WITH(dst_sel);
    if (is_field) place_field(wave, instruction, words);
    switch (is_field ? 32 : bits_of(result->type)) {
    case 16: {
        uint32_t shift = result->high_half ? 16 : 0, half = 0xffffu << shift;
        uint32_t kept = result->clears_other_half && !result->high_half ? 0 : ~half;
        EACH_LANE(lanes) words[lane] = (row[lane] & kept) | (words[lane] << shift & half);
        blend(row, words, outcome->enabled, lanes);
        break;
    }
    case 32: blend(row, words, outcome->enabled, lanes); break;
    case 64: {
        uint32_t low[MAX_LANES], high[MAX_LANES];
        EACH_LANE(lanes) low[lane] = words[2 * lane], high[lane] = words[2 * lane + 1];
        blend(row, low, outcome->enabled, lanes);
        blend(row + lanes, high, outcome->enabled, lanes);
        break;
    }
    default: write_flags(wave, result, words, outcome->enabled, lanes);
    }
    write_flags(wave, &instruction->operands[VECTOR_CARRY], outcome->carries, outcome->enabled, lanes);
}

static void execute(Wave *wave, const Instruction *instruction, unsigned lanes) {
    Outcome first, second;
    evaluate(wave, instruction, lanes, &first);
    if (instruction->partner) {
        evaluate(wave, instruction->partner, lanes, &second);
        commit(wave, instruction->partner, lanes, &second);
    }
    commit(wave, instruction, lanes, &first);
}

// Compiled once for each wave size, so that every loop above unrolls.
__attribute__((flatten)) void execute_vector(Wave *wave, const Instruction *instruction) {
    if (wave->lanes == 32) execute(wave, instruction, 32);
    else execute(wave, instruction, 64);
}
