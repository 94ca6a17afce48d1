KERNEL moments_f64(double *sums, const float *in, int n) {
    double sum = 0, squares = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        sum += in[i];
        squares += (double)in[i] * in[i];
    }
    for (int offset = 16; offset > 0; offset /= 2) {
        sum += __shfl_down_sync(ALL_LANES, sum, offset);
        squares += __shfl_down_sync(ALL_LANES, squares, offset);
    }
    if (threadIdx.x % 32 == 0) atomicAdd(&sums[0], sum), atomicAdd(&sums[1], squares);
}
