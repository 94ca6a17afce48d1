/* A matrix product, of which each block of a launch computes one tile. product.py packs these structs. */
#pragma once

#include "../../../../cpu_backend/native/cpu.h"

enum element { F32 = 0, F64 = 1, F16 = 2, I8 = 3, C32 = 4, C64 = 5, I32 = 10, BF16 = 14 };
enum activation { NO_ACTIVATION, RELU, GELU, RELU_GRADIENT, GELU_GRADIENT };
enum triangle { WHOLE, LOWER, UPPER };
enum { COLUMN_MAJOR = 102, AS_STORED = 111, TRANSPOSED = 112 }; /* CBLAS's */

enum {
    MOST_STAGED_ROWS = 1024, /* in a tile that is summed in the workspace */
    MOST_SKINNY_COLUMNS = 4,
};

struct matrix {
    uintptr_t address;
    const uintptr_t *pointers;
    int64_t row_stride, column_stride, batch_stride;
    int32_t element, size;
    int32_t operation, leading; /* how CBLAS reads it in place; zeros if it cannot */
};

struct factor {
    const char *address; /* null for `value` */
    int64_t row_stride, batch_stride;
    int32_t element, size;
    int64_t conjugated;
    char value[16];
};

struct product {
    void *gemm;
    int64_t rows, columns, depth;
    int64_t tile_rows, tile_columns, tile_depth;
    int32_t activation;
    int16_t triangle, is_hermitian; /* of d, whose tiles are square if it is a triangle */
    struct factor alpha, beta;
    struct matrix a, b, c, d, bias, auxiliary; /* the size of an absent one is zero */
};

struct tile {
    int64_t batch, row, column, rows, columns;
    int64_t pitch; /* between columns of its sums: `rows`, rounded up to whole vectors */
};

static inline char *batch_start(const struct matrix *matrix, int64_t batch) {
    uintptr_t base = matrix->pointers ? matrix->pointers[batch] : 0;
    return (char *)(base + matrix->address + batch * matrix->batch_stride * matrix->size);
}

static inline char *at(const struct matrix *matrix, int64_t batch, int64_t row, int64_t column) {
    return batch_start(matrix, batch) + (row * matrix->row_stride + column * matrix->column_stride) * matrix->size;
}

static inline const char *factor_at(const struct factor *factor, int64_t batch, int64_t row) {
    if (!factor->address) return factor->value;
    return factor->address + (row * factor->row_stride + batch * factor->batch_stride) * factor->size;
}

/* elements.c: between floats and elements that are `stride` apart. */
void widen(float *to, const char *from, int64_t stride, int64_t count, enum element element);
void narrow(char *to, int64_t stride, const float *from, int64_t count, enum element element);
bool is_zero(const struct factor *factor, int64_t batch);

/* skinny.c: adds a tile's product to `sums`, with room in `panel` for its part of b. */
void add_skinny_product(const struct product *product, const struct tile *tile, float *sums, float *panel);

/* finish.c: from a tile's sums, which it spoils, to d. */
void finish_floats(const struct product *product, const struct tile *tile, float *sums);
void finish_integers(const struct product *product, const struct tile *tile, const uint32_t *sums);

/* calls.c: these two surround each use of OpenBLAS. */
void enter_blas(void);
void leave_blas(void);
