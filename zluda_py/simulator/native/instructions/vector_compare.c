// Comparisons. The decoder reads `v_cmpx_*` as these, with EXEC for a destination.
#include "instructions/vector.h"

#define COMPARE(relation, T, condition) VALU2(v_cmp_##relation##_##T, mask, T, T, condition)

#define ORDERINGS(T)       \
    COMPARE(eq, T, a == b) \
    COMPARE(lt, T, a < b)  \
    COMPARE(le, T, a <= b) \
    COMPARE(gt, T, a > b)  \
    COMPARE(ge, T, a >= b)

#define INTEGER_COMPARISONS(T) \
    ORDERINGS(T)               \
    COMPARE(ne, T, a != b)

#define FLOAT_COMPARISONS(T)                    \
    ORDERINGS(T)                                \
    COMPARE(lg, T, (a < b) | (a > b))           \
    COMPARE(o, T, !__builtin_isunordered(a, b)) \
    COMPARE(u, T, __builtin_isunordered(a, b))  \
    COMPARE(neq, T, a != b)                     \
    COMPARE(nlt, T, !(a < b))                   \
    COMPARE(nle, T, !(a <= b))                  \
    COMPARE(ngt, T, !(a > b))                   \
    COMPARE(nge, T, !(a >= b))                  \
    COMPARE(nlg, T, !((a < b) | (a > b)))

INTEGER_COMPARISONS(i16)
INTEGER_COMPARISONS(u16)
INTEGER_COMPARISONS(i32)
INTEGER_COMPARISONS(u32)
INTEGER_COMPARISONS(i64)
INTEGER_COMPARISONS(u64)
FLOAT_COMPARISONS(f16)
FLOAT_COMPARISONS(f32)
FLOAT_COMPARISONS(f64)

// Classes 0 and 1 are signalling and quiet NaN. From 2 to 9 they run from -infinity to +infinity.
static inline unsigned class_of(uint64_t bits, unsigned width, unsigned fraction_width) {
    uint64_t magnitude = bits & low_bits(width - 1),
             infinity = low_bits(width - 1) & ~low_bits(fraction_width);
    if (magnitude > infinity) return magnitude >> (fraction_width - 1) & 1;
    unsigned steps_from_zero =
        (magnitude != 0) + (magnitude >> fraction_width != 0) + (magnitude == infinity);
    return bits >> (width - 1) ? 5 - steps_from_zero : 6 + steps_from_zero;
}

VALU2(v_cmp_class_f16, mask, raw16, u16, b >> class_of(a, 16, 10) & 1)
VALU2(v_cmp_class_f32, mask, raw32, u32, b >> class_of(a, 32, 23) & 1)
VALU2(v_cmp_class_f64, mask, raw64, u32, b >> class_of(a, 64, 52) & 1)
