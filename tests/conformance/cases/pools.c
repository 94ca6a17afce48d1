#include <cuda_runtime_api.h>

#include "harness.h"

enum { MIB = 1 << 20, CHUNK = 32 * MIB }; /* NVIDIA's pools grow by as much */

static CUmemLocation device_0 = {CU_MEM_LOCATION_TYPE_DEVICE, 0}, host = {CU_MEM_LOCATION_TYPE_HOST};

static CUmemoryPool new_pool(CUmemLocation location, CUmemAllocationType type, size_t limit) {
    CUmemoryPool pool;
    OK(cuMemPoolCreate(&pool, &(CUmemPoolProps){.allocType = type, .location = location, .maxSize = limit}));
    return pool;
}

static CUmemoryPool new_device_pool(size_t limit) {
    return new_pool(device_0, CU_MEM_ALLOCATION_TYPE_PINNED, limit);
}

static CUdeviceptr take(CUmemoryPool pool, size_t size, CUstream stream) {
    CUdeviceptr address;
    OK(cuMemAllocFromPoolAsync(&address, size, pool, stream));
    return address;
}

static cuuint64_t bytes(CUmemoryPool pool, CUmemPool_attribute attribute) {
    cuuint64_t value = -1;
    OK(cuMemPoolGetAttribute(pool, attribute, &value));
    return value;
}

static cuuint64_t reserved(CUmemoryPool pool) { return bytes(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT); }

static CUmemoryPool pool_of(CUdeviceptr address) {
    CUmemoryPool pool;
    OK(cuPointerGetAttribute(&pool, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, address));
    return pool;
}

CASE(kernels_use_memory_that_is_allocated_in_stream_order) {
    CUdeviceptr address;
    CUcontext owner = new_context();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    int amount = 3, *result = new_pinned_zeros(1);
    OK(cuMemAllocAsync(&address, 4, stream));
    EQUAL(address % 256, 0);
    OK(cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_CONTEXT, address));
    TRUE(!owner);
    OK(cuMemsetD32Async(address, 40, 1, stream));
    OK(launch(kernel(load_kernels(), "add"), 1, 1, stream, (void *[]){&address, &amount}));
    OK(cuMemcpyDtoHAsync(result, address, 4, stream));
    EQUAL(cuMemFreeAsync(address + 1, stream), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemFreeAsync(address, stream));
    EQUAL(cuMemFreeAsync(address, stream), CUDA_ERROR_INVALID_VALUE);
    OK(cuStreamSynchronize(stream));
    EQUAL(*result, 43);
    OK(cuMemAllocAsync(&address, 0, stream));
    EQUAL(address, 0);
    OK(cuMemFreeAsync(0, stream));
    EQUAL(cuMemAllocAsync(&address, (size_t)1 << 50, stream), CUDA_ERROR_OUT_OF_MEMORY);
    EQUAL(cuMemAllocAsync(NULL, 4, stream), CUDA_ERROR_INVALID_VALUE);
}

CASE(only_its_own_stream_reuses_a_block_before_the_free_is_reached) {
    new_context();
    CUmemoryPool pool = new_device_pool(0);
    CUstream held = new_stream(CU_STREAM_NON_BLOCKING), other = new_stream(CU_STREAM_NON_BLOCKING);
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, &(int){0}));
    close_gate(held);
    CUdeviceptr first = take(pool, CHUNK, held);
    OK(cuMemFreeAsync(first, held));
    CUdeviceptr second = take(pool, CHUNK, other);
    TRUE(second != first);
    OK(cuMemFreeAsync(second, other));
    OK(cuStreamSynchronize(other)); /* giving memory back must not wait for the other stream */
    EQUAL(take(pool, CHUNK, held), first);
    open_gate();
    OK(cuMemFreeAsync(first, held));
    OK(cuMemPoolDestroy(pool));
    OK(cuCtxSynchronize());
}

CASE(a_full_pool_puts_a_stream_behind_the_free_that_it_needs) {
    new_context();
    CUmemoryPool pool = new_device_pool(CHUNK);
    CUstream held = new_stream(CU_STREAM_NON_BLOCKING), other = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr first = take(pool, CHUNK, held), second;
    EQUAL(cuMemAllocFromPoolAsync(&second, 4, pool, other), CUDA_ERROR_OUT_OF_MEMORY);
    close_gate(held);
    OK(cuMemsetD32Async(first, 1, 1, held));
    OK(cuMemFreeAsync(first, held));
    EQUAL(second = take(pool, CHUNK, other), first);
    OK(cuMemsetD32Async(second, 2, 1, other));
    pause_briefly();
    open_gate();
    OK(cuCtxSynchronize());
    EQUAL(int_at(second), 2);
    OK(cuMemFree(second));
    OK(cuMemPoolDestroy(pool));
}

CASE(small_free_blocks_make_way_for_a_large_one) {
    CUdeviceptr blocks[8];
    new_context();
    CUmemoryPool pool = new_device_pool(CHUNK);
    for (int i = 0; i < 8; i++) blocks[i] = take(pool, CHUNK / 8, NULL);
    for (int i = 0; i < 8; i++) OK(cuMemFreeAsync(blocks[i], NULL));
    OK(cuMemFreeAsync(take(pool, CHUNK, NULL), NULL));
    EQUAL(bytes(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH), CHUNK);
    OK(cuMemPoolDestroy(pool));
}

CASE(a_pool_counts_its_bytes_and_keeps_those_below_its_threshold) {
    new_context();
    CUmemoryPool pool = new_device_pool(0);
    CUdeviceptr first = take(pool, CHUNK, NULL), second = take(pool, CHUNK, NULL);
    OK(cuMemFreeAsync(first, NULL));
    OK(cuStreamSynchronize(NULL));
    EQUAL(bytes(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT), CHUNK);
    EQUAL(bytes(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH), 2 * CHUNK);
    EQUAL(reserved(pool), CHUNK);
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){UINT64_MAX}));
    EQUAL(bytes(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD), UINT64_MAX);
    OK(cuMemFreeAsync(second, NULL));
    OK(cuCtxSynchronize());
    OK(cuMemPoolTrimTo(pool, 1));
    EQUAL(reserved(pool), CHUNK);
    OK(cuMemPoolTrimTo(pool, 0));
    EQUAL(reserved(pool), 0);
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, &(cuuint64_t){0}));
    EQUAL(bytes(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH), 0);
    cuuint64_t one = 1;
    EQUAL(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, &one), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &one), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, NULL), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemPoolDestroy(pool));
}

CASE(a_block_outlives_its_pool_and_the_context_that_asked_for_it) {
    CUcontext first = new_context();
    CUmemoryPool pool = new_device_pool(0);
    CUdeviceptr kept = take(pool, 4, NULL);
    OK(cuMemsetD32(kept, 9, 1));
    OK(cuMemFreeAsync(take(pool, 4, NULL), NULL));
    destroy_context(first);
    new_context();
    OK(cuMemFree(take(pool, MIB, NULL)));
    OK(cuMemPoolDestroy(pool));
    OK(cuCtxSynchronize());
    EQUAL(int_at(kept), 9);
    OK(cuMemFree(kept));
}

CASE(ordinary_memory_can_be_freed_in_stream_order) {
    new_context();
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr address = new_zeros(4), copy = new_zeros(4);
    OK(cuMemsetD32Async(address, 7, 1, stream));
    close_gate(stream);
    OK(cuMemcpyDtoDAsync(copy, address, 4, stream));
    OK(cuMemFreeAsync(address, stream));
    EQUAL(cuMemFree(address), CUDA_ERROR_INVALID_VALUE);
    open_gate();
    OK(cuStreamSynchronize(stream));
    EQUAL(int_at(copy), 7);
    EQUAL(cuMemGetAddressRange(NULL, NULL, address), CUDA_ERROR_NOT_FOUND);
}

CASE(a_device_allocates_from_its_current_pool) {
    CUmemoryPool initial, found;
    CUdeviceptr address;
    new_context();
    CUmemoryPool pool = new_device_pool(0), of_host = new_pool(host, CU_MEM_ALLOCATION_TYPE_PINNED, 0);
    OK(cuDeviceGetDefaultMemPool(&initial, 0));
    OK(cuMemGetDefaultMemPool(&found, &device_0, CU_MEM_ALLOCATION_TYPE_PINNED));
    TRUE(found == initial);
    EQUAL(cuMemPoolDestroy(initial), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuDeviceGetDefaultMemPool(&found, 99), CUDA_ERROR_INVALID_DEVICE);
    EQUAL(cuDeviceSetMemPool(0, of_host), CUDA_ERROR_INVALID_VALUE);
    OK(cuDeviceSetMemPool(0, pool));
    OK(cuMemAllocAsync(&address, 4, NULL));
    TRUE(pool_of(address) == pool);
    OK(cuMemFreeAsync(address, NULL));
    OK(cuMemPoolDestroy(pool));
    OK(cuDeviceGetMemPool(&found, 0));
    TRUE(found == initial);
    OK(cuMemSetMemPool(&host, CU_MEM_ALLOCATION_TYPE_PINNED, of_host));
    OK(cuMemGetMemPool(&found, &host, CU_MEM_ALLOCATION_TYPE_PINNED));
    TRUE(found == of_host);
    OK(cuMemPoolDestroy(of_host));
}

CASE(the_host_and_kernels_share_host_and_managed_pools) {
    CUmemAccess_flags access;
    int amount = 3, preferred;
    new_context();
    CUmemoryPool of_host = new_pool(host, CU_MEM_ALLOCATION_TYPE_PINNED, 0);
    CUmemoryPool managed = new_pool(device_0, CU_MEM_ALLOCATION_TYPE_MANAGED, 0);
    OK(cuMemPoolGetAccess(&access, of_host, &device_0));
    EQUAL(access, CU_MEM_ACCESS_FLAGS_PROT_NONE);
    OK(cuMemPoolSetAccess(of_host, &(CUmemAccessDesc){device_0, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1));
    OK(cuMemPoolGetAccess(&access, of_host, &device_0));
    EQUAL(access, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    CUdeviceptr blocks[] = {take(of_host, 4, NULL), take(managed, 4, NULL)};
    OK(cuCtxSynchronize());
    OK(cuMemRangeGetAttribute(&preferred, 4, CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION, blocks[1], 4));
    EQUAL(preferred, 0);
    for (int i = 0; i < 2; i++) {
        *(int *)blocks[i] = 20;
        OK(launch(kernel(load_kernels(), "add"), 1, 1, NULL, (void *[]){&blocks[i], &amount}));
        OK(cuCtxSynchronize());
        EQUAL(*(int *)blocks[i], 23);
        OK(cuMemFreeAsync(blocks[i], NULL));
    }
    OK(cuMemPoolDestroy(of_host));
    OK(cuMemPoolDestroy(managed));
}

CASE(pools_with_contradictory_properties_are_refused) {
    CUmemoryPool pool;
    CUmemAllocationType pinned = CU_MEM_ALLOCATION_TYPE_PINNED;
    CUmemPoolProps refused[] = {
        {.location = device_0},
        {.allocType = pinned},
        {.allocType = pinned, .location = {CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT}},
        {.allocType = pinned, .location = host, .handleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR},
        {.allocType = CU_MEM_ALLOCATION_TYPE_MANAGED, .location = device_0, .maxSize = CHUNK},
    };
    for (int i = 0; i < COUNT(refused); i++)
        EQUAL(cuMemPoolCreate(&pool, &refused[i]), CUDA_ERROR_INVALID_VALUE);
    pool = new_device_pool(0);
    EQUAL(cuMemPoolSetAccess(pool, &(CUmemAccessDesc){device_0}, 1), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemPoolDestroy(pool));
}

CASE(the_runtime_has_the_same_pools) {
    struct cudaMemLocation place = {cudaMemLocationTypeDevice, 0};
    enum cudaMemAllocationType pinned = cudaMemAllocationTypePinned;
    enum cudaMemAccessFlags access;
    cudaMemPool_t pool, initial, found;
    void *first, *second;
    int policy = 1;
    OK(cudaDeviceGetDefaultMemPool(&initial, 0));
    OK(cudaMemGetDefaultMemPool(&found, &place, pinned));
    TRUE(found == initial);
    OK(cudaMemPoolCreate(&pool, &(struct cudaMemPoolProps){.allocType = pinned, .location = place}));
    OK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &(uint64_t){UINT64_MAX}));
    OK(cudaMemPoolSetAttribute(pool, cudaMemPoolReuseAllowOpportunistic, &(int){0}));
    OK(cudaMemPoolGetAttribute(pool, cudaMemPoolReuseAllowOpportunistic, &policy));
    EQUAL(policy, 0);
    OK(cudaMemPoolSetAccess(pool, &(struct cudaMemAccessDesc){place, cudaMemAccessFlagsProtReadWrite}, 1));
    OK(cudaMemPoolGetAccess(&access, pool, &place));
    EQUAL(access, cudaMemAccessFlagsProtReadWrite);
    OK(cudaDeviceSetMemPool(0, pool));
    OK(cudaMemGetMemPool(&found, &place, pinned));
    TRUE(found == pool);
    OK(cudaMallocAsync(&first, 256, NULL));
    OK(cudaMemSetMemPool(&place, pinned, initial));
    OK(cudaDeviceGetMemPool(&found, 0));
    TRUE(found == initial);
    OK(cudaMallocFromPoolAsync(&second, 512, pool, NULL));
    EQUAL(bytes(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT), 768);
    OK(cudaFreeAsync(first, NULL));
    OK(cudaDeviceSynchronize());
    OK(cudaFree(second));
    TRUE(reserved(pool));
    OK(cudaMemPoolTrimTo(pool, 0));
    EQUAL(reserved(pool), 0);
    OK(cudaMemPoolDestroy(pool));
}
