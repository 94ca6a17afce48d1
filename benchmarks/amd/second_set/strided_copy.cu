// A permuted view made contiguous, with 64-bit sizes in a structure passed by address.
struct View {
    long long sizes[4], strides[4];
};

KERNEL strided_copy(float *out, const float *in, const View *view, int n) {
    long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x, rest = i, offset = 0;
    if (i >= n) return;
    for (int d = 3; d >= 0; d--) {
        offset += rest % view->sizes[d] * view->strides[d];
        rest /= view->sizes[d];
    }
    out[i] = in[offset];
}
