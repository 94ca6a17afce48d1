// Runs the kernel as nvcc linked it, and as the driver links it from argv: an object and an archive.

#include <cstdio>
#include <cuda.h>

extern __constant__ int factor;
extern "C" __global__ void compute(int *target);
extern "C" __global__ void stray(int *target);

__managed__ int result;

// It draws libcudadevrt into the link.
__global__ void parent() { compute<<<1, 1>>>(&result); }

int main(int, char **argv) {
    int twenty = 20, *target = &result;
    cudaFuncAttributes attributes;
    cudaMemcpyToSymbol(factor, &twenty, sizeof twenty);
    compute<<<1, 1>>>(target);
    cudaDeviceSynchronize();
    cudaFuncGetAttributes(&attributes, compute);
    printf("nvcc: %d for %d\n", result, attributes.ptxVersion);
    stray<<<1, 1>>>(target);
    printf("stray: %s\n", cudaGetErrorName(cudaGetLastError()));
    parent<<<1, 1>>>();
    printf("parent: %s\n", cudaGetErrorName(cudaGetLastError()));

    CUlinkState link;
    CUmodule module;
    CUfunction function;
    void *image, *parameters[] = {&target};
    unsigned kernels;
    if (cuLinkCreate(0, nullptr, nullptr, &link) ||
        cuLinkAddFile(link, CU_JIT_INPUT_LIBRARY, argv[2], 0, nullptr, nullptr) ||
        cuLinkAddFile(link, CU_JIT_INPUT_OBJECT, argv[1], 0, nullptr, nullptr) ||
        cuLinkComplete(link, &image, nullptr) || cuModuleLoadData(&module, image) ||
        cuModuleGetFunctionCount(&kernels, module) || cuModuleGetFunction(&function, module, "compute") ||
        cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters, nullptr) || cuCtxSynchronize())
        return 1;
    printf("driver: %d with %u kernel\n", result, kernels);
}
