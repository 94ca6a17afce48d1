// A matrix in compressed rows times a vector, a thread to a row.
KERNEL sparse_gather(float *y, const int *starts, const int *columns, const float *values, const float *x,
                     int rows) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float sum = 0;
    for (int j = starts[row]; j < starts[row + 1]; j++) sum += values[j] * x[columns[j]];
    y[row] = sum;
}
