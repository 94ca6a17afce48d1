// Each kernel has a twin in kernels.cl and a row in cases.py.

#include <cuda_fp16.h>
#include <mma.h>

constexpr int TILE = 16, ITEMS = 16, BINS = 256, GROUP = 256;
constexpr unsigned WHOLE_WARP = 0xffffffff;

extern "C" __global__ void vector_add(float *sum, const float *a, const float *b, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) sum[i] = a[i] + b[i];
}

extern "C" __global__ void strided_triad(float4 *result, const float4 *a, const float4 *b, int count) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        float4 x = a[i], y = b[i];
        result[i] = {x.x + 3 * y.x, x.y + 3 * y.y, x.z + 3 * y.z, x.w + 3 * y.w};
    }
}

extern "C" __global__ void stencil(float *next, const float *field, int side) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, i = y * side + x;
    if (x > 0 && x < side - 1 && y > 0 && y < side - 1)
        next[i] = 0.25f * (field[i - 1] + field[i + 1] + field[i - side] + field[i + side]) - field[i];
}

constexpr int RADIUS = 2, SPAN = 2 * RADIUS + 1, HALO = TILE + 2 * RADIUS;

extern "C" __global__ void convolution(float *result, const float *image, const float *weights, int side) {
    __shared__ float tile[HALO][HALO];
    int left = blockIdx.x * TILE, top = blockIdx.y * TILE;
    for (int y = threadIdx.y; y < HALO; y += TILE)
        for (int x = threadIdx.x; x < HALO; x += TILE) {
            int column = left + x - RADIUS, row = top + y - RADIUS;
            tile[y][x] = column >= 0 && column < side && row >= 0 && row < side ? image[row * side + column] : 0;
        }
    __syncthreads();
    float sum = 0;
    for (int y = 0; y < SPAN; y++)
        for (int x = 0; x < SPAN; x++) sum += weights[y * SPAN + x] * tile[threadIdx.y + y][threadIdx.x + x];
    result[(top + threadIdx.y) * side + left + threadIdx.x] = sum;
}

extern "C" __global__ void tiled_matmul(float *product, const float *a, const float *b, int n) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        a_tile[y][x] = a[row * n + start + x];
        b_tile[y][x] = b[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += a_tile[y][k] * b_tile[k][x];
        __syncthreads();
    }
    product[row * n + column] = sum;
}

constexpr int OWN = 4, WIDE = TILE * OWN;

// Each thread makes 4 by 4 neighbouring results.
extern "C" __global__ void register_matmul(float *product, const float *a, const float *b, int n) {
    __shared__ float a_tile[TILE][WIDE], b_tile[TILE][WIDE];
    int x = threadIdx.x, y = threadIdx.y, top = blockIdx.y * WIDE, left = blockIdx.x * WIDE;
    float sums[OWN][OWN] = {};
    for (int start = 0; start < n; start += TILE) {
        for (int i = 0; i < OWN; i++) {
            a_tile[x][i * TILE + y] = a[(top + i * TILE + y) * n + start + x];
            b_tile[y][i * TILE + x] = b[(start + y) * n + left + i * TILE + x];
        }
        __syncthreads();
        for (int k = 0; k < TILE; k++)
            for (int i = 0; i < OWN; i++)
                for (int j = 0; j < OWN; j++) sums[i][j] += a_tile[k][y * OWN + i] * b_tile[k][x * OWN + j];
        __syncthreads();
    }
    for (int i = 0; i < OWN; i++)
        for (int j = 0; j < OWN; j++) product[(top + y * OWN + i) * n + left + x * OWN + j] = sums[i][j];
}

// Each warp makes 32 by 32 results.
extern "C" __global__ void mma_matmul(float *product, const half *a, const half *b, int n) {
    using namespace nvcuda::wmma;
    int top = blockIdx.y * WIDE + threadIdx.y / 2 * 32, left = blockIdx.x * WIDE + threadIdx.y % 2 * 32;
    fragment<accumulator, 16, 16, 16, float> sums[2][2];
    for (auto &row : sums)
        for (auto &sum : row) fill_fragment(sum, 0);
    for (int start = 0; start < n; start += 16) {
        fragment<matrix_a, 16, 16, 16, half, row_major> of_a[2];
        fragment<matrix_b, 16, 16, 16, half, row_major> of_b[2];
        for (int i = 0; i < 2; i++) {
            load_matrix_sync(of_a[i], a + (top + 16 * i) * n + start, n);
            load_matrix_sync(of_b[i], b + start * n + left + 16 * i, n);
        }
        for (int i = 0; i < 2; i++)
            for (int j = 0; j < 2; j++) mma_sync(sums[i][j], of_a[i], of_b[j], sums[i][j]);
    }
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++)
            store_matrix_sync(product + (top + 16 * i) * n + left + 16 * j, sums[i][j], n, mem_row_major);
}

__device__ int warp_sum(int value) {
    for (int offset = 16; offset; offset /= 2) value += __shfl_down_sync(WHOLE_WARP, value, offset);
    return value;
}

extern "C" __global__ void shuffle_reduction(int *total, const int *values, int count) {
    __shared__ int partial[32];
    int thread = threadIdx.x, sum = 0;
    for (int item = 0; item < ITEMS; item++) {
        int i = (blockIdx.x * ITEMS + item) * blockDim.x + thread;
        if (i < count) sum += values[i];
    }
    sum = warp_sum(sum);
    if (thread % 32 == 0) partial[thread / 32] = sum;
    __syncthreads();
    if (thread < 32) {
        sum = warp_sum(thread < blockDim.x / 32 ? partial[thread] : 0);
        if (thread == 0) atomicAdd(total, sum);
    }
}

__device__ int warp_scan(int value) {
    for (int offset = 1; offset < 32; offset *= 2) {
        int earlier = __shfl_up_sync(WHOLE_WARP, value, offset);
        if (threadIdx.x % 32 >= offset) value += earlier;
    }
    return value;
}

extern "C" __global__ void block_scan(int *sums, const int *values) {
    __shared__ int totals[32];
    int thread = threadIdx.x, i = blockIdx.x * GROUP + thread, sum = warp_scan(values[i]);
    if (thread % 32 == 31) totals[thread / 32] = sum;
    __syncthreads();
    if (thread < 32) totals[thread] = warp_scan(thread < GROUP / 32 ? totals[thread] : 0);
    __syncthreads();
    sums[i] = sum + (thread >= 32 ? totals[thread / 32 - 1] : 0);
}

extern "C" __global__ void transpose(float *result, const float *matrix, int side) {
    __shared__ float tile[32][33];
    int x = threadIdx.x, left = blockIdx.x * 32, top = blockIdx.y * 32;
    for (int y = threadIdx.y; y < 32; y += 8) tile[y][x] = matrix[(top + y) * side + left + x];
    __syncthreads();
    for (int y = threadIdx.y; y < 32; y += 8) result[(left + y) * side + top + x] = tile[x][y];
}

extern "C" __global__ void atomic_histogram(unsigned *bins, const unsigned char *bytes, int count, int items) {
    __shared__ unsigned own[BINS];
    own[threadIdx.x] = 0;
    __syncthreads();
    for (int item = 0; item < items; item++) {
        int i = (blockIdx.x * items + item) * blockDim.x + threadIdx.x;
        if (i < count) atomicAdd(&own[bytes[i]], 1);
    }
    __syncthreads();
    atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

// A sparse matrix in compressed rows times a vector, with a thread for each row.
extern "C" __global__ void sparse_gather(float *result, const int *starts, const int *columns, const float *values,
                                         const float *vector) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int i = starts[row]; i < starts[row + 1]; i++) sum += values[i] * vector[columns[i]];
    result[row] = sum;
}

extern "C" __global__ void table_lookup(float *result, const int *indices, const float *table) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    result[i] = table[indices[i]];
}

__device__ float normal_below(float x) { return 0.5f + 0.5f * erff(0.70710678f * x); }

extern "C" __global__ void option_prices(float *calls, const float *spots, const float *strikes, const float *years) {
    const float rate = 0.02f, volatility = 0.3f;
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float spread = volatility * sqrtf(years[i]);
    float d = (logf(spots[i] / strikes[i]) + (rate + 0.5f * volatility * volatility) * years[i]) / spread;
    calls[i] = spots[i] * normal_below(d) - strikes[i] * expf(-rate * years[i]) * normal_below(d - spread);
}

extern "C" __global__ void wave_sum(float *heights, const float *places, int waves) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int wave = 1; wave <= waves; wave++) sum += sinf(wave * places[i]) / wave;
    heights[i] = sum;
}

extern "C" __global__ void mandelbrot(int *steps, int side, int limit) {
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    float scale = 3.0f / side, cx = column * scale - 2.0f, cy = row * scale - 1.5f, x = 0, y = 0;
    int step = 0;
    for (; step < limit && x * x + y * y <= 4.0f; step++) {
        float next = x * x - y * y + cx;
        y = 2.0f * x * y + cy;
        x = next;
    }
    steps[row * side + column] = step;
}

extern "C" __global__ void common_divisor(unsigned *divisors, const unsigned *first, const unsigned *second) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned a = first[i], b = second[i];
    while (a != b) {
        if (a % 2 == 0) a /= 2;
        else if (b % 2 == 0) b /= 2;
        else if (a > b) a -= b;
        else b -= a;
    }
    divisors[i] = a;
}

// A warp for each row.
extern "C" __global__ void softmax(float *result, const float *scores, int width) {
    int start = (blockIdx.y * blockDim.y + threadIdx.y) * width;
    float largest = -INFINITY, sum = 0;
    for (int i = threadIdx.x; i < width; i += 32) largest = fmaxf(largest, scores[start + i]);
    for (int offset = 16; offset; offset /= 2) largest = fmaxf(largest, __shfl_xor_sync(WHOLE_WARP, largest, offset));
    for (int i = threadIdx.x; i < width; i += 32) sum += result[start + i] = expf(scores[start + i] - largest);
    for (int offset = 16; offset; offset /= 2) sum += __shfl_xor_sync(WHOLE_WARP, sum, offset);
    for (int i = threadIdx.x; i < width; i += 32) result[start + i] /= sum;
}

constexpr int TERMS = 8;

extern "C" __global__ void half_polynomial(half2 *result, const half2 *points, const half2 *coefficients) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    half2 x = points[i], sum = coefficients[0];
    for (int term = 1; term < TERMS; term++) sum = __hfma2(sum, x, coefficients[term]);
    result[i] = sum;
}
