KERNEL argmax(int *out, const float *in, int width) {
    float best = -3e38f;
    int where = -1;
    for (int i = threadIdx.x; i < width; i += 32)
        if (float x = in[blockIdx.x * width + i]; x > best) best = x, where = i;
    for (int offset = 16; offset > 0; offset /= 2) {
        float other = __shfl_xor_sync(ALL_LANES, best, offset);
        int there = __shfl_xor_sync(ALL_LANES, where, offset);
        if (other > best) best = other, where = there;
    }
    if (threadIdx.x == 0) out[blockIdx.x] = where;
}
