#include <cuda_runtime_api.h>
#include <sys/mman.h>

#include "harness.h"

enum { PAGE = 4096 };

static uint64_t attribute(CUpointer_attribute name, CUdeviceptr address) {
    uint64_t value = 0;
    OK(cuPointerGetAttribute(&value, name, address));
    return value;
}
#define ATTRIBUTE(name, address) attribute(CU_POINTER_ATTRIBUTE_##name, (CUdeviceptr)(address))

static char *new_pages(size_t count) {
    return mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

CASE(a_pointer_tells_its_allocation) {
    CUdeviceptr managed;
    CUcontext context = new_context();
    CUdeviceptr device = new_zeros(1000);
    int *pinned = new_pinned_zeros(4);
    void *answer;
    OK(cuMemAllocManaged(&managed, 16, CU_MEM_ATTACH_GLOBAL));
    EQUAL(ATTRIBUTE(CONTEXT, device + 999), context);
    EQUAL(ATTRIBUTE(MEMORY_TYPE, device), CU_MEMORYTYPE_DEVICE);
    EQUAL(ATTRIBUTE(MEMORY_TYPE, pinned), CU_MEMORYTYPE_HOST);
    EQUAL(ATTRIBUTE(DEVICE_POINTER, device + 5), device + 5);
    EQUAL(ATTRIBUTE(HOST_POINTER, pinned + 1), pinned + 1);
    EQUAL(ATTRIBUTE(HOST_POINTER, managed), managed);
    EQUAL(ATTRIBUTE(IS_MANAGED, managed), 1);
    EQUAL(ATTRIBUTE(IS_MANAGED, device), 0);
    EQUAL(ATTRIBUTE(DEVICE_ORDINAL, device), 0);
    EQUAL(ATTRIBUTE(IS_LEGACY_CUDA_IPC_CAPABLE, device), 1);
    EQUAL(ATTRIBUTE(IS_LEGACY_CUDA_IPC_CAPABLE, managed), 0);
    EQUAL(ATTRIBUTE(RANGE_START_ADDR, device + 5), device);
    EQUAL(ATTRIBUTE(RANGE_SIZE, device + 5), 1000);
    EQUAL(ATTRIBUTE(MAPPED, device), 1);
    EQUAL(ATTRIBUTE(ACCESS_FLAGS, device), CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE);
    EQUAL(ATTRIBUTE(MEMPOOL_HANDLE, device), 0);
    EQUAL(cuPointerGetAttribute(&answer, CU_POINTER_ATTRIBUTE_HOST_POINTER, device),
          CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuPointerGetAttribute(NULL, CU_POINTER_ATTRIBUTE_CONTEXT, device), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuPointerGetAttribute(&answer, 999, device), CUDA_ERROR_INVALID_VALUE);
    uint64_t id = ATTRIBUTE(BUFFER_ID, device);
    OK(cuMemFree(device));
    EQUAL(cuPointerGetAttribute(&answer, CU_POINTER_ATTRIBUTE_CONTEXT, device), CUDA_ERROR_INVALID_VALUE);
    TRUE(ATTRIBUTE(BUFFER_ID, new_zeros(1000)) != id);
}

CASE(asking_for_several_attributes_gives_nulls_for_pageable_memory) {
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                                   CU_POINTER_ATTRIBUTE_HOST_POINTER};
    unsigned type[] = {9, 9};
    void *on_device, *on_host = type, *answers[] = {type, &on_device, &on_host};
    new_context();
    CUdeviceptr address = new_zeros(4);
    OK(cuPointerGetAttributes(3, names, answers, address));
    TRUE(type[0] == CU_MEMORYTYPE_DEVICE && type[1] == 9 && on_device == (void *)address && !on_host);
    OK(cuPointerGetAttributes(3, names, answers, (CUdeviceptr)type));
    TRUE(!type[0] && !on_device);
}

CASE(a_reserved_address_has_a_range_but_is_not_mapped) {
    CUdeviceptr start;
    new_context();
    OK(cuMemAddressReserve(&start, 2 << 20, 0, 0, 0));
    EQUAL(ATTRIBUTE(MAPPED, start + 5), 0);
    EQUAL(ATTRIBUTE(RANGE_START_ADDR, start + 5), start);
    EQUAL(ATTRIBUTE(RANGE_SIZE, start + 5), 2 << 20);
    OK(cuMemAddressFree(start, 2 << 20));
}

static void dawdle(void *unused) { pause_briefly(); }

CASE(sync_memops_makes_a_fill_wait) {
    new_context();
    CUdeviceptr address = new_zeros(4);
    EQUAL(ATTRIBUTE(SYNC_MEMOPS, address), 0);
    EQUAL(cuPointerSetAttribute(&(int){1}, CU_POINTER_ATTRIBUTE_MAPPED, address), CUDA_ERROR_INVALID_VALUE);
    OK(cuPointerSetAttribute(&(int){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address));
    EQUAL(ATTRIBUTE(SYNC_MEMOPS, address), 1);
    OK(cuLaunchHostFunc(NULL, dawdle, NULL));
    OK(cuMemsetD32(address, 1, 1));
    OK(cuStreamQuery(NULL));
}

CASE(kernels_and_async_copies_reach_registered_memory) {
    CUdeviceptr mapped;
    int amount = 3, *host = (int *)new_pages(2) + 3;
    new_context();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr copy = new_zeros(4);
    OK(cuMemHostRegister(host, PAGE, CU_MEMHOSTREGISTER_DEVICEMAP));
    EQUAL(ATTRIBUTE(MEMORY_TYPE, host + 1), CU_MEMORYTYPE_HOST);
    OK(cuMemHostGetDevicePointer(&mapped, host + 1, 0));
    EQUAL(ATTRIBUTE(HOST_POINTER, mapped), host + 1);
    OK(launch(kernel(load_kernels(), "add"), 1, 1, stream, (void *[]){&mapped, &amount}));
    OK(cuStreamSynchronize(stream));
    EQUAL(host[1], 3);
    close_gate(stream);
    OK(cuMemcpyHtoDAsync(copy, host + 1, 4, stream));
    host[1] = 8;
    open_gate();
    OK(cuStreamSynchronize(stream));
    EQUAL(int_at(copy), 8);
    OK(cuMemHostUnregister(host));
    EQUAL(cuMemHostGetDevicePointer(&mapped, host, 0), CUDA_ERROR_INVALID_VALUE);
}

CASE(memory_is_registered_once) {
    char *host = new_pages(4);
    CUcontext context = new_context();
    EQUAL(cuMemHostUnregister(host), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
    OK(cuMemHostRegister(host + PAGE, PAGE, 0));
    EQUAL(cuMemHostRegister(host + PAGE + 8, 8, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    EQUAL(cuMemHostRegister(host, 3 * PAGE, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    EQUAL(cuMemHostUnregister(host + PAGE + 8), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemFreeHost(host + PAGE), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemHostRegister(new_pinned_zeros(1), 4, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemHostRegister(host, 0, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemHostRegister(host, PAGE, 0x100), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemHostRegister((void *)PAGE, PAGE, 0), CUDA_ERROR_INVALID_VALUE);
    destroy_context(context);
    new_context();
    OK(cuMemHostRegister(host, 3 * PAGE, 0));
}

CASE(neighbours_in_one_page_are_registered_apart) {
    CUdeviceptr mapped;
    int amount = 3, *host = (int *)new_pages(1);
    new_context();
    OK(cuMemHostRegister(host, 64, 0));
    OK(cuMemHostRegister(host + 16, 64, 0));
    OK(cuMemHostUnregister(host));
    OK(cuMemHostGetDevicePointer(&mapped, host + 16, 0));
    OK(launch(kernel(load_kernels(), "add"), 1, 1, NULL, (void *[]){&mapped, &amount}));
    OK(cuMemHostUnregister(host + 16));
    EQUAL(host[16], 3);
}

CASE(the_runtime_tells_every_type_of_memory) {
    struct cudaPointerAttributes found;
    void *device, *pinned, *managed, *mapped;
    char *own = new_pages(1);
    unsigned flags;
    size_t free, total;
    OK(cudaFree(NULL));
    OK(cudaMemGetInfo(&free, &total));
    TRUE(0 < free && free <= total);
    OK(cudaMalloc(&device, 8));
    OK(cudaMallocHost(&pinned, 8));
    OK(cudaMallocManaged(&managed, 8, cudaMemAttachGlobal));
    OK(cudaPointerGetAttributes(&found, device));
    TRUE(found.type == cudaMemoryTypeDevice && found.device == 0);
    TRUE(found.devicePointer == device && !found.hostPointer);
    OK(cudaPointerGetAttributes(&found, managed));
    TRUE(found.type == cudaMemoryTypeManaged);
    TRUE(found.devicePointer == managed && found.hostPointer == managed);
    OK(cudaHostGetFlags(&flags, pinned));
    TRUE(!(flags & cudaHostAllocWriteCombined));
    EQUAL(cudaHostGetFlags(&flags, managed), cudaErrorInvalidValue);
    OK(cudaHostRegister(own, PAGE, cudaHostRegisterMapped));
    OK(cudaHostGetDevicePointer(&mapped, own + 1, 0));
    OK(cudaPointerGetAttributes(&found, own + 1));
    TRUE(found.type == cudaMemoryTypeHost && found.devicePointer == mapped && found.hostPointer == own + 1);
    OK(cudaHostUnregister(own));
    EQUAL(cudaHostUnregister(own), cudaErrorHostMemoryNotRegistered);
    OK(cudaPointerGetAttributes(&found, own));
    TRUE(found.type == cudaMemoryTypeUnregistered && !found.devicePointer);
}
