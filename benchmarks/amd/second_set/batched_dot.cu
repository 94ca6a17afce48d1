// Through a function that is not inlined, whose pointer may be to either kind of memory.
__device__ __noinline__ float dot(const float *a, const float *b, int n) {
    float sum = 0;
    for (int i = threadIdx.x; i < n; i += 32) sum += a[i] * b[i];
    return sum;
}

KERNEL batched_dot(float *out, const float *rows, int n) {
    extern __shared__ float first[];
    for (int i = threadIdx.x; i < n; i += 32) first[i] = rows[i];
    __syncthreads();
    const float *row = rows + blockIdx.x * n;
    float sum = warp_sum(dot(row, blockIdx.x % 2 ? first : row, n));
    if (threadIdx.x == 0) out[blockIdx.x] = sum;
}
