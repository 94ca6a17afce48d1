__constant__ float WEIGHTS[5] = {0.0625f, 0.25f, 0.375f, 0.25f, 0.0625f};

KERNEL blur(uchar4 *out, const uchar4 *in, int side) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    float r = 0, g = 0, b = 0, a = 0;
    for (int dy = -2; dy <= 2; dy++)
        for (int dx = -2; dx <= 2; dx++) {
            uchar4 pixel = in[min(max(y + dy, 0), side - 1) * side + min(max(x + dx, 0), side - 1)];
            float weight = WEIGHTS[dy + 2] * WEIGHTS[dx + 2];
            r += weight * pixel.x, g += weight * pixel.y, b += weight * pixel.z, a += weight * pixel.w;
        }
    out[y * side + x] = make_uchar4(r, g, b, a);
}
