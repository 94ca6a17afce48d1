#include <cuda_runtime_api.h>
#include <sys/mman.h>

#include "harness.h"

/* The forms that take a device's number, which the header hides. */
#undef cuMemAdvise
#undef cuMemPrefetchAsync
CUresult cuMemAdvise(CUdeviceptr, size_t, CUmem_advise, CUdevice);
CUresult cuMemPrefetchAsync(CUdeviceptr, size_t, CUdevice, CUstream);
/* Newer than the header. */
CUresult cuMemGetLocationInfo(CUdeviceptr, size_t, size_t, size_t, CUmemLocation *);
__attribute__((weak)) cudaError_t cudaMemGetLocationInfo(void *, size_t, size_t, size_t,
                                                         struct cudaMemLocation *);

enum { PART = 1 << 16 };

static CUmemLocation device_0 = {CU_MEM_LOCATION_TYPE_DEVICE, 0}, host = {CU_MEM_LOCATION_TYPE_HOST, 7};

/* The first of three parts, each of whole pages. */
static CUdeviceptr new_parts(void) {
    CUdeviceptr address;
    OK(cuMemAllocManaged(&address, 4 * PART, CU_MEM_ATTACH_GLOBAL));
    return address + -address % PART;
}

static int attribute(CUmem_range_attribute name, CUdeviceptr address, size_t size) {
    int value = 99;
    OK(cuMemRangeGetAttribute(&value, sizeof value, name, address, size));
    return value;
}
#define ATTRIBUTE(name, address, size) attribute(CU_MEM_RANGE_ATTRIBUTE_##name, (CUdeviceptr)(address), size)

CASE(advice_holds_for_whole_pages) {
    new_context();
    CUdeviceptr parts = new_parts();
    EQUAL(ATTRIBUTE(READ_MOSTLY, parts, PART), 0);
    OK(cuMemAdvise(parts + 1, 2 * PART - 2, CU_MEM_ADVISE_SET_READ_MOSTLY, 99));
    EQUAL(ATTRIBUTE(READ_MOSTLY, parts, 2 * PART), 1);
    EQUAL(ATTRIBUTE(READ_MOSTLY, parts, 2 * PART + 1), 0);
    OK(cuMemAdvise(parts + PART, 1, CU_MEM_ADVISE_UNSET_READ_MOSTLY, 0));
    EQUAL(ATTRIBUTE(READ_MOSTLY, parts, PART), 1);
    EQUAL(ATTRIBUTE(READ_MOSTLY, parts, 2 * PART), 0);
    OK(cuMemAdvise_v2(parts, PART, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, device_0));
    OK(cuMemAdvise_v2(parts + PART, PART, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, host));
    EQUAL(ATTRIBUTE(PREFERRED_LOCATION, parts, PART), 0);
    EQUAL(ATTRIBUTE(PREFERRED_LOCATION, parts + PART, PART), CU_DEVICE_CPU);
    EQUAL(ATTRIBUTE(PREFERRED_LOCATION_TYPE, parts + PART, PART), CU_MEM_LOCATION_TYPE_HOST);
    EQUAL(ATTRIBUTE(PREFERRED_LOCATION, parts, 2 * PART), CU_DEVICE_INVALID);
    OK(cuMemAdvise(parts, PART, CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION, 0));
    EQUAL(ATTRIBUTE(PREFERRED_LOCATION_TYPE, parts, PART), CU_MEM_LOCATION_TYPE_INVALID);
}

CASE(a_range_lists_those_who_access_all_of_it) {
    int users[3], mostly;
    CUmem_range_attribute names[] = {CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY, CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY};
    new_context();
    CUdeviceptr parts = new_parts();
    OK(cuMemAdvise(parts, 2 * PART, CU_MEM_ADVISE_SET_ACCESSED_BY, 0));
    OK(cuMemAdvise(parts, PART, CU_MEM_ADVISE_SET_ACCESSED_BY, CU_DEVICE_CPU));
    OK(cuMemRangeGetAttributes((void *[]){users, &mostly}, (size_t[]){12, 4}, names, 2, parts, 2 * PART));
    OK(memcmp(users, (int[]){0, CU_DEVICE_INVALID, CU_DEVICE_INVALID}, sizeof users));
    EQUAL(mostly, 0);
    OK(cuMemAdvise(parts, PART, CU_MEM_ADVISE_UNSET_ACCESSED_BY, 0));
    EQUAL(ATTRIBUTE(ACCESSED_BY, parts, PART), CU_DEVICE_CPU);
    EQUAL(cuMemRangeGetAttribute(users, 6, names[0], parts, PART), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemRangeGetAttribute(users, 8, names[1], parts, PART), CUDA_ERROR_INVALID_VALUE);
}

CASE(prefetches_keep_the_data_and_are_remembered) {
    new_context();
    CUstream stream = new_stream(0);
    CUdeviceptr parts = new_parts(), starts[] = {parts, parts + PART, parts + 2 * PART};
    size_t sizes[] = {PART, PART, PART};
    CUmemLocation places[] = {device_0, host};
    *(int *)parts = 5;
    EQUAL(ATTRIBUTE(LAST_PREFETCH_LOCATION, parts, PART), CU_DEVICE_INVALID);
    OK(cuMemPrefetchAsync(parts, PART, 0, stream));
    EQUAL(ATTRIBUTE(LAST_PREFETCH_LOCATION, parts, PART), 0);
    OK(cuMemPrefetchAsync_v2(parts, PART, host, 0, stream));
    EQUAL(ATTRIBUTE(LAST_PREFETCH_LOCATION, parts, PART), CU_DEVICE_CPU);
    OK(cuMemPrefetchBatchAsync(starts, sizes, 3, places, (size_t[]){0, 2}, 2, 0, stream));
    EQUAL(ATTRIBUTE(LAST_PREFETCH_LOCATION_TYPE, parts, 2 * PART), CU_MEM_LOCATION_TYPE_DEVICE);
    EQUAL(ATTRIBUTE(LAST_PREFETCH_LOCATION_TYPE, starts[2], PART), CU_MEM_LOCATION_TYPE_HOST);
    OK(cuMemDiscardBatchAsync(starts + 1, sizes, 1, 0, stream));
    OK(cuMemDiscardAndPrefetchBatchAsync(starts + 2, sizes, 1, places, (size_t[]){0}, 1, 0, stream));
    EQUAL(ATTRIBUTE(LAST_PREFETCH_LOCATION, starts[2], PART), 0);
    OK(cuStreamSynchronize(stream));
    EQUAL(*(int *)parts, 5);
    EQUAL(cuMemPrefetchBatchAsync(starts, sizes, 3, places, (size_t[]){0, 3}, 2, 0, stream),
          CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemDiscardBatchAsync(starts, sizes, 3, 0, NULL), CUDA_ERROR_INVALID_VALUE);
}

CASE(hints_are_only_for_managed_memory_and_real_devices) {
    new_context();
    CUstream stream = new_stream(0);
    CUdeviceptr parts = new_parts(), plain = new_zeros(4);
    EQUAL(cuMemAdvise(plain, 4, CU_MEM_ADVISE_SET_READ_MOSTLY, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemAdvise(parts, 5 * PART, CU_MEM_ADVISE_SET_READ_MOSTLY, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemAdvise(parts, 4, CU_MEM_ADVISE_SET_ACCESSED_BY, 99), CUDA_ERROR_INVALID_DEVICE);
    EQUAL(cuMemPrefetchAsync(plain, 4, 0, stream), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemPrefetchAsync_v2(parts, 4, host, 1, stream), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemDiscardBatchAsync(&plain, (size_t[]){4}, 1, 0, stream), CUDA_ERROR_INVALID_VALUE);
}

CASE(only_a_whole_allocation_is_attached_and_singly_only_to_a_real_stream) {
    CUdeviceptr address;
    int amount = 3;
    new_context();
    CUstream stream = new_stream(0);
    OK(cuMemAllocManaged(&address, 64, CU_MEM_ATTACH_HOST));
    *(int *)address = 1;
    OK(cuStreamAttachMemAsync(stream, address, 0, CU_MEM_ATTACH_SINGLE));
    OK(launch(kernel(load_kernels(), "add"), 1, 1, stream, (void *[]){&address, &amount}));
    OK(cudaStreamAttachMemAsync(stream, (void *)address, 64, cudaMemAttachHost));
    OK(cuStreamSynchronize(stream));
    EQUAL(*(int *)address, 4);
    EQUAL(cuStreamAttachMemAsync(stream, address, 32, CU_MEM_ATTACH_GLOBAL), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuStreamAttachMemAsync(NULL, address, 0, CU_MEM_ATTACH_SINGLE), CUDA_ERROR_INVALID_VALUE);
}

CASE(the_runtime_takes_the_same_hints) {
    struct cudaMemLocation gpu = {cudaMemLocationTypeDevice, 0}, cpu = {cudaMemLocationTypeHost};
    enum cudaMemRangeAttribute last = cudaMemRangeAttributeLastPrefetchLocation;
    size_t size = PART, first = 0;
    int value;
    new_context();
    CUstream stream = new_stream(0);
    void *part = (void *)new_parts();
    OK(cudaMemAdvise(part, size, cudaMemAdviseSetPreferredLocation, cpu));
    OK(cudaMemRangeGetAttribute(&value, 4, cudaMemRangeAttributePreferredLocation, part, size));
    EQUAL(value, cudaCpuDeviceId);
    OK(cudaMemPrefetchAsync(part, size, gpu, 0, stream));
    OK(cudaMemRangeGetAttributes((void *[]){&value}, (size_t[]){4}, &last, 1, part, size));
    EQUAL(value, 0);
    OK(cudaMemPrefetchBatchAsync(&part, &size, 1, &cpu, &first, 1, 0, stream));
    EQUAL(ATTRIBUTE(LAST_PREFETCH_LOCATION, part, size), cudaCpuDeviceId);
    OK(cudaMemDiscardBatchAsync(&part, &size, 1, 0, stream));
    OK(cudaMemDiscardAndPrefetchBatchAsync(&part, &size, 1, &gpu, &first, 1, 0, stream));
    EQUAL(ATTRIBUTE(LAST_PREFETCH_LOCATION, part, size), 0);
}

CASE(pages_have_a_location_once_they_are_touched) {
    struct cudaMemLocation found[3] = {[2] = {.id = 99}};
    char *own = mmap(NULL, 3 * PART, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    new_context();
    OK(madvise(memset(own, 1, 3 * PART), PART, MADV_DONTNEED));
    OK(cudaMemGetLocationInfo(own, PART + 1, PART, 0, found));
    TRUE(found[0].type == cudaMemLocationTypeNone && found[1].type != cudaMemLocationTypeNone);
    EQUAL(found[2].id, 99);
    CUmemLocation of_managed = {0};
    void *managed = memset((void *)new_parts(), 1, PART);
    OK(cuMemGetLocationInfo((CUdeviceptr)managed, PART, PART, PART, &of_managed));
    TRUE(of_managed.type != CU_MEM_LOCATION_TYPE_NONE);
    EQUAL(cudaMemGetLocationInfo(own, PART, 2 * PART, 0, found), cudaErrorInvalidValue);
    EQUAL(cudaMemGetLocationInfo((void *)new_zeros(4), 4, 4, 0, found), cudaErrorInvalidValue);
}
