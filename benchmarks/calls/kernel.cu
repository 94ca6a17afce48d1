// Eight parameters, as a library's kernel has. Each launch adds `step` to the total, if the rest arrived whole.
extern "C" __global__ void add(unsigned long long *total, const float *a, const float *b, int rows, int columns,
                               long long stride, float scale, int step) {
    bool is_whole = a + 1 == b && rows == 3 && columns == 5 && stride == 1ll << 40 && scale == 0.5f;
    if (threadIdx.x == 0 && is_whole) *total += step;
}
