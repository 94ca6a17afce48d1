// Integer operations that the scalar and the vector unit share.
#pragma once

#include "gpu/wave.h"

#define MIN(a, b)                        \
    ({                                   \
        __auto_type left_ = (a);         \
        __auto_type right_ = (b);        \
        left_ < right_ ? left_ : right_; \
    })
#define MAX(a, b)                        \
    ({                                   \
        __auto_type left_ = (a);         \
        __auto_type right_ = (b);        \
        left_ > right_ ? left_ : right_; \
    })

static inline int64_t clamped(int64_t value, int64_t low, int64_t high) {
    return value < low ? low : value > high ? high : value;
}

static inline int64_t sign_extended(uint64_t value, unsigned width) {
    return width == 0 ? 0 : width >= 64 ? (int64_t)value : (int64_t)(value << (64 - width)) >> (64 - width);
}

static inline uint32_t reversed32(uint32_t x) {
    x = (x >> 1 & 0x55555555) | (x & 0x55555555) << 1;
    x = (x >> 2 & 0x33333333) | (x & 0x33333333) << 2;
    return __builtin_bswap32((x >> 4 & 0x0f0f0f0f) | (x & 0x0f0f0f0f) << 4);
}

// These give -1 when there is no bit to find.
static inline int trailing_zeros(uint64_t x) { return x ? __builtin_ctzll(x) : -1; }
static inline int leading_zeros(uint64_t x, unsigned width) {
    return x ? __builtin_clzll(x << (64 - width)) : -1;
}
static inline int leading_sign_bits(int64_t x, unsigned width) {
    return leading_zeros(x < 0 ? ~x : x, width);
}
