/* Multiply-add, division and square root, done in integers and rounded once to any binary format.
 * Operands and results travel as doubles, which hold every format exactly. */

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

typedef unsigned __int128 Wide;

enum Operation { FUSED, DIVIDE, ROOT };
enum Mode { NEAREST_EVEN, TOWARD_ZERO, DOWNWARD, UPWARD, NEAREST_AWAY };

/* digits * 2^exponent. Where digits have been lost, the lowest is set. */
typedef struct {
    bool negative;
    Wide digits;
    int exponent;
} Number;

typedef struct {
    enum Mode mode;
    int precision;
    int lowest_place; /* the exponent of the smallest subnormal */
    double largest;
} Rounding;

static int length(Wide x)
{
    return x >> 64 ? 128 - __builtin_clzll(x >> 64) : x ? 64 - __builtin_clzll(x) : 0;
}

static Number from_double(double x)
{
    int exponent;
    uint64_t digits = ldexp(frexp(fabs(x), &exponent), 53);
    return (Number){signbit(x), digits, exponent - 53};
}

static Number with_exponent(Number x, int exponent)
{
    int shift = exponent - x.exponent;
    Wide digits = shift <= 0    ? x.digits << -shift
                  : shift > 127 ? x.digits != 0
                                : x.digits >> shift | (x.digits << (128 - shift) != 0);
    return (Number){x.negative, digits, exponent};
}

static int top(Number x)
{
    return x.exponent + length(x.digits);
}

static double rounded(Number x, Rounding to)
{
    int place = top(x) - to.precision > to.lowest_place ? top(x) - to.precision : to.lowest_place;
    Wide quarters = with_exponent(x, place - 2).digits;
    uint64_t kept = quarters >> 2, rest = quarters & 3;
    bool inward = to.mode == TOWARD_ZERO || to.mode == (x.negative ? UPWARD : DOWNWARD);
    if (to.mode == NEAREST_EVEN)
        kept += rest > 2 || (rest == 2 && kept & 1);
    else if (to.mode == NEAREST_AWAY)
        kept += rest >= 2;
    else
        kept += rest && !inward;
    double magnitude = ldexp(kept, place);
    if (magnitude > to.largest)
        magnitude = inward ? to.largest : INFINITY;
    return x.negative ? -magnitude : magnitude;
}

static double fused(double a, double b, double c, Rounding to)
{
    if (!isfinite(a) || !isfinite(b))
        return a * b + c;
    if (!isfinite(c))
        return c;
    Number x = from_double(a), y = from_double(b), addend = from_double(c);
    Number product = {x.negative != y.negative, x.digits * y.digits, x.exponent + y.exponent};
    if (!product.digits != !addend.digits)
        return rounded(product.digits ? product : addend, to);
    if (product.digits) {
        int exponent = (top(product) > top(addend) ? top(product) : top(addend)) - 126;
        product = with_exponent(product, exponent);
        addend = with_exponent(addend, exponent);
    }
    if (product.negative != addend.negative && product.digits == addend.digits)
        return to.mode == DOWNWARD ? -0.0 : 0.0;
    if (!product.digits)
        return c;
    Number larger = product.digits > addend.digits ? product : addend;
    Number smaller = product.digits > addend.digits ? addend : product;
    larger.digits += larger.negative == smaller.negative ? smaller.digits : -smaller.digits;
    return rounded(larger, to);
}

static double divide(double a, double b, Rounding to)
{
    if (!isfinite(a) || !isfinite(b) || a == 0 || b == 0)
        return a / b;
    Number x = from_double(a), y = from_double(b);
    x = with_exponent(x, x.exponent - 64);
    Wide digits = x.digits / y.digits | (x.digits % y.digits != 0);
    return rounded((Number){x.negative != y.negative, digits, x.exponent - y.exponent}, to);
}

static double root(double a, Rounding to)
{
    if (!isfinite(a) || a <= 0)
        return a < 0 ? NAN : a;
    Number x = from_double(a);
    x = with_exponent(x, (x.exponent - 64) & ~1);
    Wide digits = 0;
    for (Wide bit = (Wide)1 << 60; bit; bit >>= 1)
        if ((digits | bit) * (digits | bit) <= x.digits)
            digits |= bit;
    return rounded((Number){false, digits | (digits * digits != x.digits), x.exponent / 2}, to);
}

void calculate(enum Operation operation, enum Mode mode, int precision, int lowest_place, double largest,
               int count, const double *a, const double *b, const double *c, double *results)
{
    Rounding to = {mode, precision, lowest_place, largest};
    for (int i = 0; i < count; i++)
        results[i] = operation == FUSED    ? fused(a[i], b[i], c[i], to)
                     : operation == DIVIDE ? divide(a[i], b[i], to)
                                           : root(a[i], to);
}
