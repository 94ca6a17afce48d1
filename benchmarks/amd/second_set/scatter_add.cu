KERNEL scatter_add(float *table, const float *rows, const int *tokens, int width) {
    int token = tokens[blockIdx.x];
    for (int i = threadIdx.x; i < width; i += blockDim.x)
        atomicAdd(&table[token * width + i], rows[blockIdx.x * width + i]);
}
