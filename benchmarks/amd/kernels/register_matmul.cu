// A block makes 128 by 128 results, and a thread keeps 8 by 8 of them in registers.
#define SIDE 128
#define DEPTH 8
#define EACH 8

KERNEL __launch_bounds__(256)
register_matmul(float *__restrict__ c, const float *__restrict__ a, const float *__restrict__ b, int n,
                int k) {
    __shared__ __align__(16) float a_tile[DEPTH][SIDE], b_tile[DEPTH][SIDE];
    int row = threadIdx.x / 16 * EACH, column = threadIdx.x % 16 * EACH;
    int a_row = threadIdx.x / 2, a_column = threadIdx.x % 2 * 4;
    int b_row = threadIdx.x / 32, b_column = threadIdx.x % 32 * 4;
    a += blockIdx.y * SIDE * k;
    b += blockIdx.x * SIDE;
    c += blockIdx.y * SIDE * n + blockIdx.x * SIDE;

    float sums[EACH][EACH] = {};
    for (int start = 0; start < k; start += DEPTH) {
        float4 loaded = *(const float4 *)&a[a_row * k + start + a_column];
        a_tile[a_column][a_row] = loaded.x;
        a_tile[a_column + 1][a_row] = loaded.y;
        a_tile[a_column + 2][a_row] = loaded.z;
        a_tile[a_column + 3][a_row] = loaded.w;
        *(float4 *)&b_tile[b_row][b_column] = *(const float4 *)&b[(start + b_row) * n + b_column];
        __syncthreads();
#pragma unroll
        for (int step = 0; step < DEPTH; step++) {
            float left[EACH], right[EACH];
            for (int i = 0; i < EACH; i++) left[i] = a_tile[step][row + i];
            for (int j = 0; j < EACH; j++) right[j] = b_tile[step][column + j];
            for (int i = 0; i < EACH; i++)
                for (int j = 0; j < EACH; j++) sums[i][j] += left[i] * right[j];
        }
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < EACH; i++)
#pragma unroll
        for (int j = 0; j < EACH; j += 4)
            *(float4 *)&c[(row + i) * n + column + j] =
                make_float4(sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]);
}
