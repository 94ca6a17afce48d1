#include "instructions/small_floats.h"

#include "instructions/floats.h"
#include "instructions/integers.h"
#include "instructions/vector.h"

enum { SIGN = 0x80 };

// The last three are bit patterns. A result beyond the largest number becomes `overflow`.
static const struct {
    int fraction_bits, bias;
    uint8_t largest, overflow, nan;
} formats[] = {
    [FP8] = {3, 7, 0x7e, 0x7f, 0x7f},
    [BF8] = {2, 15, 0x7b, 0x7c, 0x7e},
    [FP8_FNUZ] = {3, 8, 0x7f, SIGN, SIGN},
    [BF8_FNUZ] = {2, 16, 0x7f, SIGN, SIGN},
};

static bool has_negative_zero(SmallFormat format) { return formats[format].nan != SIGN; }

float as_small_float(uint8_t bits, SmallFormat format) {
    int fraction_bits = formats[format].fraction_bits, magnitude = bits & ~SIGN;
    int exponent = MAX(magnitude >> fraction_bits, 1),
        significand = magnitude - ((exponent - 1) << fraction_bits);
    float value = ldexpf(significand, exponent - formats[format].bias - fraction_bits);
    if (bits == formats[format].nan) return NAN;
    if (magnitude > formats[format].largest)
        value = format == BF8 && magnitude == formats[BF8].overflow ? INFINITY : NAN;
    return bits & SIGN ? -value : value;
}

static uint8_t small_float_bits(float value, SmallFormat format) {
    uint8_t sign = signbit(value) ? SIGN : 0;
    if (!isfinite(value)) return sign | (isnan(value) ? formats[format].nan : formats[format].overflow);
    int fraction_bits = formats[format].fraction_bits, bias = formats[format].bias;
    int exponent = MAX(exponent32(value) - 127 + bias, 1);
    int significand = rintf(ldexpf(fabsf(value), fraction_bits + bias - exponent));
    int magnitude = ((exponent - 1) << fraction_bits) + significand;
    if (magnitude > formats[format].largest) return sign | formats[format].overflow;
    return magnitude || has_negative_zero(format) ? sign | magnitude : 0;
}

static uint64_t widened_pair(uint16_t pair, SmallFormat format) {
    return float_bits(as_small_float(pair, format)) | (uint64_t)float_bits(as_small_float(pair >> 8, format))
                                                          << 32;
}

#define CONVERSIONS(name, format)                                                                       \
    VECTOR_OPCODE(v_cvt_f32_##name, bind_vector, VOP3_MODIFIERS | WITH(byte_sel), f32, u32, none, none, \
                  as_small_float(a >> 8 * modifiers->byte_sel, format))                                 \
    VALU1(v_cvt_pk_f32_##name, u64, u16, widened_pair(a, format))                                       \
    VALU2(v_cvt_pk_##name##_f32, u16, f32, f32,                                                         \
          small_float_bits(a, format) | small_float_bits(b, format) << 8)

CONVERSIONS(fp8, FP8)
CONVERSIONS(bf8, BF8)
CONVERSIONS(fp8_fnuz, FP8_FNUZ)
CONVERSIONS(bf8_fnuz, BF8_FNUZ)

static float dot(uint32_t a, uint32_t b, float sum, SmallFormat left, SmallFormat right) {
    for (unsigned shift = 0; shift < 32; shift += 8)
        sum += as_small_float(a >> shift, left) * as_small_float(b >> shift, right);
    return sum;
}

#define DOT(name, left, right)                                                       \
    VECTOR_OPCODE(v_dot4_f32_##name, bind_vector, DPP_MODIFIERS, f32, u32, u32, f32, \
                  dot(a, b, c, left, right))

DOT(fp8_fp8, FP8, FP8)
DOT(fp8_bf8, FP8, BF8)
DOT(bf8_fp8, BF8, FP8)
DOT(bf8_bf8, BF8, BF8)
