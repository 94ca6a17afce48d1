KERNEL bitonic_sort(unsigned *keys) {
    extern __shared__ unsigned row[];
    unsigned t = threadIdx.x;
    row[t] = keys[blockIdx.x * blockDim.x + t];
    __syncthreads();
    for (unsigned size = 2; size <= blockDim.x; size *= 2)
        for (unsigned step = size / 2; step > 0; step /= 2) {
            unsigned other = t ^ step;
            if (other > t && (row[t] > row[other]) == ((t & size) == 0)) {
                unsigned kept = row[t];
                row[t] = row[other];
                row[other] = kept;
            }
            __syncthreads();
        }
    keys[blockIdx.x * blockDim.x + t] = row[t];
}
