// Causal attention with a running softmax. A thread has one query, and the block shares tiles of keys.
#define DIM 32
#define QUERIES 64
#define KEYS 32

KERNEL __launch_bounds__(QUERIES)
attention(float *__restrict__ out, const float *__restrict__ q, const float *__restrict__ k,
          const float *__restrict__ v, int length, float scale) {
    __shared__ float keys[KEYS][DIM], values[KEYS][DIM];
    int head = blockIdx.y * length * DIM, position = blockIdx.x * QUERIES + threadIdx.x;
    float query[DIM], result[DIM], largest = -1e30f, total = 0;
#pragma unroll
    for (int d = 0; d < DIM; d++) {
        query[d] = q[head + position * DIM + d] * scale;
        result[d] = 0;
    }
    for (int start = 0; start < (blockIdx.x + 1) * QUERIES; start += KEYS) {
        for (int i = threadIdx.x; i < KEYS * DIM; i += QUERIES) {
            keys[i / DIM][i % DIM] = k[head + start * DIM + i];
            values[i / DIM][i % DIM] = v[head + start * DIM + i];
        }
        __syncthreads();
        for (int j = 0; j < KEYS && start + j <= position; j++) {
            float score = 0;
#pragma unroll
            for (int d = 0; d < DIM; d++) score += query[d] * keys[j][d];
            float next = fmaxf(largest, score), fade = __expf(largest - next), weight = __expf(score - next);
            total = total * fade + weight;
            largest = next;
#pragma unroll
            for (int d = 0; d < DIM; d++) result[d] = result[d] * fade + weight * values[j][d];
        }
        __syncthreads();
    }
    float inverse = 1 / total;
#pragma unroll
    for (int d = 0; d < DIM; d++) out[head + position * DIM + d] = result[d] * inverse;
}
