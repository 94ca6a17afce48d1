KERNEL silu_gate(float4 *out, const float4 *in, const float4 *gate) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    auto gated = [](float x, float g) { return g * x / (1 + expf(-x)); };
    float4 x = in[i], g = gate[i];
    out[i] = make_float4(gated(x.x, g.x), gated(x.y, g.y), gated(x.z, g.z), gated(x.w, g.w));
}
