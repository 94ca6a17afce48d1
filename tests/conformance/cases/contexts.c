#include "harness.h"

static CUcontext current(void) {
    CUcontext context;
    OK(cuCtxGetCurrent(&context));
    return context;
}

CASE(work_needs_a_current_context) {
    CUdeviceptr address;
    CUstream stream;
    CUdevice device;
    CUcontext context;
    EQUAL(current(), NULL);
    EQUAL(cuMemAlloc(&address, 4), CUDA_ERROR_INVALID_CONTEXT);
    EQUAL(cuStreamCreate(&stream, 0), CUDA_ERROR_INVALID_CONTEXT);
    EQUAL(cuCtxSynchronize(), CUDA_ERROR_INVALID_CONTEXT);
    EQUAL(cuCtxGetDevice(&device), CUDA_ERROR_INVALID_CONTEXT);
    EQUAL(cuCtxPopCurrent(&context), CUDA_ERROR_INVALID_CONTEXT);
}

CASE(contexts_form_a_stack) {
    CUcontext first = new_context(), second = new_context(), popped;
    EQUAL(current(), second);
    OK(cuCtxPopCurrent(&popped));
    EQUAL(popped, second);
    EQUAL(current(), first);
    OK(cuCtxPushCurrent(first));
    OK(cuCtxSetCurrent(second));
    EQUAL(current(), second);
    OK(cuCtxSetCurrent(NULL));
    EQUAL(current(), first);
    OK(cuCtxPushCurrent(second));
    destroy_context(second);
    EQUAL(current(), first);
}

CASE(a_context_keeps_its_flags) {
    CUcontext context;
    unsigned flags;
    EQUAL(cuCtxCreate(&context, NULL, 1 << 20, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuCtxCreate(&context, NULL, 0, 999), CUDA_ERROR_INVALID_DEVICE);
    OK(cuCtxCreate(&context, NULL, CU_CTX_SCHED_YIELD, 0));
    OK(cuCtxGetFlags(&flags));
    EQUAL(flags & CU_CTX_SCHED_MASK, CU_CTX_SCHED_YIELD);
    OK(cuCtxDestroy(context));
}

static CUcontext shared_context;

static void use_and_destroy_the_shared_context(void) {
    EQUAL(current(), NULL);
    OK(cuCtxSetCurrent(shared_context));
    EQUAL(current(), shared_context);
    EQUAL(int_at(new_zeros(4)), 0);
    destroy_context(shared_context);
}

CASE(each_thread_has_its_own_current_context) {
    CUdeviceptr address;
    shared_context = new_context();
    run_in_thread(use_and_destroy_the_shared_context);
    EQUAL(current(), shared_context);
    EQUAL(cuMemAlloc(&address, 4), CUDA_ERROR_CONTEXT_IS_DESTROYED);
}

CASE(destroying_a_context_frees_its_memory) {
    new_context();
    CUcontext doomed = new_context();
    CUdeviceptr address = new_zeros(64), base;
    destroy_context(doomed);
    EQUAL(cuMemGetAddressRange(&base, NULL, address), CUDA_ERROR_NOT_FOUND);
}

static int primary_is_active(void) {
    unsigned flags;
    int active;
    OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
    return active;
}

ISOLATED_CASE(the_primary_context_lives_while_it_is_retained) {
    CUcontext first, second;
    CUdeviceptr address;
    unsigned flags;
    OK(cuInit(0));
    EQUAL(primary_is_active(), 0);
    OK(cuDevicePrimaryCtxSetFlags(0, CU_CTX_SCHED_BLOCKING_SYNC));
    OK(cuDevicePrimaryCtxRetain(&first, 0));
    OK(cuDevicePrimaryCtxRetain(&second, 0));
    EQUAL(first, second);
    EQUAL(current(), NULL);
    OK(cuCtxSetCurrent(first));
    OK(cuCtxGetFlags(&flags));
    EQUAL(flags & CU_CTX_SCHED_MASK, CU_CTX_SCHED_BLOCKING_SYNC);
    OK(cuDevicePrimaryCtxRelease(0));
    EQUAL(primary_is_active(), 1);

    OK(cuDevicePrimaryCtxReset(0));
    EQUAL(primary_is_active(), 0);
    EQUAL(cuMemAlloc(&address, 4), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    OK(cuDevicePrimaryCtxRetain(&second, 0));
    EQUAL(first, second);
    OK(cuMemAlloc(&address, 4));

    OK(cuDevicePrimaryCtxRelease(0));
    OK(cuDevicePrimaryCtxRelease(0));
    EQUAL(primary_is_active(), 0);
    EQUAL(cuDevicePrimaryCtxRelease(0), CUDA_ERROR_INVALID_CONTEXT);
}
