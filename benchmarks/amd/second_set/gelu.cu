KERNEL gelu(__half *out, const __half *in, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float x = __half2float(in[i]);
    out[i] = __float2half(0.5f * x * (1 + tanhf(0.7978845608f * (x + 0.044715f * x * x * x))));
}
