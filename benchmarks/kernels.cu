// Each kernel has a twin in kernels.cl and a row in cases.py.

constexpr int TILE = 16, ITEMS = 16, BINS = 256;

extern "C" __global__ void vector_add(float *sum, const float *a, const float *b, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) sum[i] = a[i] + b[i];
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

__device__ int warp_sum(int value) {
    for (int offset = 16; offset; offset /= 2) value += __shfl_down_sync(0xffffffff, value, offset);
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
