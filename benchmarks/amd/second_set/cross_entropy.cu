KERNEL cross_entropy(float *out, const float *p, const float *q, int width) {
    float sum = 0;
    for (int i = threadIdx.x; i < width; i += 32)
        sum -= p[blockIdx.x * width + i] * logf(q[blockIdx.x * width + i]);
    sum = warp_sum(sum);
    if (threadIdx.x == 0) out[blockIdx.x] = sum;
}
