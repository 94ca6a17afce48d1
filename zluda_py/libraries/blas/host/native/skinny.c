/* A product with few columns. Its time is that of reading a, so a is read once and converted in registers. */
#include "vectors.h"

#define UNROLLED _Pragma("GCC unroll 8") for

enum { LINES = 4 }; /* of a, that are read together */

/* A part of the product: b is in floats, with zeros after each column, up to a whole vector. */
struct part {
    const char *a;
    int64_t step; /* in bytes, from one of a's contiguous lines to the next */
    const float *b;
    int64_t b_pitch;
    float *sums;
    int64_t pitch, rows, depth;
};

INLINE float total(floats v) { return ((v[0] + v[4]) + (v[1] + v[5])) + ((v[2] + v[6]) + (v[3] + v[7])); }

/* Where a's rows are contiguous. */
INLINE void add_dots(const struct part *p, int64_t row, int lines, int columns, enum element element) {
    floats sums[LINES][MOST_SKINNY_COLUMNS] = {0};
    const char *a = p->a + row * p->step;
    int64_t k = 0, size = size_of(element);
#define ADD(read)                                                                                     \
    UNROLLED(int i = 0; i < lines; i++) {                                                             \
        const char *from = a + i * p->step + k * size;                                                \
        __builtin_prefetch(from + 2 * LINES * p->step);                                               \
        floats values = read;                                                                         \
        UNROLLED(int j = 0; j < columns; j++) sums[i][j] += values * *(floats *)(p->b + j * p->b_pitch + k); \
    }
    for (; k + LANES <= p->depth; k += LANES) ADD(load(from, element))
    if (k < p->depth) ADD(load_some(from, 1, p->depth - k, element))
#undef ADD
    UNROLLED(int i = 0; i < lines; i++)
        UNROLLED(int j = 0; j < columns; j++) p->sums[j * p->pitch + row + i] += total(sums[i][j]);
}

/* Where its columns are. */
INLINE void add_multiples(const struct part *p, int64_t k, int lines, int columns, enum element element) {
    const char *a = p->a + k * p->step;
    for (int64_t row = 0; row < p->rows; row += LANES) {
        floats values[LINES];
        UNROLLED(int i = 0; i < lines; i++) {
            const char *from = a + i * p->step + row * size_of(element);
            __builtin_prefetch(from + 2 * LINES * p->step);
            values[i] = load_some(from, 1, p->rows - row, element);
        }
        UNROLLED(int j = 0; j < columns; j++) {
            floats *sum = (floats *)(p->sums + j * p->pitch + row), more = *sum;
            UNROLLED(int i = 0; i < lines; i++) more += values[i] * p->b[j * p->b_pitch + k + i];
            *sum = more;
        }
    }
}

INLINE void add_lines(const struct part *p, bool by_rows, int columns, enum element element) {
    int64_t line = 0;
    if (by_rows) {
        int together = columns > 2 ? LINES / 2 : LINES; /* the sums must fit in registers */
        for (; line + together <= p->rows; line += together) add_dots(p, line, together, columns, element);
        for (; line < p->rows; line++) add_dots(p, line, 1, columns, element);
    } else {
        for (; line + LINES <= p->depth; line += LINES) add_multiples(p, line, LINES, columns, element);
        for (; line < p->depth; line++) add_multiples(p, line, 1, columns, element);
    }
}

INLINE void add_part(struct part part, bool by_rows, int columns, enum element element) {
    switch (columns) {
    case 1: return add_lines(&part, by_rows, 1, element);
    case 2: return add_lines(&part, by_rows, 2, element);
    case 3: return add_lines(&part, by_rows, 3, element);
    default: return add_lines(&part, by_rows, MOST_SKINNY_COLUMNS, element);
    }
}

void add_skinny_product(const struct product *product, const struct tile *tile, float *sums, float *panel) {
    const struct matrix *a = &product->a, *b = &product->b;
    bool by_rows = a->column_stride == 1;
    int64_t step = (by_rows ? a->row_stride : a->column_stride) * a->size, most = product->tile_depth;
    for (int64_t k = 0; k < product->depth; k += most) {
        int64_t depth = product->depth - k < most ? product->depth - k : most;
        for (int64_t j = 0; j < tile->columns; j++)
            widen(panel + j * most, at(b, tile->batch, k, tile->column + j), b->row_stride, depth, b->element);
        struct part part = {at(a, tile->batch, tile->row, k), step, panel, most, sums, tile->pitch, tile->rows, depth};
        FOR_ELEMENT(a->element, add_part, part, by_rows, tile->columns)
    }
}
