// Asks the compiler everything that a program can: launches in many shapes, variables and queries.

#include <cstdio>
#include <cstdlib>

__device__ int offset;
__constant__ int factor = 3;

__global__ void __launch_bounds__(128) bounded(int *out) {
    static int calls = 5;
    out[threadIdx.x] = threadIdx.x * factor + offset;
    if (threadIdx.x == 0) out[128] = ++calls;
}

__global__ void any_shape(int *out) { out[threadIdx.y * blockDim.x + threadIdx.x] = blockDim.x + blockDim.y; }
__global__ void asked_about(int *out) { *out = 1; }
__global__ void unused(int *out) { *out = 2; }

// The arguments are the widths of any_shape's blocks, which are 2 high.
int main(int count, char **arguments) {
    int *out, seven = 7, blocks = 0, wrong = 0;
    cudaFuncAttributes attributes;
    cudaMallocManaged(&out, 4096);
    cudaMemcpyToSymbol(offset, &seven, sizeof seven);
    cudaFuncGetAttributes(&attributes, asked_about);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, bounded, 128, 0);
    bounded<<<1, 128>>>(out);
    cudaDeviceSynchronize();
    for (int i = 0; i < 128; i++) wrong += out[i] != 3 * i + 7;
    wrong += out[128] != 6 || blocks < 1 || attributes.numRegs < 1;
    for (int argument = 1; argument < count; argument++) {
        int width = atoi(arguments[argument]);
        any_shape<<<1, dim3(width, 2)>>>(out);
        cudaDeviceSynchronize();
        for (int i = 0; i < 2 * width; i++) wrong += out[i] != width + 2;
    }
    printf("%d wrong, %s\n", wrong, cudaGetErrorName(cudaGetLastError()));
}
