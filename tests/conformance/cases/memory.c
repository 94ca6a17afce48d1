#include <cuda_runtime_api.h>

#include "harness.h"

CASE(allocations_are_aligned_and_can_be_looked_up) {
    CUdeviceptr address, base;
    size_t size, free, total;
    new_context();
    OK(cuMemAlloc(&address, 1000));
    EQUAL(address % 256, 0);
    OK(cuMemGetAddressRange(&base, &size, address + 999));
    EQUAL(base, address);
    EQUAL(size, 1000);
    OK(cuMemGetInfo(&free, &total));
    TRUE(0 < free && free <= total);
    EQUAL(cuMemFree(address + 4), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemFree(address));
    EQUAL(cuMemFree(address), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemFree(0));
}

CASE(impossible_allocations_fail_and_leave_the_context_usable) {
    CUdeviceptr address;
    new_context();
    EQUAL(cuMemAlloc(&address, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemAlloc(NULL, 4), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemAlloc(&address, (size_t)1 << 50), CUDA_ERROR_OUT_OF_MEMORY);
    EQUAL(cuMemAllocManaged(&address, 4, 0), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemAlloc(&address, 4));
}

CASE(copies_go_in_every_direction) {
    int source[] = {1, 2, 3, 4}, result[4] = {0};
    new_context();
    CUdeviceptr first = new_zeros(sizeof source), second = new_zeros(sizeof source);
    OK(cuMemcpyHtoD(first, source, sizeof source));
    OK(cuMemcpyDtoD(second + 4, first, 12));
    OK(cuMemcpy(second, (CUdeviceptr)&source[3], 4));
    OK(cuMemcpyDtoH(result, second, sizeof result));
    OK(memcmp(result, (int[]){4, 1, 2, 3}, sizeof result));
}

CASE(copies_stay_inside_their_allocation) {
    char host[128];
    new_context();
    CUdeviceptr address = new_zeros(64);
    EQUAL(cuMemcpyHtoD(address + 1, host, 64), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemcpyDtoH(host, address, 65), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemcpyHtoD(0, host, 4), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemcpyDtoH(NULL, address, 4), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemsetD32(address, 0, 17), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemcpyHtoD(address, host, 0));
}

CASE(pageable_memory_is_free_for_reuse_once_an_async_copy_returns) {
    int value = 5;
    new_context();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr address = new_zeros(4);
    OK(cuMemcpyHtoDAsync(address, &value, 4, stream));
    value = 6;
    OK(cuMemcpyDtoHAsync(&value, address, 4, stream));
    EQUAL(value, 5);
}

CASE(fills_take_elements_of_each_size) {
    uint32_t result[4];
    new_context();
    CUdeviceptr address = new_zeros(sizeof result);
    OK(cuMemsetD32(address, 0xdeadbeef, 4));
    OK(cuMemsetD16Async(address + 6, 0x8234, 2, NULL));
    OK(cuMemsetD8(address + 13, 0x86, 2));
    OK(cuMemcpyDtoH(result, address, sizeof result));
    OK(memcmp(result, (uint32_t[]){0xdeadbeef, 0x8234beef, 0xdead8234, 0xde8686ef}, sizeof result));
    EQUAL(cuMemsetD32(address + 2, 0, 1), CUDA_ERROR_INVALID_VALUE);
}

CASE(kernels_reach_pinned_memory) {
    int *host, amount = 3;
    unsigned flags;
    CUdeviceptr mapped;
    new_context();
    OK(cuMemHostAlloc((void **)&host, 8, CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_PORTABLE));
    OK(cuMemHostGetFlags(&flags, host));
    TRUE(flags & CU_MEMHOSTALLOC_PORTABLE);
    OK(cuMemHostGetDevicePointer(&mapped, host + 1, 0));
    EQUAL(cuMemHostGetDevicePointer(&(CUdeviceptr){0}, &amount, 0), CUDA_ERROR_INVALID_VALUE);
    host[1] = 10;
    OK(launch(kernel(load_kernels(), "add"), 1, 1, NULL, (void *[]){&mapped, &amount}));
    OK(cuCtxSynchronize());
    EQUAL(host[1], 13);
    EQUAL(cuMemFreeHost(&amount), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemFreeHost(host));
}

CASE(host_and_kernels_share_managed_memory) {
    int amount = 3;
    CUdeviceptr address;
    new_context();
    OK(cuMemAllocManaged(&address, 4, CU_MEM_ATTACH_GLOBAL));
    *(int *)address = 20;
    OK(launch(kernel(load_kernels(), "add"), 1, 1, NULL, (void *[]){&address, &amount}));
    OK(cuCtxSynchronize());
    EQUAL(*(int *)address, 23);
    OK(cuMemFree(address));
}

CASE(an_ordinary_array_has_no_planes_or_deferred_memory) {
    CUDA_ARRAY3D_DESCRIPTOR shape = {4, 4, 0, CU_AD_FORMAT_FLOAT, 1};
    CUarray array, plane;
    CUmipmappedArray levels;
    uint64_t answer[16];
    new_context();
    OK(cuArray3DCreate(&array, &shape));
    OK(cuMipmappedArrayCreate(&levels, &shape, 2));
    int results[] = {
        cuArrayGetPlane(&plane, array, 0),
        cuArrayGetMemoryRequirements((void *)answer, array, 0),
        cuMipmappedArrayGetMemoryRequirements((void *)answer, levels, 0),
        cudaArrayGetPlane((void *)&plane, (void *)array, 0),
        cudaArrayGetMemoryRequirements((void *)answer, (void *)array, 0),
        cudaMipmappedArrayGetMemoryRequirements((void *)answer, (void *)levels, 0),
    };
    for (int i = 0; i < COUNT(results); i++) EQUAL(results[i], CUDA_ERROR_INVALID_VALUE);
}
