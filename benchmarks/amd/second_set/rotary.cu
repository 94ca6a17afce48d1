KERNEL rotary(float2 *out, const float2 *in, float base) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float angle = blockIdx.x * powf(base, -(float)threadIdx.x / blockDim.x), s = sinf(angle), c = cosf(angle);
    out[i] = make_float2(in[i].x * c - in[i].y * s, in[i].x * s + in[i].y * c);
}
