#include "harness.h"

#include <cooperative_groups.h>

// Newer than the library that the cases are linked with.
extern "C" {
__attribute__((weak)) cudaError_t cudaFuncGetParamCount(const void *function, size_t *count);
__attribute__((weak)) cudaError_t cudaLaunchHostFunc_v2(cudaStream_t, cudaHostFn_t, void *, unsigned mode);
}

enum { THREADS = 64, ROUNDS = 5 };

// In each round, every thread takes over the number of its fellow in the next block.
extern "C" __global__ void pass_on(int *numbers, int rounds) {
    auto grid = cooperative_groups::this_grid();
    int number = grid.thread_rank();
    for (int round = 0; round < rounds; round++) {
        numbers[grid.thread_rank()] = number;
        grid.sync();
        number = numbers[(grid.thread_rank() + THREADS) % grid.size()] + 1000000;
        grid.sync();
    }
    numbers[grid.thread_rank()] = number;
}

__global__ void note_validity(int *valid) { *valid = cooperative_groups::this_grid().is_valid(); }

static int most_blocks(void) {
    int blocks, with_flags, multiprocessors;
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, (void *)pass_on, THREADS, 0));
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&with_flags, pass_on, THREADS, 0, 0));
    EQUAL(with_flags, blocks);
    OK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
    return blocks * multiprocessors;
}

static void check_passed_on(const int *numbers, int count) {
    for (int index = 0; index < count; index++)
        EQUAL(numbers[index], (index + ROUNDS * THREADS) % count + ROUNDS * 1000000);
}

CASE(the_blocks_of_the_largest_grids_wait_for_each_other) {
    new_context();
    int blocks = most_blocks(), rounds = ROUNDS;
    int *first = new_pinned_zeros(blocks * THREADS), *second = new_pinned_zeros(blocks * THREADS);
    void *parameters[] = {&first, &rounds};
    cudaLaunchAttribute cooperative = {cudaLaunchAttributeCooperative};
    cooperative.val.cooperative = 1;
    cudaLaunchConfig_t config = {dim3(blocks), dim3(THREADS), 0, new_stream(0), &cooperative, 1};
    OK(cudaLaunchCooperativeKernel((void *)pass_on, blocks, THREADS, parameters, 0, new_stream(0)));
    OK(cudaLaunchKernelEx(&config, pass_on, second, rounds));
    OK(cudaDeviceSynchronize());
    check_passed_on(first, blocks * THREADS);
    check_passed_on(second, blocks * THREADS);
    EQUAL(cudaLaunchCooperativeKernel((void *)pass_on, blocks + 1, THREADS, parameters),
          cudaErrorCooperativeLaunchTooLarge);
    config.blockDim.x = 2000;
    EQUAL(cudaLaunchKernelEx(&config, pass_on, second, rounds), cudaErrorInvalidConfiguration);
}

CASE(only_a_cooperative_grid_is_valid) {
    new_context();
    int *valid = new_pinned_zeros(2), *second = valid + 1;
    void *parameters[] = {&second};
    *valid = 9;
    OK(cudaLaunchCooperativeKernel((void *)note_validity, 1, 1, parameters));
    note_validity<<<1, 1>>>(valid);
    OK(cudaDeviceSynchronize());
    TRUE(valid[0] == 0 && valid[1] == 1);
}

CASE(a_registered_kernel_describes_itself_to_both_apis) {
    new_context();
    const void *stand_in = (void *)pass_on;
    const char *name;
    size_t count, offset, size;
    OK(cudaFuncGetName(&name, stand_in));
    OK(strcmp(name, "pass_on"));
    OK(cudaFuncGetParamCount(stand_in, &count));
    OK(cudaFuncGetParamInfo(stand_in, 1, &offset, &size));
    TRUE(count == 2 && offset == 8 && size == 4);
    OK(cudaFuncSetCacheConfig(stand_in, cudaFuncCachePreferL1));
    EQUAL(cudaFuncSetCacheConfig(&count, cudaFuncCachePreferL1), cudaErrorInvalidDeviceFunction);
    OK(cudaFuncSetSharedMemConfig(stand_in, cudaSharedMemBankSizeFourByte));
    EQUAL(cudaFuncSetSharedMemConfig(stand_in, (cudaSharedMemConfig)9), cudaErrorInvalidValue);

    cudaKernel_t kernel;
    CUfunction from_runtime, from_driver;
    OK(cudaGetKernel(&kernel, stand_in));
    OK(cuKernelGetFunction(&from_driver, kernel));
    OK(cudaGetFuncBySymbol(&from_runtime, stand_in));
    EQUAL(from_runtime, from_driver);
}

CASE(the_runtime_gives_the_drivers_occupancy) {
    new_context();
    CUfunction function;
    int grid, block, drivers_grid, drivers_block, count;
    size_t available, drivers_available;
    OK(cudaGetFuncBySymbol(&function, (void *)pass_on));
    OK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, pass_on));
    OK(cuOccupancyMaxPotentialBlockSize(&drivers_grid, &drivers_block, function, nullptr, 0, 0));
    TRUE(grid == drivers_grid && block == drivers_block);
    OK(cudaOccupancyAvailableDynamicSMemPerBlock(&available, (const void *)pass_on, 1, THREADS));
    OK(cuOccupancyAvailableDynamicSMemPerBlock(&drivers_available, function, 1, THREADS));
    TRUE(available && available == drivers_available);

    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {1, 1, 1};
    cudaLaunchConfig_t config = {dim3(4), dim3(THREADS), 0, nullptr, &cluster, 1};
    OK(cudaOccupancyMaxActiveClusters(&count, pass_on, &config));
    EQUAL(count, most_blocks());
    OK(cudaOccupancyMaxPotentialClusterSize(&count, pass_on, &config));
    EQUAL(count, 1);
}

CASE(the_runtime_runs_a_spinning_host_function) {
    new_context();
    int calls = 0;
    OK(cudaLaunchHostFunc_v2(nullptr, [](void *calls) { ++*(int *)calls; }, &calls, 1));
    OK(cudaDeviceSynchronize());
    EQUAL(calls, 1);
}
