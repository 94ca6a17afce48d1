KERNEL bilinear(float *out, const float *in, int side, float step) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    float u = fminf(x * step, side - 1.001f), v = fminf(y * step, side - 1.001f);
    int left = (int)floorf(u), top = (int)floorf(v);
    u -= left, v -= top;
    const float *corner = in + top * side + left;
    float upper = corner[0] + u * (corner[1] - corner[0]);
    float lower = corner[side] + u * (corner[side + 1] - corner[side]);
    out[y * gridDim.x * blockDim.x + x] = __saturatef(upper + v * (lower - upper));
}
