KERNEL binary_search(int *out, const float *sorted, const float *wanted, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, low = 0, high = n;
    float value = wanted[i];
    while (low < high) {
        int middle = (low + high) / 2;
        if (sorted[middle] < value) low = middle + 1;
        else high = middle;
    }
    out[i] = low;
}
