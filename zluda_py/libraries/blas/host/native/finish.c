/* Applies the factors and the epilogue to a tile's sums, a column at a time, while they are in the cache. */
#include "vectors.h"

#define EACH_VECTOR(i, count) for (int64_t i = 0; i * LANES < (count); i++)

typedef floats column_buffer[MOST_STAGED_ROWS / LANES];

static const float GELU_LINEAR = 1.5957691216f, GELU_CUBIC = 0.0713548163f; /* sqrt(8 / pi) (1, 0.044715) */

/* For |x| <= 87: two to a whole power, times a Taylor series in what is left. */
INLINE floats exponential(floats x) {
    floats power = _mm256_round_ps(x * 1.44269504f, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    floats r = x - power * 0.693145752f - power * 1.42860677e-6f; /* ln 2, in two parts */
    floats series = 1 + r * (1 + r * (1.f / 2 + r * (1.f / 6 + r * (1.f / 24 + r * (1.f / 120 + r * (1.f / 720))))));
    return series * (floats)(((words)_mm256_cvtps_epi32(power) + 127) << 23);
}

/* GELU is x times this. (1 + tanh u) / 2 is the logistic function of 2u, which does not cancel. */
INLINE floats gelu_gate(floats x) {
    floats exponent = -x * (GELU_LINEAR + GELU_CUBIC * x * x);
    floats bounded = _mm256_min_ps(all(87), _mm256_max_ps(all(-87), exponent));
    return where(exponent > 87, all(0), 1 / (1 + exponential(bounded)));
}

INLINE floats gelu_slope(floats x) {
    floats gate = gelu_gate(x), spread = gate * (1 - gate);
    return gate + where(spread == 0, all(0), x * spread * (GELU_LINEAR + 3 * GELU_CUBIC * x * x));
}

static void read_column(floats *to, const struct matrix *matrix, const struct tile *tile, int64_t column) {
    widen((float *)to, at(matrix, tile->batch, tile->row, column), matrix->row_stride, tile->rows, matrix->element);
}

static void write_column(const struct matrix *matrix, const struct tile *tile, int64_t column, const floats *from) {
    narrow(at(matrix, tile->batch, tile->row, column), matrix->row_stride, (float *)from, tile->rows, matrix->element);
}

/* The byte for the first rows of a tile's column. product.py takes only masks whose columns start on bytes. */
static uint8_t *mask_of(const struct matrix *mask, const struct tile *tile, int64_t column) {
    uintptr_t base = mask->address + (mask->pointers ? mask->pointers[tile->batch] : 0);
    return (uint8_t *)base + (tile->batch * mask->batch_stride + column * mask->column_stride + tile->row) / 8;
}

static void write_mask(uint8_t *mask, const floats *values, int64_t rows) {
    EACH_VECTOR(i, rows) {
        int64_t left = rows - i * LANES;
        unsigned kept = left < LANES ? 0xff << left : 0;
        mask[i] = (mask[i] & kept) | (_mm256_movemask_ps((floats)(values[i] > 0)) & ~kept);
    }
}

static void activate(const struct product *product, const struct tile *tile, int64_t column, floats *values) {
    const struct matrix *auxiliary = &product->auxiliary;
    column_buffer inputs;
    switch (product->activation) {
    case RELU:
        if (auxiliary->size) write_mask(mask_of(auxiliary, tile, column), values, tile->rows);
        EACH_VECTOR(i, tile->rows) values[i] = _mm256_max_ps(all(0), values[i]);
        break;
    case GELU:
        if (auxiliary->size) write_column(auxiliary, tile, column, values);
        EACH_VECTOR(i, tile->rows) values[i] *= gelu_gate(values[i]);
        break;
    case RELU_GRADIENT: {
        const uint8_t *mask = mask_of(auxiliary, tile, column);
        const masks bits = {1, 2, 4, 8, 16, 32, 64, 128};
        EACH_VECTOR(i, tile->rows) values[i] = where((bits & mask[i]) != 0, values[i], all(0));
        break;
    }
    case GELU_GRADIENT:
        read_column(inputs, auxiliary, tile, column);
        EACH_VECTOR(i, tile->rows) values[i] *= gelu_slope(inputs[i]);
    }
}

static void read_factor(floats *to, const struct factor *factor, const struct tile *tile) {
    const char *first = factor_at(factor, tile->batch, tile->row);
    if (factor->row_stride) return widen((float *)to, first, factor->row_stride, tile->rows, factor->element);
    floats value = all(load_some(first, 0, 1, factor->element)[0]);
    EACH_VECTOR(i, tile->rows) to[i] = value;
}

INLINE floats term(floats factor, floats value) { return where(factor == 0, all(0), factor * value); }

void finish_floats(const struct product *product, const struct tile *tile, float *sums) {
    column_buffer alpha, beta, c, bias;
    bool reads_c = !is_zero(&product->beta, tile->batch);
    read_factor(alpha, &product->alpha, tile);
    read_factor(beta, &product->beta, tile);
    for (int64_t j = 0; j < tile->columns; j++) {
        floats *values = (floats *)(sums + j * tile->pitch);
        int64_t column = tile->column + j;
        EACH_VECTOR(i, tile->rows) values[i] = term(alpha[i], values[i]);
        if (reads_c) {
            read_column(c, &product->c, tile, column);
            EACH_VECTOR(i, tile->rows) values[i] += term(beta[i], c[i]);
        }
        if (product->bias.size) {
            if (j == 0 || product->bias.column_stride) read_column(bias, &product->bias, tile, column);
            EACH_VECTOR(i, tile->rows) values[i] += bias[i];
        }
        activate(product, tile, column, values);
        write_column(&product->d, tile, column, values);
    }
}

void finish_integers(const struct product *product, const struct tile *tile, const uint32_t *sums) {
    uint32_t alpha = *(const uint32_t *)factor_at(&product->alpha, tile->batch, 0);
    uint32_t beta = *(const uint32_t *)factor_at(&product->beta, tile->batch, 0);
    for (int64_t j = 0; j < tile->columns; j++, sums += tile->pitch) {
        const uint32_t *c = beta ? (uint32_t *)at(&product->c, tile->batch, tile->row, tile->column + j) : NULL;
        uint32_t *d = (uint32_t *)at(&product->d, tile->batch, tile->row, tile->column + j);
        for (int64_t i = 0; i < tile->rows; i++)
            d[i * product->d.row_stride] = alpha * sums[i] + (c ? beta * c[i * product->c.row_stride] : 0);
    }
}
