/* Converts runs of elements. The run of floats has room for whole vectors. */
#include <string.h>

#include "vectors.h"

INLINE void widen_as(float *to, const char *from, int64_t stride, int64_t count, enum element element) {
    int64_t i = 0, size = size_of(element);
    if (stride == 1)
        for (; i + LANES <= count; i += LANES) *(floats *)(to + i) = load(from + i * size, element);
    for (; i < count; i += LANES) *(floats *)(to + i) = load_some(from + i * stride * size, stride, count - i, element);
}

void widen(float *to, const char *from, int64_t stride, int64_t count, enum element element) {
    FOR_ELEMENT(element, widen_as, to, from, stride, count)
}

INLINE void narrow_as(char *to, int64_t stride, const float *from, int64_t count, enum element element) {
    int64_t i = 0, size = size_of(element);
    if (stride == 1)
        for (; i + LANES <= count; i += LANES) store(to + i * size, *(floats *)(from + i), element);
    for (char rounded[sizeof(floats)]; i < count; i++) {
        if (i % LANES == 0) store(rounded, *(floats *)(from + i), element);
        memcpy(to + i * stride * size, rounded + i % LANES * size, size);
    }
}

void narrow(char *to, int64_t stride, const float *from, int64_t count, enum element element) {
    FOR_ELEMENT(element, narrow_as, to, stride, from, count)
}

/* False for a factor that differs by row. */
bool is_zero(const struct factor *factor, int64_t batch) {
    const void *value = factor_at(factor, batch, 0);
    const float *singles = value;
    const double *doubles = value;
    if (factor->row_stride) return false;
    switch (factor->element) {
    case I32: return !*(const int32_t *)value;
    case F64: return !doubles[0];
    case C64: return !doubles[0] && !doubles[1];
    case C32: return !singles[0] && !singles[1];
    default: return !load_some(value, 0, 1, factor->element)[0];
    }
}
