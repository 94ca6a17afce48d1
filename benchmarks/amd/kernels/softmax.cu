// A block to a row.
KERNEL softmax(float *out, const float *in, int width) {
    __shared__ float maxima[32], sums[32];
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32, warps = blockDim.x / 32;
    in += (size_t)blockIdx.x * width;
    out += (size_t)blockIdx.x * width;

    float largest = -3.0e38f;
    for (int i = threadIdx.x; i < width; i += blockDim.x) largest = fmaxf(largest, in[i]);
    largest = warp_max(largest);
    if (lane == 0) maxima[warp] = largest;
    __syncthreads();
    largest = warp_max(lane < warps ? maxima[lane] : -3.0e38f);

    float sum = 0;
    for (int i = threadIdx.x; i < width; i += blockDim.x) {
        float weight = expf(in[i] - largest);
        out[i] = weight;
        sum += weight;
    }
    sum = warp_sum(sum);
    if (lane == 0) sums[warp] = sum;
    __syncthreads();
    sum = warp_sum(lane < warps ? sums[lane] : 0);

    for (int i = threadIdx.x; i < width; i += blockDim.x) out[i] /= sum;
}
