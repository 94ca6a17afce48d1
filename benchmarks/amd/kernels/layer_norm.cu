// A warp to a row.
KERNEL layer_norm(float *__restrict__ out, const float *__restrict__ in, const float *__restrict__ weight,
                  const float *__restrict__ bias, int rows, int width) {
    int lane = threadIdx.x % 32, row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32;
    if (row >= rows) return;
    const float *x = in + row * width;

    float sum = 0;
    for (int i = lane; i < width; i += 32) sum += x[i];
    float mean = warp_sum(sum) / width;

    float squares = 0;
    for (int i = lane; i < width; i += 32) squares += (x[i] - mean) * (x[i] - mean);
    float scale = rsqrtf(warp_sum(squares) / width + 1e-5f);

    for (int i = lane; i < width; i += 32) out[row * width + i] = (x[i] - mean) * scale * weight[i] + bias[i];
}
