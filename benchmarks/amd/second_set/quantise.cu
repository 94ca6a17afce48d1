KERNEL quantise(signed char *out, __half *scales, const float *in) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = in[i], scale = warp_max(fabsf(x)) / 127;
    out[i] = scale == 0 ? 0 : (signed char)roundf(x / scale);
    if (i % 32 == 0) scales[i / 32] = __float2half(scale);
}
