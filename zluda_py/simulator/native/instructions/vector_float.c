// Vector floating-point arithmetic.
#include "instructions/floats.h"
#include "instructions/integers.h"
#include "instructions/vector.h"

#define INVALID_RESULT -__builtin_nan("")

// A quiet NaN loses to a number. A signalling one wins in IEEE mode, and is quieted. -0 is below +0.
#define ORDERING(Float, N)                                                           \
    static inline Float extreme##N(Float a, Float b, bool ieee, bool wants_larger) { \
        if (ieee && is_signalling##N(a)) return quiet##N(a);                         \
        if (ieee && is_signalling##N(b)) return quiet##N(b);                         \
        if (isnan(a) || isnan(b)) return isnan(b) ? a : b;                           \
        bool b_is_larger = a == b ? signbit(a) : b > a;                              \
        return b_is_larger == wants_larger ? b : a;                                  \
    }

ORDERING(float, 32)
ORDERING(double, 64)

#define SMALLER(a, b) _Generic(a, float: extreme32, double: extreme64)(a, b, ieee, false)
#define LARGER(a, b) _Generic(a, float: extreme32, double: extreme64)(a, b, ieee, true)

// gfx12 has IEEE 754-2019's two kinds: any NaN loses to a number, or any NaN wins.
#define QUIETED(x) (isnan(x) ? _Generic(x, float: quiet32, double: quiet64)(x) : x)
#define EXTREME(a, b, wants_larger) \
    _Generic(a, float: extreme32, double: extreme64)(a, b, false, wants_larger)
#define NAN_LOSES(a, b, wants_larger) EXTREME(QUIETED(a), QUIETED(b), wants_larger)
#define NAN_WINS(a, b, wants_larger) \
    (isnan(a) ? QUIETED(a) : isnan(b) ? QUIETED(b) : EXTREME(a, b, wants_larger))

static inline float number_of(float a, float b, bool wants_larger) { return NAN_LOSES(a, b, wants_larger); }
static inline float any_of(float a, float b, bool wants_larger) { return NAN_WINS(a, b, wants_larger); }

static float median(float a, float b, float c, bool ieee) {
    if (isnan(a) || isnan(b) || isnan(c)) return SMALLER(SMALLER(a, b), c);
    float largest = LARGER(LARGER(a, b), c);
    return largest == a ? LARGER(b, c) : largest == b ? LARGER(a, c) : LARGER(a, b);
}

// In double precision the sum is exact, or the product too small to matter.
static inline float fused16(float a, float b, float c) { return narrow_for_half((double)a * b + c); }

static double fraction(double x, double largest_below_one) {
    double rest = x - floor(x);
    return rest > largest_below_one ? largest_below_one : rest;
}

static double mantissa(double x) { return frexp(x, &(int){0}); }
static int exponent(double x) { return isfinite(x) && x != 0 ? ilogb(x) + 1 : 0; }

// The angle is in turns, so it reduces exactly, and multiples of a quarter give exact results.
static double sine_of_turns(double turns, int extra_quarters) {
    if (!isfinite(turns)) return turns - turns;
    if (turns == 0 && extra_quarters == 0) return turns;
    double quarters = 4 * (turns - rint(turns)), nearest = rint(quarters),
           angle = (quarters - nearest) * M_PI_2;
    int quadrant = (int)nearest + extra_quarters;
    double value = quadrant & 1 ? cos(angle) : sin(angle);
    return (quadrant & 2 ? -value : value) + 0.0;
}

static double logarithm(double x) { return x < 0 ? INVALID_RESULT : log2(x); }

// f16 and f32 rows differ only in how a `double` is narrowed, and in how transcendentals treat denormals.
#define NARROW_FORMAT(T, fused, narrow, transcendental_traits)          \
    VALU2(v_add_##T, T, T, T, a + b)                                    \
    VALU2(v_sub_##T, T, T, T, a - b)                                    \
    VALU2(v_subrev_##T, T, T, T, b - a)                                 \
    VALU2(v_mul_##T, T, T, T, a * b)                                    \
    VALU3(v_fma_##T, T, T, T, T, fused(a, b, c))                        \
    VALU3(v_fmac_##T, T, T, T, T, fused(a, b, c), ACCUMULATES)          \
    VALU3(v_fmaak_##T, T, T, T, T, fused(a, b, c))                      \
    VALU3(v_fmamk_##T, T, T, T, T, fused(a, b, c))                      \
    VALU2(v_min_##T, T, T, T, SMALLER(a, b))                            \
    VALU2(v_max_##T, T, T, T, LARGER(a, b))                             \
    VALU3(v_min3_##T, T, T, T, T, SMALLER(SMALLER(a, b), c))            \
    VALU3(v_max3_##T, T, T, T, T, LARGER(LARGER(a, b), c))              \
    VALU3(v_minmax_##T, T, T, T, T, LARGER(SMALLER(a, b), c))           \
    VALU3(v_maxmin_##T, T, T, T, T, SMALLER(LARGER(a, b), c))           \
    VALU3(v_med3_##T, T, T, T, T, median(a, b, c, ieee))                \
    VALU1(v_trunc_##T, T, T, truncf(a))                                 \
    VALU1(v_ceil_##T, T, T, ceilf(a))                                   \
    VALU1(v_floor_##T, T, T, floorf(a))                                 \
    VALU1(v_rndne_##T, T, T, nearbyintf(a))                             \
    VALU1(v_frexp_mant_##T, T, T, mantissa(a))                          \
    VALU1(v_rcp_##T, T, T, 1 / a, transcendental_traits)                \
    VALU1(v_sqrt_##T, T, T, sqrtf(a), transcendental_traits)            \
    VALU1(v_rsq_##T, T, T, narrow(1 / sqrt(a)), transcendental_traits)  \
    VALU1(v_exp_##T, T, T, narrow(exp2(a)), transcendental_traits)      \
    VALU1(v_log_##T, T, T, narrow(logarithm(a)), transcendental_traits) \
    VALU1(v_sin_##T, T, T, narrow(sine_of_turns(a, 0)))                 \
    VALU1(v_cos_##T, T, T, narrow(sine_of_turns(a, 1)))

NARROW_FORMAT(f16, fused16, narrow_for_half, 0)
VALU1(v_fract_f16, f16, f16, narrow_for_half(fraction(a, 1 - 0x1p-11)))
VALU2(v_ldexp_f16, f16, f16, i16, ldexpf(a, clamped(b, -64, 64)))
VALU1(v_frexp_exp_i16_f16, i16, f16, exponent(a))

NARROW_FORMAT(f32, fmaf, (float), ALWAYS_FLUSHES)
VALU1(v_fract_f32, f32, f32, fraction(a, 1 - 0x1p-24))
VALU2(v_ldexp_f32, f32, f32, i32, a * as_double((uint64_t)(clamped(b, -512, 512) + 1023) << 52))
VALU1(v_frexp_exp_i32_f32, i32, f32, exponent(a))
VALU1(v_rcp_iflag_f32, f32, f32, 1 / a, ALWAYS_FLUSHES)
VALU2(v_mul_dx9_zero_f32, f32, f32, f32, a == 0 || b == 0 ? 0 : a * b)
VALU3(v_fma_dx9_zero_f32, f32, f32, f32, f32, a == 0 || b == 0 ? c : fmaf(a, b, c))
VALU3(v_fmac_dx9_zero_f32, f32, f32, f32, f32, a == 0 || b == 0 ? c : fmaf(a, b, c), ACCUMULATES)

// The older multiply-adds round the product, and know no denormals.
static inline float unfused16(float a, float b, float c) { return as_half(flush16(half_bits(a * b))) + c; }
static inline float unfused32(float a, float b, float c) { return as_float(flush32(float_bits(a * b))) + c; }

#define UNFUSED(T, unfused)                                                      \
    VALU3(v_mad_##T, T, T, T, T, unfused(a, b, c), ALWAYS_FLUSHES)               \
    VALU3(v_mac_##T, T, T, T, T, unfused(a, b, c), ALWAYS_FLUSHES | ACCUMULATES) \
    VALU3(v_madak_##T, T, T, T, T, unfused(a, b, c), ALWAYS_FLUSHES)             \
    VALU3(v_madmk_##T, T, T, T, T, unfused(a, b, c), ALWAYS_FLUSHES)

UNFUSED(f16, unfused16)
UNFUSED(f32, unfused32)

VALU2(v_add_f64, f64, f64, f64, a + b)
VALU2(v_mul_f64, f64, f64, f64, a * b)
VALU3(v_fma_f64, f64, f64, f64, f64, fma(a, b, c))
VALU3(v_fmac_f64, f64, f64, f64, f64, fma(a, b, c), ACCUMULATES)
VALU2(v_min_f64, f64, f64, f64, SMALLER(a, b))
VALU2(v_max_f64, f64, f64, f64, LARGER(a, b))
VALU1(v_trunc_f64, f64, f64, trunc(a))
VALU1(v_ceil_f64, f64, f64, ceil(a))
VALU1(v_floor_f64, f64, f64, floor(a))
VALU1(v_rndne_f64, f64, f64, nearbyint(a))
VALU1(v_fract_f64, f64, f64, fraction(a, 1 - 0x1p-53))
VALU2(v_ldexp_f64, f64, f64, i32, ldexp(a, b))
VALU1(v_frexp_mant_f64, f64, f64, mantissa(a))
VALU1(v_frexp_exp_i32_f64, i32, f64, exponent(a))
VALU1(v_rcp_f64, f64, f64, 1 / a)
VALU1(v_sqrt_f64, f64, f64, sqrt(a))
VALU1(v_rsq_f64, f64, f64, 1 / sqrt(a))

#define NEWER_EXTREMES(T)                                                                      \
    VALU2(v_min_num_##T, T, T, T, number_of(a, b, false))                                      \
    VALU2(v_max_num_##T, T, T, T, number_of(a, b, true))                                       \
    VALU3(v_min3_num_##T, T, T, T, T, number_of(number_of(a, b, false), c, false))             \
    VALU3(v_max3_num_##T, T, T, T, T, number_of(number_of(a, b, true), c, true))               \
    VALU3(v_minmax_num_##T, T, T, T, T, number_of(number_of(a, b, false), c, true))            \
    VALU3(v_maxmin_num_##T, T, T, T, T, number_of(number_of(a, b, true), c, false))            \
    VALU3(v_med3_num_##T, T, T, T, T, median(QUIETED(a), QUIETED(b), QUIETED(c), false))       \
    VALU2(v_minimum_##T, T, T, T, any_of(a, b, false))                                         \
    VALU2(v_maximum_##T, T, T, T, any_of(a, b, true))                                          \
    VALU3(v_minimum3_##T, T, T, T, T, any_of(any_of(a, b, false), c, false))                   \
    VALU3(v_maximum3_##T, T, T, T, T, any_of(any_of(a, b, true), c, true))                     \
    VALU3(v_minimummaximum_##T, T, T, T, T, any_of(any_of(a, b, false), c, true))              \
    VALU3(v_maximumminimum_##T, T, T, T, T, any_of(any_of(a, b, true), c, false))

NEWER_EXTREMES(f16)
NEWER_EXTREMES(f32)
VALU2(v_min_num_f64, f64, f64, f64, NAN_LOSES(a, b, false))
VALU2(v_max_num_f64, f64, f64, f64, NAN_LOSES(a, b, true))
VALU2(v_minimum_f64, f64, f64, f64, NAN_WINS(a, b, false))
VALU2(v_maximum_f64, f64, f64, f64, NAN_WINS(a, b, true))

// The first 1,201 bits of the fraction of 2/pi, and zeros after them.
static const uint64_t two_over_pi[] = {
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
    0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
    0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000, 0x0000000000000000,
};

// The 53 bits of 2/pi that the given step of a large argument's range reduction needs, at their true scale.
static double reduction_segment(double x, uint32_t step) {
    enum { TABLE_WORDS = sizeof two_over_pi / sizeof *two_over_pi };
    int stored_exponent = exponent64(x);
    unsigned skipped = step % 32 * 53 + MAX(stored_exponent - 1077, 0), word = skipped / 64;
    if (word + 1 >= TABLE_WORDS) return 0;
    unsigned __int128 window = (unsigned __int128)two_over_pi[word] << 64 | two_over_pi[word + 1];
    uint64_t bits = window << skipped % 64 >> (128 - 53);
    return ldexp(bits, -53 - (int)skipped + (stored_exponent >= 1968 ? 128 : 0));
}

VALU2(v_trig_preop_f64, f64, f64, u32, reduction_segment(a, b))
