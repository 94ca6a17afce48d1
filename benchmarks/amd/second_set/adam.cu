KERNEL adam(float *weights, const float *gradients, float *first, float *second, float rate, float bias,
            int n) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i >= n) return;
    float g = gradients[i], m = 0.9f * first[i] + 0.1f * g, v = 0.99f * second[i] + 0.01f * g * g;
    first[i] = m;
    second[i] = v;
    weights[i] -= rate * (m / bias) / (sqrtf(v / bias) + 1e-8f);
}
