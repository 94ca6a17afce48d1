/* The calls about devices that CUDA 13 removed or changed. It prints the first line that fails. */

#include <cuda_runtime_api.h>
#include <stdio.h>
#include <string.h>

#define TRUE(condition) if (!(condition)) return printf("line %d\n", __LINE__), 1
#define OK(call) TRUE((call) == cudaSuccess)

static void set(cudaStream_t stream, cudaError_t status, void *flag) { *(int *)flag = !status; }

int main(void) {
    size_t size;
    enum cudaFuncCache cache;
    int called = 0, device = -1;
    OK(cudaThreadSetLimit(cudaLimitStackSize, 4096));
    OK(cudaThreadGetLimit(&size, cudaLimitStackSize));
    OK(cudaThreadSetCacheConfig(cudaFuncCachePreferL1));
    OK(cudaThreadGetCacheConfig(&cache));
    TRUE(size == 4096 && cache == cudaFuncCachePreferL1);
    OK(cudaStreamAddCallback(NULL, set, &called, 0));
    OK(cudaThreadSynchronize());
    TRUE(called);
    OK(cudaThreadExit());
    OK(cudaThreadGetCacheConfig(&cache));
    TRUE(cache == cudaFuncCachePreferNone);

    double number = 0.1;
    OK(cudaSetDoubleForDevice(&number) || cudaSetDoubleForHost(&number));
    TRUE(number == 0.1);

    struct cudaDeviceProp wanted;
    OK(cudaGetDeviceProperties(&wanted, 1));
    OK(cudaChooseDevice(&device, &wanted));
    TRUE(device == 1);
    memset(&wanted, 0, sizeof wanted);
    wanted.major = 3;
    OK(cudaChooseDevice(&device, &wanted));
    TRUE(device == 0);

    int (*count_devices)(int *), count;
#if CUDART_VERSION < 12000
    TRUE(cudaGetDriverEntryPoint("cuCtxGetId", (void **)&count_devices, 0) == cudaErrorSymbolNotFound);
    OK(cudaGetDriverEntryPoint("cuDeviceGetCount", (void **)&count_devices, 0));
#else
    OK(cudaGetDriverEntryPoint("cuDeviceGetCount", (void **)&count_devices, 0, NULL));
    cudaEvent_t event;
    float milliseconds = 1;
    OK(cudaEventCreate(&event) || cudaEventRecord(event, NULL) || cudaEventSynchronize(event));
    OK(cudaEventElapsedTime_v2(&milliseconds, event, event));
    TRUE(milliseconds == 0);
#endif
    OK(count_devices(&count));
    TRUE(count == 2);
    printf("CUDA %d\n", CUDART_VERSION / 1000);
}
