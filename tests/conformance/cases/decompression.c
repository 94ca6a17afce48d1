/* NVIDIA's devices pass these only if they have a decompression engine. */

#include "harness.h"

enum { REPEATS = 3000, LENGTH = REPEATS + 5, ROOM = 4096, UNTOUCHED = 0x5A };

#define DEFLATE CU_MEM_DECOMPRESS_ALGORITHM_DEFLATE
#define LZ4 CU_MEM_DECOMPRESS_ALGORITHM_LZ4

/* Each gives "abc" a thousand times, and then "hello". */
static const char DEFLATED[] =
    "\x4b\x4c\x4a\x4e\x1c\x45\xa3\x68\x14\x8d\xa2\x51\x34\x8a\x46\xd1\x28\x1a\x45\xa3"
    "\x68\x14\x0d\x6e\x94\x91\x9a\x93\x93\x0f\x00";
static const char LZ4_BLOCK[] = "\x3f" "abc" "\x03\x00" "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xad" "\x50" "hello";

/* The input, the length and the output all lie in the 2 * ROOM bytes at `memory`. */
static CUmemDecompressParams job_at(CUdeviceptr memory, CUmemDecompressAlgorithm algorithm) {
    size_t size = (algorithm == LZ4 ? sizeof LZ4_BLOCK : sizeof DEFLATED) - 1;
    OK(cuMemsetD8(memory, UNTOUCHED, 2 * ROOM));
    OK(cuMemcpyHtoD(memory + 5, algorithm == LZ4 ? LZ4_BLOCK : DEFLATED, size));
    char *start = (char *)memory;
    return (CUmemDecompressParams){size, 0, (cuuint32_t *)start, start + 5, start + ROOM, algorithm};
}

static void expect_done(CUmemDecompressParams job) {
    char seen[LENGTH + 1];
    EQUAL(int_at((CUdeviceptr)job.dstActBytes), LENGTH);
    OK(cuMemcpyDtoH(seen, (CUdeviceptr)job.dst, sizeof seen));
    for (int i = 0; i < REPEATS; i++) EQUAL(seen[i], "abc"[i % 3]);
    OK(memcmp(seen + REPEATS, "hello", 5));
    EQUAL(seen[LENGTH], UNTOUCHED);
}

static void expect_usable(CUdeviceptr memory, bool usable) {
    int capable = 0;
    OK(cuPointerGetAttribute(&capable, CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE, memory));
    EQUAL(capable, usable);
    CUmemDecompressParams job = job_at(memory, DEFLATE);
    EQUAL(cuMemBatchDecompressAsync(&job, 1, 0, NULL, NULL), usable ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE);
    if (usable) expect_done(job);
}

CASE(a_batch_is_decompressed_in_stream_order) {
    int mask, longest;
    new_context();
    OK(cuDeviceGetAttribute(&mask, CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_ALGORITHM_MASK, 0));
    OK(cuDeviceGetAttribute(&longest, CU_DEVICE_ATTRIBUTE_MEM_DECOMPRESS_MAXIMUM_LENGTH, 0));
    TRUE(mask & DEFLATE && mask & LZ4 && longest >= LENGTH);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUmemDecompressParams jobs[] = {job_at(new_zeros(2 * ROOM), DEFLATE), job_at(new_zeros(2 * ROOM), LZ4)};
    CUdeviceptr late_input = new_zeros(ROOM), input = (CUdeviceptr)jobs[1].src;
    int *lengths = new_pinned_zeros(2);
    jobs[0].dstNumBytes = 7; /* only a hint */
    jobs[1].src = (void *)late_input;
    OK(cuCtxSynchronize());

    close_gate(stream);
    OK(cuMemcpyDtoDAsync(late_input, input, jobs[1].srcNumBytes, stream));
    OK(cuMemBatchDecompressAsync(jobs, 2, 0, NULL, stream));
    for (int i = 0; i < 2; i++) OK(cuMemcpyDtoHAsync(lengths + i, (CUdeviceptr)jobs[i].dstActBytes, 4, stream));
    pause_briefly();
    EQUAL(lengths[0], 0);
    open_gate();
    OK(cuStreamSynchronize(stream));
    for (int i = 0; i < 2; i++) {
        EQUAL(lengths[i], LENGTH);
        expect_done(jobs[i]);
    }
}

CASE(the_output_may_fill_its_allocation) {
    new_context();
    CUmemDecompressParams jobs[] = {job_at(new_zeros(2 * ROOM), DEFLATE), job_at(new_zeros(2 * ROOM), LZ4)};
    for (int i = 0; i < 2; i++) jobs[i].dst = (void *)new_zeros(LENGTH);
    OK(cuMemBatchDecompressAsync(jobs, 2, 0, NULL, NULL));
    for (int i = 0; i < 2; i++) {
        char end[5];
        OK(cuMemcpyDtoH(end, (CUdeviceptr)jobs[i].dst + REPEATS, 5));
        OK(memcmp(end, "hello", 5));
    }
}

CASE(a_pools_memory_needs_the_usage_flag) {
    new_context();
    for (int flagged = 0; flagged < 2; flagged++) {
        CUmemPoolProps properties = {CU_MEM_ALLOCATION_TYPE_PINNED, 0, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
        CUmemoryPool pool;
        CUdeviceptr memory;
        properties.usage = flagged ? CU_MEM_POOL_CREATE_USAGE_HW_DECOMPRESS : 0;
        OK(cuMemPoolCreate(&pool, &properties));
        OK(cuMemAllocFromPoolAsync(&memory, 2 * ROOM, pool, NULL));
        expect_usable(memory, flagged);
        OK(cuMemFreeAsync(memory, NULL));
        OK(cuMemPoolDestroy(pool));
    }
}

CASE(a_graphs_allocation_takes_the_usage_flag) {
    new_context();
    CUDA_MEM_ALLOC_NODE_PARAMS request = {{CU_MEM_ALLOCATION_TYPE_PINNED, 0, {CU_MEM_LOCATION_TYPE_DEVICE, 0}}};
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec executable;
    request.poolProps.usage = CU_MEM_POOL_CREATE_USAGE_HW_DECOMPRESS;
    request.bytesize = 2 * ROOM;
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddMemAllocNode(&node, graph, NULL, 0, &request));
    OK(cuGraphMemAllocNodeGetParams(node, &request));
    EQUAL(request.poolProps.usage, CU_MEM_POOL_CREATE_USAGE_HW_DECOMPRESS);
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphLaunch(executable, NULL));
    expect_usable(request.dptr, true);
    OK(cuMemFree(request.dptr));
    OK(cuGraphExecDestroy(executable));
    OK(cuGraphDestroy(graph));
}

CASE(virtual_memory_needs_the_usage_flag_and_output_crosses_mappings) {
    new_context();
    for (int flagged = 0; flagged < 2; flagged++) {
        CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, 0, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
        CUmemGenericAllocationHandle handle;
        CUdeviceptr memory;
        size_t unit;
        properties.allocFlags.usage = flagged ? CU_MEM_CREATE_USAGE_HW_DECOMPRESS : 0;
        OK(cuMemGetAllocationGranularity(&unit, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
        OK(cuMemAddressReserve(&memory, 2 * unit, 0, 0, 0));
        for (int i = 0; i < 2; i++) {
            OK(cuMemCreate(&handle, unit, &properties, 0));
            OK(cuMemMap(memory + i * unit, unit, 0, handle, 0));
            OK(cuMemRelease(handle));
        }
        CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
        OK(cuMemSetAccess(memory, 2 * unit, &access, 1));
        expect_usable(memory + unit - ROOM - 256, flagged);
        OK(cuCtxSynchronize());
        OK(cuMemUnmap(memory, 2 * unit));
        OK(cuMemAddressFree(memory, 2 * unit));
    }
}

CASE(plain_device_memory_serves_and_managed_memory_does_not) {
    CUdeviceptr managed;
    new_context();
    OK(cuMemAllocManaged(&managed, 2 * ROOM, CU_MEM_ATTACH_GLOBAL));
    expect_usable(new_zeros(2 * ROOM), true);
    expect_usable(managed, false);
}

CASE(a_bad_job_is_named_by_its_index) {
    size_t index = 0;
    new_context();
    CUmemDecompressParams good = job_at(new_zeros(2 * ROOM), DEFLATE), bad[] = {good, good, good, good, good, good};
    bad[0].algo = CU_MEM_DECOMPRESS_UNSUPPORTED;
    bad[1].src = DEFLATED;
    bad[2].dst = NULL;
    bad[3].dstActBytes = NULL;
    bad[4].padding[19] = 1;
    bad[5].srcNumBytes = (size_t)1 << 40;
    for (int i = 0; i < COUNT(bad); i++) {
        CUmemDecompressParams jobs[] = {good, bad[i]};
        EQUAL(cuMemBatchDecompressAsync(jobs, 2, 0, &index, NULL), CUDA_ERROR_INVALID_VALUE);
        EQUAL(index, 1);
    }
    EQUAL(cuMemBatchDecompressAsync(&good, 1, 1, &index, NULL), CUDA_ERROR_INVALID_VALUE);
    TRUE(index == SIZE_MAX);
}
