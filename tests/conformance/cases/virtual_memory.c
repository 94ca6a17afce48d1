#include <stdlib.h>
#include <unistd.h>

#include "harness.h"

#define FD CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
#define READ_WRITE CU_MEM_ACCESS_FLAGS_PROT_READWRITE

typedef CUmemGenericAllocationHandle Handle;

static const CUmemLocation device = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
static const CUmemAllocationProp plain = {CU_MEM_ALLOCATION_TYPE_PINNED, 0, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
static const CUmemAllocationProp exportable = {
    CU_MEM_ALLOCATION_TYPE_PINNED, FD, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
static size_t unit;

static void begin(void) {
    new_context();
    OK(cuMemGetAllocationGranularity(&unit, &plain, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
}

static CUdeviceptr reserve(size_t size) {
    CUdeviceptr address;
    OK(cuMemAddressReserve(&address, size, 0, 0, 0));
    return address;
}

static Handle create(size_t size, const CUmemAllocationProp *properties) {
    Handle handle;
    OK(cuMemCreate(&handle, size, properties, 0));
    return handle;
}

static CUresult allow(CUdeviceptr address, size_t size, CUmemAccess_flags flags) {
    return cuMemSetAccess(address, size, &(CUmemAccessDesc){device, flags}, 1);
}

static unsigned long long access_at(CUdeviceptr address) {
    unsigned long long flags;
    OK(cuMemGetAccess(&flags, &device, address));
    return flags;
}

static CUdeviceptr map_anywhere(Handle handle, size_t size) {
    CUdeviceptr address = reserve(size);
    OK(cuMemMap(address, size, 0, handle, 0));
    OK(allow(address, size, READ_WRITE));
    return address;
}

/* As llama.cpp's pool grows: each handle is released as soon as it is mapped. */
static CUdeviceptr adjacent_mappings(int count) {
    CUdeviceptr address = reserve(count * unit);
    for (int i = 0; i < count; i++) {
        Handle handle = create(unit, &plain);
        OK(cuMemMap(address + i * unit, unit, 0, handle, 0));
        OK(cuMemRelease(handle));
    }
    OK(allow(address, count * unit, READ_WRITE));
    return address;
}

static void discard(CUdeviceptr address, size_t size) {
    OK(cuMemUnmap(address, size));
    OK(cuMemAddressFree(address, size));
}

static size_t free_memory(void) {
    size_t free, total;
    OK(cuMemGetInfo(&free, &total));
    return free;
}

CASE(device_says_that_it_has_virtual_memory) {
    int supported;
    size_t recommended;
    begin();
    OK(cuDeviceGetAttribute(&supported, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 0));
    TRUE(supported);
    OK(cuMemGetAllocationGranularity(&recommended, &plain, CU_MEM_ALLOC_GRANULARITY_RECOMMENDED));
    TRUE(unit >= 4096 && recommended % unit == 0);
}

CASE(reservations_keep_alignment_and_follow_hints) {
    CUdeviceptr aligned, hinted, huge;
    begin();
    OK(cuMemAddressReserve(&aligned, unit, 1 << 30, 0, 0));
    EQUAL(aligned % (1 << 30), 0);
    EQUAL(cuMemAddressFree(aligned, 2 * unit), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemAddressFree(aligned, unit));
    EQUAL(cuMemAddressFree(aligned, unit), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemAddressReserve(&hinted, unit, 0, aligned, 0));
    EQUAL(hinted, aligned);
    OK(cuMemAddressFree(hinted, unit));
    OK(cuMemAddressReserve(&huge, 1ull << 38, 0, 0, 0));
    OK(cuMemAddressFree(huge, 1ull << 38));

    EQUAL(cuMemAddressReserve(&huge, 0, 0, 0, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemAddressReserve(&huge, unit + 1, 0, 0, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemAddressReserve(&huge, unit, 3 * unit, 0, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemAddressReserve(&huge, unit, 0, 0, 1), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemAddressReserve(&huge, 1ull << 60, 0, 0, 0), CUDA_ERROR_OUT_OF_MEMORY);
}

CASE(two_mappings_of_one_handle_alias) {
    begin();
    Handle handle = create(unit, &plain);
    CUdeviceptr first = map_anywhere(handle, unit), second = map_anywhere(handle, unit),
                target = second + 400;
    OK(cuMemRelease(handle));
    OK(cuMemsetD32(first, 5, 1000));
    OK(launch(kernel(load_kernels(), "add"), 1, 1, NULL, (void *[]){&target, &(int){7}}));
    EQUAL(int_at(first + 400), 12);
    discard(first, unit);
    EQUAL(int_at(target), 12);
    discard(second, unit);
}

CASE(contents_outlive_a_mapping_and_a_context) {
    begin();
    Handle handle = create(unit, &plain);
    CUdeviceptr address = map_anywhere(handle, unit);
    CUcontext other = new_context();
    OK(cuMemsetD32(address, 9, 1));
    OK(cuCtxSynchronize());
    destroy_context(other);
    EQUAL(int_at(address), 9);
    OK(cuMemUnmap(address, unit));
    OK(cuMemMap(address, unit, 0, handle, 0));
    EQUAL(access_at(address), CU_MEM_ACCESS_FLAGS_PROT_NONE);
    OK(allow(address, unit, READ_WRITE));
    EQUAL(int_at(address), 9);
    discard(address, unit);
    OK(cuMemRelease(handle));
}

CASE(kernels_copies_and_fills_span_mappings) {
    begin();
    CUdeviceptr address = adjacent_mappings(4), seam = address + unit, start = seam - 256;
    OK(cuMemsetD32(address + 4, 3, unit - 1));
    OK(launch(kernel(load_kernels(), "visit"), 2, 64, NULL, (void *[]){&start}));
    int seen[130];
    OK(cuMemcpyDtoH(seen, start - 4, sizeof seen));
    for (int i = 0; i < 130; i++) EQUAL(seen[i], i == 0 || i == 129 ? 3 : 4);
    EQUAL(int_at(address + 4 * unit - 4), 3);

    for (int i = 0; i < 130; i++) seen[i] = i;
    OK(cuMemcpyHtoD(start, seen, sizeof seen));
    OK(cuMemcpyDtoD(address + 3 * unit - 100, start, sizeof seen));
    int *pinned = new_pinned_zeros(unit);
    OK(cuMemcpyDtoH(pinned, address, 4 * unit));
    OK(memcmp((char *)pinned + 3 * unit - 100, seen, sizeof seen));
    EQUAL(cuMemsetD8(address + 4 * unit - 4, 0, 8), CUDA_ERROR_INVALID_VALUE);
    discard(address, 4 * unit);
}

CASE(rows_span_mappings) {
    enum { ROWS = 9, WIDTH = 64, PITCH = 512 };
    unsigned char rows[ROWS][WIDTH], whole[ROWS][PITCH];
    begin();
    CUdeviceptr address = adjacent_mappings(2), start = address + unit - 4 * PITCH - WIDTH / 2;
    for (int i = 0; i < ROWS * WIDTH; i++) rows[i / WIDTH][i % WIDTH] = i % 251;
    OK(cuMemsetD8(start, 0, sizeof whole));
    OK(cuMemsetD2D8(start, PITCH, 255, WIDTH + 1, ROWS));
    OK(cuMemcpy2DUnaligned(&(CUDA_MEMCPY2D){
        .srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = rows, .srcPitch = WIDTH, .WidthInBytes = WIDTH,
        .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = start, .dstPitch = PITCH, .Height = ROWS}));
    OK(cuMemcpyDtoH(whole, start, sizeof whole));
    for (int row = 0; row < ROWS; row++) {
        OK(memcmp(whole[row], rows[row], WIDTH));
        EQUAL(whole[row][WIDTH], 255);
        EQUAL(whole[row][WIDTH + 1], 0);
    }
    discard(address, 2 * unit);
}

CASE(access_is_set_for_each_mapping) {
    int value;
    begin();
    CUdeviceptr address = adjacent_mappings(2), second = address + unit;
    OK(cuMemsetD32(second, 8, 1));
    OK(allow(second, unit, CU_MEM_ACCESS_FLAGS_PROT_READ));
    EQUAL(access_at(address), READ_WRITE);
    EQUAL(access_at(second), CU_MEM_ACCESS_FLAGS_PROT_READ);
    EQUAL(int_at(second), 8);
    EQUAL(cuMemcpyHtoD(second, &(int){1}, 4), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemsetD8(second - 1, 0, 2), CUDA_ERROR_INVALID_VALUE);
    OK(allow(second, unit, CU_MEM_ACCESS_FLAGS_PROT_NONE));
    EQUAL(cuMemcpyDtoH(&value, second, 4), CUDA_ERROR_INVALID_VALUE);

    EQUAL(allow(address, 3 * unit, READ_WRITE), CUDA_ERROR_INVALID_VALUE);
    EQUAL(allow(new_zeros(unit), unit, READ_WRITE), CUDA_ERROR_INVALID_VALUE);
    EQUAL(allow(address, unit, 2), CUDA_ERROR_INVALID_VALUE);
    CUmemAccessDesc absent = {{CU_MEM_LOCATION_TYPE_DEVICE, 99}, READ_WRITE};
    EQUAL(cuMemSetAccess(address, unit, &absent, 1), CUDA_ERROR_INVALID_DEVICE);
    discard(address, 2 * unit);
}

CASE(a_mapping_gives_back_its_handle) {
    Handle retained;
    CUmemAllocationProp properties;
    CUdeviceptr start;
    begin();
    Handle handle = create(unit, &exportable);
    CUdeviceptr address = map_anywhere(handle, unit);
    OK(cuMemsetD32(address, 6, 1));
    OK(cuPointerGetAttribute(&start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, address + 100));
    EQUAL(start, address);
    OK(cuMemRelease(handle));
    OK(cuMemRetainAllocationHandle(&retained, (void *)(address + 100)));
    EQUAL(retained, handle);
    discard(address, unit);
    EQUAL(cuMemRetainAllocationHandle(&handle, (void *)address), CUDA_ERROR_INVALID_VALUE);

    OK(cuMemGetAllocationPropertiesFromHandle(&properties, retained));
    OK(memcmp(&properties, &exportable, sizeof properties));
    address = map_anywhere(retained, unit);
    EQUAL(int_at(address), 6);
    discard(address, unit);
    OK(cuMemRelease(retained));
}

CASE(memory_is_freed_with_its_last_mapping) {
    const size_t size = 256 << 20;
    begin();
    size_t before = free_memory();
    Handle handle = create(size, &plain);
    CUdeviceptr address = map_anywhere(handle, size);
    OK(cuMemRelease(handle));
    TRUE(free_memory() < before - size / 2);
    discard(address, size);
    TRUE(free_memory() > before - size / 2);
}

CASE(bad_creations_and_mappings_are_refused) {
    Handle refused;
    CUmemAllocationProp absent = plain;
    absent.location.id = 99;
    begin();
    EQUAL(cuMemCreate(&refused, unit + 4096, &plain, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemCreate(&refused, 0, &plain, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemCreate(&refused, unit, &absent, 0), CUDA_ERROR_INVALID_DEVICE);
    EQUAL(cuMemCreate(&refused, 1ull << 45, &plain, 0), CUDA_ERROR_OUT_OF_MEMORY);

    Handle handle = create(2 * unit, &plain);
    CUdeviceptr address = reserve(3 * unit);
    EQUAL(cuMemMap(address + 2 * unit, 2 * unit, 0, handle, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemMap(address + 4096, 2 * unit, 0, handle, 0), CUDA_ERROR_INVALID_VALUE);
    TRUE(cuMemMap(address, 3 * unit, 0, handle, 0));
    EQUAL(cuMemUnmap(address, 2 * unit), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemMap(address + unit, 2 * unit, 0, handle, 0));
    EQUAL(cuMemMap(address, 2 * unit, 0, handle, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemUnmap(address + unit, unit), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemFree(address + unit), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemAddressFree(address, 3 * unit), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemUnmap(address + unit, 2 * unit));
    OK(cuMemAddressFree(address, 3 * unit));
    OK(cuMemRelease(handle));
}

CASE(a_descriptor_keeps_memory_alive) {
    int descriptor;
    Handle imported;
    begin();
    Handle handle = create(unit, &exportable), private = create(unit, &plain);
    CUdeviceptr address = map_anywhere(handle, unit);
    OK(cuMemsetD32(address, 21, 1));
    EQUAL(cuMemExportToShareableHandle(&descriptor, private, FD, 0), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemExportToShareableHandle(&descriptor, handle, FD, 0));
    discard(address, unit);
    OK(cuMemRelease(handle));
    OK(cuMemRelease(private));

    OK(cuMemImportFromShareableHandle(&imported, (void *)(intptr_t)descriptor, FD));
    OK(close(descriptor));
    address = map_anywhere(imported, unit);
    EQUAL(int_at(address), 21);
    discard(address, unit);
    OK(cuMemRelease(imported));
    TRUE(cuMemImportFromShareableHandle(&imported, (void *)(intptr_t)9999, FD));
}

ISOLATED_CASE(a_peer_uses_a_mapping_once_it_has_access) {
    if (!two_devices()) return;
    unsigned long long flags;
    CUmemAccessDesc peer = {{CU_MEM_LOCATION_TYPE_DEVICE, 1}, READ_WRITE};
    begin();
    CUdeviceptr address = adjacent_mappings(1);
    OK(cuMemsetD32(address, 1, 1));
    OK(cuCtxSynchronize());
    OK(cuMemGetAccess(&flags, &peer.location, address));
    EQUAL(flags, CU_MEM_ACCESS_FLAGS_PROT_NONE);
    OK(cuMemSetAccess(address, unit, &peer, 1));
    OK(cuMemGetAccess(&flags, &peer.location, address));
    EQUAL(flags, READ_WRITE);
    new_context_on(1);
    OK(launch(kernel(load_kernels(), "add"), 1, 1, NULL, (void *[]){&address, &(int){2}}));
    EQUAL(int_at(address), 3);
    discard(address, unit);
}
