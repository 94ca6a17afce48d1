/* Usage: driver_host MODULE KERNEL...  Runs each as `scale`, through the driver API. */

#include <cuda.h>
#include <stdio.h>

enum { COUNT = 1000 };

#define TRY(call)                      \
    do {                               \
        CUresult result = call;        \
        if (result) return result;     \
    } while (0)

static CUresult open_module(CUmodule *module, const char *path) {
    CUdevice device;
    CUcontext context;
    TRY(cuInit(0));
    TRY(cuDeviceGet(&device, 0));
    TRY(cuCtxCreate(&context, NULL, 0, device));
    return cuModuleLoad(module, path);
}

static CUresult run(CUmodule module, const char *name) {
    CUfunction kernel;
    CUdeviceptr device_values;
    float values[COUNT], factor = 1.5f;
    int count = COUNT, wrong = 0;
    for (int i = 0; i < COUNT; i++) values[i] = i;
    TRY(cuModuleGetFunction(&kernel, module, name));
    TRY(cuMemAlloc(&device_values, sizeof values));
    TRY(cuMemcpyHtoD(device_values, values, sizeof values));
    TRY(cuLaunchKernel(kernel, 8, 1, 1, 128, 1, 1, 0, NULL, (void *[]){&device_values, &factor, &count}, NULL));
    TRY(cuMemcpyDtoH(values, device_values, sizeof values));
    for (int i = 0; i < COUNT; i++) wrong += values[i] != i * factor;
    printf("%d wrong\n", wrong);
    return cuMemFree(device_values);
}

static int report(CUresult result) {
    const char *name;
    cuGetErrorName(result, &name);
    if (result) puts(name);
    return result != CUDA_SUCCESS;
}

int main(int argc, char **argv) {
    CUmodule module;
    if (report(open_module(&module, argv[1]))) return 1;
    int failures = 0;
    for (int i = 2; i < argc; i++) failures += report(run(module, argv[i]));
    return failures != 0;
}
