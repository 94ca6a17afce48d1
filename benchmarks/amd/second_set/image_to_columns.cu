KERNEL image_to_columns(float *out, const float *in, int channels, int side, int window) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= channels * window * window * side * side) return;
    int x = i % side, y = i / side % side, tap = i / (side * side);
    int from_x = x + tap % window - window / 2, from_y = y + tap / window % window - window / 2;
    bool inside = from_x >= 0 && from_x < side && from_y >= 0 && from_y < side;
    out[i] = inside ? in[(tap / (window * window) * side + from_y) * side + from_x] : 0;
}
