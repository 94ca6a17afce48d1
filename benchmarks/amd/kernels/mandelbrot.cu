KERNEL mandelbrot(int *steps, int side, int limit) {
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (column >= side || row >= side) return;
    float real = 3.0f * column / side - 2, imaginary = 3.0f * row / side - 1.5f, x = 0, y = 0;
    int step = 0;
    while (step < limit && x * x + y * y <= 4) {
        float next = x * x - y * y + real;
        y = 2 * x * y + imaginary;
        x = next;
        step++;
    }
    steps[row * side + column] = step;
}
