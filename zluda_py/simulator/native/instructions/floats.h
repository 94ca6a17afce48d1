// Floating-point formats, as bits. An f16 is computed on as the `float` of the same value.
#pragma once

#include <immintrin.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#define REINTERPRET(From, To, value) \
    ((union {                        \
         From from;                  \
         To to;                      \
     }){value}                       \
         .to)

static inline uint32_t float_bits(float value) { return REINTERPRET(float, uint32_t, value); }
static inline uint64_t double_bits(double value) { return REINTERPRET(double, uint64_t, value); }
static inline float as_float(uint32_t bits) { return REINTERPRET(uint32_t, float, bits); }
static inline double as_double(uint64_t bits) { return REINTERPRET(uint64_t, double, bits); }

static inline uint16_t half_bits(float value) { return _cvtss_sh(value, _MM_FROUND_TO_NEAREST_INT); }

// Unlike the host's conversion, this leaves a signalling NaN signalling.
static inline float as_half(uint32_t bits) {
    uint32_t sign = (bits & 0x8000) << 16, magnitude = bits & 0x7fff;
    uint32_t denormal = float_bits((int32_t)magnitude * 0x1p-24f);
    uint32_t rebiased = (magnitude << 13) + (magnitude >= 0x7c00 ? 255 - 31 : 127 - 15) * (1 << 23);
    return as_float(sign | (magnitude < 0x400 ? denormal : rebiased));
}

static inline float as_bfloat(uint32_t bits) { return as_float(bits << 16); }

static inline uint16_t bfloat_bits(float value) {
    uint32_t bits = float_bits(value);
    return isnan(value) ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

static inline uint32_t flush16(uint32_t bits) { return bits & 0x7c00 ? bits : bits & 0x8000; }
static inline uint32_t flush32(uint32_t bits) { return bits & 0x7f800000 ? bits : bits & 0x80000000; }
static inline uint64_t flush64(uint64_t bits) { return bits & 0x7ffull << 52 ? bits : bits & 1ull << 63; }

static inline float quiet32(float nan) { return as_float(float_bits(nan) | 1u << 22); }
static inline double quiet64(double nan) { return as_double(double_bits(nan) | 1ull << 51); }
static inline bool is_signalling32(float x) { return isnan(x) && !(float_bits(x) & 1u << 22); }
static inline bool is_signalling64(double x) { return isnan(x) && !(double_bits(x) & 1ull << 51); }

// The exponent as stored: zero for denormals.
static inline int exponent32(float x) { return float_bits(x) >> 23 & 0xff; }
static inline int exponent64(double x) { return double_bits(x) >> 52 & 0x7ff; }

// Rounds to odd, so that rounding the result to f16 is the same as rounding `exact` once.
static inline float narrow_for_half(double exact) {
    float nearest = exact;
    uint32_t rounded_up = fabsf(nearest) > fabs(exact), rounded_down = fabsf(nearest) < fabs(exact);
    return as_float((float_bits(nearest) - rounded_up) | rounded_up | rounded_down);
}
