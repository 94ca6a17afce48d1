// The 8-bit floats. gfx12 has the OCP formats. CDNA 3 has older ones, whose bias is one more, and whose
// only value that is not a number takes the place of -0.
#pragma once

#include <math.h>

#include "gpu/wave.h"

typedef struct {
    unsigned fraction_bits;
    bool is_ocp;
} SmallFormat;

static inline SmallFormat fp8_of(const Wave *wave) {
    return (SmallFormat){3, generation_of(wave) >= GFX12};
}

static inline SmallFormat bf8_of(const Wave *wave) { return (SmallFormat){2, fp8_of(wave).is_ocp}; }

static inline float as_small_float(uint8_t bits, SmallFormat format) {
    unsigned magnitude = bits & 0x7f, one = 1 << format.fraction_bits, exponent = magnitude / one;
    int bias = 64 / one - format.is_ocp;
    float value = ldexpf(exponent ? one + magnitude % one : 2 * magnitude, exponent - bias - format.fraction_bits);
    if (format.is_ocp ? magnitude == 0x7f : bits == 0x80) return NAN;
    if (format.is_ocp && format.fraction_bits == 2 && exponent == 31) value = magnitude % one ? NAN : INFINITY;
    return bits & 0x80 ? -value : value;
}
