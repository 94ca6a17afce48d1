/* Small functions that fit no other file. Those declared here are newer than CUDA 13.0. */

#include <cuda_runtime_api.h>

#include "harness.h"

typedef void Callback(void *user_data, int process, CUdevice device);
__attribute__((weak)) CUresult cuCoredumpRegisterStartCallback(Callback *, void *, void **),
    cuCoredumpRegisterCompleteCallback(Callback *, void *, void **), cuCoredumpDeregisterStartCallback(void *),
    cuCoredumpDeregisterCompleteCallback(void *), cuDeviceGetCliqueCount(size_t *, CUdevice),
    cuDeviceGetCliqueInfo(void *, size_t *, CUdevice);

static void count_call(void *calls, int process, CUdevice device) { ++*(int *)calls; }

CASE(callbacks_for_core_dumps_are_not_called_without_one) {
    void *start, *complete;
    int calls = 0;
    OK(cuCoredumpRegisterStartCallback(count_call, &calls, &start));
    OK(cuCoredumpRegisterCompleteCallback(count_call, &calls, &complete));
    TRUE(start != complete);
    destroy_context(new_context());
    OK(cuCoredumpDeregisterStartCallback(start));
    OK(cuCoredumpDeregisterCompleteCallback(complete));
    EQUAL(cuCoredumpDeregisterStartCallback(start), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuCoredumpRegisterStartCallback(NULL, NULL, &start), CUDA_ERROR_INVALID_VALUE);
    EQUAL(calls, 0);
}

CASE(a_device_lists_as_many_cliques_as_it_counts) {
    static char cliques[4096];
    size_t counted = 99, listed = 16;
    OK(cuDeviceGetCliqueCount(&counted, 0));
    OK(cuDeviceGetCliqueInfo(cliques, &listed, 0));
    EQUAL(listed, counted);
    TRUE(cuDeviceGetCliqueCount(&counted, -1) != CUDA_SUCCESS);
}

CASE(modules_load_lazily) {
    CUmoduleLoadingMode mode;
    OK(cuModuleGetLoadingMode(&mode));
    EQUAL(mode, CU_MODULE_LAZY_LOADING);
}

CASE(the_runtime_gives_the_drivers_occupancy) {
    new_context();
    CUmodule module;
    OK(cuModuleLoadData(&module, ".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry k() { ret; }"));
    int by_driver, by_runtime;
    OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&by_driver, kernel(module, "k"), 64, 0));
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&by_runtime, kernel(module, "k"), 64, 0));
    TRUE(by_driver > 0);
    EQUAL(by_runtime, by_driver);
}
