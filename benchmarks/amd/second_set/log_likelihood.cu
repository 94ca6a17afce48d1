KERNEL log_likelihood(double *out, const double *in, int terms) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    double sum = 0;
    for (int term = 0; term < terms; term++) sum += log(1 + exp(in[term * gridDim.x * blockDim.x + i]));
    out[i] = sum;
}
