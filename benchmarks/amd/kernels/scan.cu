__device__ int warp_scan(int value, int lane) {
    for (int offset = 1; offset < 32; offset *= 2) {
        int below = __shfl_up_sync(ALL_LANES, value, offset);
        if (lane >= offset) value += below;
    }
    return value;
}

// The running sums of each block's values.
KERNEL scan(int *out, const int *in) {
    __shared__ int totals[32];
    int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    int value = warp_scan(in[i], lane);
    if (lane == 31) totals[warp] = value;
    __syncthreads();
    if (warp == 0) totals[lane] = warp_scan(lane < blockDim.x / 32 ? totals[lane] : 0, lane);
    __syncthreads();
    out[i] = warp > 0 ? value + totals[warp - 1] : value;
}
