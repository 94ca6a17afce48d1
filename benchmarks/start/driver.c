/* Usage: driver MODULE. Adds two vectors through the driver API, or with -DHIP through its twin in HIP. */
#ifdef HIP
#define cuInit hipInit
#define cuDevicePrimaryCtxRetain hipDevicePrimaryCtxRetain
#define cuCtxSetCurrent hipCtxSetCurrent
#define cuModuleLoad hipModuleLoad
#define cuModuleGetFunction hipModuleGetFunction
#define cuMemAlloc_v2 hipMalloc
#define cuMemcpyHtoD_v2 hipMemcpyHtoD
#define cuMemcpyDtoH_v2 hipMemcpyDtoH
#define cuLaunchKernel hipModuleLaunchKernel
#endif
#include <cuda.h>

#include "vector_add.h"

int main(int argc, char **argv) {
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    CUdeviceptr device_a, device_b, device_sum;
    int count = COUNT;
    if (argc != 2) return 2;
    make_inputs();
    TRY(cuInit(0));
    TRY(cuDevicePrimaryCtxRetain(&context, 0));
    TRY(cuCtxSetCurrent(context));
    TRY(cuModuleLoad(&module, argv[1]));
    TRY(cuModuleGetFunction(&kernel, module, "add_vectors"));
    TRY(cuMemAlloc(&device_a, sizeof a));
    TRY(cuMemAlloc(&device_b, sizeof b));
    TRY(cuMemAlloc(&device_sum, sizeof sum));
    TRY(cuMemcpyHtoD(device_a, a, sizeof a));
    TRY(cuMemcpyHtoD(device_b, b, sizeof b));
    void *arguments[] = {&device_a, &device_b, &device_sum, &count};
    TRY(cuLaunchKernel(kernel, COUNT / BLOCK, 1, 1, BLOCK, 1, 1, 0, NULL, arguments, NULL));
    TRY(cuMemcpyDtoH(sum, device_sum, sizeof sum));
    report();
}
