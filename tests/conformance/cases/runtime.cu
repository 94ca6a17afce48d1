#include "harness.h"

__device__ int numbers[4] = {1, 2, 3, 4};
__managed__ int managed_total = 5;

__global__ void add_to(int *target, int amount) { *target += amount; }

__global__ void total_numbers() { managed_total += numbers[0] + numbers[1] + numbers[2] + numbers[3]; }

__global__ void stop() { __trap(); }

static int *device_int(int value) {
    int *address;
    OK(cudaMalloc(&address, sizeof value));
    OK(cudaMemcpy(address, &value, sizeof value, cudaMemcpyHostToDevice));
    return address;
}

static int value_of(int *address) {
    int value;
    OK(cudaMemcpy(&value, address, sizeof value, cudaMemcpyDefault));
    return value;
}

static void expect_no_error(void) { OK(cudaPeekAtLastError()); }

CASE(the_last_error_belongs_to_its_thread_and_stays_until_read) {
    cudaGetLastError();
    EQUAL(cudaSetDevice(999), cudaErrorInvalidDevice);
    OK(cudaFree(nullptr));
    run_in_thread(expect_no_error);
    EQUAL(cudaPeekAtLastError(), cudaErrorInvalidDevice);
    EQUAL(cudaGetLastError(), cudaErrorInvalidDevice);
    OK(cudaGetLastError());
    close_gate(nullptr);
    EQUAL(cudaStreamQuery(nullptr), cudaErrorNotReady);
    OK(cudaGetLastError());
    open_gate();
    OK(cudaDeviceSynchronize());
    OK(strcmp(cudaGetErrorName(cudaErrorMemoryAllocation), "cudaErrorMemoryAllocation"));
    OK(strcmp(cudaGetErrorString((cudaError_t)4321), "unrecognized error code"));
}

CASE(device_properties_agree_with_the_driver) {
    cudaDeviceProp properties;
    CUuuid uuid;
    char name[256];
    size_t total;
    int value;
    OK(cudaGetDeviceProperties(&properties, 0));
    OK(cuDeviceGetName(name, sizeof name, 0));
    OK(strcmp(properties.name, name));
    OK(cuDeviceGetUuid(&uuid, 0));
    OK(memcmp(&properties.uuid, &uuid, sizeof uuid));
    OK(cuDeviceTotalMem(&total, 0));
    EQUAL(properties.totalGlobalMem, total);
    OK(cudaDeviceGetAttribute(&value, cudaDevAttrMultiProcessorCount, 0));
    EQUAL(properties.multiProcessorCount, value);
    EQUAL(properties.maxGridSize[1], 65535);
    EQUAL(properties.sharedMemPerBlock, 48 * 1024);
    EQUAL(cudaGetDeviceProperties(&properties, 999), cudaErrorInvalidDevice);
    OK(cudaRuntimeGetVersion(&value));
    EQUAL(value / 1000, CUDART_VERSION / 1000);
}

CASE(the_runtime_works_in_the_current_context_or_else_the_primary) {
    CUcontext current, primary;
    OK(cudaFree(nullptr));
    OK(cuCtxGetCurrent(&current));
    OK(cuDevicePrimaryCtxRetain(&primary, 0));
    OK(cuDevicePrimaryCtxRelease(0));
    EQUAL(current, primary);

    CUcontext own = new_context();
    cudaStream_t stream;
    OK(cudaStreamCreate(&stream));
    OK(cuStreamGetCtx(stream, &current));
    EQUAL(current, own);
    CUdeviceptr address = new_zeros(4);
    add_to<<<1, 1, 0, stream>>>((int *)address, 6);
    EQUAL(int_at(address), 6);
}

CASE(runtime_memory_calls_check_their_arguments) {
    void *empty = &empty;
    int host = 0, *address = device_int(0);
    OK(cudaMalloc(&empty, 0));
    EQUAL(empty, nullptr);
    EQUAL(cudaMalloc(&empty, size_t(1) << 50), cudaErrorMemoryAllocation);
    EQUAL(cudaMemcpy(address, &host, 4, (cudaMemcpyKind)9), cudaErrorInvalidMemcpyDirection);
    EQUAL(cudaMemcpy(address, &host, 8, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
    EQUAL(cudaFree(&host), cudaErrorInvalidValue);
    OK(cudaMemset(address, 0x1ff, 3));
    EQUAL(value_of(address), 0xffffff);
    OK(cudaFree(address));
}

static int launch_another(int *address) {
    add_to<<<1, 1>>>(address, 100);
    return 1;
}

CASE(runtime_launches_report_bad_shapes_and_functions) {
    int *address = device_int(0), amount = 10;
    void *parameters[] = {&address, &amount};
    cudaFuncAttributes attributes;
    cudaGetLastError();
    add_to<<<1, 1>>>(address, launch_another(address));
    OK(cudaLaunchKernel(add_to, 1, 1, parameters));
    EQUAL(value_of(address), 111);
    add_to<<<1, 2048>>>(address, 1);
    EQUAL(cudaGetLastError(), cudaErrorInvalidConfiguration);
    EQUAL(cudaLaunchKernel((void *)launch_another, 1, 1, parameters), cudaErrorInvalidDeviceFunction);
    OK(cudaFuncSetAttribute(add_to, cudaFuncAttributeMaxDynamicSharedMemorySize, 1000));
    OK(cudaFuncGetAttributes(&attributes, add_to));
    EQUAL(attributes.maxDynamicSharedSizeBytes, 1000);
    EQUAL(attributes.maxThreadsPerBlock, 1024);
    EQUAL(attributes.ptxVersion, 86);
}

CASE(runtime_streams_and_events_order_work) {
    cudaStream_t first, second;
    cudaEvent_t event;
    int *address = device_int(1), *host;
    OK(cudaMallocHost(&host, sizeof *host));
    OK(cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking));
    OK(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
    OK(cudaEventCreate(&event));
    add_to<<<1, 1, 0, first>>>(address, 1);
    close_gate(first);
    add_to<<<1, 1, 0, first>>>(address, 1);
    OK(cudaEventRecord(event, first));
    OK(cudaStreamWaitEvent(second, event));
    OK(cudaMemcpyAsync(host, address, sizeof *host, cudaMemcpyDeviceToHost, second));
    EQUAL(cudaEventQuery(event), cudaErrorNotReady);
    open_gate();
    OK(cudaStreamSynchronize(second));
    EQUAL(*host, 3);
    OK(cudaEventDestroy(event));
    OK(cudaStreamDestroy(first));
    OK(cudaStreamDestroy(second));
    OK(cudaFreeHost(host));
}

CASE(symbols_name_variables_which_a_reset_starts_afresh) {
    int value = 30, *address;
    size_t size;
    OK(cudaMemcpyToSymbol(numbers, &value, 4, 8));
    managed_total = 100;
    total_numbers<<<1, 1>>>();
    OK(cudaDeviceSynchronize());
    EQUAL(managed_total, 137);
    OK(cudaMemcpyFromSymbol(&value, managed_total, 4));
    EQUAL(value, 137);
    OK(cudaGetSymbolSize(&size, numbers));
    EQUAL(size, 16);
    OK(cudaGetSymbolAddress((void **)&address, numbers));
    EQUAL(value_of(address + 2), 30);
    EQUAL(cudaMemcpyToSymbol(numbers, &value, 4, 13), cudaErrorInvalidValue);
    EQUAL(cudaMemcpyToSymbol(numbers, &value, 4, 0, cudaMemcpyDeviceToHost), cudaErrorInvalidMemcpyDirection);
    EQUAL(cudaGetSymbolSize(&size, value), cudaErrorInvalidSymbol);

    OK(cudaDeviceReset());
    OK(cudaMemcpyFromSymbolAsync(&value, numbers, 4, 8));
    OK(cudaDeviceSynchronize());
    EQUAL(value, 3);
    OK(cudaMemcpyToSymbolAsync(managed_total, &value, 4));
    OK(cudaDeviceSynchronize());
    EQUAL(managed_total, 3);
    address = device_int(1);
    add_to<<<1, 1>>>(address, 1);
    EQUAL(value_of(address), 2);
}

ISOLATED_CASE(a_fault_is_the_runtimes_last_error) {
    int *address;
    stop<<<1, 1>>>();
    EQUAL(cudaDeviceSynchronize(), cudaErrorLaunchFailure);
    EQUAL(cudaGetLastError(), cudaErrorLaunchFailure);
    EQUAL(cudaMalloc(&address, 4), cudaErrorLaunchFailure);
}
