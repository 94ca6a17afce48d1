/* The ways to compute a tile of a product. Each is a `kernel_entry`; product.py chooses among them. */
#include <string.h>

#include "vectors.h"

#define GEMM(factor) \
    void (*)(int, int, int, int, int, int, factor, const void *, int, const void *, int, factor, void *, int)

enum { CACHE_LINE = 64, LINES_AHEAD = 4, SMALL_SQUARE = 32 };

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

/* A factor in the type of d, for which it may be real or need conjugating. */
static void read_scalar(double to[2], const struct factor *factor, int64_t batch) {
    to[0] = to[1] = 0;
    memcpy(to, factor_at(factor, batch, 0), factor->size);
    if (factor->conjugated && factor->element == C32) ((float *)to)[1] *= -1;
    if (factor->conjugated && factor->element == C64) to[1] *= -1;
}

/* out = alpha a b + beta out, for a part of the result. */
static void update(const struct product *product, const struct tile *part, void *out, int leading) {
    struct panel a = {NULL, AS_STORED, part->rows}, b = {NULL, AS_STORED, 1};
    int depth = is_zero(&product->alpha, part->batch) ? 0 : product->depth;
    if (depth) {
        a = in_place(&product->a, part->batch, part->row, 0);
        b = in_place(&product->b, part->batch, 0, part->column);
    }
    double alpha[2], beta[2];
    read_scalar(alpha, &product->alpha, part->batch);
    read_scalar(beta, &product->beta, part->batch);
    gemm(product->gemm, product->d.element, part, depth, alpha, a, b, beta, out, leading);
}

static void update_in_place(const struct product *product, struct tile part) {
    update(product, &part, at(&product->d, part.batch, part.row, part.column), product->d.leading);
}

/* Copies the stored half of a square on d's diagonal to or from `square`. */
static void copy_triangle(const struct product *product, const struct tile *part, char *square, bool into_d) {
    int64_t size = product->d.size, order = part->rows;
    for (int64_t j = 0; j < order; j++) {
        int64_t first = product->triangle == LOWER ? j : 0, count = product->triangle == LOWER ? order - j : j + 1;
        char *stored = at(&product->d, part->batch, part->row + first, part->column + j);
        char *copy = square + (j * order + first) * size;
        if (!into_d) memcpy(copy, stored, count * size);
        if (product->is_hermitian) memset(square + (j * order + j) * size + size / 2, 0, size / 2);
        if (into_d) memcpy(stored, copy, count * size);
    }
}

/* Halves a square on the diagonal, until little is wasted by computing all of it aside. */
static void update_diagonal(const struct product *product, int64_t batch, int64_t start, int64_t order) {
    if (order <= SMALL_SQUARE) {
        double square[SMALL_SQUARE * SMALL_SQUARE * 2];
        struct tile part = {batch, start, start, order, order, 0};
        memset(square, 0, order * order * product->d.size);
        copy_triangle(product, &part, (char *)square, false);
        update(product, &part, square, order);
        copy_triangle(product, &part, (char *)square, true);
        return;
    }
    int64_t half = whole_vectors(order / 2), rest = order - half;
    struct tile below = {batch, start + half, start, rest, half, 0};
    struct tile above = {batch, start, start + half, half, rest, 0};
    update_diagonal(product, batch, start, half);
    update_in_place(product, product->triangle == LOWER ? below : above);
    update_diagonal(product, batch, start + half, rest);
}

/* Everything is of one type, and laid out as CBLAS needs. If d is a triangle, it is also c. */
EXPORT void blas_direct_product(const struct product *product, const struct block *block) {
    struct tile tile = tile_of(product, block);
    if (!is_zero(&product->beta, tile.batch))
        for (int64_t column = tile.column; column < tile.column + tile.columns; column++) {
            char *from = at(&product->c, tile.batch, tile.row, column);
            char *to = at(&product->d, tile.batch, tile.row, column);
            if (from != to) memmove(to, from, tile.rows * product->d.size);
        }
    if (product->triangle && tile.row == tile.column)
        update_diagonal(product, tile.batch, tile.row, tile.rows);
    else if (!product->triangle || (product->triangle == LOWER) == (tile.row > tile.column))
        update_in_place(product, tile);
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
