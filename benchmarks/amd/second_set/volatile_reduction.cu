// As older programs end a reduction: through volatile shared memory, with no barrier.
KERNEL volatile_reduction(int *out, const int *in) {
    __shared__ int partial[128];
    volatile int *shared = partial;
    int t = threadIdx.x;
    partial[t] = in[blockIdx.x * 128 + t];
    __syncthreads();
    if (t < 64) partial[t] += partial[t + 64];
    __syncthreads();
    if (t < 32)
        for (int step = 32; step > 0; step /= 2) shared[t] += shared[t + step];
    if (t == 0) out[blockIdx.x] = partial[0];
}
