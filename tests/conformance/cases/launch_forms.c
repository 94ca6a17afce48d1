#include "harness.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

CUresult cuLaunchHostFunc_v2(CUstream stream, CUhostFn function, void *data, unsigned mode);

static const char scaling[] =
    ".version 7.1\n.target sm_86\n.address_size 64\n"
    ".global .texref unused;\n"
    ".visible .entry scale(.param .u64 target, .param .f32 factor, .param .u32 number) {\n"
    "  .reg .b32 a, b; .reg .f32 x, y; .reg .b64 address;\n"
    "  ld.param.u64 address, [target]; ld.param.f32 x, [factor]; ld.param.u32 a, [number];\n"
    "  cvt.rn.f32.u32 y, a; mul.f32 x, x, y; cvt.rzi.u32.f32 a, x;\n"
    "  mov.u32 b, %dynamic_smem_size; add.u32 a, a, b; red.add.u32 [address], a; ret;\n"
    "}\n";

static int device_attribute(CUdevice_attribute attribute) {
    int value;
    OK(cuDeviceGetAttribute(&value, attribute, 0));
    return value;
}

static int blocks_of(CUfunction function, int threads, size_t shared) {
    int blocks, with_flags;
    OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, threads, shared));
    OK(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&with_flags, function, threads, shared, 0));
    EQUAL(with_flags, blocks);
    return blocks;
}

CASE(a_launch_can_be_put_together_call_by_call) {
    new_context();
    CUmodule module;
    CUtexref texture;
    OK(cuModuleLoadData(&module, scaling));
    CUfunction scale = kernel(module, "scale");
    CUdeviceptr total = new_zeros(4);
    OK(cuFuncSetBlockShape(scale, 3, 2, 1));
    OK(cuFuncSetSharedSize(scale, 16));
    OK(cuParamSetv(scale, 0, &total, sizeof total));
    OK(cuParamSetf(scale, 8, 1.5f));
    OK(cuParamSeti(scale, 12, 56));
    OK(cuParamSetSize(scale, 16));
    OK(cuModuleGetTexRef(&texture, module, "unused"));
    OK(cuParamSetTexRef(scale, CU_PARAM_TR_DEFAULT, texture));
    OK(cuLaunch(scale));
    EQUAL(int_at(total), 600);
    OK(cuLaunchGrid(scale, 2, 3));
    EQUAL(int_at(total), 7 * 600);
    OK(cuLaunchGridAsync(scale, 3, 1, new_stream(0)));
    EQUAL(int_at(total), 10 * 600);
    EQUAL(cuLaunchGrid(scale, -1, 1), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuFuncSetBlockShape(scale, 1024, 2, 1), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuParamSeti(scale, -4, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuParamSetv(scale, 1 << 20, &total, 8), CUDA_ERROR_INVALID_VALUE);
}

CASE(a_launch_takes_attributes) {
    new_context();
    CUfunction add = kernel(load_kernels(), "add");
    CUevent started = new_event(CU_EVENT_DISABLE_TIMING);
    CUdeviceptr total = new_zeros(4);
    void *parameters[] = {&total, &(int){3}};
    CUlaunchAttribute attributes[] = {
        {.id = CU_LAUNCH_ATTRIBUTE_IGNORE},
        {.id = CU_LAUNCH_ATTRIBUTE_PRIORITY, .value.priority = -1},
        {.id = CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT, .value.launchCompletionEvent.event = started},
    };
    CUlaunchConfig config = {1, 1, 1, 1, 1, 1, 0, new_stream(0), attributes, COUNT(attributes)};
    OK(cuFuncSetCacheConfig(add, CU_FUNC_CACHE_PREFER_SHARED));
    OK(cuFuncSetSharedMemConfig(add, CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE));
    OK(cuLaunchKernelEx(&config, add, parameters, NULL));
    EQUAL(int_at(total), 3);
    close_gate(config.hStream);
    OK(cuLaunchKernelEx(&config, add, parameters, NULL));
    EQUAL(cuEventQuery(started), CUDA_ERROR_NOT_READY);
    open_gate();
    OK(cuEventSynchronize(started));

    attributes[0] = (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value.clusterDim = {2, 1, 1}};
    EQUAL(cuLaunchKernelEx(&config, add, parameters, NULL), CUDA_ERROR_INVALID_CLUSTER_SIZE);
    attributes[0].id = (CUlaunchAttributeID)999;
    EQUAL(cuLaunchKernelEx(&config, add, parameters, NULL), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuLaunchKernelEx(NULL, add, parameters, NULL), CUDA_ERROR_INVALID_VALUE);
    config.attrs = NULL;
    EQUAL(cuLaunchKernelEx(&config, add, parameters, NULL), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuFuncSetCacheConfig(add, (CUfunc_cache)9), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuFuncSetSharedMemConfig(add, (CUsharedconfig)9), CUDA_ERROR_INVALID_VALUE);
    EQUAL(int_at(total), 6);
}

static void count_call(void *calls) { ++*(int *)calls; }

CASE(a_host_function_runs_in_either_mode) {
    new_context();
    int calls = 0;
    OK(cuLaunchHostFunc_v2(NULL, count_call, &calls, 0));
    OK(cuLaunchHostFunc_v2(NULL, count_call, &calls, 1));
    EQUAL(cuLaunchHostFunc_v2(NULL, count_call, &calls, 9), CUDA_ERROR_INVALID_VALUE);
    OK(cuCtxSynchronize());
    EQUAL(calls, 2);
}

CASE(occupancy_is_within_the_devices_limits) {
    new_context();
    CUmodule module = load_kernels();
    CUfunction swap = kernel(module, "swap_through_shared");
    int room = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR), blocks;
    for (int threads = 1; threads <= 1024; threads *= 4)
        for (int shared = 0; shared < 48000; shared += 15000) {
            blocks = blocks_of(swap, threads, shared);
            TRUE(blocks >= 1 && blocks <= device_attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR));
            TRUE(blocks * threads <= device_attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR));
            TRUE(blocks * (shared + 256) <= room);
        }
    EQUAL(blocks_of(swap, 64, room + 1), 0);
    EQUAL(blocks_of(kernel(module, "bounded"), 128, 0), 0);
    EQUAL(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, swap, 0, 0), CUDA_ERROR_INVALID_VALUE);

    size_t available;
    blocks = blocks_of(swap, 256, 0);
    OK(cuOccupancyAvailableDynamicSMemPerBlock(&available, swap, blocks, 256));
    EQUAL(blocks_of(swap, 256, available), blocks);
    TRUE(blocks_of(swap, 256, available + 1024) < blocks);
    EQUAL(cuOccupancyAvailableDynamicSMemPerBlock(&available, swap, 99, 256), CUDA_ERROR_INVALID_VALUE);
}

static size_t too_much_above_64(int threads) { return threads > 64 ? 1 << 20 : 0; }

CASE(the_suggested_block_keeps_the_most_threads_active) {
    new_context();
    CUmodule module = load_kernels();
    CUfunction visit = kernel(module, "visit");
    int grid, block;
    OK(cuOccupancyMaxPotentialBlockSize(&grid, &block, visit, NULL, 0, 0));
    EQUAL(grid, blocks_of(visit, block, 0) * device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
    for (int threads = 32; threads <= 1024; threads += 32)
        TRUE(threads * blocks_of(visit, threads, 0) <= block * blocks_of(visit, block, 0));
    OK(cuOccupancyMaxPotentialBlockSize(&grid, &block, visit, too_much_above_64, 0, 0));
    EQUAL(block, 64);
    OK(cuOccupancyMaxPotentialBlockSizeWithFlags(&grid, &block, visit, NULL, 0, 50, CU_OCCUPANCY_DEFAULT));
    EQUAL(block, 50);
    OK(cuOccupancyMaxPotentialBlockSize(&grid, &block, kernel(module, "bounded"), NULL, 0, 0));
    EQUAL(block, 64);
}

CASE(a_cooperative_grid_may_be_as_large_as_occupancy_says) {
    new_context();
    CUfunction visit = kernel(load_kernels(), "visit");
    int most = blocks_of(visit, 64, 0) * device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    CUdeviceptr visits = new_zeros(4 * 64 * (most + 1));
    void *parameters[] = {&visits};
    CUlaunchAttribute cooperative = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    CUlaunchConfig config = {most + 1, 1, 1, 64, 1, 1, 0, NULL, &cooperative, 1};
    EQUAL(cuLaunchKernelEx(&config, visit, parameters, NULL), CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    EQUAL(cuLaunchCooperativeKernel(visit, 1, most + 1, 1, 64, 1, 1, 0, NULL, parameters),
          CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    OK(cuLaunchCooperativeKernel(visit, 1, most, 1, 64, 1, 1, 0, NULL, parameters));
    EQUAL(int_at(visits + 4 * (64 * most - 1)), 1);
}

CASE(without_clusters_each_block_is_one) {
    new_context();
    CUfunction visit = kernel(load_kernels(), "visit");
    CUlaunchAttribute cluster = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value.clusterDim = {1, 1, 1}};
    CUlaunchConfig config = {8, 1, 1, 64, 1, 1, 0, NULL, &cluster, 1};
    int count;
    OK(cuOccupancyMaxActiveClusters(&count, visit, &config));
    EQUAL(count, blocks_of(visit, 64, 0) * device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
    cluster.value.clusterDim.x = 2;
    EQUAL(cuOccupancyMaxActiveClusters(&count, visit, &config), CUDA_ERROR_INVALID_CLUSTER_SIZE);
    OK(cuOccupancyMaxPotentialClusterSize(&count, visit, &config));
    EQUAL(count, 1);
}
