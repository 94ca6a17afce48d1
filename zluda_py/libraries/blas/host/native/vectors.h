/* Eight floats at a time, from and to each type of element. */
#pragma once

#include <immintrin.h>

#include "product.h"

#define INLINE static inline __attribute__((always_inline))

enum { LANES = 8 };

typedef float floats __attribute__((vector_size(32), aligned(4)));
typedef int32_t masks __attribute__((vector_size(32), aligned(4)));
typedef uint32_t words __attribute__((vector_size(32), aligned(4)));

/* Calls an inline function with the element as a constant last argument, so that each gets its own loop. */
#define FOR_ELEMENT(element, function, ...)        \
    switch (element) {                             \
    case F16: function(__VA_ARGS__, F16); break;   \
    case BF16: function(__VA_ARGS__, BF16); break; \
    case I8: function(__VA_ARGS__, I8); break;     \
    default: function(__VA_ARGS__, F32);           \
    }

INLINE int size_of(enum element element) { return element == F32 ? 4 : element == I8 ? 1 : 2; }

INLINE floats all(float value) { return _mm256_set1_ps(value); }

INLINE floats where(masks mask, floats chosen, floats otherwise) {
    return _mm256_blendv_ps(otherwise, chosen, (floats)mask);
}

INLINE floats load(const void *from, enum element element) {
    switch (element) {
    case F16: return _mm256_cvtph_ps(_mm_loadu_si128(from));
    case BF16: return (floats)((words)_mm256_cvtepu16_epi32(_mm_loadu_si128(from)) << 16);
    case I8: return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64(from)));
    default: return _mm256_loadu_ps(from);
    }
}

/* Reads `count` elements, at most a vector's, and no memory between or after them. The rest are zero. */
INLINE floats load_some(const char *from, int64_t stride, int64_t count, enum element element) {
    if (stride == 1 && count >= LANES) return load(from, element);
    char gathered[sizeof(floats)] = {0};
    int size = size_of(element);
    for (int i = 0; i < count && i < LANES; i++) __builtin_memcpy(gathered + i * size, from + i * stride * size, size);
    return load(gathered, element);
}

/* Rounds to nearest even. The element is a floating-point one. */
INLINE void store(void *to, floats values, enum element element) {
    if (element == F16) {
        _mm_storeu_si128(to, _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
    } else if (element == BF16) {
        words bits = (words)values, rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
        __m256i halves = (__m256i)where(values == values, (floats)rounded, (floats)_mm256_set1_epi32(0x7fff));
        _mm_storeu_si128(to, _mm_packus_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1)));
    } else {
        _mm256_storeu_ps(to, values);
    }
}
