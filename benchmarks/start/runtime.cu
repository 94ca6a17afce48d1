/* Adds two vectors through the runtime API. */
#include "kernel.cu"
#include "vector_add.h"

int main() {
    float *device_a, *device_b, *device_sum;
    make_inputs();
    TRY(cudaMalloc(&device_a, sizeof a));
    TRY(cudaMalloc(&device_b, sizeof b));
    TRY(cudaMalloc(&device_sum, sizeof sum));
    TRY(cudaMemcpy(device_a, a, sizeof a, cudaMemcpyHostToDevice));
    TRY(cudaMemcpy(device_b, b, sizeof b, cudaMemcpyHostToDevice));
    add_vectors<<<COUNT / BLOCK, BLOCK>>>(device_a, device_b, device_sum, COUNT);
    TRY(cudaGetLastError());
    TRY(cudaMemcpy(sum, device_sum, sizeof sum, cudaMemcpyDeviceToHost));
    report();
}
