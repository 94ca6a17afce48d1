KERNEL fourier(float2 *data, const float2 *twiddles) {
    __shared__ float2 x[256];
    int t = threadIdx.x;
    for (int i = t; i < 256; i += 128) x[__brev(i) >> 24] = data[blockIdx.x * 256 + i];
    __syncthreads();
    for (int span = 1; span < 256; span *= 2) {
        int k = t % span, i = 2 * t - k;
        float2 w = twiddles[k * (128 / span)], a = x[i], b = x[i + span];
        float2 turned = make_float2(w.x * b.x - w.y * b.y, w.x * b.y + w.y * b.x);
        x[i] = make_float2(a.x + turned.x, a.y + turned.y);
        x[i + span] = make_float2(a.x - turned.x, a.y - turned.y);
        __syncthreads();
    }
    for (int i = t; i < 256; i += 128) data[blockIdx.x * 256 + i] = x[i];
}
