// C = A * B in half precision with sums in float, where the rows of A and the columns of B are contiguous.
// A block of 256 threads makes 128 by 128 results, through tiles of shared memory that are 32 deep.
#define SIDE 128
#define DEPTH 32
#define PITCH (DEPTH + 8)  // which spreads the rows over the banks

typedef __half Tile[SIDE][PITCH];

__device__ inline void stage(Tile &tile, const __half *__restrict__ matrix, int k) {
#pragma unroll
    for (int part = 0; part < 2; part++) {
        int row = threadIdx.x / 4 + part * 64, column = threadIdx.x % 4 * 8;
        *(uint4 *)&tile[row][column] = *(const uint4 *)&matrix[row * k + column];
    }
}

// Calls `multiply(a_tile, b_tile, step)` for every 16 of k.
template <typename Multiply>
__device__ inline void for_each_step(const __half *a, const __half *b, int k, Multiply multiply) {
    __shared__ __align__(32) Tile a_tile, b_tile;
    a += blockIdx.y * SIDE * k;
    b += blockIdx.x * SIDE * k;
#pragma unroll 1
    for (int start = 0; start < k; start += DEPTH) {
        stage(a_tile, a + start, k);
        stage(b_tile, b + start, k);
        __syncthreads();
#pragma unroll
        for (int step = 0; step < DEPTH; step += 16) multiply(a_tile, b_tile, step);
        __syncthreads();
    }
}

#define MATMUL(name)                                                                                       \
    KERNEL __launch_bounds__(256)                                                                          \
    name(float *__restrict__ c, const __half *__restrict__ a, const __half *__restrict__ b, int n, int k)
