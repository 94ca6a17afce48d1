// The three helpers around a division's Newton-Raphson steps. `v_div_scale` moves the operands away from
// the ends of the range, `v_div_fmas` undoes that in the last step, and `v_div_fixup` settles special cases.
//
// The manual's pseudocode cannot be taken literally: with it, quotients near either end come out wrong.
// These places differ from it, each so that LLVM's sequence divides correctly over the whole range:
//  - a huge denominator with a denormal quotient is scaled down, not up;
//  - `v_div_fmas` scales by the same power as `v_div_scale`, up or down by the size of the quotient;
//  - the test for overflow in `v_div_fixup` is on the quotient, not on the denominator.
#include <float.h>

#include "instructions/floats.h"
#include "instructions/vector.h"

typedef struct {
    int bias, precision;
    int scale;       // the power of two to scale by
    int large_gap;   // between exponents, from which a quotient is near overflow
    int tiny_bound;  // the stored exponent up to which a numerator's residuals would lose bits
    double smallest_normal;
} Format;

static const Format f32 = {127, 24, 64, 96, 23, FLT_MIN}, f64 = {1023, 53, 128, 768, 53, DBL_MIN};

static int stored_exponent(double x, const Format *format) {
    if (!isfinite(x)) return 2 * format->bias + 1;
    return fabs(x) < format->smallest_normal ? 0 : exponent64(x) - 1023 + format->bias;
}

static int exponent_gap(double numerator, double denominator, const Format *format) {
    return stored_exponent(numerator, format) - stored_exponent(denominator, format);
}

// `x` is the denominator or the numerator. `rescale` is set if only one of the two is scaled.
static double scaled(double x, double denominator, double numerator, const Format *format,
                     uint32_t *rescale) {
    if (numerator == 0 || denominator == 0) return NAN;
    bool huge_denominator = fabs(denominator) > 1 / format->smallest_normal;
    bool denormal_quotient = fabsl(numerator) < fabsl(denominator) * format->smallest_normal;
    int power = 0;
    if (exponent_gap(numerator, denominator, format) >= format->large_gap) {
        *rescale = true;
        if (x == denominator) power = format->scale;
    } else if (fabs(denominator) < format->smallest_normal) {
        power = format->scale;
    } else if (huge_denominator) {
        *rescale = denormal_quotient;
        if (!denormal_quotient || x == denominator) power = -format->scale;
    } else if (denormal_quotient) {
        *rescale = true;
        if (x == numerator) power = format->scale;
    } else if (stored_exponent(numerator, format) <= format->tiny_bound) {
        power = format->scale;
    }
    return power ? ldexp(x, power) : x;
}

// a * b + c, scaled back. It is rounded to odd, so that the caller's conversion is the only real rounding.
static __float128 rescaled_fma(double a, double b, double c, const Format *format) {
    __float128 product = (__float128)a * b, sum = product + c;
    __float128 from_c = sum - product, error = (product - (sum - from_c)) + (c - from_c);
    if (error < 0 || error > 0) {
        unsigned __int128 bits = REINTERPRET(__float128, unsigned __int128, sum);
        sum = REINTERPRET(unsigned __int128, __float128, (bits - ((error < 0) != (sum < 0))) | 1);
    }
    return sum * ldexp(1, fabs(c) >= 1 ? format->scale : -format->scale);
}

static double with_special_cases(double quotient, double denominator, double numerator) {
    if (isnan(numerator)) return quiet64(numerator);
    if (isnan(denominator)) return quiet64(denominator);
    if ((numerator == 0 && denominator == 0) || (isinf(numerator) && isinf(denominator))) return -NAN;
    if (denominator == 0 || isinf(numerator)) quotient = INFINITY;
    if (numerator == 0 || isinf(denominator)) quotient = 0;
    return !signbit(numerator) == !signbit(denominator) ? fabs(quotient) : -fabs(quotient);
}

static double fixed_up(double quotient, double denominator, double numerator, const Format *format) {
    if (exponent_gap(numerator, denominator, format) < 1 - format->bias - format->precision) quotient = 0;
    else if (!isfinite(quotient)) quotient = INFINITY;
    return with_special_cases(quotient, denominator, numerator);
}

#define DIVISION(T, fused)                                                                       \
    VALU3(v_div_scale_##T, T, T, T, T, scaled(a, b, c, &T, &carry), CARRIES)                     \
    VALU3(v_div_fmas_##T, T, T, T, T, d ? (value_##T)rescaled_fma(a, b, c, &T) : fused(a, b, c), \
          READS_VCC | KEEPS_DENORMAL_INPUTS)                                                     \
    VALU3(v_div_fixup_##T, T, T, T, T, fixed_up(a, b, c, &T))

DIVISION(f32, fmaf)
DIVISION(f64, fma)
VALU3(v_div_fixup_f16, f16, f16, f16, f16, with_special_cases(a, b, c))
