#define TILE 16

KERNEL tiled_matmul(float *c, const float *a, const float *b, int n, int k) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int tx = threadIdx.x, ty = threadIdx.y;
    int row = blockIdx.y * TILE + ty, column = blockIdx.x * TILE + tx;
    float sum = 0;
    for (int start = 0; start < k; start += TILE) {
        a_tile[ty][tx] = a[row * k + start + tx];
        b_tile[ty][tx] = b[(start + ty) * n + column];
        __syncthreads();
        for (int i = 0; i < TILE; i++) sum += a_tile[ty][i] * b_tile[i][tx];
        __syncthreads();
    }
    c[row * n + column] = sum;
}
