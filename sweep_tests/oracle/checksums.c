/* What the expressions of checksums.py are made of. No function branches, so each becomes vector code. */

#include <fenv.h>
#include <math.h>
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline))
#define MIN(x, y) ((x) < (y) ? (x) : (y))
#define MAX(x, y) ((x) > (y) ? (x) : (y))
#define SIGN 0x80000000u
#define INFINITE 0x7f800000

enum Mode { RN, RZ, RM, RP, RNA };

INLINE float single(uint32_t bits)
{
    return (union { uint32_t bits; float value; }){bits}.value;
}

INLINE uint32_t bits_of(float x)
{
    return (union { float value; uint32_t bits; }){x}.bits;
}

INLINE uint32_t f32_code(float x)
{
    return x != x ? ~SIGN : bits_of(x);
}

INLINE uint64_t f64_code(double x)
{
    return x != x ? INT64_MAX : (union { double value; uint64_t bits; }){x}.bits;
}

INLINE float flush(float x)
{
    return single(bits_of(x) & (bits_of(x) & INFINITE ? ~0u : SIGN));
}

INLINE float saturate(float x)
{
    return x > 0 ? MIN(x, 1.0f) : 0;
}

INLINE float rectify(float x)
{
    return x <= 0 ? 0 : x;
}

/* A nearby integer that a float holds exactly, and that rounds to a narrower format as `x` does. */
INLINE uint32_t sticky(uint32_t x, int is_signed)
{
    uint32_t magnitude = is_signed && x & SIGN ? -x : x;
    return magnitude >> 24 ? (x | ((x & 0xff) + 0xff)) & ~0xffu : x;
}

/* The code of `x` in a format with infinities and fewer digits. */
INLINE uint32_t narrow(float x, int exponent_bits, int fraction_bits, enum Mode mode, int stays_finite)
{
    int32_t magnitude = bits_of(x) & ~SIGN, negative = (int32_t)bits_of(x) >> 31;
    int32_t lowest = 129 - (1 << (exponent_bits - 1));
    int32_t exponent = MIN(MAX(magnitude >> 23, 1), lowest);
    int32_t shift = MIN(23 - fraction_bits + lowest - exponent, 25);
    uint32_t digits = magnitude - ((exponent - 1) << 23), lost = (1u << shift) - 1;
    uint32_t outward = mode == RZ ? 0 : mode == RM ? negative : mode == RP ? ~negative : -1;
    uint32_t push = mode == RN ? lost / 2 + (digits >> shift & 1) : mode == RNA ? lost / 2 + 1 : lost & outward;
    uint32_t sign = 1u << (exponent_bits + fraction_bits), infinity = sign - (1u << fraction_bits);
    uint32_t highest = stays_finite ? infinity - 1 : magnitude == INFINITE ? infinity : infinity + ~outward;
    return magnitude > INFINITE ? sign - 1 : MIN((digits + push) >> shift, highest) | (sign & negative);
}

/* A whole float as an integer between `lowest` and `highest`. */
#define CLAMPED(name, Type)                                                  \
    INLINE Type name(float x, Type lowest, Type highest, Type for_nan)       \
    {                                                                        \
        float low = x > (float)lowest ? x : (float)lowest;                   \
        Type inside = (Type)(low < (float)highest ? low : 0);                \
        return x != x ? for_nan : low < (float)highest ? inside : highest;   \
    }
CLAMPED(to_s32, int32_t)
CLAMPED(to_u32, uint32_t)
CLAMPED(to_s64, int64_t)
CLAMPED(to_u64, uint64_t)

INLINE uint32_t reversed(uint32_t x)
{
    x = (x & 0x55555555) << 1 | (x >> 1 & 0x55555555);
    x = (x & 0x33333333) << 2 | (x >> 2 & 0x33333333);
    x = (x & 0x0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f);
    x = (x & 0x00ff00ff) << 8 | (x >> 8 & 0x00ff00ff);
    return x << 16 | x >> 16;
}

INLINE uint32_t leading_zeros(uint32_t x)
{
    return __builtin_clz(x | 1) + (x == 0);
}

/* For a given word this is one to one in `sum`, and the reverse, so one wrong word always shows. */
INLINE uint32_t mix(uint32_t sum, uint32_t word)
{
    return (sum << ROTATION | sum >> (32 - ROTATION)) * MIXER + word;
}

/* Defines `checksums`, which fills a row of sums for each first operand, under the processor's rounding `mode`.
 * `low` and `high` are tables for the halves of a packed operand. */
#define DEFINE_CHECKSUMS(mode, next_sum)                                                                \
    static __attribute__((noinline)) void add_up(uint32_t first, const uint32_t *restrict low,          \
                                                 const uint32_t *restrict high, uint32_t *restrict sums) \
    {                                                                                                   \
        for (uint32_t step = 0, row = first; step < RUN; step++, row += BLOCK)                          \
            for (long lane = 0; lane < BLOCK; lane++) {                                                 \
                uint32_t a = row + (uint32_t)lane, sum = sums[lane];                                    \
                sums[lane] = next_sum;                                                                  \
            }                                                                                           \
    }                                                                                                   \
    void checksums(int count, const uint32_t *firsts, const uint32_t *tables, uint32_t *sums)           \
    {                                                                                                   \
        fesetround(mode);                                                                               \
        for (int i = 0; i < count; i++)                                                                 \
            add_up(firsts[i], tables, tables + 0x10000, sums + i * BLOCK);                              \
        fesetround(FE_TONEAREST);                                                                       \
    }
