/* The ways to compute a tile of a product. Each is a `kernel_entry`; product.py chooses among them. */
#include <string.h>

#include "vectors.h"

#define GEMM(factor) \
    void (*)(int, int, int, int, int, int, factor, const void *, int, const void *, int, factor, void *, int)

enum { CACHE_LINE = 64, LINES_AHEAD = 4 };

/* A part of a or b, as CBLAS takes it. */
struct panel {
    const void *start;
    int operation, leading;
};

static int64_t least(int64_t x, int64_t y) { return x < y ? x : y; }

static int64_t whole_vectors(int64_t count) { return (count + LANES - 1) / LANES * LANES; }

static struct tile tile_of(const struct product *product, const struct block *block) {
    int64_t row = block->id[0] * product->tile_rows, column = block->id[1] * product->tile_columns;
    int64_t rows = least(product->tile_rows, product->rows - row);
    int64_t columns = least(product->tile_columns, product->columns - column);
    return (struct tile){block->id[2], row, column, rows, columns, whole_vectors(rows)};
}

static struct panel in_place(const struct matrix *matrix, int64_t batch, int64_t row, int64_t column) {
    return (struct panel){at(matrix, batch, row, column), matrix->operation, matrix->leading};
}

static void gemm(void *function, enum element element, const struct tile *tile, int depth, const void *alpha,
                 struct panel a, struct panel b, const void *beta, void *c, int leading) {
#define CALL(type, alpha, beta)                                                                             \
    ((GEMM(type))function)(COLUMN_MAJOR, a.operation, b.operation, tile->rows, tile->columns, depth, alpha, \
                           a.start, a.leading, b.start, b.leading, beta, c, leading)
    enter_blas();
    if (element == F32)
        CALL(float, *(const float *)alpha, *(const float *)beta);
    else if (element == F64)
        CALL(double, *(const double *)alpha, *(const double *)beta);
    else
        CALL(const void *, alpha, beta);
    leave_blas();
}

/* Everything is of one type, and laid out as CBLAS needs. */
EXPORT void blas_direct_product(const struct product *product, const struct block *block) {
    struct tile tile = tile_of(product, block);
    const struct matrix *c = &product->c, *d = &product->d;
    if (!is_zero(&product->beta, tile.batch))
        for (int64_t column = tile.column; column < tile.column + tile.columns; column++) {
            char *from = at(c, tile.batch, tile.row, column), *to = at(d, tile.batch, tile.row, column);
            if (from != to) memmove(to, from, tile.rows * d->size);
        }
    struct panel a = {NULL, AS_STORED, tile.rows}, b = {NULL, AS_STORED, 1};
    int depth = is_zero(&product->alpha, tile.batch) ? 0 : product->depth;
    if (depth) {
        a = in_place(&product->a, tile.batch, tile.row, 0);
        b = in_place(&product->b, tile.batch, 0, tile.column);
    }
    gemm(product->gemm, d->element, &tile, depth, factor_at(&product->alpha, tile.batch, 0), a, b,
         factor_at(&product->beta, tile.batch, 0), at(d, tile.batch, tile.row, tile.column), d->leading);
}

/* A part of a matrix as floats: where it is, or else converted into `room`, in the order that it is stored. */
static struct panel as_floats(const struct matrix *matrix, int64_t batch, int64_t row, int64_t column, int64_t rows,
                              int64_t columns, float *room) {
    if (matrix->element == F32 && matrix->operation) return in_place(matrix, batch, row, column);
    bool by_rows = matrix->column_stride == 1 && matrix->row_stride != 1;
    int64_t lines = by_rows ? rows : columns, length = by_rows ? columns : rows, pitch = whole_vectors(length);
    int64_t stride = by_rows ? 1 : matrix->row_stride;
    int64_t step = (by_rows ? matrix->row_stride : matrix->column_stride) * matrix->size;
    const char *from = at(matrix, batch, row, column);
    for (int64_t line = 0; line < lines; line++, from += step) {
        /* The lines are too short for the processor to see that they are coming. */
        for (int64_t byte = 0; byte < length * matrix->size; byte += CACHE_LINE)
            __builtin_prefetch(from + LINES_AHEAD * step + byte);
        widen(room + line * pitch, from, stride, length, matrix->element);
    }
    return (struct panel){room, by_rows ? TRANSPOSED : AS_STORED, pitch};
}

/* sums = a b + kept sums, over `tile_depth` of the inner size from k on. The panels go after the sums. */
static void multiply_panels(const struct product *product, const struct tile *tile, int64_t k, float kept,
                            float *sums) {
    static const float one = 1;
    int64_t depth = least(product->tile_depth, product->depth - k);
    float *a_room = sums + product->tile_rows * product->tile_columns;
    float *b_room = a_room + product->tile_rows * product->tile_depth;
    struct panel a = as_floats(&product->a, tile->batch, tile->row, k, tile->rows, depth, a_room);
    struct panel b = as_floats(&product->b, tile->batch, k, tile->column, depth, tile->columns, b_room);
    gemm(product->gemm, F32, tile, depth, &one, a, b, &kept, sums, tile->pitch);
}

static void clear(void *sums, const struct tile *tile) { memset(sums, 0, tile->pitch * tile->columns * sizeof(float)); }

/* The sums are floats in the workspace, whatever the matrices' types and strides. */
EXPORT void blas_staged_product(const struct product *product, const struct block *block, float *sums) {
    struct tile tile = tile_of(product, block);
    int64_t depth = is_zero(&product->alpha, tile.batch) ? 0 : product->depth;
    if (!depth) clear(sums, &tile);
    for (int64_t k = 0; k < depth; k += product->tile_depth) multiply_panels(product, &tile, k, k > 0, sums);
    finish_floats(product, &tile, sums);
}

EXPORT void blas_skinny_product(const struct product *product, const struct block *block, float *sums) {
    struct tile tile = tile_of(product, block);
    clear(sums, &tile);
    if (!is_zero(&product->alpha, tile.batch))
        add_skinny_product(product, &tile, sums, sums + product->tile_rows * product->tile_columns);
    finish_floats(product, &tile, sums);
}

/* A sum of up to 1024 products of bytes is exact in a float, and no panel is deeper than that. */
EXPORT void blas_integer_product(const struct product *product, const struct block *block, uint32_t *sums) {
    struct tile tile = tile_of(product, block);
    float *partial = (float *)sums + product->tile_rows * product->tile_columns;
    int64_t depth = is_zero(&product->alpha, tile.batch) ? 0 : product->depth;
    clear(sums, &tile);
    for (int64_t k = 0; k < depth; k += product->tile_depth) {
        multiply_panels(product, &tile, k, 0, partial);
        for (int64_t i = 0; i < tile.pitch * tile.columns; i += LANES)
            *(words *)(sums + i) += (words)_mm256_cvtps_epi32(*(floats *)(partial + i));
    }
    finish_integers(product, &tile, sums);
}
