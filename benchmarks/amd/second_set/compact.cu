KERNEL compact(int *out, int *count, const int *in) {
    int value = in[blockIdx.x * blockDim.x + threadIdx.x], lane = threadIdx.x % 32, start = 0;
    unsigned kept = __ballot_sync(ALL_LANES, value > 0);
    if (lane == 0) start = atomicAdd(count, __popc(kept));
    start = __shfl_sync(ALL_LANES, start, 0);
    if (value > 0) out[start + __popc(kept & ((1u << lane) - 1))] = value;
}
