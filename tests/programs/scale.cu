// The least of programs. Its kernel also serves the hosts that are written in C.

#include <cstdio>

extern "C" __global__ void scale(float *values, float factor, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) values[i] *= factor;
}

int main() {
    for (int attempt = 0; attempt < 2; attempt++) {
        scale<<<1, 1>>>(nullptr, 0, 0);
        printf("%s\n", cudaGetErrorName(cudaGetLastError()));
    }
}
