KERNEL warp_reduction(int *total, const int *in, int n) {
    int sum = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) sum += in[i];
    for (int offset = 16; offset > 0; offset /= 2) sum += __shfl_down_sync(ALL_LANES, sum, offset);
    if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}
